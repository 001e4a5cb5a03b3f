"""What a file holds besides its pixels.

A rewrite is judged by listing this for the original and for the new file. Whatever the new one lacks was dropped,
so a writer cannot forget something in silence.
"""

from __future__ import annotations

import enum

from remaplabels.formats import placement
from remaplabels.formats.labelfile import UPRIGHT, LabelFile


class Weight(enum.Enum):
    PLACE = "where its labels lie"
    MEANING = "what its labels mean"
    OTHER = "neither"


Contents = dict[str, Weight]
NO_DATA_VALUE = "its no-data value"
MASK_BAND = "its mask band"
POSITION = "its position and spacing"


def common_contents(file: LabelFile) -> Contents:
    """What has the same name in every format that can hold it."""
    place = file.place
    candidates = [
        (POSITION, Weight.PLACE, place.says_something),
        ("its coordinate system", Weight.PLACE, place.crs is not None),
        ("its ground control points", Weight.PLACE, place.by_control_points),
        ("its orientation tag", Weight.PLACE, file.orientation != UPRIGHT),
        (MASK_BAND, Weight.MEANING, file.validity is not None),
        ("its layers", Weight.MEANING, file.layers > 1),
        (NO_DATA_VALUE, Weight.OTHER, file.nodata is not None),
        ("its resolution", Weight.OTHER, file.resolution is not None),
        ("its palette", Weight.OTHER, file.palette is not None),
        ("the names of its values", Weight.OTHER, bool(file.names)),
    ]
    return {name: weight for name, weight, present in candidates if present}


def lies_elsewhere(old: LabelFile, new: LabelFile) -> bool:
    if old.place.affine is None or new.place.affine is None:
        return False
    return not placement.agree(old.place.affine, new.place.affine, len(new.space))
