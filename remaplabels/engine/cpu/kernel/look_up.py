"""The second stage: from keys to results, with a class for each of the forms that ``cpu.table_forms`` lays out.

Each loads what it can before the loops, in ``__init__``, and is then called on each vector of keys.
"""

from __future__ import annotations

import numpy as np

from remaplabels.dtypes import INT64, UINT64
from remaplabels.engine.cpu.kernel.frame import REJECTED, Frame
from remaplabels.engine.cpu.kernel.vectors import Value, maximum, minimum, where
from remaplabels.engine.cpu.kinds import GROUP, Form
from remaplabels.engine.table import KEEP, REJECT

FEW_RUNS = 4  # in a vector, up to which a lookup for each run beats one for each pixel


class Lookup:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    def __call__(self, keys: Value) -> Value:
        raise NotImplementedError

    def finish_strip(self) -> None:
        """Note the faults that it is cheaper to judge once for many vectors."""


class Limit(Lookup):
    """Every key is kept, and the greatest must not pass a limit. As unsigned numbers, negative keys are great."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.limit = frame.vector("widths")
        self.greatest = frame.code.variable(self.limit)

    def __call__(self, keys: Value) -> Value:
        self.greatest.value = maximum(self.greatest.value, keys.unsigned())
        return keys.astype(self.frame.kind.results)

    def finish_strip(self) -> None:
        self.frame.note_faults(self.greatest.value ^ self.limit)


class Spans(Lookup):
    """Every key is kept, and must lie in one of the spans, if there are any."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.spans = [(frame.vector("lows", i), frame.vector("widths", i)) for i in range(frame.kind.size)]

    def __call__(self, keys: Value) -> Value:
        if self.spans:
            outside = keys.like(-1)
            for low, width in self.spans:
                outside = where((keys - low).unsigned() <= width, 0, outside)
            self.frame.note_faults(outside)
        return keys.astype(self.frame.kind.results)


class _Marked(Lookup):
    """A form that starts from ``(key & keep) + add``, and gives rejected keys a marker that is no other's result.

    An argument that would do nothing may be left out.
    """

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.given = {name: frame.vector(name) for name in ("keep", "add", "marker") if name in frame.arguments}
        self.marked = frame.code.variable(frame.code.constant(0, frame.kind.results, frame.kind.lanes))

    def base(self, keys: Value) -> Value:
        results = keys.astype(self.frame.kind.results)
        if "keep" in self.given:
            results &= self.given["keep"]
        if "add" in self.given:
            results += self.given["add"]
        return results

    def checked(self, results: Value) -> Value:
        if "marker" in self.given:
            self.marked.value |= results == self.given["marker"]
        return results

    def finish_strip(self) -> None:
        if "marker" in self.given:
            self.frame.note_faults(self.marked.value & self.frame.vector("rejects"))


class Ranges(_Marked):
    """A few ranges of keys have results of their own."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.ranges = [
            (frame.vector("lows", i), frame.vector("widths", i), frame.vector("results", i))
            for i in range(frame.kind.size)
        ]

    def __call__(self, keys: Value) -> Value:
        results = self.base(keys)
        for low, width, result in self.ranges:
            results = where((keys - low).unsigned() <= width, result, results)
        return self.checked(results)


class Shuffle(_Marked):
    """For bytes: in some groups of 16 keys, the bits that differ from the base are looked up."""

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        shuffle = frame.code.machine.byte_shuffle
        assert shuffle is not None
        self.shuffle = shuffle
        self.groups = []
        for index in range(frame.kind.size):
            differences = frame.arguments["differences"].load(index * GROUP, GROUP)
            first = frame.vector("firsts", index - 1) if index else 0  # the first group is that of the smallest keys
            self.groups.append((first, differences.take(lane % GROUP for lane in range(shuffle.lanes))))

    def __call__(self, keys: Value) -> Value:
        results = self.base(keys)
        for first, differences in self.groups:
            results ^= self.shuffle(differences, keys.unsigned() ^ first)
        return self.checked(results)


class _ByRuns(Lookup):
    """A form that looks up one key at a time, and so does it only once for each run of equal keys.

    ``guess`` has no branch, and gives the marker where it cannot tell. Only then is the key searched for.
    """

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        code, kind = frame.code, frame.kind
        self.code = code
        self.lanes = kind.lanes
        self.marker = frame.arguments["marker"][0]
        self.each_key = code.scratch(kind.keys, kind.lanes)
        self.each_result = code.scratch(kind.results, kind.lanes)
        # The key that was looked up last, and its result. To begin with, it is any that the table accepts.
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
            results.value = self._without_misses(self._guesses(keys))
            self.last_key.value = self.each_key[self.lanes - 1]
            self.last_result.value = self.each_result[self.lanes - 1]
        return results.value

    def _guesses(self, keys: Value) -> Value:
        code = self.code
        left_neighbours = keys.take([0, *range(self.lanes - 1)])
        changes = (keys != left_neighbours).as_bits()
        results = code.variable(self._guess_few_runs(changes))
        with code.when(changes.count_bits() >= FEW_RUNS):
            with code.count(0, self.lanes, 2) as lane:
                self.each_result[lane] = self.guess(self.each_key[lane])
                self.each_result[lane + 1] = self.guess(self.each_key[lane + 1])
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

    def _without_misses(self, guesses: Value) -> Value:
        code = self.code
        self.each_result[0] = guesses
        results = code.variable(guesses)
        missed = guesses == self.marker
        with code.when(missed.astype(guesses.dtype).any(), likely=False):
            misses = code.variable(missed.as_bits())
            with code.repeat() as each_miss:
                self._search_for(misses.value.lowest_bit())
                misses.value &= misses.value - 1
                each_miss.again = misses.value != 0
            results.value = self.each_result.load(0, self.lanes)
        return results.value

    def _search_for(self, lane: Value) -> None:
        key = self.each_key[lane]
        with self.code.when(key != self.last_key.value):
            self.last_result.value = self.find(key)
            self.last_key.value = key
        self.each_result[lane] = self.last_result.value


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


LOOKUPS: dict[Form, type[Lookup]] = {
    "limit": Limit,
    "spans": Spans,
    "ranges": Ranges,
    "shuffle": Shuffle,
    "dense": Dense,
    "hashed": Hashed,
}
