"""The second stage: from keys to results, with a class for each of the forms that ``cpu.table_forms`` lays out."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import INT64, UINT64
from remaplabels.engine.cpu.kernel.frame import REJECTED, Frame
from remaplabels.engine.cpu.kernel.vectors import Value, maximum, minimum, where
from remaplabels.engine.cpu.kinds import SHUFFLE_GROUP, Form
from remaplabels.engine.table import KEEP, REJECT

FEW_RUNS = 4  # for up to this many in a vector, a lookup for each run beats one for each pixel


class Lookup:
    """Writes the code that looks keys up. ``__init__`` loads what it can, as it runs before the kernel's loops."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.code = frame.code
        self.kind = frame.kind

    def __call__(self, keys: Value) -> Value:
        """The results of a vector of keys."""
        raise NotImplementedError

    def finish_strip(self) -> None:
        """Note the faults that it is cheaper to judge once for many vectors."""


class _KeyRange(NamedTuple):
    """The keys from ``low`` to ``low + width``. Both are in every lane."""

    low: Value
    width: Value

    @classmethod
    def load(cls, frame: Frame, index: int) -> _KeyRange:
        return cls(frame.in_every_lane("lows", index), frame.in_every_lane("widths", index))

    def holds(self, keys: Value) -> Value:
        """One comparison is enough, as a key below ``low`` wraps round to a great difference."""
        return (keys - self.low).unsigned() <= self.width


class Limit(Lookup):
    """Every key is kept, and the greatest must not pass a limit. As unsigned numbers, negative keys are great."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.limit = frame.in_every_lane("widths")  # of the one span, which starts at 0
        self.greatest = self.code.variable(self.limit)  # so it changes only if a key passes the limit

    def __call__(self, keys: Value) -> Value:
        self.greatest.value = maximum(self.greatest.value, keys.unsigned())
        return keys.astype(self.kind.result_dtype)

    def finish_strip(self) -> None:
        self.frame.note_faults(self.greatest.value ^ self.limit)


class Spans(Lookup):
    """Every key is kept, and must lie in one of the spans, if there are any."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.spans = [_KeyRange.load(frame, index) for index in range(self.kind.form_size)]

    def __call__(self, keys: Value) -> Value:
        if self.spans:
            is_outside = keys.coerce(-1)
            for span in self.spans:
                is_outside = where(span.holds(keys), 0, is_outside)
            self.frame.note_faults(is_outside)
        return keys.astype(self.kind.result_dtype)


class _OverBase(Lookup):
    """A form that corrects the base ``(key & keep) + add``, and gives rejected keys a marker as their result.

    Any of the three arguments may have been left out, if it would do nothing.
    """

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.keep = self._optional_argument("keep")
        self.add = self._optional_argument("add")
        self.marker = self._optional_argument("marker")
        self.saw_marker = self.code.variable(self.code.constant(0, self.kind.result_dtype, self.kind.lanes))

    def base_results(self, keys: Value) -> Value:
        results = keys.astype(self.kind.result_dtype)
        if self.keep is not None:
            results &= self.keep
        if self.add is not None:
            results += self.add
        return results

    def watch_for_marker(self, results: Value) -> None:
        if self.marker is not None:
            self.saw_marker.value |= results == self.marker

    def finish_strip(self) -> None:
        if self.marker is not None:
            self.frame.note_faults(self.saw_marker.value & self.frame.in_every_lane("marker_rejects"))

    def _optional_argument(self, name: str) -> Value | None:
        if name not in self.frame.arguments:
            return None
        return self.frame.in_every_lane(name)


class Ranges(_OverBase):
    """A few ranges of keys have results of their own."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.ranges_and_results = [
            (_KeyRange.load(frame, index), frame.in_every_lane("results", index))
            for index in range(self.kind.form_size)
        ]

    def __call__(self, keys: Value) -> Value:
        results = self.base_results(keys)
        for key_range, result in self.ranges_and_results:
            results = where(key_range.holds(keys), result, results)
        self.watch_for_marker(results)
        return results


class Shuffle(_OverBase):
    """For bytes: in some groups of 16 keys, the bits that the base gets wrong are looked up, and flipped."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        shuffle = self.code.machine.byte_shuffle
        assert shuffle is not None
        self.shuffle = shuffle
        self.groups = []
        for index in range(self.kind.form_size):
            wrong_bits = frame.arguments["wrong_bits"].load(index * SHUFFLE_GROUP, SHUFFLE_GROUP)
            group_start: Value | int = 0  # the first group always starts there
            if index > 0:
                group_start = frame.in_every_lane("group_starts", index - 1)
            repeated_wrong_bits = wrong_bits.take(lane % SHUFFLE_GROUP for lane in range(shuffle.lanes))
            self.groups.append((group_start, repeated_wrong_bits))

    def __call__(self, keys: Value) -> Value:
        results = self.base_results(keys)
        for group_start, wrong_bits in self.groups:
            index_in_group = keys.unsigned() ^ group_start  # 16 or more for other keys, for which the shuffle gives 0
            results ^= self.shuffle(wrong_bits, index_in_group)
        self.watch_for_marker(results)
        return results


class _ByRuns(Lookup):
    """A form that looks up one key at a time, and so does it only once for each run of equal keys."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.lanes = self.kind.lanes
        self.marker = frame.arguments["marker"][0]
        # A vector's keys and results are put on the stack, where single lanes can be read and written.
        self.lane_keys = self.code.scratch(self.kind.key_dtype, self.lanes)
        self.lane_results = self.code.scratch(self.kind.result_dtype, self.lanes)
        # The key that was looked up last, and its result. To begin with, it is any that the table accepts.
        self.last_key = self.code.variable(frame.arguments["accepted_key"][0])
        self.last_result = self.code.variable(frame.arguments["accepted_result"][0])

    def guess(self, key: Value) -> Value:
        """The key's result, found without a branch, or else the marker. Only then is the key searched for."""
        raise NotImplementedError

    def search(self, key: Value) -> Value:
        """The key's result, by a binary search of the table's segments. The kernel returns if the key is rejected."""
        code = self.code
        arguments = self.frame.arguments
        low = code.variable(code.constant(0))
        high = code.variable(arguments["segment_count"][0])
        with code.repeat() as halving:
            middle = (low.value + high.value) >> 1
            is_in_upper_half = arguments["segment_starts"][middle] <= key
            low.value = where(is_in_upper_half, middle, low.value)
            high.value = where(is_in_upper_half, high.value, middle)
            halving.again = high.value - low.value > 1
        action = arguments["segment_actions"][low.value]
        with code.when(action == REJECT, likely=False):
            code.return_value(REJECTED)
        return where(action == KEEP, key, arguments["segment_results"][low.value])

    def __call__(self, keys: Value) -> Value:
        """Most vectors only go on with the run that the one before ended in, and need no lookup at all."""
        results = self.code.variable(self.last_result.value.broadcast(self.lanes))
        has_another_key = (keys ^ self.last_key.value).any()
        with self.code.when(has_another_key):
            self.lane_keys[0] = keys
            results.value = self._with_misses_searched(self._guesses(keys))
            self.last_key.value = self.lane_keys[self.lanes - 1]
            self.last_result.value = self.lane_results[self.lanes - 1]
        return results.value

    def _guesses(self, keys: Value) -> Value:
        """A guess for each run or, if the runs are many, for each lane."""
        code = self.code
        left_neighbours = keys.take([0, *range(self.lanes - 1)])
        run_starts = (keys != left_neighbours).as_bits()  # of all runs but the first
        results = code.variable(self._guesses_for_few_runs(run_starts))
        with code.when(run_starts.count_bits() >= FEW_RUNS):
            with code.for_range(0, self.lanes, step=2) as lane:  # two at a time, to halve the loop's own cost
                self.lane_results[lane] = self.guess(self.lane_keys[lane])
                self.lane_results[lane + 1] = self.guess(self.lane_keys[lane + 1])
            results.value = self.lane_results.load(0, self.lanes)
        return results.value

    def _guesses_for_few_runs(self, run_starts: Value) -> Value:
        """Guess for each of the first few runs, and fill the vector with that guess from the run's start on.

        If there are fewer runs, the last lane stands in for them, as a branch on their count would be mispredicted.
        """
        results = self.guess(self.lane_keys[0]).broadcast(self.lanes)
        lane_numbers = self.code.arange(self.lanes, np.dtype(f"i{results.dtype.itemsize}"))
        last_lane_bit = 1 << (self.lanes - 1)
        for _ in range(FEW_RUNS - 1):
            start = (run_starts | last_lane_bit).lowest_bit()
            results = where(lane_numbers >= start, self.guess(self.lane_keys[start]), results)
            run_starts = run_starts.without_lowest_bit()
        return results

    def _with_misses_searched(self, guesses: Value) -> Value:
        """The guesses, with the true result in each lane that has the marker. They are left in ``lane_results`` too."""
        code = self.code
        self.lane_results[0] = guesses
        results = code.variable(guesses)
        is_miss = guesses == self.marker
        with code.when(is_miss.astype(guesses.dtype).any(), likely=False):
            misses = code.variable(is_miss.as_bits())
            with code.repeat() as each_miss:
                self._search_for_lane(misses.value.lowest_bit())
                misses.value = misses.value.without_lowest_bit()
                each_miss.again = misses.value != 0
            results.value = self.lane_results.load(0, self.lanes)
        return results.value

    def _search_for_lane(self, lane: Value) -> None:
        key = self.lane_keys[lane]
        with self.code.when(key != self.last_key.value):
            self.last_result.value = self.search(key)
            self.last_key.value = key
        self.lane_results[lane] = self.last_result.value


class Dense(_ByRuns):
    """An entry for each key from a first one on. All other keys share the last entry, which is the marker."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.first_key = frame.arguments["first_key"][0]
        self.last_entry = frame.arguments["last_entry"][0]

    def guess(self, key: Value) -> Value:
        entry = (key.astype(INT64) - self.first_key).unsigned()  # a key below the first wraps round to a great number
        return self.frame.arguments["entries"][minimum(entry, self.last_entry)]


class Hashed(_ByRuns):
    """A hash table of the single keys. A key whose home slot was taken is in a later one, before any that is unused."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.multiplier = frame.arguments["multiplier"][0]
        self.shift = frame.arguments["shift"][0]
        self.slot_keys = frame.arguments["slot_keys"]
        self.slot_results = frame.arguments["slot_results"]
        self.slot_is_used = frame.arguments["slot_is_used"]

    def guess(self, key: Value) -> Value:
        slot = self._home_slot(key)
        return where(self.slot_keys[slot] != key, self.marker, self.slot_results[slot])

    def search(self, key: Value) -> Value:
        """Try the slots from the key's home on. Only a key that is in none of them is looked for in the segments."""
        code = self.code
        slot = code.variable(self._home_slot(key) - 1)
        with code.repeat() as probing:
            slot.value += 1
            has_another_key = self.slot_keys[slot.value] != key
            probing.again = has_another_key & (self.slot_is_used[slot.value] != 0)
        result = code.variable(self.slot_results[slot.value])
        with code.when(has_another_key):
            result.value = super().search(key)
        return result.value

    def _home_slot(self, key: Value) -> Value:
        return (key.astype(UINT64) * self.multiplier) >> self.shift


LOOKUPS: dict[Form, type[Lookup]] = {
    "limit": Limit,
    "spans": Spans,
    "ranges": Ranges,
    "shuffle": Shuffle,
    "dense": Dense,
    "hashed": Hashed,
}
