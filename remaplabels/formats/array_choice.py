"""Choosing the label among the arrays of a file that holds several."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from remaplabels.errors import LabelFileError
from remaplabels.formats.notes import words_of
from remaplabels.formats.output import Output
from remaplabels.text import listed

DEFAULT_KEY = "label"
LABEL_WORD = re.compile(r"labels?|masks?|segs?|segmentations?|targets?|annotations?|gts?|truth|y")
# Words that mark a mask as something other than the label, as in "valid_mask".
OTHER_MASK_WORD = re.compile(r"valid|ignore|loss|weights?|fov|roi|cloud|nodata|names")


class MissingKeyError(LabelFileError):
    """The file has no array of the name that was asked for."""


def choose_key(dims: Mapping[str, int], key: str | None) -> str:
    """The name of the array to read. ``dims`` has the number of axes of each array in the file.

    An array of one axis, such as a spacing, is a candidate only if none has more.

    >>> choose_key({"imgs": 3, "gts": 3, "y": 1}, None)
    'gts'
    """
    if key is not None:
        if key not in dims:
            raise MissingKeyError(f"it has no array named {key!r}, only {listed(list(dims))}")
        return key
    if not dims:
        raise LabelFileError("it holds no array")
    candidates = [name for name, axis_count in dims.items() if axis_count > 1]
    if not candidates:
        candidates = list(dims)
    if len(candidates) == 1:
        return candidates[0]
    named_like_labels = [name for name in candidates if _is_named_like_a_label(name)]
    if len(named_like_labels) == 1:
        return named_like_labels[0]
    if named_like_labels:
        candidates = named_like_labels
    raise LabelFileError(f"any of {listed(candidates)} could be the label: say which with key= or --key")


def key_to_write(output: Output, present: Sequence[str]) -> str:
    """The name of the array to write, in a file that has the arrays ``present``.

    An array is replaced only if it was asked for, or is the label that ``like`` stands for, or is the only one.
    """
    if output.key is not None:
        return output.key
    if output.like is not None and output.like.key is not None:
        like_is_a_label = output.is_remap or _is_named_like_a_label(output.like.key)
        if like_is_a_label:
            return output.like.key
    if DEFAULT_KEY in present and len(present) > 1:
        raise LabelFileError(f"it has an array named {DEFAULT_KEY!r} already: say which to write with key=")
    return DEFAULT_KEY


def _is_named_like_a_label(name: str) -> bool:
    words = words_of(name)
    return any(map(LABEL_WORD.fullmatch, words)) and not any(map(OTHER_MASK_WORD.fullmatch, words))
