"""What a writer is given: the new pixels, and the original's metadata brought up to date."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.dtypes import Array, DType, holds, is_whole
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.formats.assembly import MemoryOrder, assemble
from remaplabels.formats.labelfile import NOWHERE, UPRIGHT, LabelFile
from remaplabels.formats.placement import Place

T = TypeVar("T")
PALETTE_SIZE = 256


@dataclass(eq=False)
class Output:
    """``like`` gives its geometry. Only if ``is_remap`` does anything else come from it."""

    shape: Shape
    dtype: DType
    pieces: Iterable[Piece]  # to be read once
    memory_order: MemoryOrder  # of the pieces
    channels: bool
    span: tuple[int, int]  # the least and the greatest value
    x_first: bool | None = None  # of these axes, if that is known
    like: LabelFile | None = None
    is_remap: bool = False
    moves: Mapping[int, int] = field(default_factory=dict)  # where the original's values went, as far as is known
    no_data_became: int | None = None  # if the original's no-data was sent to an ignore value
    own_place: Place = NOWHERE  # counts where ``like`` has none
    key: str | None = None  # of its array; a writer that has to choose one notes it here
    replaces: str | None = None  # a file that is at its path already, if that may be replaced
    class_channels: bool = False  # whether its channels are classes, and not colours

    def __post_init__(self) -> None:
        if self.like is not None and self.like.grid_of is not None:  # what a piece says of its values is false now
            self.class_channels = self.channels and self.like.class_channels
            self.like, self.is_remap = self.like.grid_of, False

    @cached_property
    def array(self) -> Array:
        return assemble(self.pieces, self.shape, self.dtype, self.memory_order)

    @property
    def space(self) -> Shape:
        return self.shape[:-1] if self.channels else self.shape

    def raveled(self, order: MemoryOrder) -> Iterator[Array]:
        """The pixels as flat runs that follow one another."""
        if order == self.memory_order and not (self.channels and order == "F"):
            parts: Iterable[Array] = (piece for _, piece in self.pieces)
        else:
            parts = [self.array]
        for part in parts:
            yield part.ravel(order).astype(self.dtype, copy=False)

    def reversed(self) -> Output:
        """The same with its axes of space in the opposite order."""
        dims = len(self.space)
        axes = [*range(dims)[::-1], *range(dims, len(self.shape))]
        return replace(
            self,
            shape=tuple(self.shape[axis] for axis in axes),
            pieces=((start[:dims][::-1], piece.transpose(axes)) for start, piece in self.pieces),
            memory_order="F" if self.memory_order == "C" else "C",
            x_first=not self.x_first,
        )

    @property
    def original(self) -> LabelFile | None:
        """The label of which this is a remap."""
        return self.like if self.is_remap else None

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
        """For a volume's header, which cannot say that it is on a map."""
        return None if self.place.on_map else self.place.affine

    @property
    def resolution(self) -> tuple[float, float] | None:
        return self.like.resolution if self.like else None

    @property
    def orientation(self) -> int:
        return self.like.orientation if self.like else UPRIGHT

    def header(self, format: str) -> Any:
        """The header of ``like``, if that is of this format."""
        if self.like is not None and self.like.format == format:
            return self.like.header
        return None

    def archive(self, format: str) -> str | None:
        """The file of several arrays whose others are kept: the one that is replaced, or else ``like``.

        A remap under the original's own key is a new copy of all the original, whatever it replaces.
        """
        if self.like is None or self.like.format != format:
            return self.replaces
        if self.replaces is None or (self.is_remap and self.key in (None, self.like.key)):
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
        """The same, but None as well where the value now shares its new one with another."""
        new = self.new_value(old)
        if new is None or self._sources.get(new, [old]) != [old]:
            return None
        return new

    def moved(self, by_value: Mapping[int, T]) -> dict[int, list[T]]:
        """What the original says of each value, by new value. Background takes on nothing from what joins it."""
        result: dict[int, list[T]] = {}
        for old, item in by_value.items():
            new = self.new_value(old)
            if new is not None and (new != 0 or old == 0 or self._sources[0] == [old]):
                result.setdefault(new, []).append(item)
        return result

    def moved_entries(self, entries: Array, length: int) -> Array:
        """A table with a row for each index, such as a palette, each row moved with its class."""
        new = entries.take(range(length), axis=0, mode="clip")
        for value, sources in self._sources.items():
            if value not in sources and 0 <= value < length and 0 <= sources[0] < len(entries):
                new[value] = entries[sources[0]]
        return new

    @property
    def palette(self) -> Array | None:
        old = self.original.palette if self.original else None
        if old is None or self.channels or not self.moves:
            return None
        length = max(len(old), self.span[1] + 1)
        if self.span[0] < 0 or length > max(len(old), PALETTE_SIZE):
            return None
        return self.moved_entries(np.vstack([old, np.zeros((1, 3), old.dtype)]), length)

    @property
    def nodata(self) -> int | None:
        """The value that marks no-data now, unless a class shares it."""
        old = self.original.nodata if self.original else None
        if self.no_data_became is not None:
            new: int | None = self.no_data_became
        elif old is not None and is_whole(old):
            new = self.own_new_value(int(old))
        else:
            return None
        if new is None or not holds(self.dtype, new, new):
            return None
        return new

    @cached_property
    def _sources(self) -> dict[int, list[int]]:
        sources: dict[int, list[int]] = {}
        for old, new in self.moves.items():
            sources.setdefault(new, []).append(old)
        return sources
