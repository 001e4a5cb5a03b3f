"""The stages of a pass in plain NumPy, for use until Numba's load is worth paying.

Each takes flat arrays and returns whether every pixel was accepted. The per-pixel tests also serve the
slow path, which has to say which pixels failed.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from remaplabels.dtypes import Array, DType
from remaplabels.kernels.forms import Forms
from remaplabels.plan import Merge
from remaplabels.table import REJECT


def rounded(values: Array, tolerance: float) -> tuple[Array, Array]:
    """The nearest whole numbers, and where that is what the value means."""
    with np.errstate(all="ignore"):
        values = values.astype(np.float64)
        nearest = np.rint(values)
        fine = (np.abs(values - nearest) <= tolerance) & (np.abs(nearest) < 2.0**63)
        fine &= (nearest != 0) | (values == 0)
        return np.where(fine, nearest, 0).astype(np.int64), fine


def merged(channels: Sequence[Array], merge: Merge, dtype: DType) -> tuple[Array, Array, Array]:
    """Each pixel's number, where its channels are sound, and where it is opaque."""
    sound = np.ones(channels[0].shape, bool)
    if merge.shifts is None:
        keys = channels[0]
        for channel in channels[1 : merge.used]:
            sound &= channel == keys
    else:
        keys = np.zeros(sound.shape, dtype)
        for channel, shift in zip(channels, merge.shifts, strict=False):
            if channel.dtype != np.uint8 or merge.limit != 255:
                sound &= (channel >= 0) & (channel <= merge.limit)
            keys |= channel.astype(dtype) << dtype.type(shift)
    if merge.opaque is None:
        return keys, sound, np.ones(sound.shape, bool)
    return keys, sound, (channels[merge.used] == merge.opaque[0]) | (channels[merge.used] == merge.opaque[1])


def exact(values: Array, out: Array) -> bool:
    with np.errstate(all="ignore"):
        out[:] = values
    return bool((out == values).all())


def whole(values: Array, out: Array, tolerance: float) -> bool:
    out[:], fine = rounded(values, tolerance)
    return bool(fine.all())


def merge(parts: Sequence[Array], out: Array, spec: Merge) -> bool:
    channels = parts if len(parts) > 1 else list(parts[0].reshape(len(out), -1).T)
    out[:], sound, opaque = merged(channels, spec, out.dtype)
    return bool(sound.all() and opaque.all())


def look_up(keys: Array, out: Array | None, forms: Forms) -> bool:
    if keys.size == 0:
        return True
    if keys.itemsize == 1 and forms.narrow == np.uint8:
        # bytes.translate looks up without widening the indices, as NumPy would.
        table, accepted, marker = forms.translation
        raw = keys.tobytes()
        result = raw.translate(table)
        if out is not None:
            out[:] = np.frombuffer(result, np.uint8)
        return marker not in result if marker is not None else not raw.translate(None, accepted)
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))  # masks are long runs
    actions, values = forms.table.at(keys[starts])
    if REJECT in actions:
        return False
    if out is not None:
        out[:] = np.repeat(values.astype(forms.narrow), np.diff(starts, append=len(keys)))
    return True


def field(values: Array, out: Array, shift: int, mask: int) -> None:
    out[:] = (values >> shift) & mask


def interleave(values: Array, out: Array, shifts: tuple[int, ...], mask: int) -> None:
    for channel, shift in enumerate(shifts):
        field(values, out[channel :: len(shifts)], shift, mask)


def equal(values: Array, out: Array, value: int, wanted: bool) -> None:
    out[:] = values == value if wanted else values != value
