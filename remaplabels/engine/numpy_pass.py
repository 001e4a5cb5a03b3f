"""A pass in plain NumPy: for tiny labels, for explaining a fault, and for machines where no kernel can be built.

It is the simplest statement of what a plan means. The kernels for the CPU and the GPU must give the same results.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import FLOAT32, FLOAT64, INT64, INT64_LIMIT, UINT8, Array, bounds
from remaplabels.engine.blocks import blocks
from remaplabels.engine.plan import Plan, Split
from remaplabels.engine.table import REJECT

BLOCK_SAMPLES = 2**13  # how many are taken at once, which bounds the memory


class Keys(NamedTuple):
    """What reading gives, with an item for each pixel."""

    keys: Array
    sound: Array  # whether its channels can be merged: they agree, or each is within the merge's limit
    opaque: Array  # whether its alpha is opaque, or is not checked


def run(plan: Plan, source: Array, output: Array) -> bool:
    """Fill ``output``, and return whether every pixel was accepted. Both arrays have a last axis of channels."""
    channel_count = source.shape[-1]
    for block in blocks(source.shape[:-1], max(1, BLOCK_SAMPLES // channel_count)):
        pixels = source[block]
        numbers, are_whole = whole_numbers(pixels.reshape(-1, channel_count), plan)
        keys, sound, opaque = keys_of(numbers, plan)
        actions, results = plan.table.at(keys)
        all_were_read = are_whole.all() and sound.all() and opaque.all()
        if not all_were_read or REJECT in actions:
            return False
        if plan.writes_output:
            _write(results.reshape(pixels.shape[:-1]), plan.split, output[block])
    return True


def whole_numbers(pixels: Array, plan: Plan) -> tuple[Array, Array]:
    """The samples that the plan reads as integers, and whether each is acceptable as one.

    ``pixels`` and both results have a row for each pixel, and a column for each channel.
    """
    channels_read = 1
    if plan.merge:
        channels_read = plan.merge.channels_read
    samples = pixels[:, :channels_read]
    if samples.dtype.kind == "b":
        samples = samples.astype(UINT8)  # a cast and not a view, as any byte but 0 may stand for True
    if samples.dtype.kind != "f":
        return samples, np.ones(samples.shape, bool)

    with np.errstate(all="ignore"):
        if plan.threshold is not None:
            compared_dtype = FLOAT64  # the threshold is rounded to it, as it is in the kernels
            if samples.itemsize <= FLOAT32.itemsize:
                compared_dtype = FLOAT32
            samples = samples.astype(compared_dtype)
            reaches_threshold = samples >= compared_dtype.type(plan.threshold)
            return reaches_threshold.view(UINT8), np.isfinite(samples)

        samples = samples.astype(FLOAT64)
        nearest = np.rint(samples)
        is_close = np.abs(samples - nearest) <= plan.tolerance
        is_small_enough = np.abs(nearest) < plan.float_limit
        vanishes = (nearest == 0) & (samples != 0)  # a tiny value may be a label that was scaled down, and is not 0
        are_whole = is_close & is_small_enough & ~vanishes
        return np.where(are_whole, nearest, 0).astype(INT64), are_whole


def too_large(values: Array) -> Array:
    """Where a float could be an id, but is so large that its dtype may have rounded another id to it."""
    if values.dtype.kind != "f":
        return np.zeros(values.shape, bool)
    sizes = np.abs(values.astype(FLOAT64))
    float_limit = bounds(values.dtype).highest + 1
    return np.asarray((sizes >= float_limit) & (sizes < float(INT64_LIMIT)))


def keys_of(numbers: Array, plan: Plan) -> Keys:
    """Make one key of each row of channels, as ``whole_numbers`` gives them."""
    merge = plan.merge
    channels = list(numbers.T)
    keys = channels[0]
    sound = np.ones(len(numbers), bool)
    opaque = np.ones(len(numbers), bool)
    if merge and merge.shifts:
        keys = np.zeros(len(numbers), plan.key_dtype)
        for channel, shift in zip(channels, merge.shifts, strict=False):  # alpha has no shift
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
        opaque_value, other_opaque_value = merge.opaque
        opaque = (alpha == opaque_value) | (alpha == other_opaque_value)
    if plan.bits is not None:
        keys = keys.astype(INT64) & plan.bits
    return Keys(keys, sound, opaque)


def _write(results: Array, split: Split | None, output: Array) -> None:
    if split is None:
        output[..., 0] = results
        return
    for channel, field in enumerate(split.fields):
        if split.members is not None:
            output[..., channel] = split.members[channel][results]
        elif split.mask is None:
            output[..., channel] = results == field
        else:
            output[..., channel] = (results >> field) & split.mask
    if split.valid is not None:
        output[..., -1] = results != split.valid
