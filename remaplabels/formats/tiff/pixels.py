"""Decoding a TIFF's pages, a band of rows at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from remaplabels.dtypes import UINT8, Array
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats import gdal
from remaplabels.formats.damage import damaged, refuse_if_huge
from remaplabels.formats.tiff.pages import opened, pages_of

BAND_BYTES = 2**24


@dataclass(frozen=True)
class Pixels:
    """A LabelFile's ``decode``."""

    path: str
    pages: list[int]  # their numbers in the file, in the order of the stack
    stack: Shape
    shape: Shape
    fill: float  # of the tiles that a sparse file leaves out
    inverted: bool
    without_alpha: bool

    def __call__(self, at_once: bool) -> Iterator[Piece]:
        after_rows = self.shape[len(self.stack) + 1 :]
        with opened(self.path) as tiff:
            for index, bands in zip(np.ndindex(self.stack), self._planes(tiff), strict=True):
                top = 0
                for band in bands:
                    if self.without_alpha:
                        band = np.ascontiguousarray(band[..., :-1])
                    if band.dtype == bool:
                        band = (~band if self.inverted else band).view(UINT8)
                    yield (*index, top, 0), band.reshape(*[1] * len(self.stack), len(band), *after_rows)
                    top += len(band)

    def _planes(self, tiff: Any) -> Iterator[Iterator[Array]]:
        first = tiff.pages.get(self.pages[0], aspage=True)
        if first.imagedepth > 1:  # tiles that are blocks, which only tifffile can take apart
            refuse_if_huge(math.prod(self.shape) * first.dtype.itemsize)
            for number in self.pages:
                for plane in np.moveaxis(tiff.pages.get(number, aspage=True).asarray(squeeze=False), 0, -1):
                    yield iter([plane])
        elif len(self.pages) < math.prod(self.stack):  # ImageJ's way past 4 GB: one directory, and then every plane
            for plane in range(math.prod(self.stack)):
                yield _uncompressed_bands(tiff, first, first.dataoffsets[0] + plane * first.nbytes)
        elif first.compression == tifffile.COMPRESSION.LERC and len(self.pages) == 1:  # it has a mask of its own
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
    page: int
    by_alpha: bool = False

    def __call__(self) -> Iterator[Array]:
        with tifffile.TiffFile(self.path) as tiff:
            for band in bands_of(tiff, tiff.pages.get(self.page, aspage=True), fill=0):
                yield band[..., -1] != 0 if self.by_alpha else np.asarray(band.all(axis=-1))


def mask_in(path: str, space: Shape) -> Validity:
    """The mask band that GDAL keeps in a TIFF beside a raster."""
    with opened(path) as tiff:
        pages = pages_of(tiff)
    page = pages.labels[0]
    if pages.stack or (page.imagelength, page.imagewidth) != space:
        raise LabelFileError("the mask band in the .msk file beside it has another size")
    return Validity(path, page.index)


def bands_of(tiff: Any, page: Any, fill: float) -> Iterator[Array]:
    """The page as (rows, width, samples), from the top."""
    if page.compression == tifffile.COMPRESSION.NONE:
        _check_uncompressed_size(page)
    if page.is_final and page.is_contiguous and all(page.databytecounts):  # perhaps one strip for a whole map
        return _uncompressed_bands(tiff, page, page.dataoffsets[0])
    return _decoded_bands(tiff, page, fill)


def _suits_libtiff(page: Any) -> bool:
    """It decodes LZW three times as fast as tifffile, but only a whole page of a file in memory."""
    is_plain = page.samplesperpixel == 1 and page.bitspersample in (8, 16, 32) and all(page.databytecounts)
    is_small = max(page.nbytes, page.parent.filehandle.size) <= 2 * BAND_BYTES
    return bool(page.compression == tifffile.COMPRESSION.LZW and is_plain and is_small)


def _segment_shape(page: Any) -> tuple[int, int]:
    if page.is_tiled:
        return page.tilelength, page.tilewidth
    return min(page.rowsperstrip, page.imagelength), page.imagewidth


def _band_height(page: Any) -> int:
    """A whole number of strips or tiles."""
    rows = _segment_shape(page)[0]
    row_bytes = page.nbytes // page.imagelength
    return int(rows * max(1, BAND_BYTES // (rows * row_bytes)))


def _check_uncompressed_size(page: Any) -> None:
    """Nothing else would show that its width is wrong."""
    if not isinstance(page.bitspersample, int) or page.is_subsampled:
        return
    rows, columns = _segment_shape(page)
    row_bytes = math.ceil(columns * page.shaped[-1] * page.bitspersample / 8)
    if page.databytecounts[0] and page.databytecounts[0] // row_bytes != rows:
        raise damaged("its strips or tiles are not the size that its header declares")


def _uncompressed_bands(tiff: Any, page: Any, offset: int) -> Iterator[Array]:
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
        yield parts[0] if planes == 1 else np.concatenate(parts, axis=2)


def _decoded_bands(tiff: Any, page: Any, fill: float) -> Iterator[Array]:
    planes, _, height, width, samples = page.shaped
    rows, columns = _segment_shape(page)
    across, down = math.ceil(width / columns), math.ceil(height / rows)
    refuse_if_huge(rows * across * columns * planes * samples * page.dtype.itemsize)
    step = _band_height(page)
    with np.errstate(all="ignore"):
        sparse = np.array(fill).astype(page.dtype)
    for top in range(0, height, step):
        band = np.empty((min(step, height - top), width, planes * samples), page.dtype)
        first, last = top // rows, math.ceil((top + len(band)) / rows)
        for plane in range(planes):
            for index in range((plane * down + first) * across, (plane * down + last) * across):
                tiff.filehandle.seek(page.dataoffsets[index])
                data = tiff.filehandle.read(page.databytecounts[index]) or None
                segment, (_, _, y, x, _), _ = page.decode(data, index, jpegtables=page.jpegtables)
                part = band[y - top : y - top + rows, x : x + columns, plane * samples : (plane + 1) * samples]
                if segment is None:
                    part[...] = sparse
                elif segment.shape[1] < part.shape[0] or segment.shape[2] < part.shape[1]:
                    raise damaged("a strip or tile of it is too small")
                else:
                    part[...] = segment[0, : part.shape[0], : part.shape[1]]
        yield band
