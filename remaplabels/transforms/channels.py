"""Adding and removing a channel axis. Only the shape picks the axis, never the values."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from remaplabels.dtypes import bounds
from remaplabels.errors import LabelShapeError
from remaplabels.plan import Merge, Plan
from remaplabels.transforms.arguments import axis_in, choice, optional_whole, whole
from remaplabels.transforms.base import LabelTransform


@dataclass(frozen=True, eq=False, repr=False)
class SqueezeLabelChannel(LabelTransform):
    """Remove one axis: of length 1 (first, second or last), or a last axis of 3 or 4 whose channels must agree.

    A label with neither passes. A fourth channel is alpha, and must be opaque unless ``alpha="ignore"``.

    >>> SqueezeLabelChannel()([[[0, 0, 0], [9, 9, 9]]] * 2).tolist()
    [[0, 9], [0, 9]]
    """

    axis: int | None = None
    _: KW_ONLY
    alpha: str = "error"
    reads_shape: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, Any]:
        return {"axis": optional_whole(self.axis, "axis"), "alpha": choice(self.alpha, "alpha", "error", "ignore")}

    def extend(self, plan: Plan) -> Plan:
        return squeezed(plan, self.axis, self.alpha)


@dataclass(frozen=True, eq=False, repr=False)
class AddLabelChannel(LabelTransform):
    """Add an axis of length 1, as MONAI's losses want.

    >>> AddLabelChannel()([[0, 1]]).shape
    (1, 1, 2)
    """

    axis: int = 0

    def check_arguments(self) -> dict[str, Any]:
        return {"axis": whole(self.axis, "axis")}

    def extend(self, plan: Plan) -> Plan:
        return plan.with_axis(axis_in(self.axis, len(plan.axes) + 1))


def squeezed(plan: Plan, axis: int | None, alpha: str, *, keep_first: bool = False) -> Plan:
    shape = plan.source_shape
    axis = _grey_axis(plan) if axis is None else axis_in(axis, len(shape))
    if axis is None:
        return plan
    keep = keep_first and axis == 0
    if shape[axis] == 1:
        return plan.without_axis(axis, keep=keep)
    if shape[axis] == 4:
        return plan.merged(Merge(axis, 3, opaque=opaque_values(plan, axis, alpha)), keep=keep)
    if shape[axis] not in (2, 3):
        raise LabelShapeError(f"axis {axis} of shape {shape} is too long to be the channels of a grey mask")
    return plan.merged(Merge(axis, shape[axis]), keep=keep)


def _grey_axis(plan: Plan) -> int | None:
    shape = plan.source_shape
    if len(shape) < 3:
        return None
    if plan.host_axis is not None and shape[plan.host_axis] in (1, 3, 4):
        return plan.host_axis
    if plan.channels == "last":
        return None
    last = len(shape) - 1
    axes = [axis for axis in (0, 1, last) if shape[axis] == 1] + [last] * (shape[last] in (3, 4))
    if len({shape[:axis] + shape[axis + 1 :] for axis in axes}) > 1:
        raise ambiguous(shape, axes, "axis")
    return axes[0] if axes else None


def opaque_values(plan: Plan, axis: int, alpha: str) -> tuple[int, int] | None:
    if alpha == "ignore" or plan.source_shape[axis] < 4:
        return None
    if plan.source.kind in "bf":
        return 255, 1
    return min(255, top := bounds(plan.source)[1]), 65535 if top >= 65535 else min(255, top)


def ambiguous(shape: tuple[int, ...], axes: list[int], argument: str) -> LabelShapeError:
    options = " or ".join(f"{argument}={axis}" for axis in axes)
    return LabelShapeError(f"more than one axis of shape {shape} could be the channels\nSay which: {options}.")
