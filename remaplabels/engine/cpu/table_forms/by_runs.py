"""The forms in which keys are looked up one at a time, and so only once for each run of equal keys.

Each has a quick guess, which gives a *marker* for a key that it does not know. The kernel then searches the table's
segments for that key. The marker may also be a true result, which only costs a search.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import INT64, UINT8, UINT64, Array, bounds
from remaplabels.engine.cpu.table_forms.segments import LaidOutTable, Segments
from remaplabels.engine.table import REJECT, Table

ALWAYS_DENSE_ENTRIES = 2**16  # a dense table of up to this many is small enough, however few segments it has
ALWAYS_DENSE_KEY_BYTES = 2  # keys this narrow are so few that all can have an entry
DENSE_ENTRIES_PER_SEGMENT = 8  # a longer dense table may have up to this many

SLOTS_PER_KEY = 2
FEW_HASHED_KEYS = 1024  # for fewer, slots are cheap, and a multiplier that gives no collision is worth looking for
SLOTS_PER_KEY_IF_FEW = 16
MULTIPLIERS_TRIED_IF_FEW = 32
GOLDEN_RATIO = 0x9E3779B97F4A7C15  # its fractional part times 2**64, which is the usual multiplier of a hash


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
