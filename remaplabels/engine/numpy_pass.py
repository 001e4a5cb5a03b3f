"""A plan read plainly, in NumPy: for tiny labels, for explaining a fault, and where no kernel can be built."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import FLOAT32, FLOAT64, INT64, UINT8, Array, bounds
from remaplabels.engine.blocks import blocks
from remaplabels.engine.plan import Plan, Split
from remaplabels.engine.table import REJECT

BLOCK_SAMPLES = 2**13  # taken at once, which bounds the memory


class Keys(NamedTuple):
    """For each pixel: its key, whether its channels fit together, and whether it is opaque."""

    keys: Array
    sound: Array
    opaque: Array


def run(plan: Plan, source: Array, target: Array) -> bool:
    """Fill ``target``, and return whether every pixel was accepted. Both have their channels last."""
    channels = source.shape[-1]
    for block in blocks(source.shape[:-1], max(1, BLOCK_SAMPLES // channels)):
        pixels = source[block]
        numbers, whole = whole_numbers(pixels.reshape(-1, channels), plan)
        keys, sound, opaque = keys_of(numbers, plan)
        actions, results = plan.table.at(keys)
        if not (whole.all() and sound.all() and opaque.all()) or REJECT in actions:
            return False
        if plan.writes:
            _write(results.reshape(pixels.shape[:-1]), plan.split, target[block])
    return True


def whole_numbers(pixels: Array, plan: Plan) -> tuple[Array, Array]:
    """Rows of channels as the plan reads them, and where it accepts them."""
    samples = pixels[:, : plan.merge.read if plan.merge else 1]
    if samples.dtype.kind == "b":
        samples = samples.astype(UINT8)  # any byte may stand for True
    if samples.dtype.kind != "f":
        return samples, np.ones(samples.shape, bool)
    with np.errstate(all="ignore"):
        if plan.threshold is not None:
            samples = samples.astype(FLOAT32 if samples.itemsize <= 4 else FLOAT64)
            return (samples >= samples.dtype.type(plan.threshold)).view(UINT8), np.isfinite(samples)
        samples = samples.astype(FLOAT64)
        nearest = np.rint(samples)
        close = np.abs(samples - nearest) <= plan.tolerance
        fits = np.abs(nearest) < plan.float_limit
        vanishes = (nearest == 0) & (samples != 0)
        whole = close & fits & ~vanishes
        return np.where(whole, nearest, 0).astype(INT64), whole


def too_large(values: Array) -> Array:
    """Where a float could be an id, but lies where its dtype no longer holds every whole number."""
    if values.dtype.kind != "f":
        return np.zeros(values.shape, bool)
    sizes = np.abs(values.astype(FLOAT64))
    return np.asarray((sizes >= bounds(values.dtype)[1] + 1) & (sizes < 2.0**63))


def keys_of(numbers: Array, plan: Plan) -> Keys:
    """Make one key of each row of channels."""
    merge, channels = plan.merge, list(numbers.T)
    keys = channels[0]
    sound = np.ones(len(numbers), bool)
    opaque = np.ones(len(numbers), bool)
    if merge and merge.shifts:
        keys = np.zeros(len(numbers), plan.key_dtype)
        for channel, shift in zip(channels, merge.shifts, strict=False):
            sound &= (channel >= 0) & (channel <= merge.limit)
            if merge.ranked:
                keys = np.maximum(keys, channel.astype(keys.dtype) * keys.dtype.type(shift))
            else:
                keys |= channel.astype(keys.dtype) << keys.dtype.type(shift)
    elif merge:
        for channel in channels[1 : merge.used]:
            sound &= channel == keys
    if merge and merge.opaque:
        alpha = channels[merge.used]
        opaque = (alpha == merge.opaque[0]) | (alpha == merge.opaque[1])
    if plan.bits is not None:
        keys = keys.astype(INT64) & plan.bits
    return Keys(keys, sound, opaque)


def _write(results: Array, split: Split | None, target: Array) -> None:
    if split is None:
        target[..., 0] = results
        return
    for channel, field in enumerate(split.fields):
        if split.members is not None:
            target[..., channel] = split.members[channel][results]
        elif split.mask is None:
            target[..., channel] = results == field
        else:
            target[..., channel] = (results >> field) & split.mask
    if split.valid is not None:
        target[..., -1] = results != split.valid
