"""A whole pass as one Numba kernel: read 32 pixels, look them up, write them.

It is compiled for the types of its arguments. One that is None removes its branch, and a tuple's length is a
constant, so loops over it unroll. An empty array passes a dtype.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba import float64, int32, types, uint8, uint32, uint64
from numba.extending import overload

from remaplabels.dtypes import INT16, UINT8, Array, DType, bounds
from remaplabels.kernels import simd
from remaplabels.kernels.forms import Forms, Groups, Hashed, Rules
from remaplabels.kernels.simd import LANES, as_bits, cast, load, store, unsigned, where
from remaplabels.plan import Plan
from remaplabels.table import KEEP, REJECT

STRIP = 4096  # pixels whose results wait in the first-level cache to be spread over channels
FEW_CHANGES = 4  # in a vector, up to which one lookup for each run beats one for each pixel

inline = numba.njit(forceinline=True, _nrt=False, error_model="numpy")  # no call and no reference count


def by_types(choose: Any) -> Any:
    """A function for kernels, whose body ``choose`` picks from the types of its arguments."""

    def stub(*args: Any) -> Any: ...

    overload(stub, strict=False, jit_options={"forceinline": True, "_nrt": False})(choose)
    return stub


def cached(function: Any) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # no folder for the cache is writable
        return numba.njit(function, nogil=True, error_model="numpy")


class Program:
    """Takes arrays of shape (planes, rows, pixels, channels), and returns whether every pixel was accepted.

    Narrow numbers are fastest, and nearly all labels are small and exact. So it first reads them as such, and
    moves on to a wider reading only once that has served where the narrow one failed.
    """

    def __init__(self, plan: Plan, source: DType) -> None:
        self.plan = plan
        inner = plan.table.starts[1:][plan.table.actions[1:] != REJECT]
        packs = plan.merge and plan.merge.shifts
        small = bool(packs) or (plan.bits is None and (not inner.size or int(inner.max()) <= 256))
        self.readings: list[tuple[DType, float | None]] = [(UINT8, None)] * (small and source.itemsize > 1)
        if plan.threshold is not None:
            self.readings = [(UINT8, None)]
        elif source.kind == "f":
            self.readings += [(INT16, None), (np.dtype("int64"), plan.tolerance)]
        else:
            self.readings.append((source, None))
        self._kernels: dict[Any, tuple[Any, tuple[Any, ...]]] = {}
        self._first = 0

    def __call__(self, source: Array, out: Array | None) -> bool:
        interleaved = source.strides[2] != source.itemsize
        for index in range(self._first, len(self.readings)):
            if (found := self._kernels.get((index, interleaved))) is None:
                arguments = (0,) * source.shape[3] if interleaved else None, *self._prepare(*self.readings[index])
                found = self._kernels[index, interleaved] = _compile(source, out, arguments), arguments
            if found[0](source, out, *found[1]):
                self._first = index
                return True
        return False

    def _prepare(self, number: DType, tolerance: float | None) -> tuple[Any, ...]:
        plan, merge, split = self.plan, self.plan.merge, self.plan.split
        keys = plan.key_dtype if plan.bits is not None or (merge and merge.shifts) else number
        forms = Forms(plan.table, keys)
        least, most = bounds(forms.narrow)
        groups = forms.groups if simd.HAS_SHUFFLE else None
        vectorised: list[Rules | Groups] = [form for form in (forms.rules, groups) if form]
        form = min(vectorised, key=lambda form: form.cost, default=None)
        spread = None
        if split:
            # Each channel is ``(value & mask) == match``, or its opposite. No value reaches a field past its dtype.
            tests = [(1 << n, 1 << n, 0) if split.mask else (-1, n, 0) for n in split.fields]
            tests += [(-1, split.valid, 1)] if split.valid is not None else []
            spread = np.array([test if least <= test[1] <= most else (0, 1, test[2]) for test in tests])
        colors = bool(split and split.colors)
        opaque = [n for n in (merge and merge.opaque) or () if n <= bounds(number)[1]]  # others would wrap
        return (
            np.empty(0, number),
            tolerance,
            plan.threshold,
            merge and (0,) * merge.used,
            merge and merge.shifts,
            merge and min(merge.limit, bounds(number)[1]),
            (opaque[0], opaque[-1]) if opaque else None,
            plan.bits,
            np.empty(0, keys),
            form or forms.dense or forms.hashed,
            np.empty(0, forms.narrow),
            None if colors else spread,
            colors or None,
        )


def _compile(source: Array, out: Array | None, arguments: tuple[Any, ...]) -> Any:
    """One kernel for every layout of these dtypes. Calling it directly saves Numba's dispatch on each label."""
    reads = types.Array(numba.from_dtype(source.dtype), 4, "A", readonly=True)
    writes = types.none if out is None else types.Array(numba.from_dtype(out.dtype), 4, "A")
    return _run.compile((reads, writes, *map(numba.typeof, arguments)))


@cached
def _run(
    source: Any,
    out: Any,
    interleaved: Any,
    number: Any,
    tolerance: Any,
    threshold: Any,
    used: Any,
    shifts: Any,
    limit: Any,
    opaque: Any,
    bits: Any,
    key: Any,
    form: Any,
    result: Any,
    spread: Any,
    colors: Any,
) -> bool:
    keys = np.empty(LANES, key.dtype)  # those of the last vector
    results = np.empty(STRIP + LANES, result.dtype)
    size, known, values = source.shape[2], False, cast(0, result)
    for plane in range(source.shape[0]):
        for row in range(source.shape[1]):
            stop, skew = 0, 0
            if out is not None and size > STRIP:
                skew = simd.misalignment(out, (plane, row, 0, 0))
            while stop < size:
                start = min(stop, size - LANES)  # the last vector overlaps the one before it
                stop = start + min(STRIP if start or not skew else LANES, (size - start) // LANES * LANES)
                for pixel in range(start, stop, LANES):
                    at = (plane, row, pixel, 0)
                    if used is None:
                        numbers, bad = _number(load(source, at), number, tolerance, threshold)
                        labels = cast(numbers, key)
                    else:
                        reading = number, tolerance, threshold
                        labels, bad = _merge(source, at, interleaved, reading, used, shifts, limit, opaque, key)
                    if bits is not None:
                        labels = labels & bits
                    values, rejected = _look_up(labels, form, values, known, keys, results)
                    known = True
                    if bad or rejected:
                        return False
                    if spread is not None:
                        store(results, (pixel - start,), values)
                    elif colors is not None:
                        _store_colors(out, at, cast(values, uint32))
                    elif out is not None:
                        store(out, at, values)
                if spread is not None:
                    for channel in range(len(spread)):
                        mask, match, invert = spread[channel, 0], spread[channel, 1], spread[channel, 2]
                        for pixel in range(start, stop, LANES):
                            hit = (load(results, (pixel - start,)) & mask) == match
                            store(out, (plane, row, pixel, channel), cast(hit, uint8) ^ invert)
                stop -= 0 if start else skew  # so does the second, so that no later store straddles two cache lines
    return True


@inline
def _store_colors(out: Any, at: Any, values: Any) -> None:
    if out.strides[2] > 1:
        simd.store_three_bytes(out, at, values)
    else:
        for channel in range(3):
            store(out, (at[0], at[1], at[2], channel), values >> 8 * channel)


@by_types
def _number(samples: Any, number: Any, tolerance: Any, threshold: Any) -> Any:
    """Samples as whole numbers of a dtype, and whether any is not."""

    def compared(samples: Any, number: Any, tolerance: Any, threshold: Any) -> Any:
        return cast(samples >= threshold, number), simd.nonzero(samples - samples)

    def rounded(samples: Any, number: Any, tolerance: Any, threshold: Any) -> Any:
        wide = cast(samples, float64)
        nearest = simd.rint(wide)
        far = (wide - nearest > tolerance) | (nearest - wide > tolerance) | (wide != wide)
        huge = (nearest >= 2.0**63) | (nearest <= -(2.0**63))
        return cast(nearest, number), as_bits(far | huge | ((nearest == 0) & (wide != 0))) != 0

    def truncated(samples: Any, number: Any, tolerance: Any, threshold: Any) -> Any:
        numbers = cast(cast(samples, int32), number)
        return numbers, simd.nonzero(cast(cast(numbers, int32), samples) - samples)

    def narrowed(samples: Any, number: Any, tolerance: Any, threshold: Any) -> Any:
        return cast(samples, number), simd.nonzero(cast(cast(samples, number), samples) ^ samples)

    if threshold != types.none or tolerance != types.none:
        return compared if threshold != types.none else rounded
    return truncated if isinstance(samples.dtype, types.Float) else narrowed


@inline
def _merge(
    source: Any, at: Any, interleaved: Any, reading: Any, used: Any, shifts: Any, limit: Any, opaque: Any, key: Any
) -> Any:
    first, wrong = _number(_channel(source, at, interleaved, 0), *reading)
    keys = cast(first, key)
    if shifts is not None:
        keys = cast(0, key)
    for channel in range(len(used)):
        numbers, bad = _number(_channel(source, at, interleaved, channel), *reading)
        if shifts is None:
            wrong |= bad | simd.nonzero(numbers ^ first)
        else:
            wrong |= bad | simd.nonzero(numbers & ~limit)
            keys = keys | (cast(numbers, key) << shifts[channel])
    if opaque is not None:
        alpha, bad = _number(_channel(source, at, interleaved, len(used)), *reading)
        wrong |= bad | (as_bits((alpha != opaque[0]) & (alpha != opaque[1])) != 0)
    return keys, wrong


@by_types
def _channel(source: Any, at: Any, interleaved: Any, channel: Any) -> Any:
    if interleaved == types.none:
        return lambda source, at, interleaved, channel: load(source, (at[0], at[1], at[2], channel))
    return lambda source, at, interleaved, channel: simd.load_interleaved(source, at, interleaved)[channel]


@by_types
def _look_up(keys: Any, form: Any, last: Any, known: Any, spilled: Any, results: Any) -> Any:
    """The results of a vector of keys, and whether any is rejected. ``last`` are those of the vector before."""
    if form.instance_class is Rules:
        return lambda keys, form, last, known, spilled, results: _by_rules(keys, last, *form[:])
    if form.instance_class is Groups:
        return lambda keys, form, last, known, spilled, results: _by_groups(unsigned(keys), last, *form[:])
    return lambda keys, form, last, known, spilled, results: _by_runs(keys, form, last, known, spilled, results)


@inline
def _by_rules(keys: Any, like: Any, base: Any, sets: Any, shifts: Any, rejects: Any, marker: Any) -> Any:
    values, wrong = cast(keys, like), simd.no_lanes()
    if base is not None:
        values = cast(base, like)
    if sets is not None:
        for i in range(0, len(sets), 3):
            values = where(unsigned(keys - sets[i]) <= sets[i + 1], sets[i + 2], values)
    if shifts is not None:
        for i in range(0, len(shifts), 3):
            values = where(unsigned(keys - shifts[i]) <= shifts[i + 1], cast(keys, like) + shifts[i + 2], values)
    if rejects is not None:
        for i in range(0, len(rejects), 2):
            wrong = wrong | (unsigned(keys - rejects[i]) <= rejects[i + 1])
    if marker is not None:
        wrong = wrong | (values == marker)
    return values, as_bits(wrong) != 0


@inline
def _by_groups(keys: Any, like: Any, rows: Any, count: Any, keep: Any, base: Any, marker: Any) -> Any:
    values = (keys & keep) ^ base
    for group in range(len(count)):
        values = values ^ simd.shuffle_bytes(load(rows, (group, LANES)), keys ^ load(rows, (group, 0)))
    if marker is None:
        return cast(values, like), False
    return cast(values, like), as_bits(values == marker) != 0


@inline
def _by_runs(keys: Any, form: Any, last: Any, known: Any, spilled: Any, results: Any) -> Any:
    """Look up once for each run of equal keys, and once for each key where runs are short."""
    if known and not simd.nonzero(keys ^ spilled[LANES - 1]):
        return simd.last_lane(last), False
    store(spilled, (0,), keys)
    changes, values = uint32(as_bits(keys != simd.previous(keys)) | 1), last
    if simd.count_bits(changes) <= FEW_CHANGES:
        while changes:
            lane = simd.lowest_bit(changes)
            values = where(simd.lanes_from(lane), _guess(spilled[lane], form), values)
            changes = uint32(changes & (changes - 1))
    else:
        for index in range(LANES):
            results[STRIP + index] = _guess(spilled[index], form)
        values = load(results, (STRIP,))
    misses = as_bits(values == form.marker)
    while misses:
        lane = simd.lowest_bit(misses)
        value, rejected = _find(spilled[lane], form)
        if rejected:
            return values, True
        same = keys == spilled[lane]
        values, misses = where(same, value, values), uint32(misses & ~as_bits(same))
    return values, False


@by_types
def _guess(key: Any, form: Any) -> Any:
    """A key's result, or else the marker, with no branch."""

    def covered(key: Any, form: Any) -> Any:
        return form.values[uint64(key) - uint64(form.first)]

    def dense(key: Any, form: Any) -> Any:
        return form.values[min(uint64(key) - uint64(form.first), uint64(len(form.values) - 1))]

    def hashed(key: Any, form: Any) -> Any:
        slot = (uint64(key) * form.multiplier) >> form.shift
        value = form.values[slot]
        return value if uint64(form.keys[slot]) == uint64(key) else form.marker

    return hashed if form.instance_class is Hashed else covered if key.bitwidth <= 16 else dense


@by_types
def _find(key: Any, form: Any) -> Any:
    """A key's result where the guess missed, and whether it is rejected."""

    def probe(key: Any, form: Any) -> Any:
        slot = (uint64(key) * form.multiplier) >> form.shift
        while form.used[slot]:
            if uint64(form.keys[slot]) == uint64(key):
                return form.values[slot], False
            slot += uint64(1)
        return _search(key, form.ranges)

    return probe if form.instance_class is Hashed else lambda key, form: _search(key, form.ranges)


@inline
def _search(key: Any, ranges: Any) -> Any:
    starts, actions, results = ranges
    low, high = uint64(0), uint64(len(starts))
    while high - low > 1:
        middle = (low + high) >> uint64(1)
        low, high = (middle, high) if starts[middle] <= starts.dtype.type(key) else (low, middle)
    return results.dtype.type(key) if actions[low] == KEEP else results[low], actions[low] == REJECT
