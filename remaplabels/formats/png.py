"""PNG: what its chunks say of a label, and which of them a rewrite keeps."""

from __future__ import annotations

import io
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np

from remaplabels.dtypes import UINT8, UINT16, Array, DType
from remaplabels.errors import LabelFileError
from remaplabels.formats import exif
from remaplabels.formats.contents import EXIF_DATA, TRANSPARENCY, VALUE_SCALE, Contents, Weight
from remaplabels.formats.damage import OtherFormatError, damaged
from remaplabels.formats.labelfile import UPRIGHT, LabelFile
from remaplabels.formats.notes import LONGEST_SEARCH, may_describe_values
from remaplabels.formats.output import PALETTE_SIZE, Output
from remaplabels.formats.planes import picture_of
from remaplabels.formats.png_chunks import (
    BYTE_DEPTH,
    GREY,
    INDEXED,
    SAMPLES,
    SIGNATURE,
    Chunk,
    Layout,
    Png,
    joined,
    parse,
)

DEFLATE_RATIO = 1032  # the most that deflate can shrink anything
METRES = 1  # the unit in a pHYs chunk
HIGHEST_RESOLUTION = 2**31 - 1  # that a pHYs chunk holds
OPAQUE = b"\xff"

PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"IDAT", b"IEND"}
PLACE_CHUNKS = {b"sCAL": "its pixel spacing", b"oFFs": "its offset"}
ABOUT_COLORS = {b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"sBIT"}  # true while the colour type and depth stay
TEXT_CHUNKS = {b"tEXt", b"zTXt", b"iTXt"}
SCALE_CHUNK = b"pCAL"


def read(path: str, key: str | None) -> LabelFile:
    with open(path, "rb", buffering=0) as file:
        data = file.read()
    if not data.startswith(SIGNATURE):
        raise OtherFormatError("it is no PNG")
    png = parse(data)
    layout = png.layout
    samples = SAMPLES[layout.color_type]
    declared_bits = layout.width * layout.height * samples * layout.depth
    if declared_bits > 8 * DEFLATE_RATIO * len(data):
        raise LabelFileError(f"it declares {layout.width} x {layout.height} pixels, more than it can hold")
    channels = samples > 1
    shape: tuple[int, ...] = (layout.height, layout.width)
    if channels:
        shape = (layout.height, layout.width, samples)
    dtype: DType = UINT8
    if layout.depth > BYTE_DEPTH:
        dtype = UINT16
    if png.bare and layout.color_type != INDEXED:  # Most masks have nothing more to read.
        return LabelFile(path, "PNG", shape, dtype, png.decode, channels=channels, header=png)

    for chunk in png.chunks:
        if chunk.kind == b"acTL":
            raise LabelFileError("it is an animation, not one mask")
        if not chunk.is_ancillary and chunk.kind not in PIXEL_CHUNKS:
            raise LabelFileError(f"its pixels cannot be read without its unknown chunk {chunk.kind!r}")
    nodata = None
    if layout.color_type == GREY:
        transparent_level = png.find(b"tRNS")
        if transparent_level is not None:  # GDAL reads and writes this as the no-data value.
            nodata = int.from_bytes(transparent_level, "big")
    return LabelFile(
        filename=path,
        format="PNG",
        shape=shape,
        dtype=dtype,
        decode=png.decode,
        channels=channels,
        palette=_palette(png),
        resolution=_resolution(png),
        orientation=exif.orientation_in(png.find(b"eXIf")),
        nodata=nodata,
        header=png,
    )


def _palette(png: Png) -> Array | None:
    if png.layout.color_type != INDEXED:
        return None
    colors = png.find(b"PLTE")
    if not colors or len(colors) % 3:
        raise damaged("it has no whole palette")
    return np.frombuffer(colors, UINT8).reshape(-1, 3).copy()


def _resolution(png: Png) -> tuple[float, float] | None:
    data = png.find(b"pHYs")
    if data is None:
        return None
    across, down, unit = struct.unpack(">IIB", data)
    if unit != METRES or across == 0 or down == 0:
        return None
    return across, down


def contents(file: LabelFile) -> Contents:
    png: Png = file.header
    found = {}
    if png.has_trailer:
        found["the bytes after its end"] = Weight.OTHER
    for kind, data in png.chunks:
        is_nodata = kind == b"tRNS" and file.nodata is not None
        is_resolution = kind == b"pHYs" and file.resolution is not None
        if kind in PIXEL_CHUNKS or is_nodata or is_resolution:
            continue
        if kind in PLACE_CHUNKS:
            found[PLACE_CHUNKS[kind]] = Weight.PLACE
        elif kind == SCALE_CHUNK:
            found[VALUE_SCALE] = Weight.MEANING
        elif kind == b"tRNS":
            found[TRANSPARENCY] = Weight.OTHER
        elif kind == b"eXIf":
            found[EXIF_DATA] = Weight.OTHER
        elif kind in TEXT_CHUNKS:
            found[f"its text {_name_of_text(data)!r}"] = Weight.OTHER
        else:
            found[f"its {kind.decode('latin-1')} chunk"] = Weight.OTHER
    return found


def write(path: Path, output: Output) -> None:
    old: Png | None = output.header("PNG")
    array = picture_of(output, "PNG", UINT16)
    palette = output.palette
    was_one_bit = old is not None and output.is_remap and old.layout.depth == 1
    fits_one_bit = output.span[1] <= 1 and array.ndim == 2 and palette is None
    if was_one_bit and fits_one_bit:
        encoded = parse(_encoded_in_one_bit(array))
    else:
        encoded = parse(bytes(imagecodecs.png_encode(array, level=3, filter=imagecodecs.PNG.FILTER.UP)))

    layout = encoded.layout
    palette_chunks = []
    if palette is not None and layout.depth == BYTE_DEPTH:  # The same samples are now read as indices.
        layout = layout._replace(color_type=INDEXED)
        palette_chunks = [Chunk(b"PLTE", palette[:PALETTE_SIZE].tobytes())]
    carried = _carried(old, layout, output)
    # The standard says which chunks come before the palette, and which after it.
    chunks = [layout.chunk()]
    chunks += [chunk for chunk in carried if chunk.kind in ABOUT_COLORS]
    chunks += palette_chunks
    chunks += _transparency(old, layout, output)
    chunks += [chunk for chunk in carried if chunk.kind not in ABOUT_COLORS]
    chunks += [chunk for chunk in encoded.chunks if chunk.kind in (b"IDAT", b"IEND")]
    path.write_bytes(joined(chunks))


def _encoded_in_one_bit(array: Array) -> bytes:
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(array.astype(bool)).save(buffer, "PNG")
    return buffer.getvalue()


def _carried(old: Png | None, layout: Layout, output: Output) -> list[Chunk]:
    """The old chunks that are still true, and new ones for a resolution and an orientation from another format."""
    chunks = []
    if old is not None:
        same_colors = old.layout.color_type == layout.color_type and old.layout.depth == layout.depth
        chunks = [chunk for chunk in old.chunks if _is_still_true(chunk, output, same_colors)]
    kinds = {chunk.kind for chunk in chunks}
    if output.resolution is not None and b"pHYs" not in kinds and min(output.resolution) >= 1:
        across, down = (min(round(number), HIGHEST_RESOLUTION) for number in output.resolution)
        chunks.append(Chunk(b"pHYs", struct.pack(">IIB", across, down, METRES)))
    if output.orientation != UPRIGHT and b"eXIf" not in kinds:
        chunks.append(Chunk(b"eXIf", exif.with_orientation(output.orientation)))
    return chunks


def _is_still_true(chunk: Chunk, output: Output, same_colors: bool) -> bool:
    """Whether to copy the chunk as it is. ``same_colors`` says that the colour type and the depth have not changed."""
    if chunk.kind in PIXEL_CHUNKS or chunk.kind == b"tRNS":
        return False
    if chunk.kind in PLACE_CHUNKS or chunk.kind == b"pHYs":
        return True
    if not output.is_remap:
        return False
    if chunk.kind in TEXT_CHUNKS:
        return not output.remapped or not may_describe_values(_name_of_text(chunk.data), _text_of(chunk))
    if chunk.is_safe_to_copy or chunk.kind == b"tIME":
        return True
    if chunk.kind in ABOUT_COLORS and chunk.kind != b"sBIT":  # That one says how many bits the values need.
        return same_colors
    return same_colors and not output.remapped


def _name_of_text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode("latin-1")


def _text_of(chunk: Chunk) -> str:
    """As much of a text chunk's text as is ever searched. A text that cannot be inflated is taken as empty."""
    text = chunk.data.partition(b"\0")[2]
    is_deflated = chunk.kind == b"zTXt"
    if chunk.kind == b"zTXt":
        text = text[1:]  # The method of compression comes first.
    elif chunk.kind == b"iTXt":
        is_deflated = text[:1] == b"\1"
        text = text[2:].split(b"\0", 2)[-1]  # After the method come the language and the name in that language.
    if is_deflated:
        try:
            text = zlib.decompressobj().decompress(text, LONGEST_SEARCH)
        except zlib.error:
            return ""
    return text.decode("latin-1")


def _transparency(old: Png | None, layout: Layout, output: Output) -> list[Chunk]:
    """The tRNS chunk, if there is one: a grey no-data level, a transparent colour, or an alpha for each index."""
    if layout.color_type == GREY:
        if output.nodata is None or not 0 <= output.nodata < 2**layout.depth:
            return []
        return [Chunk(b"tRNS", struct.pack(">H", output.nodata))]
    if old is None or not output.is_remap or old.layout.color_type != layout.color_type:
        return []
    data = old.find(b"tRNS")
    if data is None:
        return []
    if layout.color_type == INDEXED:
        assert output.palette is not None
        alphas = np.frombuffer(data + OPAQUE * PALETTE_SIZE, UINT8)  # An index that it does not list is opaque.
        return [Chunk(b"tRNS", output.moved_entries(alphas, len(output.palette)).tobytes())]
    if output.remapped:
        return []
    return [Chunk(b"tRNS", data)]
