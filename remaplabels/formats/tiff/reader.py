"""What a TIFF says of its label."""

from __future__ import annotations

import functools
import io
import json
import math
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from remaplabels.dtypes import UINT8, Array
from remaplabels.errors import LabelFileError
from remaplabels.formats import aux_xml, exif, gdal
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import numbers_in
from remaplabels.formats.labelfile import UPRIGHT, LabelFile
from remaplabels.formats.placement import Place
from remaplabels.formats.tiff import microscopy, tags
from remaplabels.formats.tiff.pages import Pages, opened, pages_of
from remaplabels.formats.tiff.pixels import Pixels, Validity
from remaplabels.formats.tiff.tags import Tag

LOSSY = {COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY}
READ_AS_STORED = {PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.MASK}
METRES_A_UNIT = {tifffile.RESUNIT.INCH: 0.0254, tifffile.RESUNIT.CENTIMETER: 0.01}
ALPHAS = [(tifffile.EXTRASAMPLE.ASSOCALPHA,), (tifffile.EXTRASAMPLE.UNASSALPHA,)]
COG_MARK = b"LAYOUT=IFDS_BEFORE_DATA"  # in the text that GDAL puts after the header
COG_MARK_WITHIN = 256  # bytes


class Header(NamedTuple):
    byte_order: Literal["<", ">"] = "<"
    tags: Sequence[Tag] = ()  # of the first page, less those of its storage
    tags_of_later_pages: Collection[int] = ()  # the codes of those that differ from the first's
    axes: str = ""  # of the stack
    extra_samples: tuple[int, ...] = ()
    is_tiled: bool = False
    overview_factors: Sequence[int] = ()
    cog_tile: int | None = None  # the width of a tile, if it is a COG

    @property
    def geo_tags(self) -> list[Tag]:
        return [tag for tag in self.tags if tag.code in tags.GEO]

    def text(self, code: int) -> bytes | None:
        return next((tag.text for tag in self.tags if tag.code == code), None)


def read(path: str, key: str | None) -> LabelFile:
    with opened(path) as tiff:
        pages = pages_of(tiff)
        first = pages.labels[0]
        header = _header(tiff, pages)
        palette = _palette(first)
    inverted = _is_inverted(first)
    if first.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise LabelFileError(f"its compression, {first.compression!r}, is not read: save it deflated")
    plane = (first.imagelength, first.imagewidth)
    samples = first.samplesperpixel
    validity = None if pages.mask is None else Validity(path, pages.mask.index)
    alpha_is_mask = bool(header.geo_tags) and header.extra_samples in ALPHAS and not pages.stack and validity is None
    if alpha_is_mask:  # as GDAL reads it, and as gdalwarp writes it
        validity = Validity(path, first.index, by_alpha=True)
    without_alpha = alpha_is_mask and samples == 2
    if without_alpha:
        samples = 1
    shape = (*pages.stack, *plane, samples) if samples > 1 else (*pages.stack, *plane)
    nodata_text = header.text(tags.GDAL_NODATA)
    nodata = None
    if nodata_text:
        nodata = numbers_in(nodata_text.decode("latin-1").replace(",", "."), float, "no-data value", 1)[0]
    orientation = first.tags.valueof(tags.ORIENTATION, UPRIGHT)

    file = LabelFile(
        path,
        "TIFF",
        shape,
        UINT8 if first.dtype == bool else first.dtype,
        Pixels(path, [page.index for page in pages.labels], pages.stack, shape, nodata or 0, inverted, without_alpha),
        streams=True,
        channels=samples > 1,
        palette=palette,
        resolution=_resolution(first),
        orientation=int(orientation) if orientation in exif.ORIENTATIONS else UPRIGHT,
        nodata=nodata,
        nan_is_no_data=first.dtype.kind == "f",
        validity=validity,
        lossy=first.compression in LOSSY,
        inverted=inverted,
        header=header,
    )
    if header.geo_tags:
        gdal.require_rasterio()
        file.located = functools.partial(_place, tuple(header.geo_tags), header.byte_order)
    return file


def _header(tiff: Any, pages: Pages) -> Header:
    first, *later = pages.labels
    own = _tags_of(tiff, first)
    differing = {tag.code for page in later for tag in _tags_of(tiff, page) if tag not in own and not _is_shape(tag)}
    tiff.filehandle.seek(0)
    is_cog = first.is_tiled and COG_MARK in tiff.filehandle.read(COG_MARK_WITHIN)
    factors = {round(first.imagewidth / max(1, page.keyframe.imagewidth)) for page in pages.overviews}
    return Header(
        byte_order=tiff.byteorder,
        tags=own,
        tags_of_later_pages=differing,
        axes=pages.axes,
        extra_samples=tuple(map(int, first.extrasamples)),
        is_tiled=first.is_tiled,
        overview_factors=sorted(factors),
        cog_tile=first.tilewidth if is_cog else None,
    )


def _tags_of(tiff: Any, page: Any) -> list[Tag]:
    """As bytes, so that what tifffile cannot interpret survives too."""
    found = []
    for tag in page.tags:
        if tag.code in tags.POINTERS:
            found.append(Tag(tag.code, int(tag.dtype), 0, b""))
        elif tag.code not in tags.STORAGE:
            tiff.filehandle.seek(tag.valueoffset)
            found.append(Tag(tag.code, int(tag.dtype), tag.count, tiff.filehandle.read(tag.valuebytecount)))
    return found


def _is_shape(tag: Tag) -> bool:
    return tag.code == tags.DESCRIPTION and shaped_metadata(tag.text) == {}


def shaped_metadata(description: bytes) -> dict[str, Any] | None:
    """What the user gave tifffile to keep beside the shape, if it is that library's description."""
    if not description.startswith(b"{") or b'"shape":' not in description:
        return None
    try:
        metadata = json.loads(description)
    except ValueError:
        return None
    return {name: value for name, value in metadata.items() if name not in ("shape", "truncated")}


def _is_inverted(page: Any) -> bool:
    if page.photometric in READ_AS_STORED:
        return False
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression in LOSSY:  # which is decoded to RGB
        return False
    if page.photometric != PHOTOMETRIC.MINISWHITE:
        raise LabelFileError(f"its colours are {page.photometric!r}, in which no label is stored")
    if page.bitspersample == 1:
        return True
    if "PhotometricInterpretation" not in page.tags:
        return False
    raise LabelFileError(
        "it says that 0 is white (MinIsWhite, or ImageJ's inverting LUT), so Pillow and OpenCV give the opposite of "
        "the values that tifffile and GDAL give. Save it with black as 0"
    )


def _palette(page: Any) -> Array | None:
    """GDAL also writes one, and reads it, in a page that says it is grey."""
    if page.photometric != PHOTOMETRIC.PALETTE and (page.colormap is None or page.samplesperpixel > 1):
        return None
    if np.ndim(page.colormap) != 2 or page.samplesperpixel > 1:
        raise LabelFileError("it has no whole palette, or one beside other channels")
    colors = page.colormap.T
    return np.asarray(colors >> 8 if colors.max() > 255 else colors, UINT8)


def _resolution(page: Any) -> tuple[float, float] | None:
    if "XResolution" not in page.tags or page.resolutionunit not in METRES_A_UNIT:
        return None
    across, down = (number / METRES_A_UNIT[page.resolutionunit] for number in page.resolution)
    return (across, down) if min(across, down) > 0 and math.isfinite(across + down) else None


@functools.lru_cache(maxsize=8)  # as an output has the tags of its original
def _place(geo_tags: tuple[Tag, ...], byte_order: Literal["<", ">"]) -> Place:
    """GDAL is shown the tags on one pixel, so that this holds whatever has become of the file since."""
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, np.zeros((1, 1), UINT8), byteorder=byte_order, extratags=geo_tags)
    return gdal.place_of_tiff(buffer.getvalue())


def contents(file: LabelFile) -> Contents:
    header: Header = file.header
    found = {f"the {_name_of(code)} of its later pages": Weight.OTHER for code in header.tags_of_later_pages}
    if header.overview_factors:
        found["its overviews"] = Weight.OTHER
    if header.cog_tile:
        found["its layout as a COG"] = Weight.OTHER
    for tag in header.tags:
        if tag.code == tags.GDAL_METADATA:
            found |= aux_xml.contents(tag.text)
        elif tag.code == tags.DESCRIPTION:
            found |= _contents_of_description(tag.text)
        elif tag.code in tags.POSITION and tag.data[:4].strip(b"\0"):
            found[f"its {_name_of(tag.code)}"] = Weight.PLACE
        elif tag.code not in {*tags.GEO, *tags.RESOLUTION, tags.ORIENTATION, tags.GDAL_NODATA}:
            found[f"its {_name_of(tag.code)}"] = Weight.OTHER
    return found


def _contents_of_description(description: bytes) -> Contents:
    metadata = shaped_metadata(description)
    if metadata is not None:
        return {f"the {name!r} in its description": Weight.OTHER for name in metadata}
    if not description:
        return {}
    return microscopy.contents(description) or {"its description": Weight.OTHER}


def _name_of(code: int) -> str:
    return f"{tifffile.TIFF.TAGS.get(code, code)} tag"
