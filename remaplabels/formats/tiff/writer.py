"""Writing a TIFF with each tag of its original that is still true."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from remaplabels.dtypes import UINT8, UINT16, Array
from remaplabels.errors import LabelFileError
from remaplabels.formats import aux_xml, gdal
from remaplabels.formats.labelfile import NOWHERE, UPRIGHT
from remaplabels.formats.notes import may_describe_values
from remaplabels.formats.output import Output
from remaplabels.formats.rows import Rows
from remaplabels.formats.tiff import microscopy, tags
from remaplabels.formats.tiff.reader import Header, shaped_metadata
from remaplabels.formats.tiff.tags import Tag, text_tag

TILE = 256
MOST_PIXELS_IN_STRIPS = 2**25  # of a page, which tifffile then needs whole
CLASSIC_LIMIT = 2**32 - 2**26  # pixel bytes past which even incompressible labels need BigTIFF
DEFLATED: dict[str, Any] = {"compression": "zlib", "compressionargs": {"level": 2}, "maxworkers": 1}
SHORT = 3  # as a tag's type
IMAGEJ_DISPLAY = (b"luts", b"stul", b"rang", b"gnar")  # the kinds of its metadata that follow values, in both orders
NO_HEADER = Header()


def write(path: Path, output: Output) -> None:
    if len(output.space) < 2:
        raise LabelFileError(f"TIFF cannot hold shape {output.shape}")
    header: Header = output.header("TIFF") or NO_HEADER
    samples = output.shape[-1] if output.channels else 1
    height, width = output.space[-2:]
    planes = math.prod(output.space[:-2])
    rows = Rows(part.view(output.dtype).reshape(-1, width, samples) for part in output.raveled("C"))
    options = {
        "shape": (*output.space, samples) if samples > 1 else output.space,
        "dtype": output.dtype,
        "software": (output.is_remap and header.text(tags.SOFTWARE)) or None,
        "extratags": _tags(header, output),
        **_colors(header, output, samples),
        **_description(header, output),
        **_resolution(header, output),
        **DEFLATED,
    }
    is_big = math.prod(output.shape) * output.dtype.itemsize > CLASSIC_LIMIT
    with tifffile.TiffWriter(path, bigtiff=is_big, byteorder=header.byte_order, ome=False) as writer:
        if header.is_tiled or header.geo_tags or height * width > MOST_PIXELS_IN_STRIPS:
            writer.write(_tiles(rows, planes, height, width), tile=(TILE, TILE), **options)
        else:  # ImageJ cannot read tiles, and ITK takes them for RGBA
            writer.write((rows.take(height) for _ in range(planes)), **options)
        rows.finish()

    if output.original is not None and output.original.validity is not None:
        gdal.add_mask(path, output.original.validity())
    if planes == 1 and output.is_remap and (header.cog_tile or (header.overview_factors and header.geo_tags)):
        gdal.add_overviews(path, header.overview_factors, header.cog_tile)


def _tiles(rows: Rows, planes: int, height: int, width: int) -> Iterator[Array]:
    for _ in range(planes):
        for top in range(0, height, TILE):
            band = rows.take(min(TILE, height - top))
            for left in range(0, width, TILE):
                yield band[:, left : left + TILE]


def _colors(header: Header, output: Output, samples: int) -> dict[str, Any]:
    palette = output.palette
    if palette is not None and output.dtype in (UINT8, UINT16):
        colormap = np.zeros((3, 256**output.dtype.itemsize), UINT16)
        colormap[:, : len(palette)] = palette[: colormap.shape[1]].T.astype(UINT16) * 257
        return {"photometric": "palette", "colormap": colormap}
    if samples == 1:
        return {"photometric": "minisblack"}
    options: dict[str, Any] = {"photometric": "rgb" if samples in (3, 4) else "minisblack", "planarconfig": "contig"}
    if output.original is not None and output.original.shape == output.shape and header is not NO_HEADER:
        options["photometric"] = "rgb" if samples - len(header.extra_samples) == 3 else "minisblack"
        options["extrasamples"] = header.extra_samples or None
    return options


def _description(header: Header, output: Output) -> dict[str, Any]:
    old = header.text(tags.DESCRIPTION) or b""
    lengths = output.space[:-2]
    axes = header.axes
    if len(axes) != len(lengths):  # the label lacks some of its image's axes
        axes = "CTZ"[3 - len(lengths) :]
    stack = dict(zip(axes, lengths, strict=False))
    if microscopy.is_imagej(old):
        return {"description": microscopy.imagej_description(old, output, stack), "metadata": None}
    if microscopy.is_ome(old):
        description = microscopy.ome_description(old, output, stack, big_endian=header.byte_order == ">")
        if description is not None:
            return {"description": description, "metadata": None}
        old = b""
    if not output.is_remap:
        old = b""
    metadata = shaped_metadata(old)
    if output.remapped and metadata is None and may_describe_values("", old.decode("latin-1")):
        old = b""
    if metadata is not None:
        if output.remapped:
            metadata = {name: item for name, item in metadata.items() if not may_describe_values(name, str(item))}
        if output.like is not None and output.like.shape != output.shape:
            metadata.pop("axes", None)
        return {"metadata": metadata}
    needs_shape = len(lengths) > 1 or lengths == (1,)  # which the number of pages does not tell
    return {"description": old or None, "metadata": {} if needs_shape or (lengths and not old) else None}


def _resolution(header: Header, output: Output) -> dict[str, Any]:
    found = {tag.code: tag.data for tag in header.tags if tag.code in tags.RESOLUTION}
    across, down, unit = (found.get(code) for code in sorted(tags.RESOLUTION))
    if across and down and len(across) == len(down) == 8:
        fractions = [struct.unpack(f"{header.byte_order}2I", data) for data in (across, down)]
        code = struct.unpack_from(f"{header.byte_order}H", unit)[0] if unit else tifffile.RESUNIT.INCH
        if all(denominator for _, denominator in fractions) and code in list(tifffile.RESUNIT):
            return {"resolution": fractions, "resolutionunit": code}
    if output.resolution is None:
        return {}
    return {"resolution": tuple(number / 100 for number in output.resolution), "resolutionunit": "centimeter"}


def _tags(header: Header, output: Output) -> list[Tag]:
    new = [tag for tag in header.tags if _is_still_true(tag, header, output)]
    metadata = header.text(tags.GDAL_METADATA)
    if metadata and (metadata := aux_xml.rewritten(metadata, output, NOWHERE)):
        new.append(text_tag(tags.GDAL_METADATA, metadata))
    if output.nodata is not None:
        new.append(text_tag(tags.GDAL_NODATA, b"%d" % output.nodata))
    if output.orientation != UPRIGHT:
        new.append(Tag(tags.ORIENTATION, SHORT, 1, struct.pack(f"{header.byte_order}H", output.orientation), False))
    return new


def _is_still_true(tag: Tag, header: Header, output: Output) -> bool:
    """Of the tags that are copied as they are."""
    if tag.code in tags.GEO | tags.POSITION:
        return True
    made_anew = {tags.DESCRIPTION, tags.SOFTWARE, tags.ORIENTATION, tags.GDAL_METADATA, tags.GDAL_NODATA}
    if output.original is None or tag.code in made_anew | tags.RESOLUTION | tags.POINTERS:
        return False
    if tag.code in tags.ABOUT_COLORS:
        return output.original.shape == output.shape
    if tag.code in (tags.IMAGEJ_COUNTS, tags.IMAGEJ_DATA):
        kinds = (header.text(tags.IMAGEJ_DATA) or b"")[:64]
        return not output.remapped or not any(kind in kinds for kind in IMAGEJ_DISPLAY)
    return tag.code not in tags.ABOUT_VALUES or not output.remapped
