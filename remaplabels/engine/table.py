"""A function on all whole numbers, as sorted segments that are kept, set to a value or rejected.

Mappings, ranges, thresholds and casts are all such tables, and two tables compose into one.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from remaplabels.dtypes import INT64, Array, DType, bounds, wide

KEEP, SET, REJECT = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Table:
    """Segment ``i`` runs from ``starts[i]`` up to the next start. ``values`` counts only where it is SET."""

    starts: Array
    actions: Array
    values: Array

    @classmethod
    def constant(cls, source: DType, target: DType, action: int = KEEP, value: int = 0) -> Table:
        first = np.array([bounds(wide(source))[0]], wide(source))
        return cls(first, np.array([action], np.uint8), np.array([value], wide(target)))

    def at(self, labels: Array) -> tuple[Array, Array]:
        """The action for each label, and its result."""
        labels = labels.astype(self.starts.dtype, copy=False)
        index = np.searchsorted(self.starts, labels, side="right") - 1
        actions = self.actions[index]
        return actions, np.where(actions == KEEP, labels.astype(self.values.dtype), self.values[index])

    def with_range(self, low: int, high: int, action: int, value: int = 0) -> Table:
        """Override ``low..high``. What the labels' dtype cannot hold matches nothing."""
        least, most = bounds(self.starts.dtype)
        edges = [edge for edge in (low, high + 1) if least <= edge <= most]
        table = self._cut(np.array(edges, self.starts.dtype))
        if low <= most and high >= least:
            scalar = table.starts.dtype.type
            inside = (table.starts >= scalar(max(low, least))) & (table.starts <= scalar(min(high, most)))
            table.actions[inside], table.values[inside] = action, value
        return table._merged()

    def with_mapping(self, mapping: Mapping[int, int], action: int = SET) -> Table:
        least, most = bounds(self.starts.dtype)
        if mapping and (min(mapping) < least or max(mapping) > most):
            mapping = {key: value for key, value in mapping.items() if least <= key <= most}
        keys = np.fromiter(mapping, self.starts.dtype, len(mapping))
        order = np.argsort(keys)
        keys = keys[order]
        table = self._cut(np.concatenate([keys, keys + keys.dtype.type(1)]))
        index = np.searchsorted(table.starts, keys)
        table.actions[index] = action
        table.values[index] = np.fromiter(mapping.values(), self.values.dtype, len(mapping))[order]
        return table._merged()

    def then(self, other: Table) -> Table:
        """The table that does this one and then ``other``."""
        table = self._cut(other.starts.astype(self.starts.dtype))
        first, middle = table.actions, table.at(table.starts)[1]
        second, values = other.at(middle)
        return Table(table.starts, np.maximum(first, second), values)._merged()

    def within(self, dtype: DType) -> Table:
        """The segments that labels of an integer ``dtype`` can reach. The first starts at its minimum."""
        least = max(bounds(dtype)[0], bounds(self.starts.dtype)[0])
        most = min(bounds(dtype)[1], bounds(self.starts.dtype)[1])
        first, last = np.searchsorted(self.starts, np.array([least, most], self.starts.dtype), side="right")
        starts = self.starts[first - 1 : last].copy()
        starts[0] = least
        return Table(starts, self.actions[first - 1 : last], self.values[first - 1 : last])

    def without(self, dropped: Array) -> Table:
        """Give the dropped segments to their left neighbours."""
        stay = ~dropped
        stay[0] = True
        return Table(self.starts[stay], self.actions[stay], self.values[stay])._merged()

    @property
    def points(self) -> Array:
        """Which segments hold a single label."""
        return np.append(np.diff(self.starts) == 1, False)

    def _cut(self, edges: Array) -> Table:
        """A fresh table for the same function, with segments that also start at ``edges``."""
        starts = np.sort(np.concatenate([self.starts, edges]), kind="stable")
        starts = starts[np.append(True, starts[1:] != starts[:-1])]
        index = np.searchsorted(self.starts, starts, side="right") - 1
        return Table(starts, self.actions[index], self.values[index])

    def _merged(self) -> Table:
        """The fewest segments: a label set to itself is kept, and like neighbours join."""
        same = self.starts.view(INT64) == self.values.view(INT64)
        if self.starts.dtype != self.values.dtype:
            same &= self.starts.view(INT64) >= 0
        actions = np.where((self.actions == SET) & self.points & same, np.uint8(KEEP), self.actions)
        values = np.where(actions == SET, self.values, self.values.dtype.type(0))
        new = np.append(True, (actions[1:] != actions[:-1]) | (values[1:] != values[:-1]))
        return Table(self.starts[new], actions[new], values[new])
