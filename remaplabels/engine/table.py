"""A function on all whole numbers, as sorted segments that are kept, set to a value or rejected.

Mappings, ranges, thresholds and casts are all such tables, and two tables compose into one. The numbers that go into
a table are its *keys*, and those that come out are its *results*.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from remaplabels.dtypes import INT64, UINT8, Array, DType, bounds, wide_integer

# The actions. They are numbered so that doing one and then another amounts to doing the greater of the two.
KEEP = 0  # the result is the key itself
SET = 1  # the result is the segment's value
REJECT = 2  # there is no result, and the label is in error


@dataclass(frozen=True, eq=False)
class Table:
    """Three arrays with an item for each segment. A table is never changed once it has been returned.

    This one keeps 0 to 3, sets 4 to 3, and rejects all else:

    >>> table = Table.constant(UINT8, UINT8, REJECT).with_range(0, 3, KEEP).with_mapping({4: 3})
    >>> table.starts.tolist()
    [-9223372036854775808, 0, 4, 5]
    >>> table.actions.tolist() == [REJECT, KEEP, SET, REJECT]
    True
    >>> actions, results = table.at(np.array([1, 4]))
    >>> results.tolist()
    [1, 3]
    """

    # The first key of each segment, in rising order, as int64 or uint64. A segment ends where the next one starts.
    # The first starts at the lowest key there can be and the last has no end, so every key is in exactly one.
    starts: Array
    # What each segment does to its keys: KEEP, SET or REJECT.
    actions: Array
    # The result of each segment whose action is SET, as int64 or uint64. For the others it means nothing.
    values: Array

    @classmethod
    def constant(cls, key_dtype: DType, result_dtype: DType, action: int = KEEP, value: int = 0) -> Table:
        """A table of one segment, which does the same to every key."""
        start_dtype = wide_integer(key_dtype)
        return cls(
            starts=np.array([bounds(start_dtype).lowest], start_dtype),
            actions=np.array([action], UINT8),
            values=np.array([value], wide_integer(result_dtype)),
        )

    def at(self, keys: Array) -> tuple[Array, Array]:
        """The action for each key, and its result. The result of a rejected key means nothing."""
        keys = keys.astype(self.starts.dtype, copy=False)
        segments = np.searchsorted(self.starts, keys, side="right") - 1
        actions = self.actions[segments]
        results = np.where(actions == KEEP, keys.astype(self.values.dtype), self.values[segments])
        return actions, results

    def with_range(self, low: int, high: int, action: int, value: int = 0) -> Table:
        """This table with another action for the keys ``low..high``. The range may reach past the keys' dtype."""
        lowest, highest = bounds(self.starts.dtype)
        edges = [edge for edge in (low, high + 1) if lowest <= edge <= highest]
        table = self._cut_at(np.array(edges, self.starts.dtype))
        if low <= highest and high >= lowest:
            first_key = self.starts.dtype.type(max(low, lowest))
            last_key = self.starts.dtype.type(min(high, highest))
            in_range = (table.starts >= first_key) & (table.starts <= last_key)
            table.actions[in_range] = action
            table.values[in_range] = value
        return table._simplified()

    def with_mapping(self, mapping: Mapping[int, int], action: int = SET) -> Table:
        """This table with another action and value for each key of a mapping.

        A key that the keys' dtype cannot hold matches nothing, where a cast would wrap it round to another.
        """
        lowest, highest = bounds(self.starts.dtype)
        if mapping and (min(mapping) < lowest or max(mapping) > highest):
            mapping = {key: value for key, value in mapping.items() if lowest <= key <= highest}
        keys = np.fromiter(mapping, self.starts.dtype, len(mapping))
        values = np.fromiter(mapping.values(), self.values.dtype, len(mapping))
        by_key = np.argsort(keys)
        keys = keys[by_key]

        # A cut before and after each key gives it a segment of its own.
        table = self._cut_at(np.concatenate([keys, keys + keys.dtype.type(1)]))
        segments = np.searchsorted(table.starts, keys)
        table.actions[segments] = action
        table.values[segments] = values[by_key]
        return table._simplified()

    def followed_by(self, second: Table) -> Table:
        """The table that applies this one, and then ``second`` to the results."""
        # After these cuts, all the results of one segment lie in one segment of the second table.
        # So whatever happens to a segment's first key happens to all its keys.
        first = self._cut_at(second.starts.astype(self.starts.dtype))
        first_actions, first_results = first.at(first.starts)
        second_actions, second_results = second.at(first_results)
        return Table(first.starts, np.maximum(first_actions, second_actions), second_results)._simplified()

    def reachable_by(self, dtype: DType) -> Table:
        """Only the segments that keys of an integer ``dtype`` can fall in. The first starts at the lowest such key."""
        lowest = max(bounds(dtype).lowest, bounds(self.starts.dtype).lowest)
        highest = min(bounds(dtype).highest, bounds(self.starts.dtype).highest)
        extremes = np.array([lowest, highest], self.starts.dtype)
        first, last = np.searchsorted(self.starts, extremes, side="right") - 1
        reached = slice(first, last + 1)
        starts = self.starts[reached].copy()
        starts[0] = lowest
        return Table(starts, self.actions[reached], self.values[reached])

    def without_segments(self, is_dropped: Array) -> Table:
        """A shorter table, in which the keys of a dropped segment belong to the one before. The first always stays."""
        stays = ~is_dropped
        stays[0] = True
        return Table(self.starts[stays], self.actions[stays], self.values[stays])._simplified()

    @property
    def has_one_key(self) -> Array:
        """For each segment, whether it holds a single key. The last is taken to hold more."""
        return np.append(np.diff(self.starts) == 1, False)

    def _cut_at(self, edges: Array) -> Table:
        """The same function, with segments that also start at ``edges``. Its arrays are new, and may be written to."""
        starts = np.sort(np.concatenate([self.starts, edges]), kind="stable")
        is_distinct = np.append(True, starts[1:] != starts[:-1])
        starts = starts[is_distinct]
        old_segments = np.searchsorted(self.starts, starts, side="right") - 1
        return Table(starts, self.actions[old_segments], self.values[old_segments])

    def _simplified(self) -> Table:
        """The same function in the fewest segments: a key that is set to itself is kept, and equal neighbours join."""
        # The bits are compared, as NumPy may compare an int64 with a uint64 by rounding both to floats.
        value_is_start = self.starts.view(INT64) == self.values.view(INT64)
        if self.starts.dtype != self.values.dtype:
            value_is_start &= self.starts.view(INT64) >= 0  # with the top bit set, equal bits are different numbers
        is_set_to_itself = (self.actions == SET) & self.has_one_key & value_is_start

        actions = np.where(is_set_to_itself, np.uint8(KEEP), self.actions)
        values = np.where(actions == SET, self.values, self.values.dtype.type(0))
        differs_from_previous = np.append(True, (actions[1:] != actions[:-1]) | (values[1:] != values[:-1]))
        return Table(self.starts[differs_from_previous], actions[differs_from_previous], values[differs_from_previous])
