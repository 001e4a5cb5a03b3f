"""Seeing a label file as colours."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from remaplabels.containers import in_color
from remaplabels.dtypes import UINT8
from remaplabels.engine.blocks import Piece
from remaplabels.formats.labelfile import LabelFile


def in_colors(file: LabelFile) -> LabelFile:
    """A palette file as RGB, and grey with alpha as RGBA. Any other stays as it is."""
    palette = file.palette
    if palette is None and file.shape[-1] != 2:
        return file

    def decode() -> Iterator[Piece]:
        for start, piece in file.pieces():
            yield start, piece[..., [0, 0, 0, 1]] if palette is None else in_color(piece, palette)

    if palette is None:
        shape, dtype = (*file.space, 4), file.dtype
    else:
        shape, dtype = (*file.space, 3), UINT8
    return replace(file, shape=shape, dtype=dtype, decode=decode, streams=True, channels=True, palette=None)
