"""What a picture in a report shows. This is apart from ``pictures``, which needs scikit-image."""

from typing import NamedTuple

from remaplabels.catalog.legend import Legend
from remaplabels.dtypes import Array

Color = tuple[int, ...]  # red, green and blue, each in 0..255


class Declared(NamedTuple):
    """What the labels were said to hold."""

    convention: Legend | None = None  # whose stored labels the files hold
    num_classes: int | None = None  # which is known for a convention too
    ignore_value: int | None = None  # as it is stored


class Subject(NamedTuple):
    """A mask to draw."""

    file: str
    key: str | None = None  # of its array, in a file that holds several
    bad: Array | None = None  # the pixel values to mark
    image: str | None = None  # the file to draw it over
    rivals: tuple[int, ...] = ()  # values that should not be in one mask, of which the rarest must stay in sight


class KeyEntry(NamedTuple):
    """A line of the colour key under a picture."""

    color: Color | None  # None for pixels that are not given one
    value: str
    name: str = ""
    is_marked: bool = False  # whether these are the pixels that the picture is there to show


class Figure(NamedTuple):
    """A mask that has been drawn."""

    address: str  # a data: address, which holds the picture itself
    caption: str
    color_key: list[KeyEntry]
