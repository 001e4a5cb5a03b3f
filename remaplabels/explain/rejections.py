"""Following up an array that a pass rejected."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import pieces
from remaplabels.engine.census import first_position_outside, take_census
from remaplabels.engine.cpu.runner import CpuPass
from remaplabels.engine.passes import Pass
from remaplabels.engine.plan import Plan
from remaplabels.errors import LabelError, LabelShapeError, placed
from remaplabels.explain.faults import Fault, snapped, spatial_dims, trace, unit_for
from remaplabels.explain.options import IN_A_CONVENTION, IN_A_READER, IN_A_TRANSFORM


def recover(rejecting: Pass, array: Array, name: str | None, origin: Shape | None) -> Array:
    """Snap colours to the nearest if that was asked for, and else raise the error of the first step that fails.

    ``origin`` is where the array starts, if it is a chunk of the label that is called ``name``. Masked pixels are left
    out, and must repeat one that is not masked.
    """
    merge = rejecting.plan.merge
    plans = [part.plan for part in rejecting.parts]
    hidden = np.ma.getmaskarray(array) if isinstance(array, np.ma.MaskedArray) else None
    pixels = array = np.asarray(array)
    shape = array.shape
    if merge:
        pixels = np.moveaxis(array, merge.axis, -1)
        shape = pixels.shape[:-1]
    if merge and hidden is not None:
        hidden = hidden.take(0, merge.axis)
    census = take_census(pieces(pixels if hidden is None else pixels[~hidden], bool(merge)), bool(merge))
    if plans[0].snaps:
        plans[0] = snapped(plans[0], census.values)
    fault = trace(plans, census, spatial_dims(shape))
    if not isinstance(fault, Fault):
        result = CpuPass(_fused(plans)).run(array)
        assert result is not None, "a kernel rejected what the plan accepts"
        return result

    if hidden is None:
        position = fault.position(pieces(pixels, bool(merge)))
    else:
        position = first_position_outside(pixels, hidden, fault.lead)
    if origin is not None:
        start = [offset for axis, offset in enumerate(origin) if not merge or axis != merge.axis]
        position = tuple(within + offset for within, offset in zip(position, start, strict=True))
    if fault.part:  # say where it is in what the failing step was given
        if merge:
            position = (*position[: merge.axis], 0, *position[merge.axis :])
        before = _fused(plans[: fault.part])
        position, shape = before.position_for(position), before.shape_for(array.shape)
    say = IN_A_CONVENTION if plans[fault.part].rule.convention else IN_A_TRANSFORM
    advice = fault.cause_alone(name).advice(say)
    if fault.error is LabelShapeError:
        advice += _if_not_channels(plans[0])
    error = fault.as_error(position, unit_for(shape), advice)
    raise placed(error, name, rejecting.parts[fault.part].caption)


def _if_not_channels(plan: Plan) -> str:
    """The other reading of three channels in front that differ, where only the shape said that they are channels."""
    merge = plan.merge
    if merge is None or merge.shifts or plan.channels is not None or merge.axis == len(plan.source_shape) - 1:
        return ""
    fix = 'pass channel_axis="none"' if plan.rule.convention else "leave this step out"
    return f"\nIf axis {merge.axis} holds separate masks or slices, as in a batch or a volume, {fix}."


def fractions_in_a_file(array: Array, name: str) -> LabelError:
    """The error of a reader, which takes no options of its own."""
    fault = trace([Plan.identity(array.dtype, (2,), None)], take_census(pieces(array)), spatial_dims(array.shape))
    assert isinstance(fault, Fault)
    advice = fault.cause_alone(name).advice(IN_A_READER)
    return placed(fault.as_error(fault.position(pieces(array)), unit_for(array.shape), advice), name, "read_labels")


def _fused(plans: Sequence[Plan]) -> Plan:
    fused = plans[0]
    for plan in plans[1:]:
        fused = fused.fuse(plan) or fused
    return fused
