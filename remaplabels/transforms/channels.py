"""Adding and removing a channel axis. Only the shape picks the axis, never the values."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

from remaplabels.dtypes import bounds
from remaplabels.engine import axes
from remaplabels.engine.axes import RGB
from remaplabels.engine.plan import Merge, Plan
from remaplabels.errors import LabelShapeError
from remaplabels.transforms.arguments import choice, optional_whole
from remaplabels.transforms.base import LabelTransform

RGBA = 4  # channels
OPAQUE_IN_8_BITS = 255
OPAQUE_IN_16_BITS = 65535


@dataclass(frozen=True, eq=False, repr=False)
class SqueezeLabelChannel(LabelTransform):
    """Remove one axis: of length 1, or of channels that are all equal, as in a grey mask that was saved as RGB.

    The dtype stays. In a label of three or more axes, it looks for an axis of length 1 first, second or last; of 3
    first, or second in a batch; and of 3 or 4 last. A label with none of those passes as it is.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> grey_as_rgb = np.array([[(0, 0, 0), (9, 9, 9)]] * 2, np.uint8)
    >>> rl.SqueezeLabelChannel()(grey_as_rgb).tolist()
    [[0, 9], [0, 9]]

    Where the shape allows two readings, it asks for the axis:

    >>> rl.SqueezeLabelChannel()(np.zeros((1, 8, 8, 3), np.uint8))
    Traceback (most recent call last):
    remaplabels.errors.LabelShapeError: more than one axis of shape (1, 8, 8, 3) could be the channels ...

    Args:
        axis: The axis to remove, if the shape does not tell.
        alpha: A fourth channel is alpha, and must be opaque, as the mask may be drawn in it. Pass ``"ignore"`` to
            accept transparent pixels.
        tolerance: How far a float may lie from a whole number.

    Raises:
        ValueError: If ``axis`` is not a whole number, or ``alpha`` is none of its choices.
        LabelShapeError: In a call, if the channels differ, a pixel is not opaque, or the axis is in doubt.
        LabelFractionError: In a call, if a float is not a whole number.
    """

    axis: int | None = None
    _: KW_ONLY
    alpha: Literal["error", "ignore"] = "error"
    reads_shape: ClassVar[bool] = True
    keeps_values: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, object]:
        return {"axis": optional_whole(self.axis, "axis"), "alpha": choice(self.alpha, "alpha", "error", "ignore")}

    def extend(self, plan: Plan) -> Plan:
        axis = axes.grey_axis(plan.source_shape, plan.channels, self.axis, argument="axis")
        return squeezed(plan, axis, self.alpha)


@dataclass(frozen=True, eq=False, repr=False)
class AddLabelChannel(LabelTransform):
    """Add an axis of length 1, as MONAI's losses want. The dtype stays, and integers may come out as a view.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> rl.AddLabelChannel()(np.zeros((8, 8), np.uint8)).shape
    (1, 8, 8)

    Args:
        axis: Where the new axis goes. By default it goes first, or second in a ``LabelModule``.
        tolerance: How far a float may lie from a whole number.

    Raises:
        ValueError: If ``axis`` is not a whole number.
        LabelShapeError: In a call, if ``axis`` is out of range.
        LabelFractionError: In a call, if a float is not a whole number.
    """

    axis: int | None = None
    keeps_values: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, object]:
        return {"axis": optional_whole(self.axis, "axis")}

    def extend(self, plan: Plan) -> Plan:
        axis = axes.leading_axis(plan.source_shape, plan.channels, self.axis)
        return plan.with_axis(axes.axis_in(axis, len(plan.axes) + 1))


def squeezed(plan: Plan, axis: int | None, alpha: Literal["error", "ignore"], *, for_host: bool = False) -> Plan:
    """Read the equal channels of ``axis``, if any, as one. ``for_host`` leaves the axis where the host needs it."""
    if axis is None:
        return plan
    length = plan.source_shape[axis]
    keep = for_host and axes.stays_in_host(axis, plan.channels)
    if length == 1:
        return plan.without_axis(axis, keep=keep)
    if length in (2, RGB):
        return plan.merged(Merge(axis, length), keep=keep)
    if length == RGBA:
        return plan.merged(Merge(axis, RGB, opaque=opaque_values(plan, axis, alpha)), keep=keep)
    raise LabelShapeError(f"axis {axis} of shape {plan.source_shape} is too long to be the channels of a grey mask")


def opaque_values(plan: Plan, axis: int, alpha: Literal["error", "ignore"]) -> tuple[int, int] | None:
    """The two values of alpha that count as opaque in this dtype, or None if there is no alpha to check."""
    if alpha == "ignore" or plan.source_shape[axis] < RGBA:
        return None
    if plan.source.kind in "bf":
        return OPAQUE_IN_8_BITS, 1  # such a picture may have been scaled to 0..1
    _, highest = bounds(plan.source)
    if highest >= OPAQUE_IN_16_BITS:
        return OPAQUE_IN_8_BITS, OPAQUE_IN_16_BITS
    opaque = min(OPAQUE_IN_8_BITS, highest)  # int8 stops at 127
    return opaque, opaque
