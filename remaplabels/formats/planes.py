"""The pixels of an output as a format of one plane takes them."""

from __future__ import annotations

import numpy as np

from remaplabels.dtypes import UINT8, Array, DType, holds
from remaplabels.errors import LabelFileError
from remaplabels.formats.output import Output


def picture_of(output: Output, format: str, deepest: DType) -> Array:
    """The pixels as rows, columns and any channels. ``deepest`` is the widest dtype that the format has."""
    array = output.array
    if array.shape[2:] == (1,):  # one channel, or a volume of one slice
        array = array[..., 0]
    elif not output.channels and array.ndim == 3 and len(array) == 1:
        array = array[0]
    is_plane_with_channels = output.channels and array.ndim == 3
    if array.ndim != 2 and not is_plane_with_channels:
        raise LabelFileError(f"{format} holds one 2D mask, not shape {array.shape}")
    lowest, highest = output.span
    if not holds(deepest, lowest, highest):
        raise LabelFileError(f"{format} cannot hold labels {lowest}..{highest}: use .tif or .npy")
    stays_deep = array.dtype == deepest and output.palette is None
    if stays_deep or not holds(UINT8, lowest, highest):
        return np.ascontiguousarray(array, deepest)
    return np.ascontiguousarray(array, UINT8)
