"""What a writer is given: the new pixels, and the original's metadata brought up to date."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.dtypes import Array, DType, holds, is_whole
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.formats.assembly import MemoryOrder, assemble
from remaplabels.formats.labelfile import NOWHERE, UPRIGHT, FormatHeader, LabelFile
from remaplabels.formats.placement import Place

T = TypeVar("T")
PALETTE_SIZE = 256  # colours in the palette of a picture of one byte a pixel


@dataclass(eq=False)
class Output:
    """A label that is about to be written.

    Attributes:
        shape: Its shape, with any channels last.
        dtype: The dtype to store.
        pieces: Its pixels, which can be read only once.
        memory_order: The order in which the pieces come: "F" if the first axis varies fastest.
        channels: Whether the last axis holds channels.
        span: The least and the greatest value.
        x_first: Whether its axes run x, y, z, and not z, y, x. None if that is not known.
        like: The file that gives its geometry.
        is_remap: Whether it is a remap of ``like``. Only then does more than the geometry come from there.
        moves: Where the original's values went, as far as is known.
        no_data_became: The ignore value that the original's no-data was sent to, if it was.
        own_place: Where it lies, if ``like`` does not say.
        key: The name that was asked for its array, in a format that holds several.
        replaces: A file that is at its path already, if that may be replaced.
        class_channels: Whether its channels are classes, and not colours.
    """

    shape: Shape
    dtype: DType
    pieces: Iterable[Piece]
    memory_order: MemoryOrder
    channels: bool
    span: tuple[int, int]
    x_first: bool | None = None
    like: LabelFile | None = None
    is_remap: bool = False
    moves: Mapping[int, int] = field(default_factory=dict)
    no_data_became: int | None = None
    own_place: Place = NOWHERE
    key: str | None = None
    replaces: str | None = None
    class_channels: bool = False

    def __post_init__(self) -> None:
        if self.like is not None and self.like.grid_of is not None:
            # It was merged by name, so what its files said of their values is false now. Only their grid holds.
            self.class_channels = self.channels and self.like.class_channels
            self.like = self.like.grid_of
            self.is_remap = False

    @cached_property
    def array(self) -> Array:
        return assemble(self.pieces, self.shape, self.dtype, self.memory_order)

    @property
    def space(self) -> Shape:
        """The shape without any channels."""
        if self.channels:
            return self.shape[:-1]
        return self.shape

    @property
    def samples(self) -> int:
        """How many numbers each pixel has."""
        if self.channels:
            return self.shape[-1]
        return 1

    def raveled(self, memory_order: MemoryOrder) -> Iterator[Array]:
        """The pixels as flat runs that follow one another."""
        channels_lie_apart = self.channels and memory_order == "F"  # Each piece has all the channels of its pixels.
        if memory_order == self.memory_order and not channels_lie_apart:
            parts: Iterable[Array] = (piece for _, piece in self.pieces)
        else:
            parts = [self.array]
        for part in parts:
            yield part.ravel(memory_order).astype(self.dtype, copy=False)

    def reversed(self) -> Output:
        """The same output with its axes of space reversed."""
        dims = len(self.space)
        axes = [*range(dims)[::-1], *range(dims, len(self.shape))]
        memory_order: MemoryOrder = "C"
        if self.memory_order == "C":
            memory_order = "F"
        return replace(
            self,
            shape=tuple(self.shape[axis] for axis in axes),
            pieces=((start[:dims][::-1], piece.transpose(axes)) for start, piece in self.pieces),
            memory_order=memory_order,
            x_first=not self.x_first,
        )

    @property
    def original(self) -> LabelFile | None:
        """The label of which this is a remap."""
        if self.is_remap:
            return self.like
        return None

    @cached_property
    def remapped(self) -> bool:
        """Whether anything that describes the original's values may now be false."""
        if self.original is None or self.no_data_became is not None:
            return True
        return not self.moves or any(old != new for old, new in self.moves.items())

    @property
    def place(self) -> Place:
        if self.like is not None and self.like.place.affine is not None:
            return self.like.place
        return self.own_place

    @property
    def affine(self) -> Array | None:
        """The affine for a volume's header. That cannot say that it is on a map, so a map's affine is None."""
        if self.place.on_map:
            return None
        return self.place.affine

    @property
    def resolution(self) -> tuple[float, float] | None:
        if self.like is None:
            return None
        return self.like.resolution

    @property
    def orientation(self) -> int:
        if self.like is None:
            return UPRIGHT
        return self.like.orientation

    def header(self, format: str) -> FormatHeader:
        """The header of ``like`` if that is of this format, and otherwise None."""
        if self.like is not None and self.like.format == format:
            return self.like.header
        return None

    def archive(self, format: str) -> str | None:
        """The file of several arrays whose others are kept: the one that is replaced, or else ``like``.

        A remap under the original's own key is a new copy of all the original, whatever it replaces.
        """
        if self.like is None or self.like.format != format:
            return self.replaces
        is_copy_of_like = self.is_remap and self.key in (None, self.like.key)
        if self.replaces is None or is_copy_of_like:
            return self.like.filename
        return self.replaces

    def new_value(self, old: int) -> int | None:
        """Where what the original says of a value now belongs. None if another class has taken that value."""
        if old in self.moves:
            return self.moves[old]
        if old in self._sources or not self.moves:
            return None
        return old

    def own_new_value(self, old: int) -> int | None:
        """As ``new_value``, but also None where another value has gone to the same new one."""
        new = self.new_value(old)
        if new is None or self._sources.get(new, [old]) != [old]:
            return None
        return new

    def moved(self, by_value: Mapping[int, T]) -> dict[int, list[T]]:
        """What the original says of each value, by new value. Background takes on nothing from what joins it."""
        result: dict[int, list[T]] = {}
        for old, item in by_value.items():
            new = self.new_value(old)
            if new is None:
                continue
            joins_background = new == 0 and old != 0 and self._sources[0] != [old]
            if not joins_background:
                result.setdefault(new, []).append(item)
        return result

    def moved_entries(self, entries: Array, length: int) -> Array:
        """A table with a row for each index, such as a palette, with each row moved along with its class.

        The result has ``length`` rows. Those past the end of ``entries`` repeat its last.
        """
        moved = entries.take(range(length), axis=0, mode="clip")
        for new, old_values in self._sources.items():
            if new in old_values:  # A value that stays keeps its own row, whatever joins it.
                continue
            old = old_values[0]
            if 0 <= new < length and 0 <= old < len(entries):
                moved[new] = entries[old]
        return moved

    @property
    def palette(self) -> Array | None:
        """The original's palette with each colour at its class's new value, if the new values can index one."""
        if self.original is None or self.original.palette is None:
            return None
        if self.channels or not self.moves:
            return None
        old = self.original.palette
        lowest, highest = self.span
        length = max(len(old), highest + 1)
        if lowest < 0 or length > max(len(old), PALETTE_SIZE):
            return None
        black = np.zeros((1, 3), old.dtype)
        return self.moved_entries(np.vstack([old, black]), length)

    @property
    def nodata(self) -> int | None:
        """The value that marks no-data now, unless a class shares it."""
        new = self.no_data_became
        if new is None and self.original is not None:
            old = self.original.nodata
            if old is not None and is_whole(old):
                new = self.own_new_value(int(old))
        if new is None or not holds(self.dtype, new, new):
            return None
        return new

    @cached_property
    def _sources(self) -> dict[int, list[int]]:
        """For each new value, the old values that went to it."""
        sources: dict[int, list[int]] = {}
        for old, new in self.moves.items():
            sources.setdefault(new, []).append(old)
        return sources
