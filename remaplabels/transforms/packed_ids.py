"""Labels that are numbers written into a colour picture: in one of its channels, or across all three."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

from remaplabels.dtypes import INT32, Array, smallest
from remaplabels.engine.plan import COLOR_SHIFTS, Merge, Plan, Rule
from remaplabels.engine.table import KEEP
from remaplabels.errors import LabelShapeError
from remaplabels.transforms.arguments import choice, optional_whole
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.channels import opaque_values
from remaplabels.transforms.colors import required_color_axis

CHANNELS = {"rgb": ("red", "green", "blue", "alpha"), "bgr": ("blue", "green", "red", "alpha")}


@dataclass(frozen=True, eq=False, repr=False)
class _FromChannels(LabelTransform):
    _: KW_ONLY
    channel_axis: int | None = None
    order: str = "rgb"
    reads_shape: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, Any]:
        return {
            "channel_axis": optional_whole(self.channel_axis, "channel_axis"),
            "order": choice(str(self.order).lower(), "order", *CHANNELS),
        }

    def wants_colors(self, palette: Array) -> bool:
        return True


@dataclass(frozen=True, eq=False, repr=False)
class SelectLabelChannel(_FromChannels):
    """Take the labels from one channel of RGB or RGBA, whatever the others hold.

    The result is uint8 for a label of one byte a channel, and otherwise int32, for channels of up to 16 bits.

    >>> SelectLabelChannel("red")([[[2, 0, 9], [5, 0, 7]]] * 2).tolist()
    [[2, 5], [2, 5]]

    Args:
        channel: ``"red"``, ``"green"``, ``"blue"`` or ``"alpha"``.
        channel_axis: Where the label keeps its channels, if its shape does not tell.
        order: Pass ``"bgr"`` for a label that was read with OpenCV.
    """

    channel: str

    def check_arguments(self) -> dict[str, Any]:
        return {"channel": choice(self.channel, "channel", *CHANNELS["rgb"]), **super().check_arguments()}

    def extend(self, plan: Plan) -> Plan:
        axis = required_color_axis(plan, self.channel_axis)
        index = CHANNELS[self.order].index(self.channel)
        if index >= plan.source_shape[axis]:
            raise LabelShapeError(f"shape {plan.source_shape} has no alpha channel\nRead the picture as RGBA.")
        bits = 8 if plan.source.itemsize == 1 else 16
        limit = 2**bits - 1
        shifts = (*[bits] * index, 0)  # the channels before it are packed above it, and then masked away
        plan = replace(plan.merged(Merge(axis, index + 1, shifts, limit)), bits=limit)
        dtype = smallest(0, limit)
        return plan.look_up(plan.new_table(dtype, KEEP), dtype, Rule(fix="A picture's channels have 8 or 16 bits."))


@dataclass(frozen=True, eq=False, repr=False)
class RGBToIds(_FromChannels):
    """Read red, green and blue as the three digits of an id in base 256, and give it as int32.

    >>> RGBToIds("red")([[[44, 1, 0]] * 2] * 2)[0].tolist(), RGBToIds("blue")([[[0, 1, 44]] * 2] * 2)[0].tolist()
    ([300, 300], [300, 300])

    Args:
        lowest: The channel of the lowest digit. ``"red"`` gives ``R + 256 G + 65536 B``, as in COCO's panoptic masks,
            and ``"blue"`` gives ``65536 R + 256 G + B``.
        channel_axis: Where the label keeps its channels, if its shape does not tell.
        order: Pass ``"bgr"`` for a label that was read with OpenCV.
        alpha: Pass ``"ignore"`` to accept transparent pixels.
    """

    lowest: str
    _: KW_ONLY
    alpha: str = "error"

    def check_arguments(self) -> dict[str, Any]:
        return {
            "lowest": choice(self.lowest, "lowest", "red", "blue"),
            "alpha": choice(self.alpha, "alpha", "error", "ignore"),
            **super().check_arguments(),
        }

    def extend(self, plan: Plan) -> Plan:
        axis = required_color_axis(plan, self.channel_axis)
        shifts = COLOR_SHIFTS if CHANNELS[self.order][0] == self.lowest else COLOR_SHIFTS[::-1]
        plan = plan.merged(Merge(axis, 3, shifts, opaque=opaque_values(plan, axis, self.alpha)))
        return plan.look_up(plan.new_table(INT32, KEEP), INT32, Rule(fix="Each digit of an id has 8 bits."))
