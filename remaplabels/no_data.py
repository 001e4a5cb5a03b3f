"""What a chain makes of the pixels that a file marks as no-data. They never become a class."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from remaplabels.text import counted

Pixel = int | tuple[int, ...]


class NoDataRule(NamedTuple):
    declared: Container[Pixel]  # values and colours that keep their meaning, whatever a file's tag says
    stand_in: int  # one of those, which takes the place of no-data until the first step has run
    result: int | None  # what no-data becomes after that step, or None if it is an error
    stand_in_color: tuple[int, int, int] | None = None  # for a label in colour, if not a grey of ``stand_in``


class _EveryLabel:
    def __contains__(self, pixel: object) -> bool:
        return isinstance(pixel, int | tuple)


# For steps that have no table of classes. To them a no-data value is a label like any other, but NaN is none.
WITHOUT_CLASSES = NoDataRule(_EveryLabel(), stand_in=0, result=None)


@dataclass(frozen=True)
class _Indices:
    num_classes: int
    ignore: int | None

    def __contains__(self, pixel: object) -> bool:
        return isinstance(pixel, int) and (0 <= pixel < self.num_classes or pixel == self.ignore)


def rule_for_indices(num_classes: int, ignore: int | None) -> NoDataRule:
    return NoDataRule(_Indices(num_classes, ignore), stand_in=0, result=ignore)


class NoDataFound(NamedTuple):
    pixels: int
    first: tuple[int, ...]
    marked_by: str

    def headline(self, unit: str) -> str:
        where = f"{counted(self.pixels, unit)}, first at {self.first}"
        return f"no-data, which the file marks by {self.marked_by} ({where})"
