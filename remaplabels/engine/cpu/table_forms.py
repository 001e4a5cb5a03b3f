"""Laying out a table in the form that is fastest to look up. ``kernel.look_up`` has the code that reads each form.

Spans, ranges and shuffles look up a whole vector of keys at once, but suit only simple tables. Dense and hashed tables
look up one key for each run of equal keys.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import INT64, UINT8, UINT64, Array, DType, bounds, holds
from remaplabels.engine.cpu.kinds import SHUFFLE_GROUP, Form
from remaplabels.engine.table import KEEP, REJECT, SET, Table

RESULT_DTYPES = [np.dtype(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8")]  # the narrowest first
EVERY_BIT = -1  # as a mask, in a dtype of any width
UNUSED_RESULTS_TRIED = 256  # which is all that a byte has

MOST_SPANS = 2  # such as the classes and the ignore index
MOST_LIMIT_KEY_BYTES = 4  # few processors have one instruction for the greater of two int64
MOST_RANGES = 8
MOST_RANGE_BYTES = 16  # ranges times the width of a key or a result; past this, a lookup for each run is faster
MOST_SEGMENTS_FOR_RANGES = 2**12  # a longer table hardly ever has a base that fits nearly all of it
BYTE_VALUES = 256

ALWAYS_DENSE_ENTRIES = 2**16  # a dense table of up to this many is small enough, however few segments it has
ALWAYS_DENSE_KEY_BYTES = 2  # keys this narrow are so few that all can have an entry
DENSE_ENTRIES_PER_SEGMENT = 8  # a longer dense table may have up to this many

SLOTS_PER_KEY = 2
FEW_HASHED_KEYS = 1024  # for fewer, slots are cheap, and a multiplier that gives no collision is worth looking for
SLOTS_PER_KEY_IF_FEW = 16
MULTIPLIERS_TRIED_IF_FEW = 32
GOLDEN_RATIO = 0x9E3779B97F4A7C15  # its fractional part times 2**64, which is the usual multiplier of a hash


class LaidOutTable(NamedTuple):
    """A table as a kernel reads it."""

    form: Form
    size: int  # how many spans, ranges or groups it has, or 0 in a form that has none
    result_dtype: DType
    arguments: dict[str, Array]  # by the names under which the kernel asks for them


def fastest_form(table: Table, key_dtype: DType, *, can_shuffle: bool) -> LaidOutTable:
    """Lay out a table for keys of one dtype. ``can_shuffle`` says whether the processor can shuffle bytes."""
    segments = Segments(table, key_dtype)
    spans = as_spans(segments)
    if spans is not None:
        return spans

    candidates = [as_ranges(segments)]
    if can_shuffle:
        candidates.append(as_shuffle(segments))
    possible_forms = [form for form in candidates if form is not None]
    if possible_forms:
        return min(possible_forms, key=lambda form: form.size)  # a range costs about as much as a group

    dense = as_dense(segments)
    if dense is not None:
        return dense
    return as_hashed(segments)


class Segments:
    """The part of a table that keys of one dtype can reach. Each array has an item for each segment."""

    def __init__(self, table: Table, key_dtype: DType) -> None:
        table = table.reachable_by(key_dtype)
        self.table = table
        self.key_dtype = key_dtype
        highest_key = min(bounds(key_dtype).highest, bounds(table.starts.dtype).highest)
        self.last_keys = np.append(table.starts[1:] - 1, np.array([highest_key], table.starts.dtype))
        self.is_kept = table.actions == KEEP
        self.is_set = table.actions == SET
        self.is_rejected = table.actions == REJECT

        extremes = []
        for results in table.starts[self.is_kept], self.last_keys[self.is_kept], table.values[self.is_set]:
            if results.size:
                extremes += [int(results.min()), int(results.max())]
        lowest_result = min(extremes, default=0)
        self.highest_result = max(extremes, default=0)
        self.result_dtype = _narrowest_dtype(lowest_result, self.highest_result)

    def unused_result(self) -> int | None:
        """A number of the results' dtype that is no key's result, if one is easily found."""
        highest_possible = bounds(self.result_dtype).highest
        if self.highest_result < highest_possible:
            return self.highest_result + 1
        set_results = set(self.table.values[self.is_set].tolist())
        kept_starts = self.table.starts[self.is_kept].tolist()
        kept_ranges = list(zip(kept_starts, self.last_keys[self.is_kept].tolist(), strict=True))
        for number in range(highest_possible, highest_possible - UNUSED_RESULTS_TRIED, -1):
            if number not in set_results and not any(low <= number <= high for low, high in kept_ranges):
                return number
        return None

    def first_accepted(self) -> int:
        """The index of the first segment that is not rejected, or 0 if all are."""
        return int(np.argmin(self.is_rejected))

    def as_result(self, number: int) -> Array:
        """An argument that holds the number in the results' dtype, wrapped as the kernel's arithmetic wraps."""
        return np.array([number % 2**64], UINT64).astype(self.result_dtype)


def _narrowest_dtype(lowest: int, highest: int) -> DType:
    for dtype in RESULT_DTYPES:
        if holds(dtype, lowest, highest):
            return dtype
    raise AssertionError(f"a table has results from {lowest} to {highest}, which no dtype holds")


# The forms in which a whole vector of keys is looked up at once, without a branch.
#
# Ranges and shuffles start from a base result, and correct it for the keys that it gets wrong. They give a rejected key
# a marker, which is no other key's result.
#
# A form's size is rounded up to one of a few, so that hundreds of mappings share a handful of kernels.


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


# The forms in which keys are looked up one at a time, and so only once for each run of equal keys.
#
# Each has a quick guess, which gives a marker for a key that it does not know. The kernel then searches the table's
# segments for that key. The marker may also be a true result, which only costs a search.


def as_dense(segments: Segments) -> LaidOutTable | None:
    """The form for keys that lie close together: an array with an entry for each, and a last one for all others."""
    table = segments.table
    first_key, last_key = _dense_range(segments)
    entry_count = last_key - first_key + 1
    if entry_count > max(ALWAYS_DENSE_ENTRIES, DENSE_ENTRIES_PER_SEGMENT * len(table.starts)):
        return None

    first_key_array = np.array([first_key], table.starts.dtype)
    actions, results = table.at(first_key_array + np.arange(entry_count, dtype=table.starts.dtype))
    arguments = _search_arguments(segments, searched=table)
    marker = arguments["marker"]
    entries = np.where(actions == REJECT, marker, results.astype(segments.result_dtype))
    arguments["entries"] = np.append(entries, marker)
    arguments["first_key"] = first_key_array.view(INT64)
    arguments["last_entry"] = np.array([entry_count], UINT64)
    return LaidOutTable("dense", size=0, result_dtype=segments.result_dtype, arguments=arguments)


def _dense_range(segments: Segments) -> tuple[int, int]:
    """The first and the last key that would have an entry."""
    starts = segments.table.starts
    if segments.key_dtype.itemsize <= ALWAYS_DENSE_KEY_BYTES:
        return int(starts[0]), int(segments.last_keys[-1])
    # The two outer segments reach to the ends of the dtype, and are left to the search.
    first_key = int(starts[1])
    last_key = int(starts[-1])
    # But small keys are common, so the entries reach down to 0 where that is cheap.
    if first_key > 0 and last_key < ALWAYS_DENSE_ENTRIES:
        first_key = 0
    return first_key, last_key


class _Hash(NamedTuple):
    """A key's *home* slot is the top ``slot_bits`` bits of its 64-bit product with ``multiplier``."""

    multiplier: Array
    shift: Array  # to the right, which leaves those bits
    slot_bits: int
    homes: Array  # of the keys, in rising order
    by_home: Array  # the index of the key that each of those belongs to


def as_hashed(segments: Segments) -> LaidOutTable:
    """The form for any table: a hash of the keys that are segments by themselves, and a search of the others."""
    table = segments.table
    is_single_key = table.has_one_key & ~segments.is_rejected
    is_hashed = is_single_key.copy()
    is_hashed[segments.first_accepted()] = True  # so that there is at least one key, for the unused slots to repeat
    keys = table.starts[is_hashed]
    _, results = table.at(keys)
    hashing = _choose_hash(keys)

    # Linear probing, for all keys at once: each takes its home, or else the slot after that of the key before it.
    ranks = np.arange(len(keys))
    slots = np.maximum.accumulate(hashing.homes - ranks) + ranks
    slot_count = max(2**hashing.slot_bits, int(slots[-1]) + 1) + 1  # the last stays unused, and so ends every probe
    slot_is_used = np.zeros(slot_count, UINT8)
    slot_is_used[slots] = True
    # An unused slot repeats the first key and its result. So a slot with the right key always has the right result.
    key_in_slot = np.zeros(slot_count, np.intp)
    key_in_slot[slots] = hashing.by_home

    arguments = {
        "multiplier": hashing.multiplier,
        "shift": hashing.shift,
        "slot_keys": keys.astype(segments.key_dtype)[key_in_slot],
        "slot_results": results.astype(segments.result_dtype)[key_in_slot],
        "slot_is_used": slot_is_used,
        **_search_arguments(segments, searched=table.without_segments(is_single_key)),
    }
    return LaidOutTable("hashed", size=0, result_dtype=segments.result_dtype, arguments=arguments)


def _choose_hash(keys: Array) -> _Hash:
    """The first hash that gives each key a home of its own, or else the last that is tried."""
    slots_per_key = SLOTS_PER_KEY
    attempts = 1
    if len(keys) < FEW_HASHED_KEYS:
        slots_per_key = SLOTS_PER_KEY_IF_FEW
        attempts = MULTIPLIERS_TRIED_IF_FEW
    slot_bits = (len(keys) * slots_per_key).bit_length()
    shift = np.array([64 - slot_bits], UINT64)

    for power in range(1, attempts + 1):
        multiplier = np.array([pow(GOLDEN_RATIO, power, 2**64)], UINT64)
        homes = ((keys.view(UINT64) * multiplier) >> shift).astype(INT64)
        by_home = np.argsort(homes)
        homes = homes[by_home]
        all_homes_differ = np.diff(homes).all()
        if all_homes_differ:
            break
    return _Hash(multiplier=multiplier, shift=shift, slot_bits=slot_bits, homes=homes, by_home=by_home)


def _search_arguments(segments: Segments, searched: Table) -> dict[str, Array]:
    """What both forms pass: the marker, a key for the kernel to remember first, and the segments that it searches."""
    accepted_key = segments.table.starts[[segments.first_accepted()]]
    _, accepted_result = segments.table.at(accepted_key)
    rare_result = bounds(segments.result_dtype).highest - 2  # the two above it often mean ignore
    return {
        "marker": segments.as_result(min(segments.highest_result + 1, rare_result)),
        "accepted_key": accepted_key.astype(segments.key_dtype),
        "accepted_result": accepted_result.astype(segments.result_dtype),
        "segment_count": np.array([len(searched.starts)], INT64),
        "segment_starts": searched.starts,
        "segment_actions": searched.actions,
        "segment_results": searched.values.astype(segments.result_dtype),
    }
