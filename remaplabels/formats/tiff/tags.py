"""The tags of a TIFF, by what they are about."""

from __future__ import annotations

from typing import NamedTuple

from remaplabels.formats import exif

DESCRIPTION = 270
ORIENTATION = exif.ORIENTATION
X_RESOLUTION = 282
Y_RESOLUTION = 283
RESOLUTION_UNIT = 296
SOFTWARE = 305
GDAL_METADATA = 42112
GDAL_NODATA = 42113
IMAGEJ_COUNTS = 50838
IMAGEJ_DATA = 50839

RESOLUTION = {X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT}
GEO = {33550, 33922, 34264, 34735, 34736, 34737, 50844}  # scale, ties, matrix, keys, numbers, text, RPC
POSITION = {286, 287, 33920}  # of the page across and down, and Intergraph's matrix

# These say how the pixels are stored, so the writer makes its own.
STORAGE = {
    *(254, 255, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 284, 292, 293, 297, 317, 320, 322, 323, 324, 325),
    *(330, 338, 339, 347, 529, 530, 531, 532, 32997, 32998, 50674),
}
POINTERS = {400, 34665, 34853, 40965}  # to other places in the file, such as EXIF's directory
ABOUT_VALUES = {280, 281, 290, 291, 301, 340, 341}  # ranges and response curves
ABOUT_COLORS = {318, 319, 34675}  # true while the channels stay

# The types of a tag's data.
ASCII = 2
SHORT = 3
FRACTION_FORMATS = {5: "I", 10: "i"}  # for each type of fraction, how struct spells its two numbers


class Tag(NamedTuple):
    """A tag in the form that tifffile writes. Its data has the byte order of the file that it came from."""

    code: int
    datatype: int
    length: int  # in items of that type
    data: bytes
    first_page_only: bool = True

    @property
    def text(self) -> bytes:
        return self.data.rstrip(b"\0")


def text_tag(code: int, text: bytes) -> Tag:
    return Tag(code, datatype=ASCII, length=len(text) + 1, data=text + b"\0")
