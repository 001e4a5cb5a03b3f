"""The second stage: from keys to results, with a class for each of the forms that ``cpu.forms`` lays out.

Each loads what it can before the loops, in ``__init__``, and is then called on each vector of keys.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from remaplabels.dtypes import INT64, UINT8, UINT64
from remaplabels.engine.cpu.kernel.frame import REJECTED, Frame
from remaplabels.engine.cpu.kernel.vectors import Value, minimum, where
from remaplabels.engine.cpu.kinds import GROUP, Form
from remaplabels.engine.table import KEEP, REJECT

FEW_RUNS = 4  # in a vector, up to which a lookup for each run beats one for each pixel


class Spans:
    """Every key is kept, and must lie in one of the spans, if there are any."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.spans = [(frame.vector("lows", i), frame.vector("widths", i)) for i in range(frame.kind.size)]

    def __call__(self, keys: Value) -> Value:
        if self.spans:
            outside, *others = (_excess((keys - low).unsigned(), width) for low, width in self.spans)
            for other in others:
                outside = where(other == 0, 0, outside)
            self.frame.note_faults(outside)
        return keys.astype(self.frame.kind.results)


def _excess(numbers: Value, limit: Value) -> Value:
    """Zero exactly where a number is at most ``limit``, in the fewest instructions."""
    if numbers.dtype.itemsize <= 2:
        return numbers.saturating_sub(limit)
    return (numbers > limit).astype(numbers.dtype)


class _Marked:
    """A form in which a rejected key is given a marker, which is no other key's result."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.keep = frame.vector("keep")
        self.base = frame.vector("base")
        self.marker = frame.vector("marker")
        self.rejects = frame.vector("rejects")  # every bit, or none where the marker is an ordinary result

    def checked(self, results: Value) -> Value:
        self.frame.note_faults((results == self.marker).astype(results.dtype) & self.rejects)
        return results


class Ranges(_Marked):
    """Keys are shifted or set to one result, but for a few ranges that have results of their own."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.ranges = [
            (frame.vector("lows", i), frame.vector("widths", i), frame.vector("results", i))
            for i in range(frame.kind.size)
        ]

    def __call__(self, keys: Value) -> Value:
        results = (keys.astype(self.frame.kind.results) & self.keep) + self.base
        for low, width, result in self.ranges:
            results = where((keys - low).unsigned() <= width, result, results)
        return self.checked(results)


class Shuffle(_Marked):
    """Bytes are kept or set to one result, but for groups of 16, whose differences from that are looked up."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        shuffle = frame.code.machine.byte_shuffle
        assert shuffle is not None
        self.shuffle = shuffle
        self.groups = []
        for index in range(frame.kind.size):
            differences = frame.arguments["differences"].load(index * GROUP, GROUP)
            repeated = differences.take(lane % GROUP for lane in range(shuffle.lanes))
            self.groups.append((frame.vector("firsts", index), repeated))

    def __call__(self, keys: Value) -> Value:
        keys = keys.view(UINT8)
        results = (keys & self.keep) ^ self.base
        for first, differences in self.groups:
            results ^= self.shuffle(differences, keys ^ first)
        return self.checked(results).view(self.frame.kind.results)


class _ByRuns:
    """A form that looks up one key at a time, and so does it only once for each run of equal keys.

    ``guess`` has no branch, and gives the marker where it cannot tell. Only then is the key searched for.
    """

    def __init__(self, frame: Frame) -> None:
        code, kind = frame.code, frame.kind
        self.frame = frame
        self.code = code
        self.lanes = kind.lanes
        self.marker = frame.arguments["marker"][0]
        self.each_key = code.scratch(kind.keys, kind.lanes)
        self.each_result = code.scratch(kind.results, kind.lanes)
        # The run that the vector before ended in. The first vector is given one that the table accepts.
        self.last_key = code.variable(frame.arguments["accepted_key"][0])
        self.last_result = code.variable(frame.arguments["its_result"][0])

    def guess(self, key: Value) -> Value:
        raise NotImplementedError

    def find(self, key: Value) -> Value:
        """Search the table's segments. The kernel returns if the key is rejected."""
        code, arguments = self.code, self.frame.arguments
        low = code.variable(code.constant(0))
        high = code.variable(arguments["segment_count"][0])
        with code.repeat() as halving:
            middle = (low.value + high.value) >> 1
            reached = arguments["starts"][middle] <= key
            low.value = where(reached, middle, low.value)
            high.value = where(reached, high.value, middle)
            halving.again = high.value - low.value > 1
        action = arguments["actions"][low.value]
        with code.when(action == REJECT, likely=False):
            code.give(REJECTED)
        return where(action == KEEP, key, arguments["segment_results"][low.value])

    def __call__(self, keys: Value) -> Value:
        code = self.code
        results = code.variable(self.last_result.value.broadcast(self.lanes))
        with code.when((keys ^ self.last_key.value).any()):
            self.each_key[0] = keys
            results.value = self._without_misses(keys, self._guesses(keys))
            self.each_result[0] = results.value
            self.last_key.value = self.each_key[self.lanes - 1]
            self.last_result.value = self.each_result[self.lanes - 1]
        return results.value

    def _guesses(self, keys: Value) -> Value:
        code = self.code
        left_neighbours = keys.take([0, *range(self.lanes - 1)])
        changes = (keys != left_neighbours).as_bits()
        results = code.variable(self._guess_few_runs(changes))
        with code.when(changes.count_bits() >= FEW_RUNS):
            with code.count(0, self.lanes, FEW_RUNS) as first:
                for offset in range(FEW_RUNS):
                    self.each_result[first + offset] = self.guess(self.each_key[first + offset])
            results.value = self.each_result.load(0, self.lanes)
        return results.value

    def _guess_few_runs(self, changes: Value) -> Value:
        """The last lane stands in for runs that are missing, as a branch on their count would be mispredicted."""
        results = self.guess(self.each_key[0]).broadcast(self.lanes)
        lanes = self.code.arange(self.lanes, np.dtype(f"i{results.dtype.itemsize}"))
        for _ in range(FEW_RUNS - 1):
            start = (changes | 1 << (self.lanes - 1)).lowest_bit()
            results = where(lanes >= start, self.guess(self.each_key[start]), results)
            changes &= changes - 1
        return results

    def _without_misses(self, keys: Value, guesses: Value) -> Value:
        code = self.code
        results = code.variable(guesses)
        missed = guesses == self.marker
        with code.when(missed.astype(guesses.dtype).any(), likely=False):
            misses = code.variable(missed.as_bits())
            with code.repeat() as each_miss:
                key = self.each_key[misses.value.lowest_bit()]
                found = self.find(key)
                same = keys == key
                results.value = where(same, found, results.value)
                misses.value &= ~same.as_bits()
                each_miss.again = misses.value != 0
        return results.value


class Dense(_ByRuns):
    """An entry for each key from a first one on. All other keys share the last entry, which is the marker."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.first_key = frame.arguments["first_key"][0]
        self.last_entry = frame.arguments["last_entry"][0]

    def guess(self, key: Value) -> Value:
        entry = (key.astype(INT64) - self.first_key).unsigned()
        return self.frame.arguments["entries"][minimum(entry, self.last_entry)]


class Hashed(_ByRuns):
    """A hash table of the single keys. One whose slot was taken is in one of the next, before any unused slot."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.multiplier = frame.arguments["multiplier"][0]
        self.shift = frame.arguments["shift"][0]
        self.slot_keys = frame.arguments["slot_keys"]
        self.slot_results = frame.arguments["slot_results"]

    def guess(self, key: Value) -> Value:
        slot = self._home(key)
        return where(self.slot_keys[slot] != key, self.marker, self.slot_results[slot])

    def find(self, key: Value) -> Value:
        code = self.code
        slot = code.variable(self._home(key) - 1)
        with code.repeat() as probing:
            slot.value += 1
            another_key = self.slot_keys[slot.value] != key
            probing.again = another_key & (self.frame.arguments["slot_used"][slot.value] != 0)
        result = code.variable(self.slot_results[slot.value])
        with code.when(another_key):
            result.value = super().find(key)
        return result.value

    def _home(self, key: Value) -> Value:
        return (key.astype(UINT64) * self.multiplier) >> self.shift


LOOKUPS: dict[Form, Callable[[Frame], Callable[[Value], Value]]] = {
    "spans": Spans,
    "ranges": Ranges,
    "shuffle": Shuffle,
    "dense": Dense,
    "hashed": Hashed,
}
