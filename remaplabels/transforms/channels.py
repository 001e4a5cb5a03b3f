"""Adding and removing a channel axis. Only the shape picks the axis, never the values."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from remaplabels.dtypes import bounds
from remaplabels.engine import axes
from remaplabels.engine.plan import Merge, Plan
from remaplabels.errors import LabelShapeError
from remaplabels.transforms.arguments import choice, optional_whole, whole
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
    keeps_values: ClassVar[bool] = True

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
    keeps_values: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, Any]:
        return {"axis": whole(self.axis, "axis")}

    def extend(self, plan: Plan) -> Plan:
        return plan.with_axis(axes.axis_in(self.axis, len(plan.axes) + 1))


def squeezed(plan: Plan, axis: int | None, alpha: str, *, for_host: bool = False) -> Plan:
    """Read equal channels as one. ``for_host`` leaves the axis in place where the host needs it."""
    shape = plan.source_shape
    axis = axes.grey_axis(shape, plan.channels, axis)
    if axis is None:
        return plan
    keep = for_host and axes.stays_in_host(axis, plan.channels)
    if shape[axis] == 1:
        return plan.without_axis(axis, keep=keep)
    if shape[axis] == 4:
        return plan.merged(Merge(axis, 3, opaque=opaque_values(plan, axis, alpha)), keep=keep)
    if shape[axis] not in (2, 3):
        raise LabelShapeError(f"axis {axis} of shape {shape} is too long to be the channels of a grey mask")
    return plan.merged(Merge(axis, shape[axis]), keep=keep)


def opaque_values(plan: Plan, axis: int, alpha: str) -> tuple[int, int] | None:
    if alpha == "ignore" or plan.source_shape[axis] < 4:
        return None
    if plan.source.kind in "bf":
        return 255, 1
    return min(255, top := bounds(plan.source)[1]), 65535 if top >= 65535 else min(255, top)
