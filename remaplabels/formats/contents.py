"""What a file holds besides its pixels.

A rewrite is judged by listing this for the original and for the new file. Whatever the new one lacks was dropped,
so a writer cannot forget something in silence.
"""

from __future__ import annotations

import enum

from remaplabels.formats import placement
from remaplabels.formats.labelfile import UPRIGHT, LabelFile


class Weight(enum.Enum):
    """What a file loses with one of its contents. The values are the words of a message."""

    PLACE = "where its labels lie"
    MEANING = "what its labels mean"
    OTHER = "neither"


# Each thing that a file holds, in the words by which a message names it.
Contents = dict[str, Weight]

# These must be worded alike in every format, or a rewrite into another format would seem to drop them.
NO_DATA_VALUE = "its no-data value"
MASK_BAND = "its mask band"
POSITION = "its position and spacing"
VALUE_SCALE = "the scale of its values"
EXIF_DATA = "its EXIF data"
TRANSPARENCY = "its transparency"


def common_contents(file: LabelFile) -> Contents:
    """The contents that a ``LabelFile`` has fields for, whatever its format."""
    found = {}
    if file.place.says_something:
        found[POSITION] = Weight.PLACE
    if file.place.crs is not None:
        found["its coordinate system"] = Weight.PLACE
    if file.place.by_control_points:
        found["its ground control points"] = Weight.PLACE
    if file.orientation != UPRIGHT:
        found["its orientation tag"] = Weight.PLACE
    if file.validity is not None:
        found[MASK_BAND] = Weight.MEANING
    if file.layers > 1:
        found["its layers"] = Weight.MEANING
    if file.nodata is not None:
        found[NO_DATA_VALUE] = Weight.OTHER
    if file.resolution is not None:
        found["its resolution"] = Weight.OTHER
    if file.palette is not None:
        found["its palette"] = Weight.OTHER
    if file.names:
        found["the names of its values"] = Weight.OTHER
    return found


def lies_elsewhere(old: LabelFile, new: LabelFile) -> bool:
    if old.place.affine is None or new.place.affine is None:
        return False
    return not placement.agree(old.place.affine, new.place.affine, len(new.space))
