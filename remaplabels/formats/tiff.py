"""TIFF and GeoTIFF, streamed a band of rows at a time, through tifffile."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
import tifffile

from remaplabels.dtypes import UINT8, Array
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats.labelfile import LabelFile, refuse_if_huge
from remaplabels.formats.output import Output

GEO_TAGS = 33550, 33922, 34264, 34735, 34736, 34737, 50844  # scale, ties, matrix, keys, numbers, text, RPC
GDAL_METADATA, GDAL_NODATA, ORIENTATION = 42112, 42113, 274
LOSSY = {6, 7, 34892}  # the JPEG compressions
TILE = 256
BAND_BYTES = 2**24
CLASSIC_LIMIT = 2**32 - 2**26  # pixel bytes past which even incompressible labels need BigTIFF


def read(path: str) -> LabelFile:
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        page = series.keyframe
        samples, plane = page.samplesperpixel, (page.imagelength, page.imagewidth)
        stack = tuple(n for n, axis in zip(series.shape, series.axes, strict=True) if axis not in "YXS")
        if len(tiff.series) > 1 and not stack:  # a stack that was written a page at a time
            if any(other.shape != series.shape for other in tiff.series):
                raise LabelFileError("it holds several images of different sizes")
            stack = (len(tiff.series),)
        tags = {tag.code: (tag.code, tag.dtype, tag.count, tag.value, True) for tag in page.tags.values()}
        geo = page.geotiff_tags or {}
        header = {
            "tags": [tags[code] for code in (*GEO_TAGS, GDAL_METADATA) if code in tags],
            "resolution": (page.resolution, page.resolutionunit) if "XResolution" in page.tags else (None, None),
            "imagej": {k: v for k, v in (tiff.imagej_metadata or {}).items() if k in ("spacing", "unit")},
        }
        palette = None if page.photometric != tifffile.PHOTOMETRIC.PALETTE else page.colormap.T
        dtype, lossy = UINT8 if page.dtype == bool else page.dtype, page.compression in LOSSY
    if palette is not None:
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(UINT8)
    shape = (*stack, *plane, *[samples] * (samples > 1))

    def decode() -> Iterator[Piece]:
        with tifffile.TiffFile(path) as tiff:
            pages = [page for series in tiff.series for page in series.pages]
            if len(pages) < math.prod(stack):  # stored as one block, which only tifffile can take apart
                refuse_if_huge(math.prod(shape) * dtype.itemsize)
                yield (0,) * len(shape), tiff.asarray().reshape(shape)
                return
            for index, page in zip(np.ndindex(stack), pages, strict=False):
                for row, band in _bands(tiff, page):
                    yield (*index, row, 0), band.reshape(*[1] * len(stack), -1, *shape[len(stack) + 1 :])

    return LabelFile(
        path,
        "TIFF",
        shape,
        dtype,
        decode,
        streams=True,
        channels=samples > 1,
        palette=palette,
        affine=None if stack else _affine(geo),
        crs=str(geo.get("ProjectedCSTypeGeoKey") or geo.get("GeographicTypeGeoKey") or "") or None,
        nodata=float(tags[GDAL_NODATA][3]) if GDAL_NODATA in tags else None,
        lossy=lossy,
        rotated=ORIENTATION in tags and tags[ORIENTATION][3] > 1,
        header=header,
    )


def _bands(tiff: Any, page: Any) -> Iterator[tuple[int, Array]]:
    """Rows of the page, as (rows, width, samples), each with the number of its first."""
    key, handle = page.keyframe, tiff.filehandle
    planes, _, height, width, samples = key.shaped
    if any(start + size > handle.size for start, size in zip(page.dataoffsets, page.databytecounts, strict=True)):
        raise LabelFileError("it is truncated")
    row_bytes = width * samples * key.dtype.itemsize
    if key.is_final and page.is_contiguous:  # uncompressed, and perhaps one strip for the whole map
        for top in range(0, height, step := max(1, BAND_BYTES // row_bytes)):
            parts = []
            for plane in range(planes):
                handle.seek(page.dataoffsets[0] + (plane * height + top) * row_bytes)
                count = min(step, height - top) * width * samples
                parts.append(handle.read_array(tiff.byteorder + key.dtype.char, count).reshape(-1, width, samples))
            yield top, parts[0] if planes == 1 else np.concatenate(parts, axis=2)
        return
    rows, columns = (key.tilelength, key.tilewidth) if key.is_tiled else (min(key.rowsperstrip, height), width)
    across, down = -(-width // columns), -(-height // rows)
    refuse_if_huge(rows * across * columns * planes * samples * key.dtype.itemsize)
    step = max(1, BAND_BYTES // (rows * row_bytes * planes))
    for first in range(0, down, step):
        top, last = first * rows, min(first + step, down)
        band = np.empty((min(last * rows, height) - top, width, planes * samples), key.dtype)
        for plane in range(planes):
            for index in range((plane * down + first) * across, (plane * down + last) * across):
                handle.seek(page.dataoffsets[index])
                data = handle.read(page.databytecounts[index]) or None
                segment, (_, _, y, x, _), _ = key.decode(data, index, jpegtables=page.jpegtables)
                part = band[y - top : y - top + rows, x : x + columns, plane * samples : (plane + 1) * samples]
                part[...] = key.nodata if segment is None else segment[0, : part.shape[0], : part.shape[1]]
        yield top, band


def _affine(geo: dict[str, Any]) -> Array | None:
    if "ModelTransformation" in geo:
        affine = np.reshape(geo["ModelTransformation"], (4, 4)).astype(float)
    elif "ModelPixelScale" in geo and np.size(geo.get("ModelTiepoint", ())) == 6:
        (column, row, _, x, y, _), (wide, tall, *_) = np.ravel(geo["ModelTiepoint"]), geo["ModelPixelScale"]
        affine = np.array([[wide, 0, 0, x - column * wide], [0, -tall, 0, y + row * tall], [0, 0, 1, 0], [0, 0, 0, 1]])
    else:
        return None
    if geo.get("GTRasterTypeGeoKey", 1) == 1:  # the tie is a pixel's corner, and an affine places its centre
        affine[:, 3] = affine @ [0.5, 0.5, 0, 1]
    affine[2, 2] = 1
    return affine[:, [1, 0, 2, 3]]


def write(file: BinaryIO, output: Output, name: str) -> None:
    space = output.shape[: len(output.shape) - output.channels]
    if len(space) < 2:
        raise LabelFileError(f"TIFF cannot hold shape {output.shape}")
    samples, header = output.shape[-1] if output.channels else 1, output.header("TIFF") or {}
    tags = [tag for tag in header.get("tags", []) if tag[0] != GDAL_METADATA or not output.remapped]  # statistics
    if output.nodata is not None:
        tags.append((GDAL_NODATA, "s", 0, str(output.nodata), True))
    colormap = None
    if (palette := output.palette) is not None and output.dtype in (UINT8, np.uint16):
        colormap = np.zeros((3, 256**output.dtype.itemsize), np.uint16)
        colormap[:, : len(palette)] = palette.T.astype(np.uint16) * 257
    resolution, unit = header.get("resolution", (None, None))
    pieces = (piece for _, piece in output.pieces) if output.order == "C" else [output.array]
    with tifffile.TiffWriter(file, bigtiff=math.prod(output.shape) * output.dtype.itemsize > CLASSIC_LIMIT) as writer:
        writer.write(
            _tiles(pieces, space[-2], space[-1], samples),
            shape=(*space, *[samples] * (samples > 1)),
            dtype=output.dtype,
            tile=(TILE, TILE),
            compression="zlib",
            compressionargs={"level": 2},
            photometric="palette" if colormap is not None else "rgb" if samples in (3, 4) else "minisblack",
            planarconfig="contig" if samples > 1 else None,
            colormap=colormap,
            resolution=resolution,
            resolutionunit=unit,
            extratags=tags,
            metadata=header.get("imagej") or ({} if len(space) > 2 else None),
            maxworkers=1,
        )


def _tiles(pieces: Iterable[Array], height: int, width: int, samples: int) -> Iterator[Array]:
    """Cut pieces of whole rows into tiles, page after page."""
    waiting: list[Array] = []
    top = filled = 0
    for piece in pieces:
        rows = piece.reshape(-1, width, samples)
        while len(rows):
            needed = min(TILE, height - top)
            waiting.append(rows[: needed - filled])
            rows, filled = rows[needed - filled :], filled + len(waiting[-1])
            if filled == needed:
                band = np.concatenate(waiting)
                yield from (band[:, left : left + TILE] for left in range(0, width, TILE))
                waiting, filled, top = [], 0, (top + needed) % height
