"""Laying out a table in the form that is fastest to look up. ``kernel.look_up`` has the code that reads each form.

A form's size is rounded up to one of a few, so that hundreds of mappings share a handful of kernels.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import INT64, UINT8, UINT64, Array, DType, bounds, holds
from remaplabels.engine.cpu.kinds import GROUP, Form
from remaplabels.engine.table import KEEP, REJECT, SET, Table

INTEGERS = [np.dtype(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8")]
EVERY_BIT = -1
MOST_SPANS = 2
WIDEST_MAXIMUM = 4  # bytes: few processors have one instruction for the greater of two int64
SIZES = (1, 2, 4, 8, 16)
MOST_RANGES = 8
MOST_RANGE_BYTES = 16  # ranges times the width of a key: past this, a lookup for each run is faster
MOST_SEGMENTS_FOR_RANGES = 2**12  # a longer table is hardly ever one shift
ALWAYS_DENSE = 2**16  # entries
DENSE_ENTRIES_A_SEGMENT = 8
SMALL_HASH = 1024  # keys, below which slots are cheap, and a multiplier with no collision is worth looking for
SLOTS_A_KEY_IF_SMALL, SLOTS_A_KEY = 16, 2
MULTIPLIERS_TRIED = 32
GOLDEN_RATIO = 0x9E3779B97F4A7C15  # times 2**64, the usual multiplier of a hash


class Lookup(NamedTuple):
    form: Form
    size: int
    results: DType
    arguments: dict[str, Array]


class Segments:
    """The part of a table that keys of one dtype can reach."""

    def __init__(self, table: Table, keys: DType) -> None:
        self.table = table = table.within(keys)
        self.keys = keys
        last_key = min(bounds(keys)[1], bounds(table.starts.dtype)[1])
        self.ends = np.append(table.starts[1:] - 1, np.array([last_key], table.starts.dtype))
        self.kept = table.actions == KEEP
        self.rejected = table.actions == REJECT

        is_set = table.actions == SET
        parts = [part for part in (table.starts[self.kept], self.ends[self.kept], table.values[is_set]) if part.size]
        least = min((int(part.min()) for part in parts), default=0)
        self.most = max((int(part.max()) for part in parts), default=0)
        self.results = next(dtype for dtype in INTEGERS if holds(dtype, least, self.most))

    def free_result(self) -> int | None:
        """A number of the results' dtype that no key is given, if one is easily found."""
        highest = bounds(self.results)[1]
        if self.most < highest:
            return self.most + 1
        taken = set(self.table.values[self.table.actions == SET].tolist())
        kept = list(zip(self.table.starts[self.kept].tolist(), self.ends[self.kept].tolist(), strict=True))
        for number in range(highest, highest - 256, -1):
            if number not in taken and not any(low <= number <= high for low, high in kept):
                return number
        return None

    def as_result(self, number: int) -> Array:
        """The number in the results' dtype, wrapped as the kernel's arithmetic wraps."""
        return np.array([number % 2**64], UINT64).astype(self.results)


def choose_lookup(table: Table, keys: DType, *, can_shuffle: bool) -> Lookup:
    segments = Segments(table, keys)
    spans = as_spans(segments)
    if spans is not None:
        return spans
    candidates = [as_ranges(segments)]
    if can_shuffle:
        candidates.append(as_shuffle(segments))
    vectorised = [lookup for lookup in candidates if lookup is not None]
    if vectorised:
        return min(vectorised, key=lambda lookup: lookup.size)  # a range costs about as much as a group
    return as_dense(segments) or as_hashed(segments)


def as_spans(segments: Segments) -> Lookup | None:
    """For a table that only checks."""
    kept = segments.kept
    if SET in segments.table.actions or not 0 < np.count_nonzero(kept) <= MOST_SPANS:
        return None
    arguments = _lows_and_widths(segments, np.flatnonzero(kept))
    if not segments.rejected.any():
        return Lookup("spans", 0, segments.results, arguments)
    from_zero = arguments["lows"].tolist() == [0]
    if from_zero and segments.keys.itemsize <= WIDEST_MAXIMUM:
        return Lookup("limit", 1, segments.results, arguments)
    return Lookup("spans", len(arguments["lows"]), segments.results, arguments)


def as_ranges(segments: Segments) -> Lookup | None:
    table = segments.table
    if len(table.starts) > MOST_SEGMENTS_FOR_RANGES:
        return None
    marker = segments.free_result() if segments.rejected.any() else 0
    if marker is None:
        return None

    # What each segment's first key becomes. That is true of all its keys, unless it is a longer one that is kept.
    firsts = table.starts.astype(segments.results)
    results = np.where(segments.kept, firsts, table.values.astype(segments.results))
    results[segments.rejected] = marker
    single = table.starts == segments.ends
    shifts = results - firsts

    if (segments.kept & ~single).any():
        bases = [_Base(EVERY_BIT, 0, segments.kept)]
    else:
        result = _commonest(results)
        bases = [_Base(0, result, results == result)]
        if single.any():
            shift = _commonest(shifts[single])
            bases.append(_Base(EVERY_BIT, shift, single & (shifts == shift)))
    base = max(bases, key=lambda base: np.count_nonzero(base.covers))

    others = _padded(np.flatnonzero(~base.covers))
    width = max(segments.keys.itemsize, segments.results.itemsize)
    if others is None or len(others) > MOST_RANGES or len(others) * width > MOST_RANGE_BYTES:
        return None
    arguments = {
        "results": results[others],
        **_lows_and_widths(segments, others),
        **_base_and_marker(segments, base.keep, base.add, marker, len(others)),
    }
    return Lookup("ranges", len(others), segments.results, arguments)


class _Base(NamedTuple):
    """The result ``(key & keep) + add``, and the segments for which it is right."""

    keep: int
    add: int
    covers: Array


def as_shuffle(segments: Segments) -> Lookup | None:
    """For bytes that become bytes."""
    if segments.keys.itemsize > 1 or segments.results.itemsize > 1:
        return None
    keys = np.arange(256, dtype=UINT8)
    actions, values = segments.table.at(keys.view(segments.keys))
    results, rejected = values.astype(UINT8), actions == REJECT
    marker = int(np.bincount(results[~rejected], minlength=256).argmin())  # one is free if any key is rejected
    results[rejected] = marker

    def groups_to_look_up(keep: int, add: int) -> Lookup:
        differences = (results ^ ((keys & keep % 256) + add)).reshape(-1, GROUP)
        needed = differences.any(axis=1)
        needed[0] = True  # it nearly always is, and a kernel that can count on it saves an instruction
        size = next(size for size in SIZES if size >= np.count_nonzero(needed))
        groups = np.argsort(~needed, kind="stable")[:size]  # filled up with groups that change nothing
        arguments = {
            "firsts": keys[::GROUP][groups[1:]],
            "differences": differences[groups],
            **_base_and_marker(segments, keep, add, marker, size),
        }
        return Lookup("shuffle", size, segments.results, arguments)

    over_one_result = groups_to_look_up(keep=0, add=_commonest(results))
    over_the_keys = groups_to_look_up(keep=EVERY_BIT, add=0)
    return min(over_one_result, over_the_keys, key=lambda lookup: lookup.size)


def as_dense(segments: Segments) -> Lookup | None:
    """For keys that lie close together."""
    starts = segments.table.starts
    if segments.keys.itemsize <= 2:
        first, last = int(starts[0]), int(segments.ends[-1])
    else:
        # The two outer segments reach to the dtype's ends, and are left to the search, but for small labels.
        first, last = min(int(starts[1]), 0), int(starts[-1])
        if last - first >= ALWAYS_DENSE:
            first = int(starts[1])
    count = last - first + 1
    if count > max(ALWAYS_DENSE, DENSE_ENTRIES_A_SEGMENT * len(starts)):
        return None
    first_key = np.array([first], starts.dtype)
    actions, values = segments.table.at(first_key + np.arange(count, dtype=starts.dtype))
    arguments = _for_searching(segments, segments.table)
    entries = np.where(actions == REJECT, arguments["marker"], values.astype(segments.results))
    arguments["entries"] = np.append(entries, arguments["marker"])
    arguments["first_key"] = first_key.view(INT64)
    arguments["last_entry"] = np.array([count], UINT64)
    return Lookup("dense", 0, segments.results, arguments)


def as_hashed(segments: Segments) -> Lookup:
    """For any table."""
    table = segments.table
    single = table.points & ~segments.rejected
    hashed = single.copy()
    hashed[np.argmin(segments.rejected)] = True  # at least one, for the unused slots
    keys = table.starts[hashed]

    small = len(keys) < SMALL_HASH
    slot_bits = (len(keys) * (SLOTS_A_KEY_IF_SMALL if small else SLOTS_A_KEY)).bit_length()
    shift = np.array([64 - slot_bits], UINT64)
    for attempt in range(MULTIPLIERS_TRIED if small else 1):
        multiplier = np.array([pow(GOLDEN_RATIO, attempt + 1, 2**64)], UINT64)
        homes = ((keys.view(UINT64) * multiplier) >> shift).astype(INT64)
        order = np.argsort(homes)
        if np.diff(homes[order]).all():
            break

    rank = np.arange(len(keys))
    slots = np.maximum.accumulate(homes[order] - rank) + rank  # linear probing, all at once
    used = np.zeros(max(2**slot_bits, int(slots[-1]) + 1) + 1, UINT8)  # the last stays unused, and ends every probe
    used[slots] = True
    entries = np.zeros(len(used), np.intp)  # an unused slot repeats a true entry, so that a hit needs one test
    entries[slots] = order
    arguments = {
        "multiplier": multiplier,
        "shift": shift,
        "slot_keys": keys.astype(segments.keys)[entries],
        "slot_results": table.at(keys)[1].astype(segments.results)[entries],
        "slot_used": used,
        **_for_searching(segments, table.without(single)),
    }
    return Lookup("hashed", 0, segments.results, arguments)


def _base_and_marker(segments: Segments, keep: int, add: int, marker: int, size: int) -> dict[str, Array]:
    """Arguments that would do nothing are left out only at size 1, where the time is worth a kernel of its own."""
    rejects = bool(segments.rejected.any())
    numbers = {}
    if keep != EVERY_BIT or size > 1:
        numbers["keep"] = keep
    if add or size > 1:
        numbers["add"] = add
    if rejects or size > 1:
        numbers["marker"] = marker
        numbers["rejects"] = EVERY_BIT if rejects else 0
    return {name: segments.as_result(number) for name, number in numbers.items()}


def _for_searching(segments: Segments, searched: Table) -> dict[str, Array]:
    """What the forms that look up by runs share. Their marker may be a true result, which is then searched for."""
    accepted = segments.table.starts[[np.argmin(segments.rejected)]]
    rare_result = bounds(segments.results)[1] - 2  # the two above it often mean ignore
    return {
        "marker": segments.as_result(min(segments.most + 1, rare_result)),
        "accepted_key": accepted.astype(segments.keys),
        "its_result": segments.table.at(accepted)[1].astype(segments.results),
        "segment_count": np.array([len(searched.starts)], INT64),
        "starts": searched.starts,
        "actions": searched.actions,
        "segment_results": searched.values.astype(segments.results),
    }


def _lows_and_widths(segments: Segments, chosen: Array) -> dict[str, Array]:
    lows = segments.table.starts[chosen]
    widths = segments.ends[chosen] - lows
    return {"lows": lows.astype(segments.keys), "widths": widths.astype(f"u{segments.keys.itemsize}")}


def _padded(chosen: Array) -> Array | None:
    """The chosen segments, repeated up to the next of the sizes, as a range that is applied twice does no harm."""
    for size in SIZES:
        if len(chosen) <= size:
            return np.resize(chosen, size)
    return None


def _commonest(numbers: Array) -> int:
    values, counts = np.unique(numbers, return_counts=True)
    return int(values[counts.argmax()])
