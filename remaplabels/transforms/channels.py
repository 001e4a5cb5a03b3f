"""Adding and removing a channel axis. Only the shape picks the axis, never the values."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from remaplabels.dtypes import bounds
from remaplabels.engine import axes
from remaplabels.engine.plan import Merge, Plan
from remaplabels.errors import LabelShapeError
from remaplabels.transforms.arguments import choice, optional_whole
from remaplabels.transforms.base import LabelTransform


@dataclass(frozen=True, eq=False, repr=False)
class SqueezeLabelChannel(LabelTransform):
    """Remove one axis: of length 1, or of channels that must agree, which are 3 or 4 last, or 3 first or second.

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
        axis = axes.grey_axis(plan.source_shape, plan.channels, self.axis, argument="axis")
        return squeezed(plan, axis, self.alpha)


@dataclass(frozen=True, eq=False, repr=False)
class AddLabelChannel(LabelTransform):
    """Add an axis of length 1, as MONAI's losses want. By default it goes first, or second in a ``LabelModule``.

    >>> AddLabelChannel()([[0, 1]]).shape
    (1, 1, 2)
    """

    axis: int | None = None
    keeps_values: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, Any]:
        return {"axis": optional_whole(self.axis, "axis")}

    def extend(self, plan: Plan) -> Plan:
        axis = axes.leading_axis(plan.source_shape, plan.channels, self.axis)
        return plan.with_axis(axes.axis_in(axis, len(plan.axes) + 1))


def squeezed(plan: Plan, axis: int | None, alpha: str, *, for_host: bool = False) -> Plan:
    """Read the equal channels of ``axis``, if any, as one. ``for_host`` leaves the axis where the host needs it."""
    shape = plan.source_shape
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
