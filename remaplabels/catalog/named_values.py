"""What a file calls its values. It is apart from ``naming``, so that reading a file loads no tables."""

from typing import NamedTuple

JOINED = " + "  # between the names of classes that share a value


class NamedValue(NamedTuple):
    value: int
    name: str
    layer: int = 0
