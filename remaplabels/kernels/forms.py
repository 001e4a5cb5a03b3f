"""A table laid out for the fastest way to look up keys of one dtype."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from remaplabels.dtypes import INT64, Array, DType, bounds, holds
from remaplabels.table import KEEP, REJECT, SET, Table

MAX_RULES = 6  # comparing a vector of pixels with each range beats a lookup per pixel up to about here
MAX_DENSE = 2**16
INTEGERS = [np.dtype(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8")]


class Rules(NamedTuple):
    """A few ranges, each as ``low, span``, in flat tuples that are None where empty."""

    base: int | None  # the result where no range applies; None keeps the key
    sets: tuple[int, ...] | None  # a range, then its result
    shifts: tuple[int, ...] | None  # a range, then what to add
    rejects: tuple[int, ...] | None
    marker: int | None  # a result that means rejected

    @property
    def cost(self) -> float:
        return len((self.sets or ()) + (self.shifts or ())) / 3 + len(self.rejects or ()) / 2.5


class Groups(NamedTuple):
    """Bytes to bytes: ``(key & keep) ^ base``, and the groups of 16 keys that differ from that."""

    rows: Array  # a group's first key, 32 times, and then its differences, twice
    groups: tuple[int, ...]  # an item for each row
    keep: int
    base: int
    marker: int | None

    @property
    def cost(self) -> float:
        return len(self.rows) + 0.5


class Dense(NamedTuple):
    """The results from a first key on. The marker, and any other key, means "search the ranges"."""

    first: Any
    values: Array
    marker: Any
    ranges: tuple[Array, Array, Array]


class Hashed(NamedTuple):
    """An open-addressed hash of the single labels, and the ranges that a miss is searched in."""

    multiplier: np.uint64
    shift: np.uint64
    keys: Array
    values: Array
    used: Array
    marker: Any
    ranges: tuple[Array, Array, Array]


class Forms:
    """Each form is built when an engine first asks for it."""

    def __init__(self, table: Table, keys: DType) -> None:
        self.table = table = table.within(keys)
        self.keys = keys
        self.ends = np.append(table.starts[1:] - table.starts.dtype.type(1), table.starts[:1])
        self.ends[-1] = min(bounds(keys)[1], bounds(table.starts.dtype)[1])
        kept, set_ = table.actions == KEEP, table.actions == SET
        results = [part for part in (table.starts[kept], self.ends[kept], table.values[set_]) if part.size]
        low = min((int(part.min()) for part in results), default=0)
        high = max((int(part.max()) for part in results), default=0)
        self.narrow = next(dtype for dtype in INTEGERS if holds(dtype, low, high))  # holds every result
        self.free = high + 1 if high < min(bounds(self.narrow)[1], 2**62) else None  # is no result
        self.miss = self.narrow.type(self.free or bounds(self.narrow)[1] - 2)  # is no result, or a rare one

    @cached_property
    def rules(self) -> Rules | None:
        """The table as a few ranges, or None where there are too many."""
        table = self.table
        starts, ends, values = (part.view(INT64) for part in (table.starts, self.ends, table.values))
        point, shift = (table.actions == SET) & (starts == ends), values - starts
        firsts = np.flatnonzero(np.append(True, ~(point[1:] & point[:-1] & (shift[1:] == shift[:-1]))))
        if len(firsts) > 2 * MAX_RULES + 1:
            return None
        lasts = np.append(firsts[1:], len(starts)) - 1
        actions, moved, results = table.actions[firsts], lasts > firsts, values[firsts]
        set_, kept, rejected = (actions == SET) & ~moved, actions == KEEP, actions == REJECT
        ranges, added = [starts[firsts], ends[lasts] - starts[firsts]], np.where(kept, 0, shift[firsts])

        def flat(chosen: Array, *more: Array) -> tuple[int, ...] | None:
            return tuple(np.column_stack([*ranges, *more])[chosen].ravel().tolist()) or None

        # What needs no range of its own may be the kept keys, one result, or the rejects.
        options = [Rules(None, flat(set_, results), flat(moved, added), flat(rejected), None)]
        if set_.any():
            base = int(results[set_][0])
            others = flat(set_ & (results != base), results)
            options.append(Rules(base, others, flat(moved | kept, added), flat(rejected), None))
        if self.free is not None:
            options.append(Rules(self.free, flat(set_, results), flat(moved | kept, added), None, self.free))
        best = min(options, key=lambda option: option.cost)
        return best if best.cost <= MAX_RULES else None

    @cached_property
    def translation(self) -> tuple[Array, int | None] | None:
        """For bytes to bytes: each key's result, and the free byte that rejected keys get, if any are."""
        if self.keys.itemsize > 1 or self.narrow.itemsize > 1:
            return None
        actions, values = self.table.at(np.arange(256, dtype=np.uint8).view(self.keys))
        results, rejected = values.astype(np.uint8), actions == REJECT
        if not rejected.any():
            return results, None
        results[rejected] = marker = int(np.bincount(results[~rejected], minlength=256).argmin())
        return results, marker

    @cached_property
    def groups(self) -> Groups | None:
        if self.translation is None:
            return None
        results, marker = self.translation
        keys, options = np.arange(256, dtype=np.uint8), []
        for keep, base in ((0, int(np.bincount(results).argmax())), (255, 0)):
            differences = (results ^ (keys & keep) ^ base).reshape(16, 16)
            rows = np.hstack([np.repeat(keys[::16, None], 32, axis=1), differences, differences])
            rows = rows[differences.any(axis=1) | (keys[::16] == 0)]
            options.append(Groups(rows, (0,) * len(rows), keep, base, marker))
        return min(options, key=lambda option: option.cost)

    @cached_property
    def dense(self) -> Dense | None:
        starts = self.table.starts
        first, last = (starts[0], self.ends[-1]) if self.keys.itemsize <= 2 else (starts[1], starts[-1])
        if int(last) - int(first) > max(MAX_DENSE, 8 * len(starts)):
            return None
        actions, values = self.table.at(first + np.arange(int(last) - int(first) + 1, dtype=starts.dtype))
        values = np.append(np.where(actions == REJECT, self.miss, values.astype(self.narrow)), self.miss)
        return Dense(first, values, self.miss, self._ranges(self.table))

    @cached_property
    def hashed(self) -> Hashed:
        points = self.table.points & (self.table.actions != REJECT)
        points[np.argmax(self.table.actions != REJECT)] = True  # a key for the unused slots, see below
        keys = self.table.starts[points]
        bits = (len(keys) * (16 if len(keys) < 1024 else 2)).bit_length()
        shift = np.uint64(64 - bits)
        # A small table tries for a multiplier with no collision, so that noise mispredicts no branch.
        for attempt in range(32 if len(keys) < 1024 else 1):
            multiplier = np.uint64(pow(0x9E3779B97F4A7C15, attempt + 1, 2**64))
            homes = ((keys.view(np.uint64) * multiplier) >> shift).astype(np.int64)
            order = np.argsort(homes)
            if np.all(np.diff(homes[order])):
                break
        rank = np.arange(len(keys))
        slots = np.maximum.accumulate(homes[order] - rank) + rank  # linear probing, all at once
        used = np.zeros(max(2**bits, int(slots[-1]) + 1) + 1, bool)
        used[slots] = True
        entries = np.zeros(len(used), np.intp)  # unused slots repeat a true entry, so a hit needs one test
        entries[slots] = order
        values = self.table.at(keys)[1].astype(self.narrow)
        ranges = self._ranges(self.table.without(points & self.table.points))
        return Hashed(multiplier, shift, keys[entries], values[entries], used, self.miss, ranges)

    def _ranges(self, table: Table) -> tuple[Array, Array, Array]:
        return table.starts, table.actions.copy(), table.values.astype(self.narrow)
