"""The usual causes of bad labels, as typed facts. Each words its advice last, in its reader's options."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar

from remaplabels.dtypes import DType, bounds
from remaplabels.explain.options import Options
from remaplabels.text import listed

NEAREST = "Resize and warp labels with nearest-neighbour interpolation"
MID_GREY = 128


@dataclass(frozen=True)
class Remedy:
    """What undoes a fault: options of a conversion or, where the labels are right, what to expect of them."""

    moves: Mapping[int, int] = field(default_factory=dict, hash=False)
    tolerance: float | None = None
    threshold: int | None = None
    nearest: bool = False
    bgr: bool = False
    drop_alpha: bool = False
    channel: str | None = None
    rgb_ids: str | None = None
    by_name: bool = False

    num_classes: int | None = None
    ignore_index: int | None = None
    convention: str | None = None

    @property
    def keeps_the_labels(self) -> bool:
        return (self.num_classes, self.ignore_index, self.convention) != (None, None, None)


@dataclass(frozen=True, eq=False, repr=False)
class Cause:
    """It has a ``remedy`` only where the evidence allows one reading."""

    _: KW_ONLY
    remedy: Remedy | None = None
    everywhere: bool = False  # whether the labels that pass the check share the fault
    kind: ClassVar[str] = "undeclared"  # which groups like faults in a report
    forgivable: ClassVar[bool] = True  # whether "unmapped" may let it through

    def advice(self, say: Options) -> str:
        """Each line is a sentence or two."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class Undeclared(Cause):
    own_advice: str  # the rejecting step's
    fits: tuple[str, ...] = ()  # conventions that declare every value

    def advice(self, say: Options) -> str:
        return f"{_fitting(self.fits, say)}\n{say.otherwise or self.own_advice}".strip()


@dataclass(frozen=True, eq=False, repr=False)
class Stated(Cause):
    """The rejecting step knows why, and says so itself."""

    reason: str

    def advice(self, say: Options) -> str:
        return self.reason


class Stray(Cause):
    def advice(self, say: Options) -> str:
        return (
            "No label has more than a few pixels of it, so it is a slip and no class. "
            "Correct those pixels, or send them to the ignore value."
        )


class Scan(Cause):
    kind = "scan"
    forgivable = False

    def advice(self, say: Options) -> str:
        return "This looks like an image or scan, not a label: check which file or key is passed."


@dataclass(frozen=True, eq=False, repr=False)
class SmearedBinary(Cause):
    may_be_binary: bool  # whether two classes are expected, or any number
    kind = "noise"

    def advice(self, say: Options) -> str:
        text = "A black and white mask with greys at its edges was saved as JPEG or interpolated."
        if self.may_be_binary:
            return f"{text} Use the lossless original, or {say.threshold.format(MID_GREY)}."
        return f"{text} Use the lossless original: more than two classes are expected, and a threshold leaves two."


class Interpolated(Cause):
    kind = "interpolation"

    def advice(self, say: Options) -> str:
        return f"Values between two classes come from interpolation. {NEAREST}."


class NotFinite(Cause):
    kind = "fraction"

    def advice(self, say: Options) -> str:
        return "NaN, infinity and numbers past 64 bits often mark no-data: replace them with your ignore value first."


@dataclass(frozen=True, eq=False, repr=False)
class Rounded(Cause):
    dtype: str
    limit: int  # the first whole number that another is rounded to
    kind = "narrow_dtype"
    forgivable = False

    @classmethod
    def by(cls, dtype: DType) -> Rounded:
        return cls(dtype.name, bounds(dtype)[1] + 1)

    @property
    def verdict(self) -> str:
        return f"is too large for {self.dtype} to hold exactly"

    def advice(self, say: Options) -> str:
        return (
            f"From {self.limit:,} on, {self.dtype} rounds neighbouring ids to one number, and no cast undoes that. "
            "Keep the label in integers from its source on: in MONAI, load it with LoadLabeld.\n"
            "If the value marks no-data, replace it with your ignore value first."
        )


class Garbage(Cause):
    kind = "fraction"

    def advice(self, say: Options) -> str:
        return (
            "Numbers this close to 0 are no labels. They come from memory that was never filled, "
            "as with np.empty, or from integers whose bytes were read as floats."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Divided(Cause):
    by: int
    kind = "scaled"

    def advice(self, say: Options) -> str:
        return (
            f"The values are multiples of 1/{self.by}: the label was divided by {self.by}, "
            "as ToTensor and ToDtype(scale=True) do. Keep image scaling away from the label."
        )


@dataclass(frozen=True, eq=False, repr=False)
class NearlyWhole(Cause):
    off: float
    tolerance: float  # that would take them
    kind = "fraction"

    def advice(self, say: Options) -> str:
        remedy = say.tolerance.format(f"{self.tolerance:g}")
        return f"All are within {self.off:.2g} of a whole number, as after a scaled save. If they are labels, {remedy}."


class Fractions(Cause):
    kind = "fraction"

    def advice(self, say: Options) -> str:
        return f"Fractions come from interpolation. {NEAREST}."


class Transparent(Cause):
    kind = "alpha"

    def advice(self, say: Options) -> str:
        return f"The mask may be drawn in the alpha channel. If it is not, {say.alpha}."


class ChannelsDiffer(Cause):
    kind = "channels"

    def advice(self, say: Options) -> str:
        return f"These are colours or separate layers, not one grey mask. For colours, {say.decode_colors}."


@dataclass(frozen=True, eq=False, repr=False)
class ClassInOneChannel(ChannelsDiffer):
    channel: str

    def advice(self, say: Options) -> str:
        return (
            f"Only the {self.channel} channel varies. If it holds the classes, {say.channel.format(self.channel)}.\n"
            f"If these are colours, {say.decode_colors}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class PackedIds(ChannelsDiffer):
    lowest: str  # the channel of the lowest digit

    def advice(self, say: Options) -> str:
        return (
            f"Read as the digits of a number in base 256, with {self.lowest} lowest, every colour is a class. "
            f"If they are ids, {say.rgb_ids.format(self.lowest)}."
        )


class WideChannels(Stated):
    kind = "channels"


class ScaledColors(Cause):
    kind = "scaled"

    def advice(self, say: Options) -> str:
        return "Times 255, every colour is known: the label was scaled like an image, as ToTensor does."


class Bgr(Cause):
    kind = "bgr"
    forgivable = False

    def advice(self, say: Options) -> str:
        return f"With red and blue swapped every colour is known. This is BGR, as OpenCV reads: {say.bgr}."


@dataclass(frozen=True, eq=False, repr=False)
class NoisyColors(Cause):
    nearest: tuple[int, ...]
    kind = "noise"

    def advice(self, say: Options) -> str:
        return (
            f"The nearest entry is {self.nearest}. Near colours come from JPEG or interpolation: "
            f"save labels as PNG and resize with nearest-neighbour, or {say.nearest}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class UnknownColor(Cause):
    own_advice: str
    nearest: tuple[int, ...]
    by_bits: bool  # whether ``nearest`` is the colour with each channel read as on or off

    def advice(self, say: Options) -> str:
        text = f"The nearest entry is {self.nearest}."
        if self.by_bits:
            text = f"With each channel read as on or off it is {self.nearest}, which is no class."
        return f"{text} {say.otherwise or self.own_advice}"


class InstanceColors(Cause):
    kind = "instance_ids"
    forgivable = False

    def advice(self, say: Options) -> str:
        return (
            "These are the first colours of the Pascal VOC palette, which annotation tools give to the objects of "
            "an instance mask. Use the class masks: SegmentationClass, not SegmentationObject.\n"
            "If they are classes, the table has other colours than the tool used."
        )


@dataclass(frozen=True, eq=False, repr=False)
class PackedInstances(Cause):
    step: int
    kind = "instance_ids"
    forgivable = False

    def advice(self, say: Options) -> str:
        return (
            f"These are instance ids, each its class times {self.step} plus a number for the object, so ignoring them "
            f"would erase the objects. Use the class masks, or divide the ids of {self.step} and more by {self.step}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class NumberedObjects(Cause):
    most: int
    kind = "instance_ids"
    forgivable = False

    def advice(self, say: Options) -> str:
        return (
            "Each label counts up from 1 with no gap, as instance ids do. If so, use the class masks, or for objects "
            f"of one class {say.threshold.format(1)}.\n"
            f"If they are classes, the class count is too low ({say.num_classes.format(self.most + 1)})."
        )


@dataclass(frozen=True, eq=False, repr=False)
class BlackAndWhite(Cause):
    white: int
    may_be_ignore: bool
    two_classes: bool
    kind = "binary255"

    def advice(self, say: Options) -> str:
        remedy = say.remapping({self.white: 1})
        if self.white == 255:
            remedy = f"use {say.convention.format('binary255')}"
        if not self.two_classes:
            return (
                f"A mask of 0 and {self.white} does not say what white is. If it is a class, remap it to that class. "
                f"If there is only one foreground, {remedy}.\nIf it is padding, {say.ignore.format(self.white)}."
            )
        if self.may_be_ignore:
            return (
                f"A mask of 0 and {self.white} has two readings. If white is the foreground: {remedy}.\n"
                f"If it is an empty tile whose {self.white} is padding: {say.ignore.format(self.white)}."
            )
        return (
            f"A mask of 0 and {self.white} is black and white, and white must become 1: {remedy}.\n"
            f"Do not ignore {self.white} if it is the foreground: nothing would be learnt."
        )


@dataclass(frozen=True, eq=False, repr=False)
class VisibleGreys(Cause):
    moves: Mapping[int, int]
    kind = "greys"

    def advice(self, say: Options) -> str:
        text = "The classes are stored as evenly spaced greys, so that they can be seen"
        if self.remedy is None:
            return f"{text}. If black is class 0 and they rise in order, {say.remapping(self.moves)}."
        return f"{text}: {say.remapping(self.moves)}."


class Stretched(Cause):
    kind = "stretched"
    forgivable = False

    def advice(self, say: Options) -> str:
        return (
            "The values peak at 255 in even steps, as when each mask is rescaled to 0..255 on saving. Then 255 is "
            "another class in each file, and no remap undoes that. Save the masks again without rescaling.\n"
            "If every file uses the same grey for a class, remap those greys."
        )


@dataclass(frozen=True, eq=False, repr=False)
class IgnoreValue(Cause):
    value: int
    declared: int | None  # the ignore value that was given
    free_class: int | None  # the only class that no label holds, which this value may be
    kind = "ignore_value"

    def advice(self, say: Options) -> str:
        remedy = say.ignore.format(self.value)
        if self.declared is not None:
            remedy = say.remapping({self.value: self.declared})
        lines = [f"{self.value} usually marks pixels to ignore, such as borders or padding. If so, {remedy}."]
        if self.value == -1:
            lines.append(f"In nnU-Net's preprocessed labels, -1 is background: {say.remapping({-1: 0})}.")
        elif self.free_class is not None:
            moves = {self.value: self.free_class}
            lines.append(f"No label has class {self.free_class}, so it may be that class: {say.remapping(moves)}.")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class WrappedIgnore(Cause):
    value: int
    original: int
    dtype: str
    kind = "ignore_value"

    def advice(self, say: Options) -> str:
        return (
            f"{self.value} is the ignore value {self.original} after a cast to {self.dtype}. Keep the labels in a "
            f"signed dtype, or {say.remapping({self.value: self.original})}."
        )


class PaletteAsGrey(Cause):
    kind = "palette"

    def advice(self, say: Options) -> str:
        return (
            "These are the grey levels of the Pascal VOC palette: a palette PNG was read as greyscale. "
            f"To keep its indices, {say.read_indices}."
        )


class PaletteChannel(Cause):
    kind = "palette"

    def advice(self, say: Options) -> str:
        return (
            "These are the levels of one channel of the Pascal VOC palette: a palette PNG was read as colour, "
            f"and one channel cannot tell its classes apart. To keep its indices, {say.read_indices}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class StartsAtOne(Cause):
    num_classes: int
    kind = "starts_at_one"

    def advice(self, say: Options) -> str:
        count = self.num_classes
        remedy = say.remapping(self.moves_for(count))
        if self.remedy is not None:
            return f"No label holds 0, and together they run from 1 to {count}. To shift them all down, {remedy}."
        return (
            f"It has no 0. If it starts at 1, {remedy}, but on no label that starts at 0.\n"
            f"If 0 is a class too, the class count may be one short ({say.num_classes.format(count + 1)})."
        )

    @staticmethod
    def moves_for(num_classes: int) -> dict[int, int]:
        return {index + 1: index for index in range(num_classes)}


@dataclass(frozen=True, eq=False, repr=False)
class OneClassShort(Cause):
    num_classes: int
    fits: tuple[str, ...]
    kind = "class_count"

    def advice(self, say: Options) -> str:
        count = self.num_classes
        option = say.num_classes.format(count + 1)
        lines = [f"Labels 0..{count} are {count + 1} classes: the class count may be one short ({option})."]
        if count == 4:
            lines.append("BraTS 2024 and 2013-2016 have all five: there, 4 -> 3 would merge two classes.")
        elif self.fits:
            lines.append(_fitting(self.fits, say))
        else:
            lines.append(f"If 0 or {count} marks unlabelled pixels, it must become the ignore value instead.")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class AlreadyIndices(Cause):
    convention: str
    padding: int | None  # a value that may mark padding among stored labels
    kind = "applied_twice"
    forgivable = False

    def advice(self, say: Options) -> str:
        text = (
            f"The values fit the class indices of {self.convention}, so its table has probably been applied already. "
            "Use them as they are: a second time would change their classes."
        )
        if self.padding is None:
            return text
        return f"{text}\nOnly if they are stored labels padded with {self.padding}, {say.ignore.format(self.padding)}."


@dataclass(frozen=True, eq=False, repr=False)
class OlderBrats(Cause):
    values: tuple[int, ...]
    among_newer: bool  # whether other labels hold 3, so that no one convention serves
    kind = "edition"

    def advice(self, say: Options) -> str:
        remedy = say.convention.format("brats2021")
        if self.among_newer:
            remedy = say.remapping({4: 3})
        return (
            f"The values {listed(self.values)} fit BraTS 2017-2021, where 4 is enhancing tumour: {remedy}.\n"
            "In BraTS 2024, 4 is the resection cavity, a fifth class: check which edition you have."
        )


class ThreeOrFour(Cause):
    kind = "edition"

    def advice(self, say: Options) -> str:
        return (
            "Some labels hold 3 and others 4. If they are two classes that happen not to meet, the class count is "
            f"one short ({say.num_classes.format(5)}).\n"
            f"If these are two editions of BraTS, in which both are enhancing tumour, {say.remapping({4: 3})}."
        )


class NewerBrats(Cause):
    kind = "edition"

    def advice(self, say: Options) -> str:
        return (
            "A 3 is enhancing tumour in BraTS 2023, and in a mask that was converted before. "
            f"If so, use {say.convention.format('brats2023')} for it, or leave it as it is."
        )


@dataclass(frozen=True, eq=False, repr=False)
class FiveClassBrats(Cause):
    named: str | None  # the edition that the files' names tell
    kind = "edition"

    def advice(self, say: Options) -> str:
        warning = "There, 4 -> 3 would merge two classes."
        if self.named is not None:
            remedy = say.convention.format(self.named)
            return f"The file names are those of {self.named}, which has five classes: use {remedy}. {warning}"
        return f"Some label holds both 3 and 4, as in BraTS 2024 and 2013-2016, which have five classes. {warning}"


def _fitting(names: tuple[str, ...], say: Options) -> str:
    if not names:
        return ""
    if len(names) == 1:
        return f"These values fit {names[0]}. If that is your dataset, use {say.convention.format(names[0])}."
    remedy = say.convention.format("...")
    return f"These values fit {' or '.join(names)}, and values cannot decide: name yours in {remedy}."
