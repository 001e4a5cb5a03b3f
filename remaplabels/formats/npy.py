"""NumPy's .npy. A file of objects would be a pickle, and is never loaded."""

from __future__ import annotations

from typing import BinaryIO

import numpy as np

from remaplabels.engine.axes import looks_like_color_picture
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output


def read(path: str) -> LabelFile:
    mapped = np.lib.format.open_memmap(path, "r")  # refuses objects, and a shape that the file is too short for
    shape = mapped.shape
    return LabelFile(
        path,
        "NumPy",
        shape,
        mapped.dtype,
        lambda: [((0,) * len(shape), np.asarray(mapped))],
        streams=True,
        order="F" if mapped.flags.fnc else "C",
        channels=looks_like_color_picture(shape),  # it has only its shape to say so
    )


def write(file: BinaryIO, output: Output, name: str) -> None:
    np.save(file, output.array, allow_pickle=False)
