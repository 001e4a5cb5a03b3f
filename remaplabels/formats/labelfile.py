"""A label file, whatever its format: what its header says, and its pixels whole or in pieces."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.catalog.named_values import NamedValue
from remaplabels.dtypes import Array, DType
from remaplabels.engine import blocks
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats.assembly import MemoryOrder, assemble
from remaplabels.formats.damage import ALWAYS_FINE, MAX_RATIO, blaming_the_file, refuse_if_huge
from remaplabels.formats.file_types import BY_NAME
from remaplabels.formats.placement import Place
from remaplabels.no_data import NoDataFound, NoDataRule
from remaplabels.text import printable

UPRIGHT = 1  # as an EXIF orientation
NOWHERE = Place()


@functools.lru_cache(maxsize=64)
def _native(dtype: DType) -> DType:
    return np.dtype(np.dtype(dtype).newbyteorder("=").str)  # int64 has two spellings, and tifffile minds


@dataclass(eq=False, repr=False)
class LabelFile:
    """``np.asarray`` of it gives the stored labels, with any channels on the last axis. It can be pickled.

    Attributes:
        affine: 4x4, from the array's first three indices to RAS millimetres or to map units, or None.
        crs: A map's coordinate system, as WKT, or None.
        palette: The colour of each index, as rows of RGB, or None.
        nodata: The value that marks no-data, or None.
        names: What the file itself calls its values. Where layers use one value, it has their names, joined by " + ".
        named_values: The same one by one, each with its ``value``, ``name`` and ``layer``.
    """

    filename: str
    format: str
    shape: Shape
    dtype: DType
    # Pieces that cover it, in the file's order. It is told whether they are all wanted at once.
    decode: Callable[[bool], Iterable[Piece]]
    streams: bool = False  # whether the pieces are small whatever the file's size
    memory_order: MemoryOrder = "C"  # the file's: "F" if the first axis varies fastest
    channels: bool = False
    class_channels: bool = False  # whether they are one for each class, and not colours
    palette: Array | None = None
    located: Place | Callable[[], Place] = NOWHERE  # a function, where finding out is slow
    resolution: tuple[float, float] | None = None  # of a picture: pixels a metre, across and down
    orientation: int = UPRIGHT  # which only some readers apply
    nodata: float | None = None
    nan_is_no_data: bool = False
    validity: Callable[[], Iterable[Array]] | None = None  # a mask band: rows that are False at no-data, top first
    names: Mapping[int, str] = field(default_factory=dict)
    layers: int = 1  # on the first axis, where segments overlap
    segments: Sequence[NamedValue] = ()  # the names, where they are given by layer
    scaled: bool = False
    lossy: bool = False
    inverted: bool = False  # whether white is 1 here, though the file stores it as 0
    key: str | None = None  # of the array, in a file that holds several
    sidecars: Mapping[str, bytes] = field(default_factory=dict)  # by what follows the stem in their names
    data_file: str | None = None  # where the pixels are, if not in this one
    header: Any = None  # for its own format's module
    grid_of: LabelFile | None = None  # if it was merged by name: the file whose geometry it has, and nothing else

    def __post_init__(self) -> None:
        self.shape = tuple(map(int, self.shape))
        self.dtype = _native(self.dtype)
        if self.dtype.kind not in "biuf" or min(self.shape, default=0) < 1:
            raise LabelFileError(f"it holds {self.dtype} of shape {self.shape}, which are not labels")
        is_large_file = self.nbytes > ALWAYS_FINE and self.grid_of is None
        if is_large_file and self.nbytes > MAX_RATIO * os.path.getsize(self.data_file or self.filename):
            raise LabelFileError(f"it declares shape {self.shape}, over {MAX_RATIO:,} times its own size (the limit)")

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def space(self) -> Shape:
        """The shape less any channels."""
        return self.shape[:-1] if self.channels else self.shape

    @property
    def has_layer_axis(self) -> bool:
        """Slicer may also give a single layer an axis."""
        return self.layers > 1 or (bool(self.segments) and len(self.space) == 4 and self.shape[0] == 1)

    @property
    def named_values(self) -> Sequence[NamedValue]:
        return self.segments or [NamedValue(value, name) for value, name in self.names.items()]

    @property
    def x_first(self) -> bool | None:
        return BY_NAME[self.format].x_first

    @cached_property
    def place(self) -> Place:
        if isinstance(self.located, Place):
            return self.located
        with blaming_the_file():
            return self.located()

    @property
    def affine(self) -> Array | None:
        affine, dims = self.place.affine, len(self.space)
        if affine is None or self.x_first:
            return affine
        if dims > 3:
            return None
        return affine[:, [*reversed(range(dims)), *range(dims, 4)]]

    @property
    def crs(self) -> str | None:
        return self.place.crs

    @property
    def marks_no_data(self) -> bool:
        return self.nodata is not None or self.nan_is_no_data or self.validity is not None

    @cached_property
    def array(self) -> Array:
        refuse_if_huge(self.nbytes)
        return assemble(self._decoded(at_once=True), self.shape, self.dtype, self.memory_order)

    def pieces(self) -> Iterator[Piece]:
        """Small pieces in the file's order. Formats that stream are read anew each time."""
        if not self.streams or "array" in vars(self):
            yield from blocks.pieces(self.array, self.channels)
            return
        for start, piece in self._decoded(at_once=False):
            for offset, part in blocks.pieces(piece, self.channels):
                yield tuple(start[axis] + within for axis, within in enumerate(offset)), part

    def filled(self, value: int) -> Array:
        """The stored labels, with ``value`` at each pixel that the file marks as no-data.

        Args:
            value: What no-data becomes, such as your ignore index. The dtype widens if it must.
        """
        return self.without_no_data(NoDataRule(declared=(), stand_in=value, result=None), by_color=False)[0]

    def without_no_data(self, rule: NoDataRule, by_color: bool) -> tuple[Array, Array, NoDataFound | None]:
        """The labels with the rule's stand-in for no-data, where that was, and how much of it there was."""
        from remaplabels.formats.pixel_view import PixelView  # which few files need

        view = PixelView(self, rule, by_color)
        return *view.whole(), view.no_data

    def _decoded(self, at_once: bool) -> Iterator[Piece]:
        with blaming_the_file():
            yield from self.decode(at_once)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)

    def __repr__(self) -> str:
        return f"<LabelFile {printable(self.filename)}: {self.format}, {self.dtype}, {self.shape}>"
