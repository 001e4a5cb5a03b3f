"""Putting the pieces of a label together."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

import numpy as np

from remaplabels.dtypes import Array, DType
from remaplabels.engine import blocks
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece

MemoryOrder = Literal["C", "F"]


def assemble(pieces: Iterable[Piece], shape: Shape, dtype: DType, memory_order: MemoryOrder = "C") -> Array:
    """One writeable array from its pieces. They are read to their end, as a checksum is verified only there."""
    whole = None
    for start, piece in pieces:
        if piece.shape == shape:
            whole = np.asarray(piece, dtype)
            if not whole.flags.writeable:
                whole = whole.copy("A")
            continue
        if whole is None:
            whole = np.empty(shape, dtype, memory_order)
        whole[blocks.region(start, piece)] = piece
    assert whole is not None
    return whole
