"""The orientation in a picture's EXIF data."""

from __future__ import annotations

from remaplabels.formats.labelfile import UPRIGHT

ORIENTATION = 274  # the code of the tag, which EXIF has from TIFF
ORIENTATIONS = range(1, 9)  # its valid values: four turns, each mirrored or not
JPEG_PREFIX = b"Exif\0\0"


def orientation_in(data: bytes | None) -> int:
    if not data:
        return UPRIGHT
    from PIL import Image

    exif = Image.Exif()
    try:
        exif.load(data)
    except SyntaxError:  # Viewers show such a picture upright, and its pixels are sound.
        return UPRIGHT
    return valid_orientation(exif.get(ORIENTATION, UPRIGHT))


def valid_orientation(tag_value: int) -> int:
    """The value of an orientation tag. Viewers take any that is not valid for upright."""
    if tag_value in ORIENTATIONS:
        return int(tag_value)
    return UPRIGHT


def with_orientation(orientation: int) -> bytes:
    """EXIF data that holds only this orientation, as a PNG stores it."""
    from PIL import Image

    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    return exif.tobytes().removeprefix(JPEG_PREFIX)
