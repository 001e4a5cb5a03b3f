"""What a writer is given: the new pixels, and the original's metadata brought up to date."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.dtypes import Array, DType
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.formats.labelfile import LabelFile, assemble


@dataclass(eq=False)
class Output:
    shape: Shape
    dtype: DType
    pieces: Iterable[Piece]  # to be read once
    order: str  # of the pieces: see LabelFile
    channels: bool
    span: tuple[int, int]  # the least and the greatest value
    like: LabelFile | None
    moves: Mapping[int, int]  # where the original's values went, as far as that is known

    @cached_property
    def array(self) -> Array:
        return assemble(self.pieces, self.shape, self.dtype, self.order)

    @property
    def remapped(self) -> bool:
        return any(old != new for old, new in self.moves.items())

    @property
    def affine(self) -> Array | None:
        return self.like.affine if self.like else None

    def header(self, format: str) -> Any:
        """The original's header, if it is of this format."""
        return self.like.header if self.like and self.like.format == format else None

    def new_value(self, old: int) -> int | None:
        """Where what the original says of a value now belongs. None if another class has taken that value."""
        return self.moves.get(old, None if old in self._sources else old)

    @cached_property
    def _sources(self) -> dict[int, list[int]]:
        sources: dict[int, list[int]] = {}
        for old, new in self.moves.items():
            sources.setdefault(new, []).append(old)
        return sources

    @property
    def palette(self) -> Array | None:
        """The original's colours, each moved with its class."""
        if (
            self.like is None
            or self.like.palette is None
            or self.channels
            or not 0 <= min(self.span) <= max(self.span) < 256
        ):
            return None
        old = self.like.palette
        new = np.zeros((max(256, len(old)), 3), np.uint8)
        new[: len(old)] = old
        for value, sources in self._sources.items():
            if value not in sources and 0 <= value < len(new) and 0 <= sources[0] < len(old):
                new[value] = old[sources[0]]
        return new[: max(len(old), self.span[1] + 1)]

    @property
    def nodata(self) -> int | None:
        """The original's no-data value, unless a class now shares it."""
        old = self.like.nodata if self.like else None
        if old is None or not float(old).is_integer() or (new := self.new_value(int(old))) is None:
            return None
        limits = np.iinfo(self.dtype)
        return new if self._sources.get(new, [old]) == [old] and limits.min <= new <= limits.max else None
