"""PNG, GIF, BMP and JPEG. Pillow reads headers and palettes; imagecodecs keeps all 16 bits, and is faster."""

from __future__ import annotations

import contextlib
import io
import os
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import BmpImagePlugin, GifImagePlugin, Image, JpegImagePlugin, PngImagePlugin

from remaplabels.containers import palette_of
from remaplabels.dtypes import UINT8, Array, holds
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output

# Called directly, as Image.open refuses a 20,000 x 20,000 map. LabelFile has limits of its own.
READERS = (
    PngImagePlugin.PngImageFile,
    JpegImagePlugin.JpegImageFile,
    GifImagePlugin.GifImageFile,
    BmpImagePlugin.BmpImageFile,
)
PNG_SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type
PNG_END = b"IEND"
DEFLATE_RATIO = 1032  # the most that deflate can shrink anything
ORIENTATION = 274


def read(path: str) -> LabelFile:
    with open(path, "rb") as file:
        start = file.read(30)
        image = _open(file)
        depth, samples = 8, len(image.getbands())
        if image.format == "PNG":
            depth, samples = start[24], PNG_SAMPLES[start[25]]
            if image.width * image.height * samples * depth > 8 * DEFLATE_RATIO * os.path.getsize(path):
                raise LabelFileError(f"it declares {image.width} x {image.height} pixels, more than it can hold")
        elif image.mode == "1":
            (depth,) = struct.unpack_from("<H", start, 28 if start[14] != 12 else 24)
        if getattr(image, "is_animated", False):
            raise LabelFileError("it is an animation, not one mask")
        palette = _palette(image)
    shape = (image.height, image.width, *[samples] * (samples > 1))

    def decode() -> Iterator[Piece]:
        with open(path, "rb", buffering=0) as file:
            yield (0,) * len(shape), _decode(file.read(), depth, shape, palette is not None)

    return LabelFile(
        path,
        str(image.format),
        shape,
        np.dtype("uint16") if depth == 16 else UINT8,
        decode,
        channels=samples > 1,
        palette=palette,
        lossy=image.format == "JPEG",
        rotated="exif" in image.info and _orientation(image.info["exif"]) > 1,
        header=depth,
    )


def _open(file: BinaryIO) -> Any:
    for reader in READERS:  # by content, as a JPEG that is renamed .png is still lossy
        file.seek(0)
        with contextlib.suppress(SyntaxError):
            return reader(file)
    raise LabelFileError("it is damaged, or is no PNG, JPEG, GIF or BMP")


def _orientation(data: bytes) -> int:
    exif = Image.Exif()
    exif.load(data)  # getexif would decode a PNG's pixels
    return int(exif.get(ORIENTATION, 1))


def _palette(image: Any) -> Array | None:
    """From the header alone, where getpalette would decode the pixels."""
    if image.mode != "P":
        return None
    pixel = Image.new("P", (1, 1))
    mode, colors = image.palette.getdata()
    pixel.putpalette(colors, mode)
    return palette_of(pixel)


def _decode(data: bytes, depth: int, shape: tuple[int, ...], indexed: bool) -> Array:
    png = data.startswith(b"\x89PNG")
    if png and data.rfind(PNG_END) < 0:
        raise LabelFileError("it is truncated")
    if png and depth >= 8 and not indexed:
        samples = imagecodecs.png_decode(data).reshape(*shape[:2], -1)  # a tRNS chunk adds a channel
        return np.asarray(samples[..., : shape[2]] if len(shape) > 2 else samples[..., 0])
    image = _open(io.BytesIO(data))
    if image.mode == "1" and depth > 1:  # Pillow takes any black and white BMP for 1 bit deep
        return np.asarray(imagecodecs.bmp_decode(data, asrgb=True)[..., 0] > 0).view(UINT8)
    array = np.array(image, UINT8)
    return array // (255 // (2**depth - 1)) if depth in (2, 4) and not indexed else array  # Pillow scales them up


def write(file: BinaryIO, output: Output, name: str) -> None:
    format = name.rpartition(".")[2].upper()
    array, palette = output.array, output.palette
    array = array[..., 0] if output.channels and array.shape[-1] == 1 else array
    if array.ndim != 2 + (output.channels and output.shape[-1] > 1):
        raise LabelFileError(f"{format} holds one 2D mask, not shape {array.shape}")
    if array.ndim == 3 and format != "PNG" and (format == "GIF" or array.shape[2] != 3):
        raise LabelFileError(f"{format} cannot keep {array.shape[2]} channels exactly: use .png")
    deepest = np.dtype("uint16") if format == "PNG" else UINT8
    if not holds(deepest, *output.span):
        raise LabelFileError(f"{format} cannot hold labels {output.span[0]}..{output.span[1]}: use .tif or .npy")
    dtype = deepest if output.span[1] > 255 or (array.dtype == deepest and palette is None) else UINT8
    array = np.ascontiguousarray(array, dtype)
    one_bit = output.header(format) == 1 and output.span[1] <= 1 and array.ndim == 2 and format != "GIF"
    if format == "PNG" and palette is None and not one_bit:
        file.write(imagecodecs.png_encode(array, level=3, filter=imagecodecs.PNG.FILTER.UP))
        return
    image = Image.fromarray(array.astype(bool) if one_bit and palette is None else array)
    if palette is not None:  # padded, or Pillow would misread its own two-colour BMP
        image.putpalette(palette[:256].tobytes().ljust(768 * (format == "BMP"), b"\0"))
    image.save(file, format, optimize=False)  # or a GIF's indices would be renumbered
