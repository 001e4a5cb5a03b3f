"""What a picture in a report shows."""

from typing import NamedTuple

from remaplabels.dtypes import Array


class Subject(NamedTuple):
    """A mask to draw."""

    file: str
    key: str | None = None  # of its array
    bad: Array | None = None  # the pixel values to mark
    image: str | None = None  # to draw it over
