"""What a TIFF says of its label."""

from __future__ import annotations

import functools
import io
import json
import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from remaplabels.dtypes import UINT8, Array
from remaplabels.errors import LabelFileError
from remaplabels.formats import aux_xml, exif, gdal
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import number_in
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
HIGHEST_BYTE = 255
NUMERATOR_BYTES = 4  # of a fraction, as a tag stores one
COMMON_TAGS = {*tags.GEO, *tags.RESOLUTION, tags.ORIENTATION, tags.GDAL_NODATA}  # a LabelFile has fields for these


class Header(NamedTuple):
    """What a rewrite needs to know of a TIFF."""

    byte_order: Literal["<", ">"] = "<"
    tags: Sequence[Tag] = ()  # of the first page, except those that say how it is stored
    tags_of_later_pages: Collection[int] = ()  # the codes of those that differ from the first's
    axes: str = ""  # of the stack
    extra_samples: tuple[int, ...] = ()  # what each sample after the colours is, such as alpha
    is_tiled: bool = False
    overview_factors: Sequence[int] = ()  # how many times smaller each overview is
    cog_tile: int | None = None  # the width of a tile, if it is a COG

    @property
    def geo_tags(self) -> list[Tag]:
        return [tag for tag in self.tags if tag.code in tags.GEO]

    def text(self, code: int) -> bytes | None:
        """The text of the tag with this code, if there is one."""
        for tag in self.tags:
            if tag.code == code:
                return tag.text
        return None


def read(path: str, key: str | None) -> LabelFile:
    with opened(path) as tiff:
        pages = pages_of(tiff)
        stack = pages.stack
        first = stack.pages[0]
        header = _header(tiff, pages)
        palette = _palette(first)
    inverted = _is_inverted(first)
    if first.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise LabelFileError(f"its compression, {first.compression!r}, is not read: save it deflated")
    validity = _validity(path, pages, header)
    without_alpha = validity is not None and validity.by_alpha and first.samplesperpixel == 2
    channels = first.samplesperpixel > 1 and not without_alpha
    shape = (*stack.shape, first.imagelength, first.imagewidth)
    if channels:
        shape = (*shape, first.samplesperpixel)
    dtype = first.dtype
    if dtype.kind == "b":
        dtype = UINT8
    nodata = _nodata(header)
    pixels = Pixels(
        path=path,
        pages=[page.index for page in stack.pages],
        stack=stack.shape,
        shape=shape,
        fill=nodata or 0,
        inverted=inverted,
        without_alpha=without_alpha,
    )
    file = LabelFile(
        filename=path,
        format="TIFF",
        shape=shape,
        dtype=dtype,
        decode=pixels,
        streams=True,
        channels=channels,
        palette=palette,
        resolution=_resolution(first),
        orientation=exif.valid_orientation(first.tags.valueof(tags.ORIENTATION, UPRIGHT)),
        nodata=nodata,
        nan_is_no_data=dtype.kind == "f",
        validity=validity,
        lossy=first.compression in LOSSY,
        inverted=inverted,
        header=header,
    )
    if header.geo_tags:
        gdal.require_rasterio()
        file.located = functools.partial(_place, tuple(header.geo_tags), header.byte_order)
    return file


def _validity(path: str, pages: Pages, header: Header) -> Validity | None:
    """The mask band. A GeoTIFF's alpha is one too, as GDAL reads it and as gdalwarp writes it."""
    if pages.mask is not None:
        return Validity(path, pages.mask.index)
    if header.geo_tags and header.extra_samples in ALPHAS and not pages.stack.shape:
        return Validity(path, pages.stack.pages[0].index, by_alpha=True)
    return None


def _nodata(header: Header) -> float | None:
    text = header.text(tags.GDAL_NODATA)
    if not text:
        return None
    return number_in(text.decode("latin-1").replace(",", "."), float, "no-data value")  # Some locales write a comma.


def _header(tiff: TiffFile, pages: Pages) -> Header:
    first, *later_pages = pages.stack.pages
    first_tags = _tags_of(tiff, first)
    differing = set()
    for page in later_pages:
        for tag in _tags_of(tiff, page):
            if tag not in first_tags and not _gives_only_the_shape(tag):
                differing.add(tag.code)
    cog_tile = None
    tiff.filehandle.seek(0)
    if first.is_tiled and COG_MARK in tiff.filehandle.read(COG_MARK_WITHIN):
        cog_tile = first.tilewidth
    factors = {round(first.imagewidth / max(1, page.keyframe.imagewidth)) for page in pages.overviews}
    return Header(
        byte_order=tiff.byteorder,
        tags=first_tags,
        tags_of_later_pages=differing,
        axes=pages.stack.axes,
        extra_samples=tuple(map(int, first.extrasamples)),
        is_tiled=first.is_tiled,
        overview_factors=sorted(factors),
        cog_tile=cog_tile,
    )


def _tags_of(tiff: TiffFile, page: TiffPage) -> list[Tag]:
    """The tags as bytes, so that what tifffile cannot interpret survives too. A pointer is only noted."""
    found = []
    for tag in page.tags:
        if tag.code in tags.POINTERS:
            found.append(Tag(tag.code, datatype=int(tag.dtype), length=0, data=b""))
        elif tag.code not in tags.STORAGE:
            tiff.filehandle.seek(tag.valueoffset)
            data = tiff.filehandle.read(tag.valuebytecount)
            found.append(Tag(tag.code, datatype=int(tag.dtype), length=tag.count, data=data))
    return found


def _gives_only_the_shape(tag: Tag) -> bool:
    return tag.code == tags.DESCRIPTION and shaped_metadata(tag.text) == {}


def shaped_metadata(description: bytes) -> dict[str, object] | None:
    """What the user gave tifffile to keep beside the shape, if it is that library's description."""
    if not description.startswith(b"{") or b'"shape":' not in description:
        return None
    try:
        metadata = json.loads(description)
    except ValueError:
        return None
    return {name: value for name, value in metadata.items() if name not in ("shape", "truncated")}


def _is_inverted(page: TiffPage) -> bool:
    """Whether it has one bit, in which 0 is white. It raises for colours that cannot be read as labels."""
    if page.photometric in READ_AS_STORED:
        return False
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression in LOSSY:  # That is decoded to RGB.
        return False
    if page.photometric != PHOTOMETRIC.MINISWHITE:
        raise LabelFileError(f"its colours are {page.photometric!r}, in which no label is stored")
    if page.bitspersample == 1:
        return True
    if "PhotometricInterpretation" not in page.tags:  # It is only tifffile's default that 0 is white.
        return False
    raise LabelFileError(
        "it says that 0 is white (MinIsWhite, or ImageJ's inverting LUT), so Pillow and OpenCV give the opposite of "
        "the values that tifffile and GDAL give. Save it with black as 0"
    )


def _palette(page: TiffPage) -> Array | None:
    """The palette as rows of RGB. GDAL also writes one, and reads it, in a page that says it is grey."""
    is_grey_with_palette = page.colormap is not None and page.samplesperpixel == 1
    if page.photometric != PHOTOMETRIC.PALETTE and not is_grey_with_palette:
        return None
    if np.ndim(page.colormap) != 2 or page.samplesperpixel > 1:
        raise LabelFileError("it has no whole palette, or one beside other channels")
    colors = page.colormap.T
    if colors.max() > HIGHEST_BYTE:  # The standard asks for 16 bits, but some tools write 8.
        colors = colors >> 8
    return np.asarray(colors, UINT8)


def _resolution(page: TiffPage) -> tuple[float, float] | None:
    if "XResolution" not in page.tags or page.resolutionunit not in METRES_A_UNIT:
        return None
    across, down = (number / METRES_A_UNIT[page.resolutionunit] for number in page.resolution)
    if min(across, down) > 0 and math.isfinite(across + down):
        return across, down
    return None


@functools.lru_cache(maxsize=8)  # An output has the same tags as its original.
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
            found.update(aux_xml.contents(tag.text))
        elif tag.code == tags.DESCRIPTION:
            found.update(_contents_of_description(tag.text))
        elif tag.code in tags.POSITION and any(tag.data[:NUMERATOR_BYTES]):  # A position of 0 says nothing.
            found[f"its {_name_of(tag.code)}"] = Weight.PLACE
        elif tag.code not in COMMON_TAGS:
            found[f"its {_name_of(tag.code)}"] = Weight.OTHER
    return found


def _contents_of_description(description: bytes) -> Contents:
    metadata = shaped_metadata(description)
    if metadata is not None:
        return {f"the {name!r} in its description": Weight.OTHER for name in metadata}
    if not description:
        return {}
    found = microscopy.contents(description)
    if not found:
        found["its description"] = Weight.OTHER
    return found


def _name_of(code: int) -> str:
    return f"{tifffile.TIFF.TAGS.get(code, code)} tag"
