"""NumPy's .npy. A file of objects would be a pickle, and is never loaded."""

from __future__ import annotations

from pathlib import Path
from typing import IO

import numpy as np

from remaplabels.dtypes import DType
from remaplabels.engine.axes import Shape, looks_like_color_picture
from remaplabels.formats.assembly import MemoryOrder
from remaplabels.formats.contents import Contents
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output
from remaplabels.formats.raw import RawPixels


def read(path: str, key: str | None) -> LabelFile:
    with open(path, "rb") as stream:
        return read_header(stream, path, "NumPy")


def header_fields(stream: IO[bytes]) -> tuple[Shape, bool, DType]:
    """The shape, whether it is in Fortran's order, and the dtype."""
    if np.lib.format.read_magic(stream) == (1, 0):
        return np.lib.format.read_array_header_1_0(stream)
    return np.lib.format.read_array_header_2_0(stream)  # version 3 differs only in how it spells a field's name


def read_header(stream: IO[bytes], path: str, format: str) -> LabelFile:
    shape, is_fortran, dtype = header_fields(stream)
    channels = looks_like_color_picture(shape)  # it has only its shape to say so
    axes = tuple(range(len(shape)))
    if is_fortran:
        pixels = RawPixels(path, shape[::-1], dtype, axes[::-1], skip=stream.tell())
    else:
        pixels = RawPixels(path, shape, dtype, axes, skip=stream.tell(), channels=channels)
    streams = not (is_fortran and channels)  # there a pixel's channels lie far apart
    order: MemoryOrder = "F" if is_fortran else "C"
    return LabelFile(path, format, shape, dtype, pixels, streams=streams, memory_order=order, channels=channels)


def contents(file: LabelFile) -> Contents:
    return {}


def write(path: Path, output: Output) -> None:
    with path.open("wb") as file:
        np.save(file, output.array, allow_pickle=False)
