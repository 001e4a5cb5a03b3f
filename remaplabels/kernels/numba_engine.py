"""The stages of a pass as Numba kernels, with the interface of ``numpy_engine``.

Indices are unsigned, or Numba tests each for being negative. An argument that is None removes its branch
at compile time, and a tuple's length is a constant, so loops over one unroll.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numba import types, uint8, uint32, uint64
from numba.extending import overload

from remaplabels.dtypes import Array
from remaplabels.kernels.forms import EMPTY, Forms
from remaplabels.kernels.simd import BLOCK, as_item, as_unsigned, changes, count_bits, fill, lowest_bit
from remaplabels.plan import Merge
from remaplabels.table import KEEP, REJECT

STAGE = 2048  # pixels of narrow results that wait in the first-level cache
FEW_CHANGES = 5  # in a block, up to which one lookup for each run beats one for each pixel
INLINE = {"forceinline": True, "_nrt": False}  # no call and no reference count for each pixel


def kernel(function: Any) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # no folder for the cache is writable
        return numba.njit(function, nogil=True, error_model="numpy")


@kernel
def exact(values: Any, out: Any) -> bool:
    wrong = False
    for i in range(len(values)):
        value = values[i]
        out[i] = label = as_item(out, np.int32(value if abs(value) < np.float32(2**24) else np.float32(1)))
        wrong |= as_item(values, label) != value
    return not wrong


@kernel
def whole(values: Any, out: Any, tolerance: float) -> bool:
    wrong = False
    for i in range(len(values)):
        value = np.float64(values[i])
        nearest = np.rint(value)
        fine = (abs(value - nearest) <= tolerance) & (abs(nearest) < 2.0**63) & ((nearest != 0) | (value == 0))
        out[i] = np.int64(nearest if fine else 0.0)
        wrong |= not fine
    return not wrong


def merge(parts: Sequence[Array], out: Array, spec: Merge) -> bool:
    source = tuple(parts) if len(parts) > 1 else parts[0]
    stored = (0,) * (len(parts) if len(parts) > 1 else len(parts[0]) // len(out))
    return bool(_merge(source, out, stored, (0,) * spec.used, spec.shifts, spec.limit, spec.opaque))


def _sample(source: Any, pixel: Any, channel: Any, stored: Any) -> Any:
    """One channel of a pixel, from a tuple of planes or from one interleaved array."""


@overload(_sample, strict=False, jit_options=INLINE)
def _sample_for(source: Any, pixel: Any, channel: Any, stored: Any) -> Any:
    if isinstance(source, types.UniTuple):
        return lambda source, pixel, channel, stored: source[channel][pixel]
    return lambda source, pixel, channel, stored: source[pixel * uint64(len(stored)) + uint64(channel)]


@kernel
def _merge(source: Any, out: Any, stored: Any, used: Any, shifts: Any, limit: int, opaque: Any) -> bool:
    wrong = False
    for pixel in range(uint64(len(out))):
        first = _sample(source, pixel, 0, stored)
        key = as_item(out, first if shifts is None else 0)
        for channel in range(len(used)):
            sample = _sample(source, pixel, channel, stored)
            if shifts is None:
                wrong |= sample != first
            else:
                wrong |= uint64(sample) > uint64(limit)
                key = as_item(out, key | (as_item(out, sample) << (shifts[channel] & (out.itemsize * 8 - 1))))
        if opaque is not None:
            alpha = _sample(source, pixel, len(used), stored)
            wrong |= (alpha != opaque[0]) & (alpha != opaque[1])
        out[pixel] = key
    return not wrong


def look_up(keys: Array, out: Array | None, forms: Forms) -> bool:
    if forms.rules is not None:
        return _select(keys, out, *forms.rules)  # type: ignore[no-any-return]
    form = forms.direct if keys.itemsize <= 2 else forms.dense or forms.hashed
    return _walk(keys, out, form)  # type: ignore[no-any-return]


@kernel
def _select(keys: Any, out: Any, rules: Any, rejects: Any, work: Any) -> bool:
    """Compare every pixel with a few ranges. It vectorises, so noise costs no more than a real mask."""
    if out is None:
        return _compare(keys, None, None, rejects)  # type: ignore[no-any-return]
    if work is None:
        return _compare(keys, out, rules, rejects)  # type: ignore[no-any-return]
    fine = True
    stage = np.empty(STAGE, work.dtype)
    for start in range(0, len(keys), STAGE):
        fine &= _compare(keys[start : start + STAGE], stage, rules, rejects)
        part = out[start : start + STAGE]
        for i in range(len(part)):
            part[i] = stage[i]
    return fine


@kernel
def _compare(keys: Any, out: Any, rules: Any, rejects: Any) -> bool:
    wrong = False
    for i in range(len(keys)):
        key = keys[i]
        if rejects is not None:
            for r in range(0, len(rejects), 2):
                wrong |= as_unsigned(keys, np.int64(key) - rejects[r]) <= as_unsigned(keys, rejects[r + 1])
        if out is not None:
            result = as_item(out, key)
            if rules is not None:
                for r in range(0, len(rules), 4):
                    changed = as_item(out, (np.int64(key) & rules[r + 2]) + rules[r + 3])
                    inside = as_unsigned(keys, np.int64(key) - rules[r]) <= as_unsigned(keys, rules[r + 1])
                    result = changed if inside else result
            out[i] = result
    return not wrong


def _find(keys: Any, index: Any, form: Any) -> Any:
    """The result for ``keys[index]``, and a byte that is not 0 if it is rejected."""


@overload(_find, jit_options=INLINE)
def _find_for(keys: Any, index: Any, form: Any) -> Any:
    def direct(keys: Any, index: Any, form: Any) -> Any:
        slot = as_unsigned(keys, keys[index])
        return form[0][slot], form[1][slot]

    def dense(keys: Any, index: Any, form: Any) -> Any:
        first, actions, values = form
        key = keys[index]
        slot = min(uint64(key) - uint64(first), uint64(len(actions) - 1)) if key > first else uint64(0)
        action = actions[slot]
        return as_item(values, key) if action == KEEP else values[slot], uint8(action & REJECT)

    def hashed(keys: Any, index: Any, form: Any) -> Any:
        key = as_item(form[2], keys[index])
        slot = (uint64(key) * form[0]) >> form[1]
        if form[2][slot] == key and form[3][slot] != EMPTY:
            return form[4][slot], form[3][slot]
        return _probe(key, slot, form[2], form[3], form[4], form[5], form[6], form[7])

    return {2: direct, 3: dense, 8: hashed}[len(form)]


@kernel
def _probe(key: Any, slot: Any, keys: Any, flags: Any, results: Any, starts: Any, actions: Any, values: Any) -> Any:
    while flags[slot] != EMPTY:
        if keys[slot] == key:
            return results[slot], flags[slot]
        slot += uint64(1)
    segment = np.searchsorted(starts, key, side="right") - 1
    action = actions[segment]
    return as_item(values, key) if action == KEEP else values[segment], uint8(action & REJECT)


@kernel
def _walk(keys: Any, out: Any, form: Any) -> bool:
    """Look up once for each run of equal pixels, and once for each pixel where runs are short."""
    size, block, one = uint64(len(keys)), uint64(BLOCK), uint64(1)
    if size == 0:
        return True
    value, wrong = _find(keys, uint64(0), form)
    start = uint64(0)
    while start < size:
        inner = start > 0 and start + block + block <= size  # a fill may run a block past its own
        bits = changes(keys, start) if inner else uint32(0xFFFFFFFF)
        if count_bits(bits) <= FEW_CHANGES:
            if out is not None:
                fill(out, start, value)
            while bits:
                at = start + lowest_bit(bits)
                value, rejected = _find(keys, at, form)
                wrong |= rejected
                if out is not None:
                    fill(out, at, value)
                bits = uint32(bits & (bits - one))
        else:
            for at in range(start, min(start + block, size)):
                value, rejected = _find(keys, at, form)
                wrong |= rejected
                if out is not None:
                    out[at] = value
        start += block
    return not wrong


@kernel
def field(values: Any, out: Any, shift: int, mask: int) -> None:
    bit = as_item(values, 1 << shift)
    if mask == 1:  # a test vectorises at the values' own width, and a shift does not
        for i in range(len(values)):
            out[i] = as_item(values, values[i] & bit) != 0
    else:
        for i in range(len(values)):
            out[i] = (values[i] >> shift) & mask


@kernel
def interleave(values: Any, out: Any, shifts: Any, mask: int) -> None:
    for i in range(uint64(len(values))):
        for channel in range(len(shifts)):
            shifted = as_unsigned(values, values[i]) >> (shifts[channel] & (values.itemsize * 8 - 1))
            out[i * uint64(len(shifts)) + uint64(channel)] = shifted & mask


@kernel
def equal(values: Any, out: Any, value: int, wanted: bool) -> None:
    label = as_item(values, value)
    for i in range(len(values)):
        out[i] = (values[i] == label) == wanted
