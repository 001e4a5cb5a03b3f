"""PNG. We read its chunks, as no library gives them all or verifies them all, and libpng decodes the pixels."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np
from zlib_ng import zlib_ng

from remaplabels.dtypes import UINT8, UINT16, Array
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats import exif
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import OtherFormatError, damaged
from remaplabels.formats.file_types import PNG_SIGNATURE
from remaplabels.formats.labelfile import UPRIGHT, LabelFile
from remaplabels.formats.notes import may_describe_values
from remaplabels.formats.output import Output
from remaplabels.formats.planes import picture_of

GREY, INDEXED = 0, 3  # colour types
SAMPLES = {GREY: 1, 2: 3, INDEXED: 1, 4: 2, 6: 4}
DEPTHS = (1, 2, 4, 8, 16)
DEFLATE_RATIO = 1032  # the most that deflate can shrink anything
METRES = 1  # as the unit of pHYs
OPAQUE = 255

PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"IDAT", b"IEND"}
PLACE_CHUNKS = {b"sCAL": "its pixel spacing", b"oFFs": "its offset"}
ABOUT_COLORS = {b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"sBIT"}  # true while the colour type and depth stay
TEXT_CHUNKS = {b"tEXt", b"zTXt", b"iTXt"}
SCALE = b"pCAL"


class Chunk(NamedTuple):
    kind: bytes
    data: bytes

    def packed(self) -> bytes:
        checksum = zlib_ng.crc32(self.data, zlib_ng.crc32(self.kind))
        return b"".join([struct.pack(">I", len(self.data)), self.kind, self.data, struct.pack(">I", checksum)])

    @property
    def is_ancillary(self) -> bool:
        return self.kind[:1].islower()

    @property
    def is_safe_to_copy(self) -> bool:
        """Whether the standard says that it stays true when the pixels change."""
        return self.kind[3:].islower()


class Layout(NamedTuple):
    """The IHDR chunk."""

    width: int
    height: int
    depth: int
    color_type: int
    compression: int
    filtering: int
    interlacing: int

    def chunk(self) -> Chunk:
        return Chunk(b"IHDR", struct.pack(">IIBBBBB", *self))


class Png(NamedTuple):
    layout: Layout
    chunks: list[Chunk]
    has_trailer: bool  # bytes after its end
    bare: bytes | None  # the whole file, if it has no chunks but its header, its pixels and its end

    def find(self, kind: bytes) -> bytes | None:
        for chunk in self.chunks:
            if chunk.kind == kind:
                return chunk.data
        return None

    def decode(self, at_once: bool) -> Iterator[Piece]:
        """libpng is given the bare samples. It would turn a palette into colours, and transparency into a channel."""
        array = imagecodecs.png_decode(self.bare or self._as_bare())
        depth = self.layout.depth
        if depth < 8:
            array //= 255 // (2**depth - 1)  # libpng stretches them to a byte
        yield (0,) * array.ndim, array

    def _as_bare(self) -> bytes:
        layout = self.layout
        if layout.color_type == INDEXED:
            layout = layout._replace(color_type=GREY)
        pixels = Chunk(b"IDAT", b"".join(chunk.data for chunk in self.chunks if chunk.kind == b"IDAT"))
        return _joined([layout.chunk(), pixels, Chunk(b"IEND", b"")])


def parse(data: bytes) -> Png:
    chunks: list[Chunk] = []
    position = len(PNG_SIGNATURE)
    while not chunks or chunks[-1].kind != b"IEND":
        length = int.from_bytes(data[position : position + 4], "big")
        end = position + 8 + length
        if end + 4 > len(data):
            raise damaged("it ends before its last chunk")
        chunk = Chunk(data[position + 4 : position + 8], data[position + 8 : end])
        if zlib_ng.crc32(chunk.data, zlib_ng.crc32(chunk.kind)) != int.from_bytes(data[end : end + 4], "big"):
            raise damaged(f"the checksum of its {chunk.kind.decode('latin-1')} chunk is wrong")
        chunks.append(chunk)
        position = end + 4
    if chunks[0].kind != b"IHDR":
        raise damaged("it does not start with its header")
    layout = Layout(*struct.unpack(">IIBBBBB", chunks[0].data))
    if layout.color_type not in SAMPLES or layout.depth not in DEPTHS:
        raise damaged("its header has no valid colour type or depth")
    is_bare = {chunk.kind for chunk in chunks[1:-1]} == {b"IDAT"} and not chunks[-1].data
    return Png(layout, chunks, position < len(data), data if is_bare else None)


def read(path: str, key: str | None) -> LabelFile:
    with open(path, "rb", buffering=0) as file:
        data = file.read()
    if not data.startswith(PNG_SIGNATURE):
        raise OtherFormatError("it is no PNG")
    png = parse(data)
    width, height, depth, color_type = png.layout[:4]
    samples = SAMPLES[color_type]
    if width * height * samples * depth > 8 * DEFLATE_RATIO * len(data):
        raise LabelFileError(f"it declares {width} x {height} pixels, more than it can hold")
    shape = (height, width, samples) if samples > 1 else (height, width)
    dtype = UINT16 if depth == 16 else UINT8
    if png.bare and color_type != INDEXED:
        return LabelFile(path, "PNG", shape, dtype, png.decode, channels=samples > 1, header=png)
    for chunk in png.chunks:
        if chunk.kind == b"acTL":
            raise LabelFileError("it is an animation, not one mask")
        if not chunk.is_ancillary and chunk.kind not in PIXEL_CHUNKS:
            raise LabelFileError(f"its pixels cannot be read without its unknown chunk {chunk.kind!r}")

    transparent = png.find(b"tRNS") if color_type == GREY else None
    return LabelFile(
        path,
        "PNG",
        shape,
        dtype,
        png.decode,
        channels=samples > 1,
        palette=_palette(png),
        resolution=_resolution(png),
        orientation=exif.orientation_in(png.find(b"eXIf")),
        nodata=None if transparent is None else int.from_bytes(transparent, "big"),  # as GDAL reads and writes it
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
    return (across, down) if unit == METRES and across and down else None


def contents(file: LabelFile) -> Contents:
    png: Png = file.header
    found = {"the bytes after its end": Weight.OTHER} if png.has_trailer else {}
    for kind, data in png.chunks:
        if kind in PLACE_CHUNKS:
            found[PLACE_CHUNKS[kind]] = Weight.PLACE
        elif kind == SCALE:
            found["the scale of its values"] = Weight.MEANING
        elif kind == b"tRNS":
            if file.nodata is None:
                found["its transparency"] = Weight.OTHER
        elif kind == b"eXIf":
            found["its EXIF data"] = Weight.OTHER
        elif kind in TEXT_CHUNKS:
            found[f"its text {_name_and_text(data)[0]!r}"] = Weight.OTHER
        elif kind not in PIXEL_CHUNKS and not (kind == b"pHYs" and file.resolution):
            found[f"its {kind.decode('latin-1')} chunk"] = Weight.OTHER
    return found


def write(path: Path, output: Output) -> None:
    old: Png | None = output.header("PNG")
    array, palette = picture_of(output, "PNG", UINT16), output.palette
    one_bit = old is not None and output.is_remap and old.layout.depth == 1 and output.span[1] <= 1
    if one_bit and array.ndim == 2 and palette is None:
        from PIL import Image

        buffer = io.BytesIO()
        Image.fromarray(array.astype(bool)).save(buffer, "PNG")
        encoded = parse(buffer.getvalue())
    else:
        encoded = parse(bytes(imagecodecs.png_encode(array, level=3, filter=imagecodecs.PNG.FILTER.UP)))

    layout, colors = encoded.layout, []
    if palette is not None and layout.depth == 8:  # the same samples, now read as indices
        layout = layout._replace(color_type=INDEXED)
        colors = [Chunk(b"PLTE", palette[:256].tobytes())]
    carried = _carried(old, layout, output)
    pixels = [chunk for chunk in encoded.chunks if chunk.kind in (b"IDAT", b"IEND")]
    before_palette = [chunk for chunk in carried if chunk.kind in ABOUT_COLORS]
    after_palette = [chunk for chunk in carried if chunk.kind not in ABOUT_COLORS]
    chunks = [layout.chunk(), *before_palette, *colors, *_transparency(old, layout, output), *after_palette, *pixels]
    path.write_bytes(_joined(chunks))


def _carried(old: Png | None, layout: Layout, output: Output) -> list[Chunk]:
    chunks = []
    if old is not None:
        same_colors = (old.layout.color_type, old.layout.depth) == (layout.color_type, layout.depth)
        chunks = [chunk for chunk in old.chunks if _is_still_true(chunk, output, same_colors)]
    kinds = {chunk.kind for chunk in chunks}
    if output.resolution is not None and b"pHYs" not in kinds and min(output.resolution) >= 1:
        across, down = (min(round(number), 2**31 - 1) for number in output.resolution)
        chunks.append(Chunk(b"pHYs", struct.pack(">IIB", across, down, METRES)))
    if output.orientation != UPRIGHT and b"eXIf" not in kinds:
        chunks.append(Chunk(b"eXIf", exif.with_orientation(output.orientation)))
    return chunks


def _is_still_true(chunk: Chunk, output: Output, same_colors: bool) -> bool:
    if chunk.kind in PIXEL_CHUNKS or chunk.kind == b"tRNS":
        return False
    if chunk.kind in PLACE_CHUNKS or chunk.kind == b"pHYs":
        return True
    if not output.is_remap:
        return False
    if chunk.kind in TEXT_CHUNKS:
        return not (output.remapped and may_describe_values(*_name_and_text(chunk.data)))
    if chunk.is_safe_to_copy or chunk.kind == b"tIME":
        return True
    if chunk.kind in ABOUT_COLORS and chunk.kind != b"sBIT":
        return same_colors
    return same_colors and not output.remapped


def _name_and_text(data: bytes) -> tuple[str, str]:
    name, _, text = data.decode("latin-1").partition("\0")
    return name, text.replace("\0", " ")


def _transparency(old: Png | None, layout: Layout, output: Output) -> list[Chunk]:
    if layout.color_type == GREY:
        if output.nodata is None or not 0 <= output.nodata < 2**layout.depth:
            return []
        return [Chunk(b"tRNS", struct.pack(">H", output.nodata))]
    data = old.find(b"tRNS") if old is not None and output.is_remap else None
    if data is None or old is None or old.layout.color_type != layout.color_type:
        return []
    if layout.color_type != INDEXED:
        return [] if output.remapped else [Chunk(b"tRNS", data)]
    assert output.palette is not None
    alphas = np.frombuffer(data + bytes([OPAQUE]) * 256, UINT8)
    return [Chunk(b"tRNS", output.moved_entries(alphas, len(output.palette)).tobytes())]


def _joined(chunks: list[Chunk]) -> bytes:
    return b"".join([PNG_SIGNATURE, *(chunk.packed() for chunk in chunks)])
