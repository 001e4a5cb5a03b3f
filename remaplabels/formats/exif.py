"""The orientation in a picture's EXIF data."""

from __future__ import annotations

from remaplabels.formats.labelfile import UPRIGHT

ORIENTATION = 274
ORIENTATIONS = range(1, 9)
JPEG_PREFIX = b"Exif\0\0"


def orientation_in(data: bytes | None) -> int:
    if not data:
        return UPRIGHT
    from PIL import Image

    exif = Image.Exif()
    try:
        exif.load(data)
    except SyntaxError:  # viewers show such a picture upright, and its pixels are sound
        return UPRIGHT
    orientation = exif.get(ORIENTATION, UPRIGHT)
    return int(orientation) if orientation in ORIENTATIONS else UPRIGHT


def with_orientation(orientation: int) -> bytes:
    from PIL import Image

    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    return exif.tobytes().removeprefix(JPEG_PREFIX)
