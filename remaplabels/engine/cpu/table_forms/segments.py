"""What every form of table is made from, and what it is made into."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import UINT64, Array, DType, bounds, holds
from remaplabels.engine.cpu.kinds import Form
from remaplabels.engine.table import KEEP, REJECT, SET, Table

RESULT_DTYPES = [np.dtype(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4", "i8", "u8")]  # the narrowest first
EVERY_BIT = -1  # as a mask, in a dtype of any width
UNUSED_RESULTS_TRIED = 256  # which is all that a byte has


class LaidOutTable(NamedTuple):
    """A table as a kernel reads it."""

    form: Form
    size: int  # how many spans, ranges or groups it has, or 0 in a form that has none
    result_dtype: DType
    arguments: dict[str, Array]  # by the names under which the kernel asks for them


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
