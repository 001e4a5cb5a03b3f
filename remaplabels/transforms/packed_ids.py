"""Labels that are numbers written into a colour picture: in one of its channels, or across all three."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, Literal

from remaplabels.dtypes import INT32, Array, smallest
from remaplabels.engine.axes import RGB
from remaplabels.engine.plan import COLOR_SHIFTS, Merge, Plan, Rule
from remaplabels.engine.table import KEEP
from remaplabels.errors import LabelShapeError
from remaplabels.transforms.arguments import choice, optional_whole
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.channels import opaque_values
from remaplabels.transforms.colors import checked_order, required_color_axis

CHANNEL_NAMES = {"rgb": ("red", "green", "blue", "alpha"), "bgr": ("blue", "green", "red", "alpha")}


@dataclass(frozen=True, eq=False, repr=False)
class _FromChannels(LabelTransform):
    """The options of the steps that read numbers from a colour picture."""

    _: KW_ONLY
    channel_axis: int | None = None
    order: Literal["rgb", "bgr"] = "rgb"
    reads_shape: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, object]:
        return {"channel_axis": optional_whole(self.channel_axis, "channel_axis"), "order": checked_order(self.order)}

    def wants_colors(self, palette: Array) -> bool:
        return True


@dataclass(frozen=True, eq=False, repr=False)
class SelectLabelChannel(_FromChannels):
    """Take the labels from one channel of RGB or RGBA, whatever the others hold.

    The result is uint8 for a label of one byte a channel, and otherwise int32, for channels of up to 16 bits. The
    channel axis goes, except that in MONAI and TorchIO it stays with length 1.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> picture = np.array([[(2, 0, 9), (5, 0, 7)]] * 2, np.uint8)
    >>> rl.SelectLabelChannel("red")(picture)
    array([[2, 5], [2, 5]], dtype=uint8)

    Args:
        channel: The channel that holds the labels.
        channel_axis: Where the label keeps its channels, if its shape does not tell.
        order: Pass ``"bgr"`` for a label that was read with OpenCV.
        tolerance: How far a float may lie from a whole number.

    Raises:
        ValueError: If ``channel`` or ``order`` is none of its choices.
        LabelShapeError: In a call, if no one axis holds the colours, the label has no such channel, or a value is
            outside the range of a picture's channels.
    """

    channel: Literal["red", "green", "blue", "alpha"]

    def check_arguments(self) -> dict[str, object]:
        return {"channel": choice(self.channel, "channel", *CHANNEL_NAMES["rgb"]), **super().check_arguments()}

    def extend(self, plan: Plan) -> Plan:
        axis = required_color_axis(plan, self.channel_axis)
        place = CHANNEL_NAMES[self.order].index(self.channel)
        if place >= plan.source_shape[axis]:
            raise LabelShapeError(f"shape {plan.source_shape} has no alpha channel\nRead the picture as RGBA.")
        if plan.source.itemsize == 1:
            channel_bits = 8
        else:
            channel_bits = 16
        highest = 2**channel_bits - 1
        # A plan reads channels from the first on. Those before the wanted one are packed above it, and masked away.
        shifts = (channel_bits,) * place + (0,)
        plan = plan.merged(Merge(axis, len(shifts), shifts=shifts, limit=highest))
        plan = replace(plan, bits=highest)
        dtype = smallest(0, highest)
        return plan.look_up(plan.new_table(dtype, KEEP), dtype, Rule(fix="A picture's channels have 8 or 16 bits."))


@dataclass(frozen=True, eq=False, repr=False)
class RGBToIds(_FromChannels):
    """Read red, green and blue as the three digits of an id in base 256.

    The result is int32. The channel axis goes, except that in MONAI and TorchIO it stays with length 1.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> picture = np.array([[(0, 0, 0), (44, 1, 0)]] * 2, np.uint8)
    >>> rl.RGBToIds("red")(picture)  # 44 + 256 * 1
    array([[  0, 300], [  0, 300]], dtype=int32)

    Args:
        lowest: The channel of the lowest digit. ``"red"`` gives ``R + 256 G + 65536 B``, as in COCO's panoptic masks,
            and ``"blue"`` gives ``65536 R + 256 G + B``.
        channel_axis: Where the label keeps its channels, if its shape does not tell.
        order: Pass ``"bgr"`` for a label that was read with OpenCV.
        alpha: Pass ``"ignore"`` to accept transparent pixels.
        tolerance: How far a float may lie from a whole number.

    Raises:
        ValueError: If ``lowest``, ``order`` or ``alpha`` is none of its choices.
        LabelShapeError: In a call, if no one axis holds the colours, a digit is outside 0..255, or a pixel is not
            opaque.
    """

    lowest: Literal["red", "blue"]
    _: KW_ONLY
    alpha: Literal["error", "ignore"] = "error"

    def check_arguments(self) -> dict[str, object]:
        return {
            "lowest": choice(self.lowest, "lowest", "red", "blue"),
            "alpha": choice(self.alpha, "alpha", "error", "ignore"),
            **super().check_arguments(),
        }

    def extend(self, plan: Plan) -> Plan:
        axis = required_color_axis(plan, self.channel_axis)
        first_channel = CHANNEL_NAMES[self.order][0]
        if first_channel == self.lowest:
            shifts = COLOR_SHIFTS
        else:
            shifts = COLOR_SHIFTS[::-1]
        plan = plan.merged(Merge(axis, RGB, shifts=shifts, opaque=opaque_values(plan, axis, self.alpha)))
        return plan.look_up(plan.new_table(INT32, KEEP), INT32, Rule(fix="Each digit of an id has 8 bits."))
