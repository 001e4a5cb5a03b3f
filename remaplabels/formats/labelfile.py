"""A label file, whatever its format: what its header says, and its pixels whole or in pieces."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.catalog.named_values import NamedValue
from remaplabels.dtypes import LABEL_KINDS, Array, DType
from remaplabels.engine import blocks
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats.assembly import MemoryOrder, assemble
from remaplabels.formats.damage import ALWAYS_FINE, MAX_RATIO, blaming_the_file, refuse_if_huge
from remaplabels.formats.file_types import BY_NAME
from remaplabels.formats.placement import Place
from remaplabels.no_data import NoDataRule
from remaplabels.text import printable

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from remaplabels.formats.pixel_view import Filled

UPRIGHT = 1  # the EXIF orientation of a picture that is shown as it is stored
NOWHERE = Place()

# Each format keeps a header of its own type, often a library's untyped object. ``LabelFile.format`` says which it is.
FormatHeader: TypeAlias = Any


def is_same_file(first: str, second: str) -> bool:
    """Whether two paths lead to one file. Neither need exist."""
    return os.path.realpath(first) == os.path.realpath(second)


@functools.lru_cache(maxsize=64)
def _native(dtype: DType) -> DType:
    """The dtype in this machine's byte order. It is made from its string, as tifffile knows only one of two int64s."""
    return np.dtype(np.dtype(dtype).newbyteorder("=").str)


@dataclass(eq=False, repr=False)
class LabelFile:
    """A label that was read from a file, with all that the file says of it.

    ``read_labels`` makes one, and you need not build one yourself. Any transform takes it, and it can be pickled.
    ``np.asarray`` of it gives the stored labels, with any channels on the last axis.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> rl.write_labels("mask.png", np.uint8([[0, 1], [2, 4]]))
    >>> file = rl.read_labels("mask.png")
    >>> file
    <LabelFile mask.png: PNG, uint8, (2, 2)>
    >>> np.asarray(file).tolist()
    [[0, 1], [2, 4]]
    >>> rl.RemapLabels({4: 3})(file).tolist()
    [[0, 1], [2, 3]]

    Give a transform the file itself. The bare array knows nothing of its palette, its names or its no-data.

    Args:
        filename: The path that it was read from.
        format: The name of its format, such as ``"PNG"`` or ``"NIfTI"``.
        shape: The shape of its array.
        dtype: The dtype of its array, in this machine's byte order.
        decode: A function that gives pieces which cover the array, as they come in the file. It is told whether they
            are all wanted at once.
        streams: Whether those pieces are small, whatever the size of the file.
        memory_order: ``"F"`` if the first axis varies fastest in the file, and otherwise ``"C"``.
        channels: Whether the last axis holds channels.
        class_channels: Whether there is a channel for each class, and not for each colour.
        palette: The colour of each index, as rows of RGB, or None.
        located: Where it lies, or a function that finds out, where that is slow. Read it as ``affine`` and ``crs``.
        resolution: A picture's pixels a metre, across and down, or None.
        orientation: A picture's EXIF orientation, of which 1 is upright. It is not applied to the array.
        nodata: The value that marks no-data, or None.
        nan_is_no_data: Whether NaN marks no-data.
        validity: If it has a mask band, a function that gives bands of rows from the top, which are False at no-data.
        names: What the file itself calls its values. Where layers use one value, their names are joined by ``" + "``.
        layers: How many layers its first axis holds, where segments overlap. Otherwise it is 1.
        segments: The names, where the file gives them by layer. Read them as ``named_values``.
        scaled: Whether the header scales the stored numbers, as a NIfTI's may.
        lossy: Whether its compression changes values, as JPEG's does.
        inverted: Whether white is 1 in the array, though the file stores it as 0.
        key: The name of the array, in a file that holds several.
        sidecars: The bytes of the files beside it that describe it, by what follows the stem in their names.
        data_file: The file that holds the pixels, if that is another.
        header: The header, as the module of its format keeps it. Its type may change between releases.
        grid_of: If it was merged by name, the file whose geometry it has. Nothing else of that file is true of it.

    Raises:
        LabelFileError: If the dtype or the shape is not that of labels, or the shape is far too large for the file.
    """

    filename: str
    format: str
    shape: Shape
    dtype: DType
    decode: Callable[[bool], Iterable[Piece]]
    streams: bool = False
    memory_order: MemoryOrder = "C"
    channels: bool = False
    class_channels: bool = False
    palette: Array | None = None
    located: Place | Callable[[], Place] = NOWHERE
    resolution: tuple[float, float] | None = None
    orientation: int = UPRIGHT
    nodata: float | None = None
    nan_is_no_data: bool = False
    validity: Callable[[], Iterable[Array]] | None = None
    names: Mapping[int, str] = field(default_factory=dict)
    layers: int = 1
    segments: Sequence[NamedValue] = ()
    scaled: bool = False
    lossy: bool = False
    inverted: bool = False
    key: str | None = None
    sidecars: Mapping[str, bytes] = field(default_factory=dict)
    data_file: str | None = None
    header: FormatHeader = None
    grid_of: LabelFile | None = None

    def __post_init__(self) -> None:
        self.shape = tuple(map(int, self.shape))
        self.dtype = _native(self.dtype)
        if self.dtype.kind not in LABEL_KINDS or min(self.shape, default=0) < 1:
            raise LabelFileError(f"it holds {self.dtype} of shape {self.shape}, which are not labels")
        if self.nbytes > ALWAYS_FINE and self.grid_of is None:
            self._require_plausible_size()

    def _require_plausible_size(self) -> None:
        path = self.filename
        if self.data_file is not None:
            path = self.data_file
        if self.nbytes > MAX_RATIO * os.path.getsize(path):
            raise LabelFileError(f"it declares shape {self.shape}, over {MAX_RATIO:,} times its own size (the limit)")

    @property
    def nbytes(self) -> int:
        """How many bytes its array takes in memory."""
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def space(self) -> Shape:
        """The shape without any channels."""
        if self.channels:
            return self.shape[:-1]
        return self.shape

    @property
    def has_layer_axis(self) -> bool:
        """Whether its first axis holds layers of segments. Slicer may give even a single layer an axis.

        :meta private:
        """
        if self.layers > 1:
            return True
        return bool(self.segments) and len(self.space) == 4 and self.shape[0] == 1

    @property
    def named_values(self) -> Sequence[NamedValue]:
        """What the file calls its values, one by one, each with its ``value``, ``name`` and ``layer``."""
        if self.segments:
            return self.segments
        return [NamedValue(value, name) for value, name in self.names.items()]

    @property
    def x_first(self) -> bool | None:
        """True if its array runs x, y, z, False for z, y, x, and None if its format does not say.

        :meta private:
        """
        return BY_NAME[self.format].x_first

    @cached_property
    def place(self) -> Place:
        """Where it lies. Unlike ``affine``, this takes x first, whatever the axes of the array.

        :meta private:
        """
        if isinstance(self.located, Place):
            return self.located
        with blaming_the_file():
            return self.located()

    @property
    def affine(self) -> Array | None:
        """The 4x4 matrix from the array's first three indices to RAS millimetres or to map units, or None."""
        affine = self.place.affine
        if affine is None or self.x_first:
            return affine
        dims = len(self.space)
        if dims > 3:
            return None
        return affine[:, [*reversed(range(dims)), *range(dims, 4)]]

    @property
    def crs(self) -> str | None:
        """A map's coordinate system, as WKT, or None."""
        return self.place.crs

    @property
    def marks_no_data(self) -> bool:
        """Whether the file has a way to mark no-data: a value, NaN or a mask band. It may mark no pixel.

        :meta private:
        """
        return self.nodata is not None or self.nan_is_no_data or self.validity is not None

    @cached_property
    def array(self) -> Array:
        """The stored labels, as ``np.asarray`` gives them. They are decoded once, and then kept."""
        refuse_if_huge(self.nbytes)
        return assemble(self._decoded(at_once=True), self.shape, self.dtype, self.memory_order)

    def pieces(self) -> Iterator[Piece]:
        """Small pieces of the array, as they come in the file. A format that streams is read anew each time.

        :meta private:
        """
        if not self.streams or "array" in vars(self):
            yield from blocks.pieces(self.array, self.channels)
            return
        for start, piece in self._decoded(at_once=False):
            for offset, part in blocks.pieces(piece, self.channels):
                yield tuple(start[axis] + within for axis, within in enumerate(offset)), part

    def filled(self, value: int) -> Array:
        """Give the stored labels, with ``value`` at each pixel that the file marks as no-data.

        A grey PNG marks no-data by its transparent level:

        >>> import numpy as np
        >>> import remaplabels as rl
        >>> from PIL import Image
        >>> Image.fromarray(np.uint8([[0, 1, 200]])).save("mask.png", transparency=200)
        >>> rl.read_labels("mask.png").filled(-100)
        array([[   0,    1, -100]], dtype=int16)

        Args:
            value: What no-data becomes, such as your ignore index.

        Returns:
            An array of the file's shape. Its dtype is the file's, or a wider one if ``value`` needs that.
        """
        rule = NoDataRule(declared=(), stand_in=value, result=None)
        return self.without_no_data(rule, by_color=False).labels

    def without_no_data(self, rule: NoDataRule, by_color: bool) -> Filled:
        """Give the labels with a stand-in for no-data, where that was, and how much of it there was.

        Args:
            rule: The stand-in, and the values that keep their meaning whatever the file says.
            by_color: Whether to give a palette's colours in place of its indices.

        :meta private:
        """
        from remaplabels.formats.pixel_view import Filled, PixelView  # Few files need this module.

        view = PixelView(self, rule, by_color)
        labels, missing = view.whole()
        return Filled(labels=labels, missing=missing, found=view.no_data)

    def _decoded(self, at_once: bool) -> Iterator[Piece]:
        with blaming_the_file():
            yield from self.decode(at_once)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy:
            return np.array(self.array, dtype)
        return np.asarray(self.array, dtype)

    def __repr__(self) -> str:
        return f"<LabelFile {printable(self.filename)}: {self.format}, {self.dtype}, {self.shape}>"
