"""A table laid out for the fastest way to look up keys of one dtype."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from remaplabels.dtypes import INT64, Array, DType, bounds, smallest
from remaplabels.table import KEEP, REJECT, SET, Table

MAX_RULES = 6  # comparing a vector of pixels with each range beats a lookup per pixel up to about here
MAX_DENSE = 2**16
EMPTY = 255  # the action of an unused hash slot


class Forms:
    """Each form is built when an engine first asks for it. ``out`` is the dtype to write; None only checks."""

    def __init__(self, table: Table, keys: DType, out: DType | None) -> None:
        self.table = table = table.within(keys)
        self.keys = keys
        self.ends = np.append(table.starts[1:] - table.starts.dtype.type(1), table.starts[:1])
        self.ends[-1] = min(bounds(keys)[1], bounds(table.starts.dtype)[1])
        kept, set_ = table.actions == KEEP, table.actions == SET
        results = [part for part in (table.starts[kept], self.ends[kept], table.values[set_]) if part.size]
        low = min((int(part.min()) for part in results), default=0)
        high = max((int(part.max()) for part in results), default=0)
        self.narrow = smallest(low, high)  # holds every result
        self.out = self.narrow if out is None else out

    @cached_property
    def rules(self) -> tuple[tuple[int, ...] | None, tuple[int, ...] | None, Array | None] | None:
        """``low, span, mask, add`` for each change, ``low, span`` for each reject, and a work dtype's sample.

        A key in ``low..low + span`` gives ``(key & mask) + add``. None where there are too many ranges.
        """
        table = self.table
        starts, ends, values = (part.view(INT64) for part in (table.starts, self.ends, table.values))
        point, shift = (table.actions == SET) & (starts == ends), values - starts
        follows = np.append(False, point[1:] & point[:-1] & (shift[1:] == shift[:-1]))
        firsts = np.flatnonzero(~follows)
        if np.count_nonzero(table.actions[firsts] != KEEP) > MAX_RULES:
            return None
        lasts = np.append(firsts[1:], len(starts)) - 1
        changes: list[int] = []
        rejects: list[int] = []
        for first, last, span in zip(firsts, lasts, (ends[lasts] - starts[firsts]).tolist(), strict=True):
            if table.actions[first] == REJECT:
                rejects += [int(starts[first]), span]
            elif table.actions[first] == SET:
                result = (-1, int(shift[first])) if last > first else (0, int(values[first]))
                changes += [int(starts[first]), span, *result]
        # Vectors hold more narrow values, so work narrow and widen at the end.
        staged = self.out.kind == "f" or self.out.itemsize > max(self.narrow.itemsize, self.keys.itemsize)
        return tuple(changes) or None, tuple(rejects) or None, np.empty(0, self.narrow) if staged else None

    @cached_property
    def direct(self) -> tuple[Array, Array]:
        """The result and the rejection of every 8- or 16-bit key, indexed by its bits."""
        keys = np.arange(2 ** (8 * self.keys.itemsize), dtype=f"u{self.keys.itemsize}").view(self.keys)
        actions, values = self.table.at(keys)
        return values.astype(self.out), (actions == REJECT).view(np.uint8)

    @cached_property
    def translation(self) -> tuple[bytes, bytes, int | None]:
        """A table for bytes.translate, the bytes that it accepts, and a free byte that marks rejects."""
        values, rejected = self.direct
        results = np.where(rejected, 0, values).astype(np.uint8)
        marker = min(set(range(256)) - set(results[rejected == 0].tolist()), default=None)
        results[rejected != 0] = marker or 0
        return results.tobytes(), bytes(np.flatnonzero(rejected == 0).tolist()), marker

    @cached_property
    def dense(self) -> tuple[int, Array, Array] | None:
        """The first key, then actions and results from there on. Keys beyond the ends act like the ends."""
        starts = self.table.starts
        if len(starts) < 2 or int(starts[-1]) - int(starts[1]) > max(MAX_DENSE, 8 * len(starts)):
            return None
        first = starts[1:2] - starts.dtype.type(1)
        actions, values = self.table.at(first + np.arange(int(starts[-1]) - int(first[0]) + 1, dtype=first.dtype))
        return first[0], actions, values.astype(self.out)

    @cached_property
    def hashed(self) -> tuple[np.uint64, np.uint64, Array, Array, Array, Array, Array, Array]:
        """An open-addressed hash of the single labels, then the ranges that a miss is searched in."""
        points = self.table.points
        keys = self.table.starts[points]
        actions, values = self.table.at(keys)
        bits = max(4, (len(keys) * (16 if len(keys) < 1024 else 2)).bit_length())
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
        size = max(2**bits, int(slots.max(initial=0)) + 1) + 1
        slot_keys, slot_values = np.zeros(size, keys.dtype), np.zeros(size, self.out)
        slot_actions = np.full(size, EMPTY, np.uint8)
        slot_keys[slots], slot_values[slots] = keys[order], values[order].astype(self.out)
        slot_actions[slots] = actions[order] & REJECT
        rest = self.table.without(points)
        ranges = rest.starts, rest.actions, rest.values.astype(self.out)
        return multiplier, shift, slot_keys, slot_actions, slot_values, *ranges
