"""Causes that come of treating a label as a grey picture, or a picture as a label."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from remaplabels.explain.causes.base import NEAREST, Cause
from remaplabels.explain.levels import MID_GREY, WHITE
from remaplabels.explain.options import Options


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Cause):
    """An image was passed in place of its label."""

    may_be_scores: bool = False  # whether it holds fractions, as logits do
    kind = "scan"
    forgivable = False

    def advice(self, options: Options) -> str:
        advice = "This looks like an image or scan, not a label: check which file or key is passed."
        if self.may_be_scores:
            advice += " A model's scores need argmax."
        return advice


@dataclass(frozen=True, eq=False, repr=False)
class SmearedBinary(Cause):
    """A black and white mask has greys along its edges."""

    may_be_binary: bool  # whether two classes are expected, or any number
    kind = "noise"

    def advice(self, options: Options) -> str:
        text = "A black and white mask with greys at its edges was saved as JPEG or interpolated."
        if self.may_be_binary:
            return f"{text} Use the lossless original, or {options.threshold.format(MID_GREY)}."
        return f"{text} Use the lossless original: more than two classes are expected, and a threshold leaves two."


class Interpolated(Cause):
    """A resize or warp has made whole numbers between two classes."""

    kind = "interpolation"

    def advice(self, options: Options) -> str:
        return f"Values between two classes come from interpolation. {NEAREST}."


@dataclass(frozen=True, eq=False, repr=False)
class BlackAndWhite(Cause):
    """A mask holds only black and white, where class indices are expected."""

    white: int  # 255, or 65535 in a mask of 16 bits
    may_be_ignore: bool  # whether white could also be padding
    two_classes: bool  # whether to take it that there is only one foreground class
    kind = "binary255"

    def advice(self, options: Options) -> str:
        remedy = options.remapping({self.white: 1})
        if self.white == WHITE:
            remedy = f"use {options.convention.format('binary255')}"
        if not self.two_classes:
            return (
                f"A mask of 0 and {self.white} does not say what white is. If it is a class, remap it to that class. "
                f"If there is only one foreground, {remedy}.\nIf it is padding, {options.ignore.format(self.white)}."
            )
        if self.may_be_ignore:
            return (
                f"A mask of 0 and {self.white} has two readings. If white is the foreground: {remedy}.\n"
                f"If it is an empty tile whose {self.white} is padding: {options.ignore.format(self.white)}."
            )
        return (
            f"A mask of 0 and {self.white} is black and white, and white must become 1: {remedy}.\n"
            f"Do not ignore {self.white} if it is the foreground: nothing would be learnt."
        )


@dataclass(frozen=True, eq=False, repr=False)
class VisibleGreys(Cause):
    """The classes were spread over the grey levels, in the same way in every label."""

    moves: Mapping[int, int]  # the class of each grey
    kind = "greys"

    def advice(self, options: Options) -> str:
        text = "The classes are stored as evenly spaced greys, so that they can be seen"
        if self.remedy is None:
            return f"{text}. If black is class 0 and they rise in order, {options.remapping(self.moves)}."
        return f"{text}: {options.remapping(self.moves)}."


class Stretched(Cause):
    """Each mask was rescaled by itself, so a grey means another class in each."""

    kind = "stretched"
    forgivable = False

    def advice(self, options: Options) -> str:
        return (
            "The values peak at 255 in even steps, as when each mask is rescaled to 0..255 on saving. Then 255 is "
            "another class in each file, and no remap undoes that. Save the masks again without rescaling.\n"
            "If every file uses the same grey for a class, remap those greys."
        )


class PaletteAsGrey(Cause):
    """A palette's colours were turned into their brightness."""

    kind = "palette"

    def advice(self, options: Options) -> str:
        return (
            "These are the grey levels of the Pascal VOC palette: a palette PNG was read as greyscale. "
            f"To keep its indices, {options.read_indices}."
        )


class PaletteChannel(Cause):
    """One channel of a palette's colours was taken for the label."""

    kind = "palette"

    def advice(self, options: Options) -> str:
        return (
            "These are the levels of one channel of the Pascal VOC palette: a palette PNG was read as colour, "
            f"and one channel cannot tell its classes apart. To keep its indices, {options.read_indices}."
        )
