"""Giving each colour that a palette lacks the class of the nearest one that it has."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine.numpy_pass import keys_of, whole_numbers
from remaplabels.engine.plan import Plan

FARTHER_THAN_ANY = 2**30  # than the squared distance between any two colours


def snapped(plan: Plan, pixels: Array) -> Plan:
    """The plan, with an entry for each of these colours: that of the nearest colour in the palette."""
    assert plan.rule.colors is not None
    colors, _ = whole_numbers(pixels, plan)
    keys = keys_of(colors, plan).keys
    channels = colors[:, :3].T.astype(np.int32)
    least_distance = np.full(len(keys), FARTHER_THAN_ANY)
    results = np.zeros(len(keys), plan.table.values.dtype)
    for entry, result in plan.rule.colors.items():
        distance = sum((channel - level) ** 2 for channel, level in zip(channels, entry, strict=True))
        results[distance < least_distance] = result
        least_distance = np.minimum(least_distance, distance)
    nearest = dict(zip(keys.tolist(), results.tolist(), strict=True))
    return replace(plan, table=plan.table.with_mapping(nearest))
