"""GIF, BMP and JPEG, through Pillow."""

from __future__ import annotations

import contextlib
import functools
import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image, ImageFile, JpegImagePlugin

from remaplabels.containers import palette_of
from remaplabels.dtypes import UINT8, Array
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats import exif
from remaplabels.formats.contents import EXIF_DATA, TRANSPARENCY, Contents, Weight
from remaplabels.formats.damage import damaged
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.notes import may_describe_values
from remaplabels.formats.output import PALETTE_SIZE, Output
from remaplabels.formats.planes import picture_of

# These are called directly, as Image.open refuses a 20,000 x 20,000 map. LabelFile has limits of its own.
READERS = (JpegImagePlugin.JpegImageFile, GifImagePlugin.GifImageFile, BmpImagePlugin.BmpImageFile)
INCHES_A_METRE = 1 / 0.0254

# A BMP has a file header, and then a second header whose size tells its version. All these are in bytes.
BMP_FILE_HEADER = 14
BMP_OLDEST_HEADER = 12
BMP_HEADER_WITH_PROFILE = 124
BMP_DEPTH_AT = 14  # within the second header
BMP_OLDEST_DEPTH_AT = 10
BMP_ROW_STEP = 4  # Rows are padded to a multiple of this.
BMP_PADDING = 2  # Some tools end a file with this much.
BITS_OF_GREY_MODES = {"1": 1, "L": 8}

GIF_CANVAS_AT = 6  # where its width and height are
GIF_TRAILER = b";"

# The keys of Pillow's ``info`` that say how the pixels are stored, or that LabelFile has a field for.
STORAGE = {"version", "background", "duration", "loop", "extension", "compression", "dpi", "progressive", "progression"}
STORAGE_PREFIXES = ("jfif", "adobe", "mode")
CONTENT_NAMES = {"exif": EXIF_DATA, "transparency": TRANSPARENCY}


class _Unpadded(io.BytesIO):
    """A stream that raises at its end. Pillow fills in what is missing, if any module has set LOAD_TRUNCATED_IMAGES."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._length = len(data)

    def read(self, size: int | None = -1) -> bytes:
        if self.tell() >= self._length:  # Even for a size of 0: Pillow may ask for no more than is left.
            raise damaged("its pixels break off")
        return super().read(size)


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
        if _would_be_misread(image, data):
            data = _tinted(data)

    shape: tuple[int, ...] = (image.height, image.width)
    samples = len(image.getbands())
    if samples > 1:
        shape = (*shape, samples)
    resolution = None
    dpi_across, dpi_down = image.info.get("dpi", (0, 0))
    if min(dpi_across, dpi_down) > 0:
        resolution = (dpi_across * INCHES_A_METRE, dpi_down * INCHES_A_METRE)
    return LabelFile(
        filename=path,
        format=str(image.format),
        shape=shape,
        dtype=UINT8,
        decode=functools.partial(_decode, data),
        channels=samples > 1,
        palette=_palette(image),
        resolution=resolution,
        orientation=exif.orientation_in(image.info.get("exif")),
        lossy=image.format == "JPEG",
        header={"mode": image.mode, **image.info},
    )


def _open(stream: io.BytesIO) -> ImageFile.ImageFile:
    for reader in READERS:
        stream.seek(0)
        with contextlib.suppress(SyntaxError):
            return reader(stream)
    raise LabelFileError("it is damaged, or is no PNG, JPEG, GIF or BMP")


def _check_gif(image: ImageFile.ImageFile, data: bytes) -> None:
    if not data.rstrip(b"\0\r\n").endswith(GIF_TRAILER):
        raise damaged("it has no end")
    width, height = struct.unpack_from("<2H", data, GIF_CANVAS_AT)
    _, extents, _, _ = image.tile[0]
    if extents != (0, 0, width, height):
        raise LabelFileError("its picture does not cover its canvas, so some pixels have no label")


def _check_bmp_size(image: ImageFile.ImageFile, data: bytes) -> None:
    """A width or height that is too small would put the pixels in the wrong rows, and leave bytes to spare."""
    decoder, _, offset, arguments = image.tile[0]
    if decoder != "raw":
        return
    if _bmp_header_size(data) >= BMP_HEADER_WITH_PROFILE:  # A colour profile may follow the pixels.
        return
    _, row_bytes, _ = cast(tuple[str, int, int], arguments)
    spare = len(data) - offset - row_bytes * image.height
    least_misfit = min(row_bytes, BMP_ROW_STEP * image.height)  # one more row, or one more step in each
    if spare >= least_misfit > BMP_PADDING:
        raise LabelFileError("it holds more than the pixels that its header declares")


def _bmp_header_size(data: bytes) -> int:
    return int(struct.unpack_from("<I", data, BMP_FILE_HEADER)[0])


def _would_be_misread(image: ImageFile.ImageFile, data: bytes) -> bool:
    """Pillow takes a BMP with any grey palette for 8 bits deep, and one in black and white for 1, whatever it says."""
    if image.mode not in BITS_OF_GREY_MODES:
        return False
    depth_at = BMP_DEPTH_AT
    if _bmp_header_size(data) == BMP_OLDEST_HEADER:
        depth_at = BMP_OLDEST_DEPTH_AT
    depth: int = struct.unpack_from("<H", data, BMP_FILE_HEADER + depth_at)[0]
    return depth != BITS_OF_GREY_MODES[image.mode]


def _tinted(data: bytes) -> bytes:
    """The BMP with a first colour that is not grey, so that Pillow reads its indices at their true depth."""
    first_color = BMP_FILE_HEADER + _bmp_header_size(data)
    return b"".join([data[:first_color], b"\1\2\3", memoryview(data)[first_color + 3 :]])


def _palette(image: ImageFile.ImageFile) -> Array | None:
    """The palette from the header alone. The image's own ``getpalette`` would decode its pixels."""
    if image.mode != "P" or image.palette is None:
        return None
    pixel = Image.new("P", (1, 1))
    mode, colors = image.palette.getdata()
    pixel.putpalette(colors, mode)
    return palette_of(pixel)


def _decode(data: bytes, at_once: bool) -> Iterator[Piece]:
    image = _open(_Unpadded(data))
    image.load()  # Inside NumPy's call, an error would be taken to mean that it is no array.
    array = np.array(image, UINT8)
    yield (0,) * array.ndim, array


def contents(file: LabelFile) -> Contents:
    found = {}
    for key in file.header:
        if key not in STORAGE and not key.startswith(STORAGE_PREFIXES):
            found[CONTENT_NAMES.get(key, f"its {key}")] = Weight.OTHER
    return found


def write(path: Path, output: Output) -> None:
    format = path.suffix[1:].upper()
    array = picture_of(output, format, UINT8)
    if array.ndim == 3 and (format == "GIF" or array.shape[2] != 3):
        raise LabelFileError(f"{format} cannot keep {array.shape[2]} channels exactly: use .png")
    old_info = {}
    if output.is_remap and output.header(format) is not None:
        old_info = output.header(format)

    was_one_bit = format == "BMP" and old_info.get("mode") == "1"
    if was_one_bit and output.span[1] <= 1 and array.ndim == 2:
        array = array.astype(bool)
    image = Image.fromarray(array)
    palette = output.palette
    if palette is not None:
        colors = palette[:PALETTE_SIZE].tobytes()
        if format == "BMP":
            colors = colors.ljust(3 * PALETTE_SIZE, b"\0")  # Pillow would misread its own file of two colours.
        image.putpalette(colors)

    options: dict[str, object] = {"optimize": False}  # Optimizing would renumber a GIF's indices.
    if output.resolution is not None:
        options["dpi"] = tuple(number / INCHES_A_METRE for number in output.resolution)
    if "comment" in old_info:
        is_false_now = output.remapped and may_describe_values("", old_info["comment"].decode("latin-1"))
        if not is_false_now:
            options["comment"] = old_info["comment"]
    if "transparency" in old_info:
        transparent = output.own_new_value(old_info["transparency"])
        if transparent is not None:
            options["transparency"] = transparent
    image.save(path, format, **options)
