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
OTHER_MASK_WORD = re.compile(r"valid|ignore|loss|weights?|fov|roi|cloud|nodata|names")


class MissingKeyError(LabelFileError):
    """The file has no array of the name that was asked for."""


def choose_key(dims: Mapping[str, int], key: str | None) -> str:
    """``dims`` has the number of axes of each array. Those of one, such as a spacing, count only if all are so.

    >>> choose_key({"imgs": 3, "gts": 3, "y": 1}, None)
    'gts'
    """
    if key is not None:
        if key not in dims:
            raise MissingKeyError(f"it has no array named {key!r}, only {listed(list(dims))}")
        return key
    if not dims:
        raise LabelFileError("it holds no array")
    names = [name for name, count in dims.items() if count > 1] or list(dims)
    labels = names if len(names) == 1 else [name for name in names if _is_named_like_a_label(name)]
    if len(labels) != 1:
        raise LabelFileError(f"any of {listed(labels or names)} could be the label: say which with key= or --key")
    return labels[0]


def key_to_write(output: Output, present: Sequence[str]) -> str:
    """It replaces an array only if that was asked for, or is the label that ``like`` stands for, or is the only one."""
    if output.key is not None:
        return output.key
    like = output.like
    if like is not None and like.key is not None and (output.is_remap or _is_named_like_a_label(like.key)):
        return like.key
    if DEFAULT_KEY in present and len(present) > 1:
        raise LabelFileError(f"it has an array named {DEFAULT_KEY!r} already: say which to write with key=")
    return DEFAULT_KEY


def _is_named_like_a_label(name: str) -> bool:
    words = words_of(name)
    return any(map(LABEL_WORD.fullmatch, words)) and not any(map(OTHER_MASK_WORD.fullmatch, words))
