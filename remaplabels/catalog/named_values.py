"""What a label file calls its values. It is apart from ``name_comparison``, so that reading a file loads no legend."""

from typing import NamedTuple

JOINED = " + "  # between the names of classes that share a value


class NamedValue(NamedTuple):
    """A value in a label file, and the name that the file gives it."""

    value: int
    name: str
    layer: int = 0  # Only Slicer's files have several layers, each with values of its own.
