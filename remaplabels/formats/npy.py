"""NumPy's .npy. A file of objects would be a pickle, and is never loaded."""

from __future__ import annotations

from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from remaplabels.dtypes import DType
from remaplabels.engine.axes import Shape, looks_like_color_picture
from remaplabels.formats.assembly import MemoryOrder
from remaplabels.formats.contents import Contents
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output
from remaplabels.formats.raw import RawPixels


class Header(NamedTuple):
    shape: Shape
    is_fortran: bool  # whether the first axis varies fastest
    dtype: DType


def read(path: str, key: str | None) -> LabelFile:
    with open(path, "rb") as stream:
        return read_stream(stream, path, "NumPy")


def read_header(stream: IO[bytes]) -> Header:
    if np.lib.format.read_magic(stream) == (1, 0):
        return Header(*np.lib.format.read_array_header_1_0(stream))
    # Version 3 differs from 2 only in how it spells a field's name.
    return Header(*np.lib.format.read_array_header_2_0(stream))


def read_stream(stream: IO[bytes], path: str, format: str) -> LabelFile:
    """The label whose header starts the stream, which is a whole file or a member of an archive."""
    shape, is_fortran, dtype = read_header(stream)
    channels = looks_like_color_picture(shape)  # Nothing but its shape can say so.
    axes = tuple(range(len(shape)))
    memory_order: MemoryOrder
    if is_fortran:
        memory_order = "F"
        pixels = RawPixels(path, shape[::-1], dtype, axes[::-1], skip=stream.tell())
        streams = not channels  # The channels of one pixel lie far apart.
    else:
        memory_order = "C"
        pixels = RawPixels(path, shape, dtype, axes, skip=stream.tell(), channels=channels)
        streams = True
    return LabelFile(path, format, shape, dtype, pixels, streams=streams, memory_order=memory_order, channels=channels)


def contents(file: LabelFile) -> Contents:
    return {}


def write(path: Path, output: Output) -> None:
    with path.open("wb") as file:
        np.save(file, output.array, allow_pickle=False)
