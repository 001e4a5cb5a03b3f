"""Causes of whole numbers that are numbered in another way than was expected."""

from __future__ import annotations

from dataclasses import dataclass

from remaplabels.explain.causes.base import Cause
from remaplabels.explain.causes.brats import BRATS_CLASSES
from remaplabels.explain.options import Options

NNUNET_BACKGROUND = -1  # what nnU-Net's preprocessing writes outside the body


@dataclass(frozen=True, eq=False, repr=False)
class Undeclared(Cause):
    """A value is not declared, and nothing tells why."""

    own_advice: str  # what the rejecting step advises
    fits: tuple[str, ...] = ()  # conventions that declare every value

    def advice(self, options: Options) -> str:
        fallback = options.for_unknown_cause(self.own_advice)
        return f"{_name_the_fits(self.fits, options)}\n{fallback}".strip()


class Stray(Cause):
    """A value occurs on a few pixels only."""

    def advice(self, options: Options) -> str:
        return (
            "No label has more than a few pixels of it, so it is a slip and no class. "
            "Correct those pixels, or send them to the ignore value."
        )


@dataclass(frozen=True, eq=False, repr=False)
class IgnoreValue(Cause):
    """A value that usually marks ignored pixels was not declared."""

    value: int
    declared: int | None  # the ignore value that was given
    free_class: int | None  # the only class that no label holds, which this value may be
    kind = "ignore_value"

    def advice(self, options: Options) -> str:
        remedy = options.ignore.format(self.value)
        if self.declared is not None:
            remedy = options.remapping({self.value: self.declared})
        lines = [f"{self.value} usually marks pixels to ignore, such as borders or padding. If so, {remedy}."]
        if self.value == NNUNET_BACKGROUND:
            lines.append(f"In nnU-Net's preprocessed labels, -1 is background: {options.remapping({self.value: 0})}.")
        elif self.free_class is not None:
            moves = {self.value: self.free_class}
            lines.append(f"No label has class {self.free_class}, so it may be that class: {options.remapping(moves)}.")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class WrappedIgnore(Cause):
    """A negative ignore value has wrapped round in an unsigned dtype."""

    value: int  # what the label holds
    original: int  # the negative value that it was
    dtype: str  # the unsigned dtype that it was cast to
    kind = "ignore_value"

    def advice(self, options: Options) -> str:
        return (
            f"{self.value} is the ignore value {self.original} after a cast to {self.dtype}. Keep the labels in a "
            f"signed dtype, or {options.remapping({self.value: self.original})}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class StartsAtOne(Cause):
    """The classes seem to be numbered from 1, not from 0."""

    num_classes: int
    kind = "starts_at_one"

    def advice(self, options: Options) -> str:
        count = self.num_classes
        remedy = options.remapping(self.moves_for(count))
        if self.remedy is not None:
            return f"No label holds 0, and together they run from 1 to {count}. To shift them all down, {remedy}."
        return (
            f"It has no 0. If it starts at 1, {remedy}, but on no label that starts at 0.\n"
            f"If 0 is a class too, the class count may be one short ({options.num_classes.format(count + 1)})."
        )

    @staticmethod
    def moves_for(num_classes: int) -> dict[int, int]:
        """The mapping that shifts every class down by one."""
        return {index + 1: index for index in range(num_classes)}


@dataclass(frozen=True, eq=False, repr=False)
class OneClassShort(Cause):
    """The only value that is out of range equals the class count."""

    num_classes: int
    fits: tuple[str, ...]  # conventions that declare every value
    kind = "class_count"

    def advice(self, options: Options) -> str:
        count = self.num_classes
        option = options.num_classes.format(count + 1)
        lines = [f"Labels 0..{count} are {count + 1} classes: the class count may be one short ({option})."]
        if count == BRATS_CLASSES:
            lines.append("BraTS 2024 and 2013-2016 have all five: there, 4 -> 3 would merge two classes.")
        elif self.fits:
            lines.append(_name_the_fits(self.fits, options))
        else:
            lines.append(f"If 0 or {count} marks unlabelled pixels, it must become the ignore value instead.")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class AlreadyIndices(Cause):
    """The labels hold a convention's class indices, where its stored values are expected."""

    convention: str
    padding: int | None  # a value that may mark padding among stored labels
    kind = "applied_twice"
    forgivable = False

    def advice(self, options: Options) -> str:
        text = (
            f"The values fit the class indices of {self.convention}, so its table has probably been applied already. "
            "Use them as they are: a second time would change their classes."
        )
        if self.padding is None:
            return text
        return (
            f"{text}\nOnly if they are stored labels padded with {self.padding}, {options.ignore.format(self.padding)}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class PackedInstances(Cause):
    """Each value packs a class and an object's number, as in Cityscapes."""

    step: int  # what the class is multiplied by
    kind = "instance_ids"
    forgivable = False

    def advice(self, options: Options) -> str:
        return (
            f"These are instance ids, each its class times {self.step} plus a number for the object, so ignoring them "
            f"would erase the objects. Use the class masks, or divide the ids of {self.step} and more by {self.step}."
        )


@dataclass(frozen=True, eq=False, repr=False)
class NumberedObjects(Cause):
    """The values number the objects in a picture, not their classes."""

    most: int  # the highest number in any label
    kind = "instance_ids"
    forgivable = False

    def advice(self, options: Options) -> str:
        return (
            "Each label counts up from 1 with no gap, as instance ids do. If so, use the class masks, or for objects "
            f"of one class {options.threshold.format(1)}.\n"
            f"If they are classes, the class count is too low ({options.num_classes.format(self.most + 1)})."
        )


def _name_the_fits(names: tuple[str, ...], options: Options) -> str:
    """A sentence on the conventions that declare every value, or nothing if there are none."""
    if not names:
        return ""
    if len(names) == 1:
        return f"These values fit {names[0]}. If that is your dataset, use {options.convention.format(names[0])}."
    remedy = options.convention.format("...")
    return f"These values fit {' or '.join(names)}, and values cannot decide: name yours in {remedy}."
