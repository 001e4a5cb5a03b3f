"""Choosing the label among the arrays of a file that holds several."""

from __future__ import annotations

import re
from collections.abc import Sequence

from remaplabels.errors import LabelFileError
from remaplabels.text import listed

DEFAULT_KEY = "label"
LABEL_WORD = re.compile(r"labels?|masks?|segs?|segmentations?|targets?|annotations?|gts?|truth|y", re.IGNORECASE)


def choose_key(names: Sequence[str], key: str | None) -> str:
    """
    >>> choose_key(["imgs", "gts", "spacing"], None)
    'gts'
    """
    if key is not None:
        if key not in names:
            raise LabelFileError(f"it has no array named {key!r}, only {listed(names)}")
        return key
    if not names:
        raise LabelFileError("it holds no array")
    labels = names if len(names) == 1 else [name for name in names if _is_named_like_a_label(name)]
    if len(labels) != 1:
        raise LabelFileError(f"any of {listed(labels or names)} could be the label: say which with key= or --key")
    return labels[0]


def _is_named_like_a_label(name: str) -> bool:
    return any(LABEL_WORD.fullmatch(word) for word in re.split(r"[\W_\d]+", name))
