"""Running passes on a masked array. What lies under its mask is never judged, and never becomes a class."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from remaplabels.dtypes import Array, DType, bounds, holds, is_whole
from remaplabels.engine import numpy_pass
from remaplabels.engine.axes import Channels, Shape
from remaplabels.engine.passes import Fused, Part, Pass
from remaplabels.engine.plan import SPLIT_AXIS, Plan, Split
from remaplabels.engine.table import REJECT, SET

Masked: TypeAlias = "np.ma.MaskedArray[Any, Any]"  # of any shape and dtype

# The values that most often mark missing pixels, in the order in which they are tried.
USUAL_MARKER = 255
NEGATIVE_MARKER = -100


def run_masked(fused: Fused, label: Masked, channels: Channels, name: str | None) -> Masked:
    """Run every pass. The pixels that are masked in ``label`` are masked in the result."""
    if label is np.ma.masked:  # one masked pixel, as indexing gives it, which has no dtype of its own
        return label
    for this_pass in fused.passes(label.dtype, label.shape, channels, name):
        label = run_masked_pass(fused, this_pass, label, name, origin=None)
    return label


def run_masked_pass(fused: Fused, this_pass: Pass, label: Masked, name: str | None, origin: Shape | None) -> Masked:
    """Run one pass. ``origin`` is where ``label`` starts, if it is a chunk of a larger one.

    The result holds its fill value under the mask, so that those pixels are still no class if the mask is dropped.
    """
    plan = this_pass.plan
    hidden = _hidden_pixels(label, plan)
    result: Array | None
    if hidden.all():
        result = np.zeros(plan.shape_for(label.shape), plan.dtype)
    else:
        data = _with_stand_in(label.data, hidden, plan)
        result = this_pass.cpu.run(data)
        if result is None:
            rejected: Masked = np.ma.MaskedArray(data, np.broadcast_to(hidden, data.shape))
            result = fused.recover(this_pass, rejected, name, origin)

    mask = _output_mask(hidden, plan, result.shape)
    fill = result.dtype.type(fill_after(label.fill_value.item(), this_pass.parts))
    if mask.any():
        np.copyto(result, fill, where=mask)
    if plan.split is not None and plan.split.last_marks_ignored:
        # Hidden pixels count as ignored, so the channel that marks those is on there, and is not masked itself.
        earlier_axes = [slice(None)] * plan.axes.index(SPLIT_AXIS)
        last_channel = (*earlier_axes, slice(-1, None))
        result[last_channel][mask[last_channel]] = 1
        mask[last_channel] = False
    return np.ma.MaskedArray(result, mask, fill_value=fill, hard_mask=label.hardmask)


def _hidden_pixels(label: Masked, plan: Plan) -> Array:
    """Where the value of a pixel is not known. If the plan merges channels, their axis has length 1 here."""
    mask: Array = np.ma.getmaskarray(label)
    if plan.merge is None:
        return mask
    # rasterio masks each band that equals no-data, such as the green of pure red. That leaves the colour known.
    is_unknown_sample = mask & (label.data != label.fill_value)
    axis = plan.merge.axis
    return np.asarray(mask.all(axis, keepdims=True) | is_unknown_sample.any(axis, keepdims=True))


def _with_stand_in(data: Array, hidden: Array, plan: Plan) -> Array:
    """The data with a visible pixel in the place of each hidden one, so that only visible values can be rejected."""
    if not hidden.any():
        return data
    first_visible = [slice(index, index + 1) for index in np.unravel_index(hidden.argmin(), hidden.shape)]
    if plan.merge:
        first_visible[plan.merge.axis] = slice(None)
    filled = data.copy(order="K")
    np.copyto(filled, data[tuple(first_visible)], where=hidden)
    return filled


def _output_mask(hidden: Array, plan: Plan, output_shape: Shape) -> Array:
    """A new mask for the output, in which every channel of a hidden pixel is masked."""
    lengths = [1] * len(plan.axes)
    for output_axis, input_axis in enumerate(plan.axes):
        if input_axis >= 0:
            lengths[output_axis] = hidden.shape[input_axis]
    return np.broadcast_to(hidden.reshape(lengths), output_shape).copy()


def fill_after(fill: float, parts: Iterable[Part]) -> float:
    """The value that marks missing pixels after these steps, if ``fill`` marked them before."""
    for part in parts:
        if part.plan.split is None:
            fill = _fill_of_values(fill, part)
        else:
            fill = _fill_of_channels(part.plan.split, part.plan.dtype)
    return fill


def _fill_of_values(fill: float, part: Part) -> float:
    """The fill value goes through the step like any other value, unless the step rejects it or makes a class of it.

    Failing that it becomes the step's ignore index, or else the first usual marker that the step has no use for.
    """
    plan = part.plan
    result = looked_up(fill, plan)
    if result is not None and not part.step.is_class(result):
        return result
    ignore_index = part.step.no_data_rule().result
    if ignore_index is not None:
        return ignore_index

    markers: list[float] = [USUAL_MARKER, NEGATIVE_MARKER, bounds(plan.dtype).highest]
    if can_mark(plan.source, fill):
        markers.insert(0, fill)
    results_in_use = set(plan.table.values[plan.table.actions == SET].tolist())
    for marker in markers:
        if not can_mark(plan.dtype, marker):
            continue
        if marker not in results_in_use and not part.step.is_class(marker):
            return marker
    return 0  # every marker is in use


def _fill_of_channels(split: Split, dtype: DType) -> int:
    """It is 0, except among regions, where zeros would mean background unless another channel says otherwise."""
    is_one_hot = split.mask is None and split.members is None
    has_channel_for_ignored = split.valid is not None or split.last_marks_ignored
    if is_one_hot or split.is_color or has_channel_for_ignored:
        return 0
    for marker in (USUAL_MARKER, NEGATIVE_MARKER):
        if can_mark(dtype, marker):
            return marker
    return 0  # booleans have no value to spare


def looked_up(value: float, plan: Plan) -> int | None:
    """What a plan makes of a pixel with this value in every channel, or None if it rejects it."""
    if not can_mark(plan.source, value):
        return None
    channel_count = 1
    if plan.merge:
        channel_count = plan.merge.channels_read
    pixel = np.full((1, channel_count), value, plan.source)
    numbers, are_whole = numpy_pass.whole_numbers(pixel, plan)
    read = numpy_pass.keys_of(numbers, plan)
    actions, results = plan.table.at(read.keys)
    if not are_whole.all() or not read.sound.all() or REJECT in actions:
        return None
    return int(results[0])


def can_mark(dtype: DType, value: float) -> bool:
    """Whether a value can mark missing pixels in labels of a dtype. NumPy's default of 999999 does not fit a byte."""
    if dtype.kind == "f":
        return not math.isfinite(value) or abs(value) <= float(np.finfo(dtype).max)
    if dtype.kind == "b":
        return False
    if not isinstance(value, int) and not is_whole(value):
        return False
    return holds(dtype, int(value), int(value))
