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
from remaplabels.explain.levels import WHITE
from remaplabels.formats.assembly import MemoryOrder, assemble
from remaplabels.formats.damage import blaming_the_file
from remaplabels.formats.file_types import PICTURES
from remaplabels.formats.rows import Rows
from remaplabels.no_data import NoDataFound, NoDataRule, Pixel

GREY_AND_ALPHA = 2  # channels
OPAQUE = 255
OPAQUE_IN_16_BITS = 65535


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
    start: tuple[int, ...]  # where it lies in the whole
    pixels: Array
    missing: Array | None  # True where they are no-data, or None if none is


class Filled(NamedTuple):
    """A whole label whose no-data has been replaced."""

    labels: Array  # with the stand-in at no-data
    missing: Array  # True where that is
    found: NoDataFound | None  # None if no pixel is no-data


class PixelView:
    """A file's pixels, in the form that a chain reads.

    Args:
        file: The stored pixels.
        rule: What stands in for no-data. Without one, no-data stays as it is stored.
        by_color: Whether to give a palette's colours in place of its indices.
        as_rgba: Whether to give a picture of grey and alpha as RGBA.

    Attributes:
        may_have_no_data: Whether there is a rule, and the file marks no-data in a way that the rule must replace.
        no_data: How much no-data there is, and where. It is None until the pieces have been read, or if there is none.
    """

    def __init__(self, file: StoredPixels, rule: NoDataRule | None, by_color: bool, as_rgba: bool = True) -> None:
        self.file = file
        self.rule = rule
        self.palette: Array | None = None
        if by_color:
            self.palette = file.palette
        self.space = file.space
        self.shape = file.shape
        self.dtype = file.dtype
        has_two_channels = file.channels and file.shape[-1] == GREY_AND_ALPHA
        self._grey_and_alpha = as_rgba and has_two_channels and file.format in PICTURES
        if self.palette is not None:
            self.shape = (*file.space, 3)
            self.dtype = UINT8
        elif self._grey_and_alpha:
            self.shape = (*file.space, 4)
        self.channels = len(self.shape) > len(self.space)

        self.no_data: NoDataFound | None = None
        self._marking_value = self._undeclared_no_data_value()
        is_marked = self._marking_value is not None or file.nan_is_no_data or file.validity is not None
        self.may_have_no_data = False
        if rule is not None and is_marked:
            self.may_have_no_data = True
            self.stand_in = self._stand_in_of(rule)
            self.dtype = widened(self.dtype, int(self.stand_in.min()), int(self.stand_in.max()))

    def pieces(self) -> Iterator[Piece]:
        if not self.may_have_no_data and self.shape == self.file.shape:
            return self.file.pieces()
        return ((piece.start, piece.pixels) for piece in self.marked_pieces())

    def marked_pieces(self) -> Iterator[MarkedPiece]:
        if not self.may_have_no_data:
            for start, stored in self.file.pieces():
                yield MarkedPiece(start, self._colored(stored), None)
            return
        count = 0
        first_positions = []
        mask_band = None
        if self.file.validity is not None:
            mask_band = Rows(self.file.validity())
        for start, stored in self.file.pieces():
            missing = self._missing_in(stored, mask_band)
            if not missing.any():
                yield MarkedPiece(start, self._colored(stored).astype(self.dtype, copy=False), None)
                continue
            count += int(np.count_nonzero(missing))
            first_positions.append(first_position([(start, missing)], np.array([True])))
            if self.palette is not None:
                stored = np.where(missing, 0, stored)  # The index of no-data may have no colour.
            pixels = self._colored(stored).astype(self.dtype)
            pixels[missing] = self.stand_in
            yield MarkedPiece(start, pixels, missing)
        self.no_data = None
        if count:
            self.no_data = NoDataFound(pixels=count, first=min(first_positions), marked_by=self._marked_by())

    @property
    def marks_any(self) -> bool:
        """Whether it has no-data that the rule does not declare, or a tag for such. Ask once it has been read."""
        if self.no_data is not None or self._marking_value is not None:
            return True
        return self.file.nodata is not None and math.isnan(self.file.nodata)

    def census(self) -> Census:
        """The census of the pixels that are not no-data. If there are none, it lists the stand-in with a count of 0."""
        census = take_census(self.pieces(), self.channels)
        if self.no_data is None:
            return census
        stand_in = self.stand_in.astype(census.values.dtype)
        if self.channels:
            stand_in = stand_in[np.newaxis]
        counts = census.counts.copy()
        counts[matches(census.values, stand_in)] -= self.no_data.pixels
        if not counts.any():
            return replace(census, counts=counts)
        occurs = counts > 0
        return replace(census, values=census.values[occurs], counts=counts[occurs])

    def whole(self) -> tuple[Array, Array]:
        """The pixels, and where they are no-data."""
        if not self.may_have_no_data:
            return self._colored(np.asarray(self.file)), np.broadcast_to(False, self.space)
        marked = list(self.marked_pieces())
        pieces = ((piece.start, piece.pixels) for piece in marked)
        pixels = assemble(pieces, self.shape, self.dtype, self.file.memory_order)
        missing = assemble(self._masks_of(marked), self.space, BOOL)
        return pixels, missing

    def _masks_of(self, marked: Iterable[MarkedPiece]) -> Iterator[Piece]:
        for piece in marked:
            if piece.missing is None:
                yield piece.start, np.zeros(piece.pixels.shape[: len(self.space)], BOOL)
            else:
                yield piece.start, piece.missing

    def _colored(self, stored: Array) -> Array:
        if self.palette is not None:
            return in_color(stored, self.palette)
        if self._grey_and_alpha:
            return stored[..., [0, 0, 0, 1]]
        return stored

    def _missing_in(self, stored: Array, mask_band: Rows | None) -> Array:
        """Where the next piece is no-data. A value marks a pixel only if it is in each channel but alpha."""
        if not self.file.channels:
            colors = stored[..., np.newaxis]
        elif self._grey_and_alpha:
            colors = stored[..., :1]
        else:
            colors = stored[..., :3]
        missing = np.zeros(colors.shape[:-1], BOOL)
        if self._marking_value is not None:
            missing |= (colors == self._marking_value).all(axis=-1)
        if self.file.nan_is_no_data:
            missing |= np.isnan(colors).all(axis=-1)
        if mask_band is not None:
            with blaming_the_file():
                missing |= ~mask_band.take(len(stored))
        return missing

    def _undeclared_no_data_value(self) -> np.generic | None:
        """The file's no-data value in its dtype, unless the rule declares it, or no pixel can hold it."""
        value = self.file.nodata
        if self.rule is None or value is None or math.isnan(value):
            return None
        is_declared = is_whole(value) and any(pixel in self.rule.declared for pixel in self._spellings(int(value)))
        if is_declared and not self._tags_white_beside_ones(self.rule):
            return None
        with np.errstate(all="ignore"):
            stored: np.generic = np.array([value]).astype(self.file.dtype)[0]
        if self.file.dtype.kind == "f" or stored == value:
            return stored
        return None

    def _tags_white_beside_ones(self, rule: NoDataRule) -> bool:
        """Whether it is a mask of 0 and 1 whose no-data is 255, where white would pass for the foreground."""
        if not rule.binary or self.file.nodata != WHITE or self.channels:
            return False
        census = take_census(self.file.pieces(), channels=False)
        return set(census.values.tolist()) - {0, WHITE} == {1}

    def _spellings(self, value: int) -> list[Pixel]:
        """The pixels by which a rule may declare this stored value."""
        if self.palette is not None:
            return [tuple(color) for color in self.palette[value : value + 1].tolist()]
        if self.channels:
            return [value, (value, value, value)]
        return [value]

    def _stand_in_of(self, rule: NoDataRule) -> Array:
        """The pixel that takes the place of no-data. Any channels after the third are opaque."""
        if not self.channels:
            return np.array([rule.stand_in])
        color = rule.stand_in_color
        if color is None:
            color = (rule.stand_in, rule.stand_in, rule.stand_in)
        alpha = OPAQUE
        if self.dtype == np.uint16:
            alpha = OPAQUE_IN_16_BITS
        samples = self.shape[-1]
        alphas = [alpha] * (samples - len(color))
        return np.array([*color[:samples], *alphas])

    def _marked_by(self) -> str:
        ways = []
        if self._marking_value is not None:
            ways.append(f"the value {self._marking_value:.10g}")
        if self.file.validity is not None:
            ways.append("a mask band")
        if not ways:
            return "NaN"
        return " and ".join(ways)
