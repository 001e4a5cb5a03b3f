"""GIF, BMP and JPEG, through Pillow."""

from __future__ import annotations

import contextlib
import functools
import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image, JpegImagePlugin

from remaplabels.containers import palette_of
from remaplabels.dtypes import UINT8, Array
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats import exif
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import damaged
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output
from remaplabels.formats.planes import picture_of

# Called directly, as Image.open refuses a 20,000 x 20,000 map. LabelFile has limits of its own.
READERS = (JpegImagePlugin.JpegImageFile, GifImagePlugin.GifImageFile, BmpImagePlugin.BmpImageFile)
INCHES_A_METRE = 1 / 0.0254
BMP_FILE_HEADER, BMP_OLDEST_HEADER, BMP_HEADER_WITH_PROFILE = 14, 12, 124  # bytes
GIF_CANVAS = 6  # where its width and height are
GIF_TRAILER = b";"
# The keys of Pillow's ``info`` that say how the pixels are stored, or that LabelFile has a field for.
STORAGE = {"version", "background", "duration", "loop", "extension", "compression", "dpi", "progressive", "progression"}
NAMES = {"exif": "its EXIF data", "transparency": "its transparency"}


class _Unpadded(io.BytesIO):
    """Raises at its end. Pillow would fill in what is missing, if any module has set LOAD_TRUNCATED_IMAGES."""

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if size and not data:
            raise damaged("its pixels break off")
        return data


def read(path: str, key: str | None) -> LabelFile:
    data = Path(path).read_bytes()
    image = _open(io.BytesIO(data))
    if getattr(image, "is_animated", False):
        raise LabelFileError("it is an animation, not one mask")
    if image.mode == "CMYK":
        raise LabelFileError("its colours are CMYK, in which no label is stored")
    if image.format == "GIF":
        _check_gif(image, data)
    if image.format == "BMP":
        _check_bmp_size(image, data)
        if {"1": 1, "L": 8}.get(image.mode) not in (None, _bmp_depth(data)):
            data = _tinted(data)

    samples = len(image.getbands())
    dpi = image.info.get("dpi", (0, 0))
    return LabelFile(
        path,
        str(image.format),
        (image.height, image.width, samples) if samples > 1 else (image.height, image.width),
        UINT8,
        functools.partial(_decode, data),
        channels=samples > 1,
        palette=_palette(image),
        resolution=(dpi[0] * INCHES_A_METRE, dpi[1] * INCHES_A_METRE) if min(dpi) > 0 else None,
        orientation=exif.orientation_in(image.info.get("exif")),
        lossy=image.format == "JPEG",
        header={"mode": image.mode, **image.info},
    )


def _open(stream: io.BytesIO) -> Any:
    for reader in READERS:
        stream.seek(0)
        with contextlib.suppress(SyntaxError):
            return reader(stream)
    raise LabelFileError("it is damaged, or is no PNG, JPEG, GIF or BMP")


def _check_gif(image: Any, data: bytes) -> None:
    if not data.rstrip(b"\0\r\n").endswith(GIF_TRAILER):
        raise damaged("it has no end")
    canvas = struct.unpack_from("<2H", data, GIF_CANVAS)
    if tuple(image.tile[0][1]) != (0, 0, *canvas):
        raise LabelFileError("its picture does not cover its canvas, so some pixels have no label")


def _check_bmp_size(image: Any, data: bytes) -> None:
    """A width or height that is too small would give the pixels in the wrong rows."""
    decoder, _, offset, arguments = image.tile[0]
    if decoder != "raw":
        return
    row_bytes = arguments[1]
    spare = len(data) - offset - row_bytes * image.height
    has_profile = _bmp_header_size(data) >= BMP_HEADER_WITH_PROFILE
    if spare >= min(row_bytes, 4 * image.height) > 2 and not has_profile:
        raise LabelFileError("it holds more than the pixels that its header declares")


def _bmp_header_size(data: bytes) -> int:
    return int(struct.unpack_from("<I", data, BMP_FILE_HEADER)[0])


def _bmp_depth(data: bytes) -> int:
    within_header = 10 if _bmp_header_size(data) == BMP_OLDEST_HEADER else 14
    return int(struct.unpack_from("<H", data, BMP_FILE_HEADER + within_header)[0])


def _tinted(data: bytes) -> bytes:
    """The BMP with a first colour that is not grey. Pillow takes any grey palette for 8 bits deep, or any two for 1."""
    first_color = BMP_FILE_HEADER + _bmp_header_size(data)
    return b"".join([data[:first_color], b"\1\2\3", memoryview(data)[first_color + 3 :]])


def _palette(image: Any) -> Array | None:
    """From the header alone, where getpalette would decode the pixels."""
    if image.mode != "P" or image.palette is None:
        return None
    pixel = Image.new("P", (1, 1))
    mode, colors = image.palette.getdata()
    pixel.putpalette(colors, mode)
    return palette_of(pixel)


def _decode(data: bytes, at_once: bool) -> Iterator[Piece]:
    image = _open(_Unpadded(data))
    image.load()  # outside NumPy's call, which would take an error for "not an array"
    array = np.array(image, UINT8)
    yield (0,) * array.ndim, array


def contents(file: LabelFile) -> Contents:
    keys = [key for key in file.header if key not in STORAGE and not key.startswith(("jfif", "adobe", "mode"))]
    return {NAMES.get(key, f"its {key}"): Weight.OTHER for key in keys}


def write(path: Path, output: Output) -> None:
    format = path.suffix[1:].upper()
    array, palette = picture_of(output, format, UINT8), output.palette
    if array.ndim == 3 and (format == "GIF" or array.shape[2] != 3):
        raise LabelFileError(f"{format} cannot keep {array.shape[2]} channels exactly: use .png")
    old = (output.header(format) if output.is_remap else None) or {}
    one_bit = format == "BMP" and old.get("mode") == "1" and output.span[1] <= 1 and array.ndim == 2
    image = Image.fromarray(array.astype(bool) if one_bit else array)
    if palette is not None:
        colors = palette[:256].tobytes()
        if format == "BMP":
            colors = colors.ljust(3 * 256, b"\0")  # or Pillow would misread its own two-colour file
        image.putpalette(colors)

    options: dict[str, Any] = {"optimize": False}  # or a GIF's indices would be renumbered
    if output.resolution is not None:
        options["dpi"] = tuple(number / INCHES_A_METRE for number in output.resolution)
    if "comment" in old:
        options["comment"] = old["comment"]
    if "transparency" in old and (transparent := output.own_new_value(old["transparency"])) is not None:
        options["transparency"] = transparent
    image.save(path, format, **options)
