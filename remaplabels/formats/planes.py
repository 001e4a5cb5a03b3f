"""The pixels of an output as a format of one plane takes them."""

from __future__ import annotations

import numpy as np

from remaplabels.dtypes import UINT8, Array, DType, holds
from remaplabels.errors import LabelFileError
from remaplabels.formats.output import Output


def picture_of(output: Output, format: str, deepest: DType) -> Array:
    array = output.array
    if array.shape[2:] == (1,):  # one channel, or a volume of one slice
        array = array[..., 0]
    elif not output.channels and array.ndim == 3 and len(array) == 1:
        array = array[0]
    if array.ndim != 2 and not (output.channels and array.ndim == 3):
        raise LabelFileError(f"{format} holds one 2D mask, not shape {array.shape}")
    if not holds(deepest, *output.span):
        raise LabelFileError(f"{format} cannot hold labels {output.span[0]}..{output.span[1]}: use .tif or .npy")
    stays_deep = array.dtype == deepest and output.palette is None
    return np.ascontiguousarray(array, deepest if stays_deep or output.span[1] > 255 else UINT8)
