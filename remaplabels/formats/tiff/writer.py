"""Writing a TIFF with each tag of its original that is still true."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from pathlib import Path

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

TILE = 256  # pixels a side
MOST_PIXELS_IN_STRIPS = 2**25  # in a page, since tifffile needs the whole of one to write it in strips
CLASSIC_LIMIT = 2**32 - 2**26  # bytes of pixels past which labels that do not compress would need BigTIFF
BYTE_TO_16_BITS = 257  # the factor that takes 255 to 65535
FRACTION_BYTES = 8
CENTIMETRES_A_METRE = 100
NO_HEADER = Header()
MADE_ANEW = {tags.DESCRIPTION, tags.SOFTWARE, tags.ORIENTATION, tags.GDAL_METADATA, tags.GDAL_NODATA, *tags.RESOLUTION}

# ImageJ's binary metadata starts with a list of its kinds. These, in both byte orders, are about the values.
IMAGEJ_KINDS_ABOUT_VALUES = (b"luts", b"stul", b"rang", b"gnar")
IMAGEJ_KINDS_WITHIN = 64  # bytes

Options = dict[str, object]  # keyword arguments of ``TiffWriter.write``
DEFLATED: Options = {"compression": "zlib", "compressionargs": {"level": 2}, "maxworkers": 1}


def write(path: Path, output: Output) -> None:
    if len(output.space) < 2:
        raise LabelFileError(f"TIFF cannot hold shape {output.shape}")
    header: Header | None = output.header("TIFF")
    if header is None:
        header = NO_HEADER
    height, width = output.space[-2:]
    planes = math.prod(output.space[:-2])
    rows = Rows(part.view(output.dtype).reshape(-1, width, output.samples) for part in output.raveled("C"))
    options = _options(header, output)
    is_big = math.prod(output.shape) * output.dtype.itemsize > CLASSIC_LIMIT
    with tifffile.TiffWriter(path, bigtiff=is_big, byteorder=header.byte_order, ome=False) as writer:
        if header.is_tiled or header.geo_tags or height * width > MOST_PIXELS_IN_STRIPS:
            writer.write(_tiles(rows, planes, height, width), tile=(TILE, TILE), **options)
        else:  # ImageJ cannot read tiles, and ITK takes them for RGBA.
            writer.write((rows.take(height) for _ in range(planes)), **options)
        rows.finish()

    if output.original is None:
        return
    if output.original.validity is not None and output.no_data_became is None:  # Otherwise the tag marks them.
        gdal.add_mask(path, output.original.validity())
    is_map_with_overviews = header.overview_factors and header.geo_tags
    if planes == 1 and (header.cog_tile or is_map_with_overviews):
        gdal.add_overviews(path, header.overview_factors, header.cog_tile)


def _options(header: Header, output: Output) -> Options:
    shape = output.space
    if output.samples > 1:
        shape = output.shape
    software = None
    if output.is_remap and header.text(tags.SOFTWARE):
        software = header.text(tags.SOFTWARE)
    return {
        "shape": shape,
        "dtype": output.dtype,
        "software": software,
        "extratags": [_for_tifffile(tag, header) for tag in _tags(header, output)],
        **_colors(header, output),
        **_description(header, output),
        **_resolution(header, output),
        **DEFLATED,
    }


def _tiles(rows: Rows, planes: int, height: int, width: int) -> Iterator[Array]:
    for _ in range(planes):
        for top in range(0, height, TILE):
            band = rows.take(min(TILE, height - top))
            for left in range(0, width, TILE):
                yield band[:, left : left + TILE]


def _colors(header: Header, output: Output) -> Options:
    palette = output.palette
    if palette is not None and output.dtype in (UINT8, UINT16):
        entries = 256**output.dtype.itemsize  # A TIFF's palette has a colour for every value of the dtype.
        colormap = np.zeros((3, entries), UINT16)
        colormap[:, : len(palette)] = palette[:entries].T.astype(UINT16) * BYTE_TO_16_BITS
        return {"photometric": "palette", "colormap": colormap}
    if output.samples == 1:
        return {"photometric": "minisblack"}

    options: Options = {"photometric": "minisblack", "planarconfig": "contig"}
    is_rgb = output.samples in (3, 4)
    has_same_shape = output.original is not None and output.original.shape == output.shape
    if has_same_shape and header is not NO_HEADER:
        is_rgb = output.samples - len(header.extra_samples) == 3
        if header.extra_samples:
            options["extrasamples"] = header.extra_samples
    if is_rgb:
        options["photometric"] = "rgb"
    return options


def _description(header: Header, output: Output) -> Options:
    """Given ``metadata`` that is not None, tifffile writes a description of its own, with that and the shape."""
    old = header.text(tags.DESCRIPTION) or b""
    if microscopy.is_imagej(old):
        return {"description": microscopy.imagej_description(old, output, _stack(header, output)), "metadata": None}
    if microscopy.is_ome(old):
        big_endian = header.byte_order == ">"
        description = microscopy.ome_description(old, output, _stack(header, output), big_endian)
        if description is None:
            return _plain_description(b"", output)
        return {"description": description, "metadata": None}
    if not output.is_remap:
        return _plain_description(b"", output)
    metadata = shaped_metadata(old)
    if metadata is not None:
        return {"metadata": _true_metadata(metadata, output)}
    if output.remapped and may_describe_values("", old.decode("latin-1")):
        return _plain_description(b"", output)
    return _plain_description(old, output)


def _stack(header: Header, output: Output) -> dict[str, int]:
    """The length of each axis before the rows, by its letter."""
    lengths = output.space[:-2]
    axes = header.axes
    if len(axes) != len(lengths):  # The label lacks some of its image's axes, so it gets the last of the usual ones.
        axes = "CTZ"[3 - len(lengths) :]
    return dict(zip(axes, lengths, strict=False))


def _true_metadata(metadata: dict[str, object], output: Output) -> dict[str, object]:
    if output.remapped:
        metadata = {name: item for name, item in metadata.items() if not may_describe_values(name, str(item))}
    if output.like is not None and output.like.shape != output.shape:
        metadata.pop("axes", None)
    return metadata


def _plain_description(text: bytes, output: Output) -> Options:
    """A stack also has its shape written, unless it has a text to keep and the number of its pages tells the shape."""
    lengths = output.space[:-2]
    pages_tell_the_shape = len(lengths) == 1 and lengths[0] > 1
    options: Options = {"description": None, "metadata": None}
    if text:
        options["description"] = text
    if lengths and not (text and pages_tell_the_shape):
        options["metadata"] = {}
    return options


def _resolution(header: Header, output: Output) -> Options:
    """The original's own fractions if they are sound, so that no digit changes."""
    stored = {tag.code: tag.data for tag in header.tags if tag.code in tags.RESOLUTION}
    across = stored.get(tags.X_RESOLUTION, b"")
    down = stored.get(tags.Y_RESOLUTION, b"")
    if len(across) == len(down) == FRACTION_BYTES:
        fractions = [struct.unpack(f"{header.byte_order}2I", data) for data in (across, down)]
        unit = tifffile.RESUNIT.INCH
        if stored.get(tags.RESOLUTION_UNIT):
            unit = struct.unpack_from(f"{header.byte_order}H", stored[tags.RESOLUTION_UNIT])[0]
        if all(denominator for _, denominator in fractions) and unit in list(tifffile.RESUNIT):
            return {"resolution": fractions, "resolutionunit": unit}
    if output.resolution is None:
        return {}
    resolution = tuple(number / CENTIMETRES_A_METRE for number in output.resolution)
    return {"resolution": resolution, "resolutionunit": "centimeter"}


def _tags(header: Header, output: Output) -> list[Tag]:
    """The tags that tifffile does not write itself."""
    new = [tag for tag in header.tags if _is_still_true(tag, header, output)]
    old_metadata = header.text(tags.GDAL_METADATA)
    if old_metadata:
        metadata = aux_xml.rewritten(old_metadata, output, NOWHERE)
        if metadata is not None:
            new.append(text_tag(tags.GDAL_METADATA, metadata))
    if output.nodata is not None:
        new.append(text_tag(tags.GDAL_NODATA, b"%d" % output.nodata))
    if output.orientation != UPRIGHT:
        data = struct.pack(f"{header.byte_order}H", output.orientation)
        new.append(Tag(tags.ORIENTATION, datatype=tags.SHORT, length=1, data=data, first_page_only=False))
    return new


def _for_tifffile(tag: Tag, header: Header) -> tuple[object, ...]:
    """Fractions are given as numbers. In bytes, tifffile would count each of them twice."""
    if tag.datatype not in tags.FRACTION_FORMATS:
        return tag
    numbers = struct.unpack(f"{header.byte_order}{2 * tag.length}{tags.FRACTION_FORMATS[tag.datatype]}", tag.data)
    return tag.code, tag.datatype, tag.length, numbers, tag.first_page_only


def _is_still_true(tag: Tag, header: Header, output: Output) -> bool:
    """Whether to copy the tag as it is."""
    if tag.code in tags.GEO | tags.POSITION:
        return True
    if output.original is None or tag.code in MADE_ANEW | tags.POINTERS:
        return False
    if tag.code in tags.ABOUT_COLORS:
        return output.original.shape == output.shape
    if not output.remapped:
        return True
    if tag.code in (tags.IMAGEJ_COUNTS, tags.IMAGEJ_DATA):
        imagej_data = header.text(tags.IMAGEJ_DATA) or b""
        return not any(kind in imagej_data[:IMAGEJ_KINDS_WITHIN] for kind in IMAGEJ_KINDS_ABOUT_VALUES)
    return tag.code not in tags.ABOUT_VALUES
