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
from remaplabels.engine.plan import SPLIT, Plan, Split
from remaplabels.engine.table import REJECT, SET

Masked: TypeAlias = "np.ma.MaskedArray[Any, Any]"
USUAL_MARKERS = 255, -100


def run_masked(fused: Fused, label: Masked, channels: Channels, name: str | None) -> Masked:
    if label is np.ma.masked:  # one masked pixel, as indexing gives it, which has no dtype of its own
        return label
    for one in fused.passes(label.dtype, label.shape, channels, name):
        label = run_masked_pass(fused, one, label, name, None)
    return label


def run_masked_pass(fused: Fused, one: Pass, label: Masked, name: str | None, origin: Shape | None) -> Masked:
    """The result holds its fill value under the mask, so that it is still no class if the mask is dropped."""
    plan = one.plan
    hidden = _hidden_pixels(label, plan)
    if hidden.all():
        result = np.zeros(plan.shape_for(label.shape), plan.dtype)
    else:
        data = _with_stand_in(label.data, hidden, plan)
        accepted = one.cpu.run(data)
        if accepted is None:
            accepted = fused.recover(one, np.ma.MaskedArray(data, np.broadcast_to(hidden, data.shape)), name, origin)
        result = accepted

    hidden = hidden.reshape([hidden.shape[axis] if axis >= 0 else 1 for axis in plan.axes])
    mask = np.broadcast_to(hidden, result.shape).copy()
    fill = result.dtype.type(fill_after(label.fill_value.item(), one.parts))
    if mask.any():
        np.copyto(result, fill, where=mask)
    if plan.split is not None and plan.split.last_marks_ignored:
        last: Any = (*[slice(None)] * plan.axes.index(SPLIT), slice(-1, None))
        result[last][mask[last]] = 1
        mask[last] = False
    return np.ma.MaskedArray(result, mask, fill_value=fill, hard_mask=label.hardmask)


def _hidden_pixels(label: Masked, plan: Plan) -> Array:
    """With length 1 on an axis whose channels are read as one."""
    mask: Array = np.ma.getmaskarray(label)
    if plan.merge is None:
        return mask
    # rasterio masks each band that equals no-data, such as the green of pure red. That leaves the colour known.
    unknown = mask & (label.data != label.fill_value)
    axis = plan.merge.axis
    return np.asarray(mask.all(axis, keepdims=True) | unknown.any(axis, keepdims=True))


def _with_stand_in(data: Array, hidden: Array, plan: Plan) -> Array:
    """Hidden pixels repeat one that is not, so the whole is accepted if all that can be seen is."""
    if not hidden.any():
        return data
    pixel = [slice(index, index + 1) for index in np.unravel_index(hidden.argmin(), hidden.shape)]
    if plan.merge:
        pixel[plan.merge.axis] = slice(None)
    filled = data.copy(order="K")
    np.copyto(filled, data[tuple(pixel)], where=hidden)
    return filled


def fill_after(fill: float, parts: Iterable[Part]) -> float:
    """What marks missing pixels after these steps."""
    for part in parts:
        if part.plan.split is None:
            fill = _fill_of_values(fill, part)
        else:
            fill = _fill_of_channels(part.plan.split, part.plan.dtype)
    return fill


def _fill_of_values(fill: float, part: Part) -> float:
    """It follows the step, unless that rejects it or makes a class of it."""
    plan = part.plan
    moved = looked_up(fill, plan)
    if moved is not None and not part.step.is_class(moved):
        return moved
    ignore = part.step.no_data_rule().result
    if ignore is not None:
        return ignore
    taken = set(plan.table.values[plan.table.actions == SET].tolist())
    own = [fill] if can_mark(plan.source, fill) else []
    for marker in *own, *USUAL_MARKERS, bounds(plan.dtype)[1]:
        if can_mark(plan.dtype, marker) and marker not in taken and not part.step.is_class(marker):
            return marker
    return 0  # every value of the dtype is in use


def _fill_of_channels(split: Split, dtype: DType) -> int:
    """Zeros are no class among one-hot channels. Among regions they are background, unless a channel says not."""
    is_one_hot = split.mask is None and split.members is None
    if is_one_hot or split.colors or split.valid is not None or split.last_marks_ignored or dtype.kind == "b":
        return 0
    return next(marker for marker in USUAL_MARKERS if can_mark(dtype, marker))


def looked_up(value: float, plan: Plan) -> int | None:
    """What a plan makes of a pixel with this value in every channel, or None if it rejects it."""
    if not can_mark(plan.source, value):
        return None
    pixel = np.full((1, plan.merge.read if plan.merge else 1), value, plan.source)
    numbers, whole = numpy_pass.whole_numbers(pixel, plan)
    keys, sound, _ = numpy_pass.keys_of(numbers, plan)
    actions, results = plan.table.at(keys)
    if not whole.all() or not sound.all() or REJECT in actions:
        return None
    return int(results[0])


def can_mark(dtype: DType, value: float) -> bool:
    """Whether labels of a dtype can spare this value. NumPy's default of 999999 does not fit a byte."""
    if dtype.kind == "f":
        return not math.isfinite(value) or abs(value) <= float(np.finfo(dtype).max)
    if dtype.kind == "b":
        return False
    return (isinstance(value, int) or is_whole(value)) and holds(dtype, int(value), int(value))
