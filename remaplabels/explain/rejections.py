"""Following up an array that a pass rejected."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import pieces
from remaplabels.engine.census import Census, first_position_outside, take_census
from remaplabels.engine.cpu.runner import CpuPass
from remaplabels.engine.passes import Pass
from remaplabels.engine.plan import Plan
from remaplabels.errors import LabelError, LabelShapeError, placed
from remaplabels.explain.faults import FLAT_SHAPE, Fault, spatial_dims, trace, unit_for
from remaplabels.explain.options import IN_A_CONVENTION, IN_A_READER, IN_A_TRANSFORM
from remaplabels.explain.snapping import snapped


class _Pixels:
    """An array as a pass reads it: with its channels last if the pass merges them, and without its masked pixels."""

    def __init__(self, array: Array, channel_axis: int | None) -> None:
        self.has_channels = channel_axis is not None
        self.values = np.asarray(array)
        self.space = self.values.shape
        self.hidden: Array | None = None
        if isinstance(array, np.ma.MaskedArray):
            self.hidden = np.ma.getmaskarray(array)
        if channel_axis is not None:
            self.values = np.moveaxis(self.values, channel_axis, -1)
            self.space = self.values.shape[:-1]
            if self.hidden is not None:
                self.hidden = np.asarray(self.hidden.take(0, channel_axis))

    def census(self) -> Census:
        shown = self.values
        if self.hidden is not None:
            shown = shown[~self.hidden]
        return take_census(pieces(shown, self.has_channels), self.has_channels)

    def position_of(self, fault: Fault) -> tuple[int, ...]:
        """Where the commonest offender first occurs, with no index for the channels."""
        if self.hidden is None:
            return fault.position(pieces(self.values, self.has_channels))
        return first_position_outside(self.values, self.hidden, fault.lead)


def recover(rejecting: Pass, array: Array, name: str | None, origin: Shape | None) -> Array:
    """Snap colours to the nearest if that was asked for, and else raise the error of the first step that fails.

    ``origin`` is where the array starts, if it is a chunk of the label that is called ``name``. Masked pixels are left
    out, and must repeat one that is not masked.
    """
    channel_axis = None
    if rejecting.plan.merge is not None:
        channel_axis = rejecting.plan.merge.axis
    pixels = _Pixels(array, channel_axis)
    census = pixels.census()

    plans = [part.plan for part in rejecting.parts]
    if plans[0].snaps:
        plans[0] = snapped(plans[0], census.values)
    fault = trace(plans, census, spatial_dims(pixels.space))
    if not isinstance(fault, Fault):
        result = CpuPass(_fused(plans)).run(np.asarray(array))
        assert result is not None, "a kernel rejected what the plan accepts"
        return result

    position = pixels.position_of(fault)
    shape = pixels.space
    if origin is not None:
        start = [offset for axis, offset in enumerate(origin) if axis != channel_axis]
        position = tuple(within + offset for within, offset in zip(position, start, strict=True))
    if fault.part > 0:  # the steps before may have moved axes, so say where it is in what the failing step was given
        if channel_axis is not None:
            position = (*position[:channel_axis], 0, *position[channel_axis:])
        earlier_steps = _fused(plans[: fault.part])
        position = earlier_steps.position_for(position)
        shape = earlier_steps.shape_for(array.shape)
    error = fault.as_error(position, unit_for(shape), _advice(fault, plans, name))
    raise placed(error, name, rejecting.parts[fault.part].caption)


def _advice(fault: Fault, plans: Sequence[Plan], name: str | None) -> str:
    options = IN_A_TRANSFORM
    if plans[fault.part].rule.convention:
        options = IN_A_CONVENTION
    advice = fault.cause_alone(name).advice(options)
    if fault.error is LabelShapeError:
        advice += _if_not_channels(plans[0])
    return advice


def _if_not_channels(plan: Plan) -> str:
    """A further line of advice, where three equal channels in front were expected only because of the shape."""
    merge = plan.merge
    if merge is None or merge.shifts:
        return ""
    axis_was_given = plan.channels is not None
    axis_is_last = merge.axis == len(plan.source_shape) - 1
    if axis_was_given or axis_is_last:
        return ""
    fix = "leave this step out"
    if plan.rule.convention:
        fix = 'pass channel_axis="none"'
    return f"\nIf axis {merge.axis} holds separate masks or slices, as in a batch or a volume, {fix}."


def fractions_in_a_file(array: Array, name: str) -> LabelError:
    """The error of ``read_labels`` for floats that are not whole. A reader takes no options of its own."""
    rounding = Plan.identity(array.dtype, FLAT_SHAPE, channels=None)
    fault = trace([rounding], take_census(pieces(array)), spatial_dims(array.shape))
    assert isinstance(fault, Fault)
    advice = fault.cause_alone(name).advice(IN_A_READER)
    error = fault.as_error(fault.position(pieces(array)), unit_for(array.shape), advice)
    return placed(error, name, "read_labels")


def _fused(plans: Sequence[Plan]) -> Plan:
    """The plans as one. They are parts of one pass, so they are known to fuse."""
    fused = plans[0]
    for plan in plans[1:]:
        longer = fused.fuse(plan)
        if longer is not None:
            fused = longer
    return fused
