"""The tags of a TIFF, by what they are about."""

from __future__ import annotations

from typing import NamedTuple

DESCRIPTION, ORIENTATION, SOFTWARE = 270, 274, 305
RESOLUTION = {282, 283, 296}
GDAL_METADATA, GDAL_NODATA = 42112, 42113
GEO = {33550, 33922, 34264, 34735, 34736, 34737, 50844}  # scale, ties, matrix, keys, numbers, text, RPC
POSITION = {286, 287, 33920}  # of the page across and down, and Intergraph's matrix
IMAGEJ_COUNTS, IMAGEJ_DATA = 50838, 50839

# These say how the pixels are stored, so the writer makes its own.
STORAGE = {
    *(254, 255, 256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 284, 292, 293, 297, 317, 320, 322, 323, 324, 325),
    *(330, 338, 339, 347, 529, 530, 531, 532, 32997, 32998, 50674),
}
POINTERS = {400, 34665, 34853, 40965}  # to other places in the file, such as EXIF's directory
ABOUT_VALUES = {280, 281, 290, 291, 301, 340, 341}  # ranges and response curves
ABOUT_COLORS = {318, 319, 34675}  # true while the channels stay


class Tag(NamedTuple):
    """As tifffile takes an extra tag. Its bytes are in the order of the file that it came from."""

    code: int
    datatype: int
    length: int
    data: bytes
    first_page_only: bool = True

    @property
    def text(self) -> bytes:
        return self.data.rstrip(b"\0")


def text_tag(code: int, text: bytes) -> Tag:
    ascii_type = 2
    return Tag(code, ascii_type, len(text) + 1, text + b"\0")
