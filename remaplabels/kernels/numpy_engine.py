"""A pass in plain NumPy, for use until Numba's load is worth paying.

The per-pixel tests also serve the slow path, which has to say which pixels failed.
"""

from __future__ import annotations

import numpy as np

from remaplabels.dtypes import INT64, UINT8, Array, bounds
from remaplabels.kernels.forms import Forms
from remaplabels.plan import Plan
from remaplabels.table import REJECT

MAX_RUNS = 2**12  # looked up at once, which bounds the memory on noise


def whole_numbers(values: Array, plan: Plan) -> tuple[Array, Array]:
    """Rows of channels as the plan reads them, and where it accepts them."""
    values = values[:, : plan.merge.read if plan.merge else 1]
    if values.dtype.kind != "f":
        return values, np.ones(values.shape, bool)
    with np.errstate(all="ignore"):
        if plan.threshold is not None:
            values = values.astype(np.float32 if values.itemsize <= 4 else np.float64)
            return (values >= values.dtype.type(plan.threshold)).view(UINT8), np.isfinite(values)
        values = values.astype(np.float64)
        nearest = np.rint(values)
        fine = (np.abs(values - nearest) <= plan.tolerance) & (np.abs(nearest) < 2.0**63)
        fine &= (nearest != 0) | (values == 0)
        return np.where(fine, nearest, 0).astype(np.int64), fine


def keys_of(numbers: Array, plan: Plan) -> tuple[Array, Array, Array]:
    """For rows of channels: each pixel's key, where its channels are sound, and where it is opaque."""
    merge, channels = plan.merge, list(numbers.T)
    keys, sound, opaque = channels[0], np.ones(len(numbers), bool), np.ones(len(numbers), bool)
    if merge and merge.shifts:
        keys = np.zeros(len(numbers), plan.key_dtype)
        for channel, shift in zip(channels, merge.shifts, strict=False):
            sound &= (channel >= 0) & (channel <= merge.limit)
            keys |= channel.astype(keys.dtype) << keys.dtype.type(shift)
    elif merge:
        for channel in channels[1 : merge.used]:
            sound &= channel == keys
    if merge and merge.opaque:
        opaque = (channels[merge.used] == merge.opaque[0]) | (channels[merge.used] == merge.opaque[1])
    return keys if plan.bits is None else keys.astype(INT64) & plan.bits, sound, opaque


def changes(flat: Array, width: int) -> Array:
    """Which samples differ from the pixel before, in a flat array of ``width`` channels a pixel, and a last True."""
    changed = np.empty(len(flat) + 1, bool)
    changed[:width] = changed[-1] = True
    np.not_equal(flat[width:], flat[:-width], out=changed[width:-1])
    return changed


def runs(changed: Array, width: int) -> tuple[Array, Array]:
    """The start and length of each run of equal pixels."""
    edges = changed.nonzero()[0]
    if width > 1:
        edges //= width
        edges = edges[np.append(True, edges[1:] != edges[:-1])]
    return edges[:-1], edges[1:] - edges[:-1]


class Program:
    """Takes C-contiguous tiles of shape (pixels, channels), and returns whether every pixel was accepted."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.forms = plan, Forms(plan.table, plan.key_dtype)
        plain = plan.source.kind != "f" and not plan.merge and plan.bits is None
        translation = self.forms.translation if plain else None
        self.bytes = translation[0].tobytes() if translation else None
        self.marker = translation[1] if translation else None

    def __call__(self, tile: Array, out: Array | None) -> bool:
        values = self._by_runs(tile) if self.bytes is None else self._by_bytes(tile.ravel())
        if values is not None and out is not None:
            self._write(values, out)
        return values is not None

    def _by_bytes(self, keys: Array) -> Array | None:
        """bytes.translate does not widen the indices, as NumPy would. Words that repeat need not be looked up."""
        lengths = None
        if len(keys) > MAX_RUNS and not len(keys) % 8:
            starts, lengths = runs(changes(keys.view(np.uint64), 1), 1)
            keys = keys.view(np.uint64)[starts]
        result = keys.tobytes().translate(self.bytes)
        if self.marker is not None and self.marker in result:
            return None
        values = np.frombuffer(result, keys.dtype)
        return (values if lengths is None else values.repeat(lengths)).view(self.forms.narrow)

    def _by_runs(self, tile: Array) -> Array | None:
        changed = changes(tile.ravel(), tile.shape[1])
        if len(tile) > MAX_RUNS and np.count_nonzero(changed) > MAX_RUNS:
            parts = [found for part in np.array_split(tile, 4) if (found := self._by_runs(part)) is not None]
            return np.concatenate(parts) if len(parts) == 4 else None
        starts, lengths = runs(changed, tile.shape[1])
        numbers, fine = whole_numbers(tile[starts], self.plan)
        keys, sound, opaque = keys_of(numbers, self.plan)
        actions, values = self.forms.table.at(keys)
        if not (fine.all() and sound.all() and opaque.all()) or REJECT in actions:
            return None
        return np.repeat(values.astype(self.forms.narrow), lengths)

    def _write(self, values: Array, out: Array) -> None:
        split = self.plan.split
        if split is None:
            out[:, 0] = values
            return
        if split.mask and (split.mask << split.fields[-1]) > bounds(values.dtype)[1]:
            values = values.astype(INT64)
        for channel, number in enumerate(split.fields):
            out[:, channel] = (values >> number) & split.mask if split.mask else values == number
        if split.valid is not None:
            out[:, -1] = values != split.valid
