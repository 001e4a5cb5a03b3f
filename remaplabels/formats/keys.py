"""Choosing the label among the arrays of a file that holds several."""

from __future__ import annotations

import re
from collections.abc import Sequence

from remaplabels.errors import LabelFileError
from remaplabels.formats.output import Output
from remaplabels.text import listed

DEFAULT_KEY = "label"
LABEL_WORD = re.compile(r"labels?|masks?|segs?|segmentations?|targets?|annotations?|gts?|truth|y", re.IGNORECASE)


class MissingKeyError(LabelFileError):
    """The file has no array of the name that was asked for."""


def choose_key(names: Sequence[str], key: str | None) -> str:
    """
    >>> choose_key(["imgs", "gts", "spacing"], None)
    'gts'
    """
    if key is not None:
        if key not in names:
            raise MissingKeyError(f"it has no array named {key!r}, only {listed(names)}")
        return key
    if not names:
        raise LabelFileError("it holds no array")
    labels = names if len(names) == 1 else [name for name in names if _is_named_like_a_label(name)]
    if len(labels) != 1:
        raise LabelFileError(f"any of {listed(labels or names)} could be the label: say which with key= or --key")
    return labels[0]


def key_to_write(output: Output, present: Sequence[str]) -> str:
    """The one that was asked for, or else the original's, or else that of the label which is there."""
    if output.key is not None:
        return output.key
    if output.like is not None and output.like.key is not None and _is_label(output.like.key, output):
        return output.like.key
    labels = [name for name in present if _is_named_like_a_label(name)]
    return choose_key(labels, None) if labels else DEFAULT_KEY


def _is_label(key: str, output: Output) -> bool:
    """A prediction must not replace the image that it is like."""
    return output.is_remap or _is_named_like_a_label(key)


def _is_named_like_a_label(name: str) -> bool:
    return any(LABEL_WORD.fullmatch(word) for word in re.split(r"[\W_\d]+", name))
