"""Stored pixels as a chain must see them: as indices or in colour, and with a stand-in for no-data."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from remaplabels.containers import in_color
from remaplabels.dtypes import BOOL, UINT8, Array, DType, is_whole, widened
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.engine.census import Census, first_position, matches, take_census
from remaplabels.formats.assembly import MemoryOrder, assemble
from remaplabels.formats.damage import blaming_the_file
from remaplabels.formats.file_types import PICTURES
from remaplabels.formats.rows import Rows
from remaplabels.no_data import NoDataFound, NoDataRule, Pixel

GREY_AND_ALPHA = 2  # channels
OPAQUE = 255


class StoredPixels(Protocol):
    """The part of a ``LabelFile`` that a view reads."""

    format: str
    shape: Shape
    dtype: DType
    memory_order: MemoryOrder
    channels: bool
    palette: Array | None
    nodata: float | None
    nan_is_no_data: bool
    validity: Callable[[], Iterable[Array]] | None

    @property
    def space(self) -> Shape: ...
    def pieces(self) -> Iterator[Piece]: ...
    def __array__(self) -> Array: ...


class MarkedPiece(NamedTuple):
    start: tuple[int, ...]
    pixels: Array
    missing: Array | None  # where they are no-data, if any is


class PixelView:
    """``by_color`` gives a palette's colours in place of its indices. ``as_rgba`` gives grey with alpha as that.

    Without a ``rule``, no-data stays as it is stored.
    """

    def __init__(self, file: StoredPixels, rule: NoDataRule | None, by_color: bool, as_rgba: bool = True) -> None:
        self.file = file
        self.rule = rule
        self.palette = file.palette if by_color else None
        self.space, self.shape, self.dtype = file.space, file.shape, file.dtype
        has_two_channels = file.channels and file.shape[-1] == GREY_AND_ALPHA
        self._grey_and_alpha = as_rgba and has_two_channels and file.format in PICTURES
        if self.palette is not None:
            self.shape, self.dtype = (*file.space, 3), UINT8
        elif self._grey_and_alpha:
            self.shape = (*file.space, 4)
        self.channels = len(self.shape) > len(self.space)

        self.no_data: NoDataFound | None = None  # known once the pieces have been read
        self._marking_value = self._undeclared_no_data_value()
        marked = self._marking_value is not None or file.nan_is_no_data or file.validity is not None
        self.may_have_no_data = rule is not None and marked
        if rule is not None and marked:
            self.stand_in = self._stand_in_of(rule)
            self.dtype = widened(self.dtype, int(self.stand_in.min()), int(self.stand_in.max()))

    def pieces(self) -> Iterator[Piece]:
        if not self.may_have_no_data and self.shape == self.file.shape:
            return self.file.pieces()
        return ((start, pixels) for start, pixels, _ in self.marked_pieces())

    def marked_pieces(self) -> Iterator[MarkedPiece]:
        if not self.may_have_no_data:
            for start, stored in self.file.pieces():
                yield MarkedPiece(start, self._colored(stored), None)
            return
        count, firsts = 0, []
        for start, stored, missing in self._stored_pieces():
            if not missing.any():
                yield MarkedPiece(start, self._colored(stored).astype(self.dtype, copy=False), None)
                continue
            count += int(np.count_nonzero(missing))
            firsts.append(first_position([(start, missing)], np.array([True])))
            if self.palette is not None:
                stored = np.where(missing, 0, stored)  # a no-data index may have no colour
            pixels = self._colored(stored).astype(self.dtype)
            pixels[missing] = self.stand_in
            yield MarkedPiece(start, pixels, missing)
        self.no_data = NoDataFound(count, min(firsts), self._marked_by()) if count else None

    @property
    def marks_any(self) -> bool:
        """Whether it has no-data that the rule does not declare, or a tag for such. Ask once it has been read."""
        nodata = self.file.nodata
        return (
            self.no_data is not None or self._marking_value is not None or (nodata is not None and math.isnan(nodata))
        )

    def census(self) -> Census:
        """Of the pixels that are not no-data. If there are none, it lists the stand-in with a count of 0."""
        census = take_census(self.pieces(), self.channels)
        if self.no_data is None:
            return census
        stand_in = self.stand_in.astype(census.values.dtype)
        is_stand_in = matches(census.values, stand_in[np.newaxis] if self.channels else stand_in)
        counts = census.counts - is_stand_in * self.no_data.pixels
        listed = (counts > 0) | (not counts.any())
        return replace(census, values=census.values[listed], counts=counts[listed])

    def whole(self) -> tuple[Array, Array]:
        """The pixels, and where they are no-data."""
        if not self.may_have_no_data:
            return self._colored(np.asarray(self.file)), np.broadcast_to(False, self.space)
        marked = list(self.marked_pieces())
        masks = (
            (start, np.zeros(pixels.shape[: len(self.space)], BOOL) if missing is None else missing)
            for start, pixels, missing in marked
        )
        pieces = ((start, pixels) for start, pixels, _ in marked)
        return assemble(pieces, self.shape, self.dtype, self.file.memory_order), assemble(masks, self.space, BOOL)

    def _colored(self, stored: Array) -> Array:
        if self.palette is not None:
            return in_color(stored, self.palette)
        if self._grey_and_alpha:
            return stored[..., [0, 0, 0, 1]]
        return stored

    def _stored_pieces(self) -> Iterator[tuple[tuple[int, ...], Array, Array]]:
        file = self.file
        valid_rows = None if file.validity is None else Rows(file.validity())
        for start, stored in file.pieces():
            colors = stored[..., : 1 if self._grey_and_alpha else 3] if file.channels else stored[..., np.newaxis]
            missing = np.zeros(colors.shape[:-1], BOOL)
            if self._marking_value is not None:
                missing |= (colors == self._marking_value).all(axis=-1)
            if file.nan_is_no_data:
                missing |= np.isnan(colors).all(axis=-1)
            if valid_rows is not None:
                with blaming_the_file():
                    missing |= ~valid_rows.take(len(stored))
            yield start, stored, missing

    def _undeclared_no_data_value(self) -> np.generic | None:
        """The file's no-data value in its dtype, unless the rule declares it, or no pixel can hold it."""
        value, dtype = self.file.nodata, self.file.dtype
        if self.rule is None or value is None or math.isnan(value):
            return None
        if is_whole(value) and any(pixel in self.rule.declared for pixel in self._spellings(int(value))):
            return None
        with np.errstate(all="ignore"):
            stored = np.array([value]).astype(dtype)[0]
        return stored if dtype.kind == "f" or stored == value else None

    def _spellings(self, value: int) -> list[Pixel]:
        if self.palette is not None:
            return [tuple(color) for color in self.palette[value : value + 1].tolist()]
        if self.channels:
            return [value, (value, value, value)]
        return [value]

    def _stand_in_of(self, rule: NoDataRule) -> Array:
        if not self.channels:
            return np.array([rule.stand_in])
        colors = rule.stand_in_color or [rule.stand_in] * 3
        alpha = 65535 if self.dtype == np.uint16 else OPAQUE
        return np.array([*colors, *[alpha] * self.shape[-1]][: self.shape[-1]])

    def _marked_by(self) -> str:
        ways = []
        if self._marking_value is not None:
            ways.append(f"the value {self._marking_value:.10g}")
        if self.file.validity is not None:
            ways.append("a mask band")
        return " and ".join(ways) or "NaN"
