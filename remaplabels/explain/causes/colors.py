"""Causes of rejected colours, and of channels where there should be none."""

from __future__ import annotations

from dataclasses import dataclass

from remaplabels.explain.causes.base import Cause, Stated
from remaplabels.explain.options import Options


class Transparent(Cause):
    """Some pixels are not opaque."""

    kind = "alpha"

    def advice(self, options: Options) -> str:
        return f"The mask may be drawn in the alpha channel. If it is not, {options.alpha}."


class ChannelsDiffer(Cause):
    """The channels differ, where they should be copies of one grey mask."""

    kind = "channels"

    def advice(self, options: Options) -> str:
        return f"These are colours or separate layers, not one grey mask. For colours, {options.decode_colors}."


@dataclass(frozen=True, eq=False, repr=False)
class ClassInOneChannel(ChannelsDiffer):
    """Only one channel varies, and its values could be the classes."""

    channel: str

    def advice(self, options: Options) -> str:
        remedy = options.channel.format(self.channel)
        return (
            f"Only the {self.channel} channel varies. If it holds the classes, {remedy}.\n"
            f"If these are colours, {options.decode_colors}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class PackedIds(ChannelsDiffer):
    """The channels could be the digits of ids that are too large for one byte."""

    lowest: str  # the channel of the lowest digit

    def advice(self, options: Options) -> str:
        return (
            f"Read as the digits of a number in base 256, with {self.lowest} lowest, every colour is a class. "
            f"If they are ids, {options.rgb_ids.format(self.lowest)}."
        )


class WideChannels(Stated):
    """A channel holds a value that is too large to be packed with the others."""

    kind = "channels"


class ScaledColors(Cause):
    """The colours were scaled to 0..1, as an image is."""

    kind = "scaled"

    def advice(self, options: Options) -> str:
        return "Times 255, every colour is known: the label was scaled like an image, as ToTensor does."


class Bgr(Cause):
    """Red and blue are swapped."""

    kind = "bgr"
    forgivable = False

    def advice(self, options: Options) -> str:
        return f"With red and blue swapped every colour is known. This is BGR, as OpenCV reads: {options.bgr}."


@dataclass(frozen=True, eq=False, repr=False)
class NoisyColors(Cause):
    """Compression or interpolation has made colours near those of the table."""

    nearest: tuple[int, ...]  # the table's colour that is most like the commonest offender
    kind = "noise"

    def advice(self, options: Options) -> str:
        return (
            f"The nearest entry is {self.nearest}. Near colours come from JPEG or interpolation: "
            f"save labels as PNG and resize with nearest-neighbour, or {options.nearest}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class UnknownColor(Cause):
    """A colour is not in the table, and does not look like noise."""

    own_advice: str  # what the rejecting step advises
    nearest: tuple[int, ...]  # the table's colour that is most like it
    by_bits: bool  # whether ``nearest`` is the colour with each channel read as on or off

    def advice(self, options: Options) -> str:
        text = f"The nearest entry is {self.nearest}."
        if self.by_bits:
            text = f"With each channel read as on or off it is {self.nearest}, which is no class."
        return f"{text} {options.for_unknown_cause(self.own_advice)}"


class InstanceColors(Cause):
    """The colours number the objects in a picture, not their classes."""

    kind = "instance_ids"
    forgivable = False

    def advice(self, options: Options) -> str:
        return (
            "These are the first colours of the Pascal VOC palette, which annotation tools give to the objects of "
            "an instance mask. Use the class masks: SegmentationClass, not SegmentationObject.\n"
            "If they are classes, the table has other colours than the tool used."
        )
