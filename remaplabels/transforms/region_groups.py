"""Regions as groups of labels: reading them, coding the channels that each label is in, and what each region paints."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.transforms.arguments import whole

# The labels of each region, by its name or in a list. A region of one label may be that number alone.
Regions: TypeAlias = Mapping[str, Iterable[int] | int] | Sequence[Iterable[int] | int]


def named_groups(regions: Regions) -> dict[str, list[int]]:
    """The sorted labels of each region. The regions of a list are named by their places in it."""
    pairs: Iterable[tuple[object, Iterable[int] | int]]
    if isinstance(regions, Mapping):
        pairs = regions.items()
    else:
        pairs = enumerate(regions)
    groups = {}
    for name, labels in pairs:
        if not isinstance(labels, Iterable):
            labels = [labels]
        groups[str(name)] = sorted({whole(label, "a label") for label in labels})
    if not groups or not all(groups.values()):
        raise ValueError("give at least one region, each with at least one label")
    return groups


class RegionCodes(NamedTuple):
    """A number for each label, from which its channels follow. A label that is in no region has the code 0."""

    by_label: dict[int, int]
    ignored: int  # a code that is in no channel either, and that no label has
    members: Array | None  # whether each channel (a row) is on for each code (a column), unless codes are bits


def codes_of_bits(groups: Sequence[Sequence[int]]) -> RegionCodes:
    """Codes in which each channel is one bit. An int64 has room for only so many."""
    by_label = {}
    for label, channels in _channels_of_each_label(groups).items():
        by_label[label] = sum(1 << channel for channel in channels)
    return RegionCodes(by_label, ignored=1 << len(groups), members=None)


def codes_of_columns(groups: Sequence[Sequence[int]]) -> RegionCodes:
    """Codes that are the columns of a table, one for each set of channels that occurs. They serve any number."""
    column_of: dict[tuple[int, ...], int] = {(): 0}
    by_label = {}
    for label, channels in _channels_of_each_label(groups).items():
        by_label[label] = column_of.setdefault(tuple(channels), len(column_of))
    ignored = len(column_of)
    members = np.zeros((len(groups), ignored + 1), bool)
    for channel_set, column in column_of.items():
        members[list(channel_set), column] = True
    return RegionCodes(by_label, ignored=ignored, members=members)


def _channels_of_each_label(groups: Sequence[Sequence[int]]) -> dict[int, list[int]]:
    channels_of: dict[int, list[int]] = {}
    for channel, group in enumerate(groups):
        for label in group:
            channels_of.setdefault(label, []).append(channel)
    return channels_of


def paint_order(regions: Mapping[str, list[int]]) -> list[str]:
    """The names of the regions, from the one with the most labels to the one with the fewest."""
    return sorted(regions, key=lambda name: -len(regions[name]))


def painted_values(
    regions: Mapping[str, list[int]], values: Mapping[str, int] | Sequence[int] | None
) -> dict[str, int]:
    """The label that each region paints: the one in ``values``, or else the one that no smaller region holds."""
    given = _by_name(regions, values)
    regions_with: Counter[int] = Counter()
    for group in regions.values():
        regions_with.update(group)

    painted = {}
    in_smaller_regions: set[int] = set()
    for name in reversed(paint_order(regions)):
        own = sorted(set(regions[name]) - in_smaller_regions)
        in_smaller_regions.update(own)
        if name in given:
            painted[name] = whole(given[name], "a region's value")
        elif len(own) == 1:
            painted[name] = own[0]
        elif own:
            raise ValueError(f"region {name!r} could be any of {own}: say which, as in values={{{name!r}: {own[0]}}}")
        else:
            # Smaller regions cover this one, so it shows only where they disagree with it. Take its least shared label.
            painted[name] = min(regions[name], key=lambda label: regions_with[label])
    return painted


def _by_name(regions: Mapping[str, list[int]], values: Mapping[str, int] | Sequence[int] | None) -> Mapping[str, int]:
    if not values:
        return {}
    if not isinstance(values, Mapping):
        return dict(zip(regions, values, strict=True))
    unknown = values.keys() - regions.keys()
    if unknown:
        raise ValueError(f"values names {sorted(unknown)}, and the regions are {list(regions)}")
    return values
