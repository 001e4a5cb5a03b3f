"""The forms in which a whole vector of keys is looked up at once, without a branch.

Ranges and shuffles start from a *base* result, ``(key & keep) + add``, and correct it for the keys that it gets wrong.
They give a rejected key a *marker*, which is no other key's result.

A form's size is rounded up to one of a few, so that hundreds of mappings share a handful of kernels.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import UINT8, Array
from remaplabels.engine.cpu.kinds import SHUFFLE_GROUP
from remaplabels.engine.cpu.table_forms.segments import EVERY_BIT, LaidOutTable, Segments
from remaplabels.engine.table import REJECT

MOST_SPANS = 2  # such as the classes and the ignore index
MOST_LIMIT_KEY_BYTES = 4  # few processors have one instruction for the greater of two int64
MOST_RANGES = 8
MOST_RANGE_BYTES = 16  # ranges times the width of a key or a result; past this, a lookup for each run is faster
MOST_SEGMENTS_FOR_RANGES = 2**12  # a longer table hardly ever has a base that fits nearly all of it
BYTE_VALUES = 256


class _Base(NamedTuple):
    """The result ``(key & keep) + add``. With no bits kept it is a constant, and with all it is the key shifted."""

    keep: int
    add: int


_THE_KEY_ITSELF = _Base(keep=EVERY_BIT, add=0)


def as_spans(segments: Segments) -> LaidOutTable | None:
    """The form for a table that only checks: it keeps the keys of a few spans, and rejects all others."""
    span_count = int(np.count_nonzero(segments.is_kept))
    if segments.is_set.any() or not 0 < span_count <= MOST_SPANS:
        return None
    arguments = _range_arguments(segments, np.flatnonzero(segments.is_kept))
    if not segments.is_rejected.any():  # so there is nothing to compare with
        return LaidOutTable("spans", size=0, result_dtype=segments.result_dtype, arguments=arguments)
    is_one_span_from_zero = arguments["lows"].tolist() == [0]
    if is_one_span_from_zero and segments.key_dtype.itemsize <= MOST_LIMIT_KEY_BYTES:
        return LaidOutTable("limit", size=1, result_dtype=segments.result_dtype, arguments=arguments)
    return LaidOutTable("spans", span_count, segments.result_dtype, arguments)


def as_ranges(segments: Segments) -> LaidOutTable | None:
    """The form for a table in which a base is right for all segments but a few, each of which has one result."""
    table = segments.table
    if len(table.starts) > MOST_SEGMENTS_FOR_RANGES:
        return None
    marker: int | None = 0
    if segments.is_rejected.any():
        marker = segments.unused_result()
    if marker is None:
        return None

    # What each segment's first key becomes. That is true of all its keys, unless it is a longer one that is kept.
    first_keys = table.starts.astype(segments.result_dtype)
    results = np.where(segments.is_kept, first_keys, table.values.astype(segments.result_dtype))
    results[segments.is_rejected] = marker

    base, base_is_right = _best_base(segments, first_keys, results)
    exceptions = np.flatnonzero(~base_is_right)
    size = _rounded_size(len(exceptions))
    item_bytes = max(segments.key_dtype.itemsize, segments.result_dtype.itemsize)
    if size > MOST_RANGES or size * item_bytes > MOST_RANGE_BYTES:
        return None
    # Repeats fill it up, as it does no harm to apply a range twice. With no exceptions, the first segment fills it.
    exceptions = np.resize(exceptions, size)
    arguments = {
        "results": results[exceptions],
        **_range_arguments(segments, exceptions),
        **_base_and_marker_arguments(segments, base, marker, size),
    }
    return LaidOutTable("ranges", size, segments.result_dtype, arguments)


def _best_base(segments: Segments, first_keys: Array, results: Array) -> tuple[_Base, Array]:
    """The base that is right for the most segments, and for which ones it is right."""
    has_one_key = segments.table.starts == segments.last_keys
    keeps_a_longer_segment = (segments.is_kept & ~has_one_key).any()
    if keeps_a_longer_segment:  # whose keys have different results, and so cannot be a range
        return _THE_KEY_ITSELF, segments.is_kept

    commonest_result = _commonest(results)
    constant_is_right = results == commonest_result
    if has_one_key.any():
        shifts = results - first_keys
        commonest_shift = _commonest(shifts[has_one_key])
        shift_is_right = has_one_key & (shifts == commonest_shift)
        if np.count_nonzero(shift_is_right) > np.count_nonzero(constant_is_right):
            return _Base(keep=EVERY_BIT, add=commonest_shift), shift_is_right
    return _Base(keep=0, add=commonest_result), constant_is_right


def as_shuffle(segments: Segments) -> LaidOutTable | None:
    """The form for any table from bytes to bytes. Each group of 16 keys that the base gets wrong costs one shuffle."""
    if segments.key_dtype.itemsize > 1 or segments.result_dtype.itemsize > 1:
        return None
    every_byte = np.arange(BYTE_VALUES, dtype=UINT8)
    actions, wide_results = segments.table.at(every_byte.view(segments.key_dtype))
    results = wide_results.astype(UINT8)
    is_rejected = actions == REJECT
    # If any key is rejected, the others are too few to use every byte, so the rarest result is one that never occurs.
    marker = int(np.bincount(results[~is_rejected], minlength=BYTE_VALUES).argmin())
    results[is_rejected] = marker

    over_a_constant = _shuffle_over(_Base(keep=0, add=_commonest(results)), segments, results, marker)
    over_the_keys = _shuffle_over(_THE_KEY_ITSELF, segments, results, marker)
    if over_the_keys.size < over_a_constant.size:
        return over_the_keys
    return over_a_constant


def _shuffle_over(base: _Base, segments: Segments, results: Array, marker: int) -> LaidOutTable:
    """The shuffle that corrects this base. ``results`` has the right result for every byte."""
    every_byte = np.arange(BYTE_VALUES, dtype=UINT8)
    base_results = (every_byte & (base.keep % BYTE_VALUES)) + base.add
    wrong_bits = (results ^ base_results).reshape(-1, SHUFFLE_GROUP)
    is_needed = wrong_bits.any(axis=1)
    is_needed[0] = True  # it nearly always is, and a kernel that can count on that saves an instruction
    size = _rounded_size(int(np.count_nonzero(is_needed)))
    groups = np.argsort(~is_needed, kind="stable")[:size]  # the needed ones, filled up with some that change nothing
    arguments = {
        "group_starts": every_byte[::SHUFFLE_GROUP][groups[1:]],  # that of the first group is always 0
        "wrong_bits": wrong_bits[groups],
        **_base_and_marker_arguments(segments, base, marker, size),
    }
    return LaidOutTable("shuffle", size, segments.result_dtype, arguments)


def _base_and_marker_arguments(segments: Segments, base: _Base, marker: int, size: int) -> dict[str, Array]:
    """An argument that would do nothing is left out, but only at size 1, where that is worth a kernel of its own."""
    passes_all = size > 1
    numbers = {}
    if passes_all or base.keep != EVERY_BIT:
        numbers["keep"] = base.keep
    if passes_all or base.add != 0:
        numbers["add"] = base.add
    if segments.is_rejected.any():
        numbers["marker"] = marker
        numbers["marker_rejects"] = EVERY_BIT
    elif passes_all:  # the marker may be a true result, so the kernel is told to disregard it
        numbers["marker"] = marker
        numbers["marker_rejects"] = 0
    return {name: segments.as_result(number) for name, number in numbers.items()}


def _range_arguments(segments: Segments, chosen: Array) -> dict[str, Array]:
    """A key is in one of the chosen segments if ``key - low <= width`` as unsigned numbers, which is one comparison."""
    lows = segments.table.starts[chosen]
    widths = segments.last_keys[chosen] - lows
    return {"lows": lows.astype(segments.key_dtype), "widths": widths.astype(f"u{segments.key_dtype.itemsize}")}


def _rounded_size(count: int) -> int:
    """The first of 1, 2, 4, 8 and so on that is no less than ``count``."""
    size = 1
    while size < count:
        size *= 2
    return size


def _commonest(numbers: Array) -> int:
    values, counts = np.unique(numbers, return_counts=True)
    return int(values[counts.argmax()])
