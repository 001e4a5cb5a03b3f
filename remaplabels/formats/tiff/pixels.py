"""Decoding a TIFF's pages, a band of rows at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, TiffFile, TiffPage

from remaplabels.dtypes import UINT8, Array
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats import gdal
from remaplabels.formats.damage import damaged, refuse_if_huge
from remaplabels.formats.tiff.pages import opened, pages_of

BAND_BYTES = 2**24  # about the size of a band of rows
LIBTIFF_DEPTHS = (8, 16, 32)  # bits a sample


@dataclass(frozen=True)
class Pixels:
    """A LabelFile's ``decode``."""

    path: str
    pages: list[int]  # their numbers in the file, as they come in the stack
    stack: Shape  # of the axes before the rows
    shape: Shape
    fill: float  # the value of the tiles that a sparse file leaves out
    inverted: bool  # whether to swap the two values of a file of one bit
    without_alpha: bool  # whether to drop the last sample, which is read as a mask band

    def __call__(self, at_once: bool) -> Iterator[Piece]:
        after_rows = self.shape[len(self.stack) + 1 :]
        one_plane = (1,) * len(self.stack)
        with opened(self.path) as tiff:
            for index, bands in zip(np.ndindex(self.stack), self._planes(tiff), strict=True):
                top = 0
                for band in bands:
                    if self.without_alpha:
                        band = np.ascontiguousarray(band[..., :-1])
                    if band.dtype == bool:
                        band = self._as_bytes(band)
                    yield (*index, top, 0), band.reshape(*one_plane, len(band), *after_rows)
                    top += len(band)

    def _as_bytes(self, band: Array) -> Array:
        if self.inverted:
            band = ~band
        return band.view(UINT8)

    def _planes(self, tiff: TiffFile) -> Iterator[Iterator[Array]]:
        """For each plane of the stack, its bands of rows."""
        first = tiff.pages.get(self.pages[0], aspage=True)
        if first.imagedepth > 1:  # Its tiles are blocks, which only tifffile can take apart.
            refuse_if_huge(math.prod(self.shape) * first.dtype.itemsize)
            for number in self.pages:
                for plane in np.moveaxis(tiff.pages.get(number, aspage=True).asarray(squeeze=False), 0, -1):
                    yield iter([plane])
        elif len(self.pages) < math.prod(self.stack):  # Past 4 GB, ImageJ writes one directory and then every plane.
            for plane in range(math.prod(self.stack)):
                yield _uncompressed_bands(tiff, first, first.dataoffsets[0] + plane * first.nbytes)
        elif first.compression == COMPRESSION.LERC and len(self.pages) == 1:  # GDAL applies the mask inside LERC.
            yield gdal.bands_of(self.path, _band_height(first))
        elif len(self.pages) == 1 and _suits_libtiff(first):
            plane = imagecodecs.tiff_decode(Path(self.path).read_bytes(), index=self.pages[0])
            yield iter([plane])
        else:
            for number in self.pages:
                yield bands_of(tiff, tiff.pages.get(number, aspage=True), self.fill)


@dataclass(frozen=True)
class Validity:
    """A LabelFile's ``validity``, from a page of a TIFF: a mask, or one whose last sample is alpha."""

    path: str
    page: int  # its number in the file
    by_alpha: bool = False

    def __call__(self) -> Iterator[Array]:
        with TiffFile(self.path) as tiff:
            for band in bands_of(tiff, tiff.pages.get(self.page, aspage=True), fill=0):
                if self.by_alpha:
                    yield band[..., -1] != 0
                else:
                    yield np.asarray(band.all(axis=-1))


def mask_in(path: str, space: Shape) -> Validity:
    """The mask band that GDAL keeps in a TIFF beside a raster."""
    with opened(path) as tiff:
        stack = pages_of(tiff).stack
    page = stack.pages[0]
    if stack.shape or (page.imagelength, page.imagewidth) != space:
        raise LabelFileError("the mask band in the .msk file beside it has another size")
    return Validity(path, page.index)


def bands_of(tiff: TiffFile, page: TiffPage, fill: float) -> Iterator[Array]:
    """The page as (rows, width, samples), from the top."""
    if page.compression == COMPRESSION.NONE:
        _check_uncompressed_size(page)
    if page.is_final and page.is_contiguous and all(page.databytecounts):  # One strip may hold a whole map.
        return _uncompressed_bands(tiff, page, page.dataoffsets[0])
    return _decoded_bands(tiff, page, fill)


def _suits_libtiff(page: TiffPage) -> bool:
    """libtiff decodes LZW three times as fast as tifffile, but only a whole page of a file that is in memory."""
    is_plain = page.samplesperpixel == 1 and page.bitspersample in LIBTIFF_DEPTHS and all(page.databytecounts)
    is_small = max(page.nbytes, page.parent.filehandle.size) <= 2 * BAND_BYTES
    return bool(page.compression == COMPRESSION.LZW and is_plain and is_small)


def _segment_shape(page: TiffPage) -> tuple[int, int]:
    """The rows and the columns of one strip or tile."""
    if page.is_tiled:
        return page.tilelength, page.tilewidth
    return min(page.rowsperstrip, page.imagelength), page.imagewidth


def _band_height(page: TiffPage) -> int:
    """The rows of a band, which is a whole number of strips or tiles high."""
    rows, _ = _segment_shape(page)
    row_bytes = page.nbytes // page.imagelength
    return int(rows * max(1, BAND_BYTES // (rows * row_bytes)))


def _check_uncompressed_size(page: TiffPage) -> None:
    """Without compression, only the size of a strip or tile can show that the declared width is wrong."""
    if not isinstance(page.bitspersample, int) or page.is_subsampled:
        return
    rows, columns = _segment_shape(page)
    row_bytes = math.ceil(columns * page.shaped[-1] * page.bitspersample / 8)
    if page.databytecounts[0] and page.databytecounts[0] // row_bytes != rows:
        raise damaged("its strips or tiles are not the size that its header declares")


def _uncompressed_bands(tiff: TiffFile, page: TiffPage, offset: int) -> Iterator[Array]:
    """The bands of a page whose pixels are one run from ``offset``. Its channels may be planes, one after another."""
    planes, _, height, width, samples = page.shaped
    row_bytes = width * samples * page.dtype.itemsize
    step = max(1, BAND_BYTES // row_bytes)
    for top in range(0, height, step):
        rows = min(step, height - top)
        refuse_if_huge(rows * row_bytes * planes)
        parts = []
        for plane in range(planes):
            tiff.filehandle.seek(offset + (plane * height + top) * row_bytes)
            part = tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, rows * width * samples)
            if part.size < rows * width * samples:
                raise damaged("some of its pixels lie outside it")
            parts.append(part.reshape(rows, width, samples))
        if planes == 1:
            yield parts[0]
        else:
            yield np.concatenate(parts, axis=2)


def _decoded_bands(tiff: TiffFile, page: TiffPage, fill: float) -> Iterator[Array]:
    """The bands of any page, each put together from its strips or tiles."""
    planes, _, height, width, samples = page.shaped
    rows, columns = _segment_shape(page)
    segments_across = math.ceil(width / columns)
    segments_down = math.ceil(height / rows)
    refuse_if_huge(rows * segments_across * columns * planes * samples * page.dtype.itemsize)
    step = _band_height(page)
    with np.errstate(all="ignore"):
        sparse_value = np.array(fill).astype(page.dtype)
    for top in range(0, height, step):
        band = np.empty((min(step, height - top), width, planes * samples), page.dtype)
        for plane in range(planes):
            # Segments are numbered row by row, and one plane after another.
            first_row = plane * segments_down + top // rows
            end_row = plane * segments_down + math.ceil((top + len(band)) / rows)
            channels = slice(plane * samples, (plane + 1) * samples)
            for index in range(first_row * segments_across, end_row * segments_across):
                tiff.filehandle.seek(page.dataoffsets[index])
                data = tiff.filehandle.read(page.databytecounts[index])
                if not data:  # tifffile takes None for a segment that is left out.
                    data = None
                segment, (_, _, y, x, _), _ = page.decode(data, index, jpegtables=page.jpegtables)
                part = band[y - top : y - top + rows, x : x + columns, channels]
                if segment is None:
                    part[...] = sparse_value
                elif segment.shape[1] < part.shape[0] or segment.shape[2] < part.shape[1]:
                    raise damaged("a strip or tile of it is too small")
                else:
                    part[...] = segment[0, : part.shape[0], : part.shape[1]]
        yield band
