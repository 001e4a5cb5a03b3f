"""Judging the values of one label by an expectation. A census is enough, so a fix can be tried without the file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine.census import Census, matches
from remaplabels.engine.numpy_pass import too_large
from remaplabels.explain import appearance, causes
from remaplabels.explain.faults import MOST_VALUES, Fault
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.lookup import Lookup
from remaplabels.inspection.record import Judgement, Record, Tally, Variant
from remaplabels.no_data import Pixel

SCAN = Judgement(scan=True)


def tally_of(census: Census) -> Tally | None:
    """The census in the form that a record keeps, or None if it has too many values."""
    if len(census.values) > MOST_VALUES:
        return None
    counts = tuple(census.counts.tolist())
    dtype = census.values.dtype.char
    return Tally(as_tuple(census.values), counts, dtype, census.boundaries, census.singles, census.steps)


def rejudged(record: Record, expected: Expectation) -> Record:
    """The record that the same label would have under another expectation. It needs a tally."""
    assert record.tally is not None
    return record._replace(judgement=judge(record.tally.census(), record.tally, expected, record.dims))


def judge(census: Census, tally: Tally | None, expected: Expectation, dims: int) -> Judgement:
    """What ``expected`` makes of a label with this census. ``tally`` is the same census, from ``tally_of``."""
    if "denoised" in expected.variants and appearance.is_smeared_binary(census):
        return _by_variant("denoised", census, tally, expected, dims)
    if expected.takes_any_value and appearance.looks_like_scan(census):
        return SCAN
    has_channels = census.values.ndim == 2
    if not has_channels and expected.convention is not None and expected.convention.stored == "rgb":
        return Judgement(channels="missing")

    judgement = _from_earlier_labels(tally, expected)
    if judgement is None:
        judgement = _by_lookup(census, tally, expected, dims)
    if judgement.scan:
        return judgement
    if has_channels and not expected.takes_equal_channels and _are_numbers(judgement.labels):
        judgement = judgement._replace(channels="equal")
    if not expected.strict and appearance.is_smeared_binary(census):
        judgement = judgement._replace(smeared=True)
    if expected.mapping is not None:
        was_mapped = judgement.fault is None or judgement.fault.part > 0
        if was_mapped:
            judgement = judgement._replace(joined=_joined(census, expected.mapping, expected.lookup))
    if judgement.joined is not None and "keeps_ignore" in expected.variants:
        moved, _ = judgement.joined
        if moved == expected.given_ignore:
            return _by_variant("keeps_ignore", census, tally, expected, dims)
    return judgement


def _by_variant(variant: Variant, census: Census, tally: Tally | None, expected: Expectation, dims: int) -> Judgement:
    return judge(census, tally, expected.variants[variant], dims)._replace(variant=variant)


def _from_earlier_labels(tally: Tally | None, expected: Expectation) -> Judgement | None:
    """The judgement of a label whose values have all passed in earlier ones, as those of most labels have."""
    if tally is None:
        return None
    dtype = np.dtype(tally.dtype)
    if dtype.kind == "f" and too_large(np.array(tally.stored, dtype)).any():
        return None  # it equals an id that passed as an integer, but may be another one, rounded
    results = tuple(map(expected.passed.get, tally.stored))
    if None in results:
        return None
    labels: Any = tally.stored  # all are of one type, which the first one shows
    if isinstance(labels[0], float):
        labels = tuple(map(round, labels))
    elif isinstance(labels[0], tuple):
        labels = _labels(np.array(labels), expected.reads_colors)
    return Judgement(labels, results)


def _by_lookup(census: Census, tally: Tally | None, expected: Expectation, dims: int) -> Judgement:
    outcome = expected.lookup.follow(census, dims)
    if isinstance(outcome, Fault):
        return _rejected(census, outcome, expected, dims)
    if tally is None:
        return Judgement()
    results = as_tuple(outcome)
    if len(expected.passed) < MOST_VALUES:
        expected.passed.update(zip(tally.stored, results, strict=True))
    return Judgement(_labels(census.values, expected.reads_colors), results)


def _rejected(census: Census, fault: Fault, expected: Expectation, dims: int) -> Judgement:
    """The judgement of a label that the lookup rejected. It keeps as much about the values as can be trusted."""
    if isinstance(fault.cause, causes.Scan):
        return SCAN
    has_too_many_values = len(census.values) > MOST_VALUES

    if not expected.strict and isinstance(fault.cause, causes.ChannelsDiffer):  # it is then described by its colours
        if has_too_many_values:
            return Judgement()
        colors = _labels(census.values, in_color=True)
        return Judgement(labels=colors, results=colors)

    if expected.lenient is not None:
        outcome = expected.lenient.follow(census, dims)
        if isinstance(outcome, Fault):
            fault = outcome
        elif has_too_many_values:
            return Judgement(fault=fault.shortened(), forgiven=True)
        else:
            labels = _labels(census.values, expected.reads_colors)
            return Judgement(labels, results=as_tuple(outcome), fault=fault, forgiven=True)

    is_unsound = fault.rule is None  # as with fractions, or channels that differ
    is_noise = isinstance(fault.cause, causes.SmearedBinary | causes.NoisyColors)
    if has_too_many_values or is_unsound or is_noise:
        return Judgement(fault=fault.shortened())
    labels = _labels(census.values, expected.reads_colors)
    return Judgement(labels, results=_results_of_rest(census, fault, expected), fault=fault)


def _results_of_rest(census: Census, fault: Fault, expected: Expectation) -> tuple[Pixel | None, ...]:
    """None for each value that is at fault. The others still count towards their classes."""
    fine = ~matches(census.values, fault.bad)
    results: list[Pixel | None] = [None] * len(fine)
    if fine.any():
        outcome = expected.lookup.follow(Census(census.values[fine], census.counts[fine]), dims=0)
        if not isinstance(outcome, Fault):
            for index, result in zip(np.flatnonzero(fine), outcome.tolist(), strict=True):
                results[index] = result
    return tuple(results)


def _joined(census: Census, mapping: Mapping[int, int], lookup: Lookup) -> tuple[int, int] | None:
    """A value that the mapping moves onto one that the label holds too, and that the mapping does not name."""
    values = census.values
    if values.ndim == 2:
        squeeze = lookup.with_channels.steps[0]
        values = squeeze(values)
    held = set(_whole(values).tolist())
    for old in sorted(held.intersection(mapping)):
        new = mapping[old]
        if new in held and new not in mapping:
            return old, new
    return None


def _labels(values: Array, in_color: bool) -> tuple[Pixel, ...]:
    """A census's values as whole numbers. Those with channels become colours, or else their first channel."""
    if values.ndim == 2:
        if in_color:
            values = values[:, :3]
        else:
            values = values[:, 0]
    return as_tuple(_whole(values))


def _are_numbers(labels: tuple[Pixel, ...] | None) -> bool:
    return labels is not None and isinstance(labels[0], int)


def _whole(values: Array) -> Array:
    if values.dtype.kind == "f":
        values = np.rint(values).astype(np.int64)
    return values


def as_tuple(values: Array) -> tuple[Any, ...]:
    """A census's values as Python's own numbers, with a tuple for each row of channels."""
    if values.ndim == 1:
        return tuple(values.tolist())
    return tuple(map(tuple, values.tolist()))
