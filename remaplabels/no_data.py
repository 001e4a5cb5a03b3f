"""What a chain makes of the pixels that a file marks as no-data. They never become a class."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from remaplabels.text import counted

Pixel = int | tuple[int, ...]  # a stored value, or a colour


class NoDataRule(NamedTuple):
    """How the first step of a chain treats no-data."""

    # The values and colours that keep their meaning, even if a file's tag calls one of them no-data.
    declared: Container[Pixel]
    # A declared value that is put in the place of no-data, so that the step accepts those pixels.
    stand_in: int
    # What those pixels are set to once the step has run, or None if no-data is an error.
    result: int | None
    # The stand-in for a label in colour. By default it is the grey with ``stand_in`` in each channel.
    stand_in_color: tuple[int, int, int] | None = None
    # Whether 1 and 255 are both declared as the foreground. A file that holds 1 and tags 255 then means the tag.
    binary: bool = False


class _EveryLabel:
    """Contains every whole number and every colour, but not NaN."""

    def __contains__(self, pixel: object) -> bool:
        return isinstance(pixel, int | tuple)


# The rule of steps that have no table of classes. To them, a file's no-data value is a value like any other.
WITHOUT_CLASSES = NoDataRule(declared=_EveryLabel(), stand_in=0, result=None)


@dataclass(frozen=True)
class _Indices:
    """Contains the class indices and the ignore index."""

    num_classes: int
    ignore: int | None

    def __contains__(self, pixel: object) -> bool:
        if not isinstance(pixel, int):
            return False
        return 0 <= pixel < self.num_classes or pixel == self.ignore


def rule_for_indices(num_classes: int, ignore: int | None) -> NoDataRule:
    """The rule for a label of class indices: no-data is ignored, or is an error if there is no ignore index."""
    return NoDataRule(declared=_Indices(num_classes, ignore), stand_in=0, result=ignore)


def rule_for_mapping(mapping: Mapping[int, int], num_classes: int | None, ignore: int | None) -> NoDataRule:
    """The rule for a plain mapping. Without an ignore value, a file's no-data value is mapped like any other.

    With one, it keeps its meaning only if it is the background, a class or a value that the mapping names.
    """
    if ignore is None:
        return WITHOUT_CLASSES
    declared = {0, *mapping.values()}
    declared.update(old for old, new in mapping.items() if new != ignore)
    if num_classes is not None:
        declared.update(range(num_classes))
    return NoDataRule(declared - {ignore}, stand_in=0, result=ignore)


def rule_for_threshold(ignore: int | None) -> NoDataRule:
    """The rule for a threshold, which would make a class of any value. Only a 0 that is tagged stays the background."""
    return NoDataRule(declared={0}, stand_in=0, result=ignore)


class NoDataFound(NamedTuple):
    """The no-data in one file."""

    pixels: int  # how many there are
    first: tuple[int, ...]  # the position of the first
    marked_by: str  # how the file marks them, in words

    def headline(self, unit: str) -> str:
        """The first line of a message. ``unit`` is what to call a pixel, such as "voxel"."""
        where = f"{counted(self.pixels, unit)}, first at {self.first}"
        return f"no-data, which the file marks by {self.marked_by} ({where})"
