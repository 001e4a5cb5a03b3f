"""What a picture in a report shows. This is apart from ``pictures``, which needs scikit-image."""

from typing import NamedTuple

from remaplabels.dtypes import Array


class Subject(NamedTuple):
    """A mask to draw."""

    file: str
    key: str | None = None  # of its array, in a file that holds several
    bad: Array | None = None  # the pixel values to mark
    image: str | None = None  # the file to draw it over


class Figure(NamedTuple):
    """A mask that has been drawn."""

    address: str  # a data: address, which holds the picture itself
    caption: str
