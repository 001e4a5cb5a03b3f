"""A label file, whatever its format: what its header says, and its pixels whole or in pieces."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.dtypes import Array, DType
from remaplabels.engine import blocks
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.text import printable

MAX_IN_MEMORY = 8 * 2**30  # bytes
MAX_RATIO = 100_000  # of pixel bytes to file bytes; an empty sparse GeoTIFF reaches about 30,000
ALWAYS_FINE = 2**28  # bytes


@dataclass(eq=False, repr=False)
class LabelFile:
    """``np.asarray`` of it gives the stored labels. Any channels are on the last axis."""

    filename: str
    format: str
    shape: Shape
    dtype: DType
    decode: Callable[[], Iterable[Piece]]  # pieces that cover it, each without a gap, in the file's order
    streams: bool = False  # whether the pieces are small whatever the file's size
    order: Literal["C", "F"] = "C"  # the file's: "F" if the first axis varies fastest
    channels: bool = False
    palette: Array | None = None
    affine: Array | None = None  # 4x4, from the first three array indices to RAS millimetres or map units
    crs: str | None = None
    nodata: float | None = None
    names: Mapping[int, str] = field(default_factory=dict)  # what the file itself calls its values
    layers: int = 1  # on the first axis, where segments overlap
    scaled: bool = False
    lossy: bool = False
    rotated: bool = False  # has an EXIF orientation, which only some readers apply
    header: Any = None  # for its own format's writer

    def __post_init__(self) -> None:
        self.shape, self.dtype = tuple(map(int, self.shape)), np.dtype(self.dtype).newbyteorder("=")
        if self.dtype.kind not in "biuf" or min(self.shape, default=0) < 1:
            raise LabelFileError(f"it holds {self.dtype} of shape {self.shape}, which are not labels")
        if self.nbytes > ALWAYS_FINE and self.nbytes > MAX_RATIO * os.path.getsize(self.filename):
            raise LabelFileError(f"it declares shape {self.shape}, over {MAX_RATIO:,} times its own size (the limit)")

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def space(self) -> Shape:
        """The shape less any channels."""
        return self.shape[:-1] if self.channels else self.shape

    def pieces(self) -> Iterator[Piece]:
        """Small pieces in the file's order. Formats that stream are read anew each time."""
        if self.streams and "array" not in vars(self):
            for start, piece in self._decoded():
                for offset, part in blocks.pieces(piece, self.channels):
                    yield tuple(a + b for a, b in zip(start, offset, strict=False)), part
        else:
            yield from blocks.pieces(self.array, self.channels)

    @cached_property
    def array(self) -> Array:
        refuse_if_huge(self.nbytes)
        return assemble(self._decoded(), self.shape, self.dtype, self.order)

    def _decoded(self) -> Iterator[Piece]:
        try:
            yield from self.decode()
        except Exception as error:  # each library has its own ways to fail on a damaged file
            raise unreadable(error) from error

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)

    def __repr__(self) -> str:
        return f"<LabelFile {printable(self.filename)}: {self.format}, {self.dtype}, {self.shape}>"


def assemble(pieces: Iterable[Piece], shape: Shape, dtype: DType, order: Any = "C") -> Array:
    whole = None
    for start, piece in pieces:
        if piece.shape == shape:
            return np.require(piece, dtype, ["WRITEABLE", "ENSUREARRAY"])
        whole = np.empty(shape, dtype, order) if whole is None else whole
        whole[tuple(slice(a, a + n) for a, n in zip(start, piece.shape, strict=False))] = piece
    assert whole is not None
    return whole


def refuse_if_huge(nbytes: int) -> None:
    if nbytes > MAX_IN_MEMORY:
        limit = f"{MAX_IN_MEMORY // 2**30} GiB"
        raise LabelFileError(f"it declares {nbytes / 2**30:,.0f} GiB of pixels, and the limit for one read is {limit}")


def unreadable(error: Exception) -> LabelFileError:
    if isinstance(error, LabelFileError):
        return error
    if isinstance(error, OSError) and error.strerror and error.errno:
        return LabelFileError(error.strerror)
    detail = " ".join(str(error).split())[-200:] or type(error).__name__
    return LabelFileError(f"it is damaged or truncated: {printable(detail)}")
