"""NumPy's .npy. A file of objects would be a pickle, and is never loaded."""

from __future__ import annotations

from typing import BinaryIO

import numpy as np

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
        channels=len(shape) == 3 and shape[2] in (3, 4) and min(shape[:2]) > 4,  # it has only its shape to say so
    )


def write(file: BinaryIO, output: Output, name: str) -> None:
    np.save(file, output.array, allow_pickle=False)
