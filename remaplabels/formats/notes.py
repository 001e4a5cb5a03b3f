"""Telling whether a free-form note in a file may describe its values, and so be made false by a remap."""

from __future__ import annotations

import re

VALUE_WORD = re.compile(r"class(es)?|labels?|legend|categor(y|ies)|flag|palette|lut|colou?rs?|names|min|max|ignore")
# As in "1=water", and as in "water: 1".
NUMBER_THEN_NAME = re.compile(r"""(?:^|[\s,;{"'])\d+["']?\s*[:=]\s*["']?[^\W\d]""")
NAME_THEN_NUMBER = re.compile(r"""[^\W\d]["']?\s*[:=]\s*\d+\s*(?:$|[,;}\n])""")
LONGEST_SEARCH = 2**16  # characters of a note that are searched


def words_of(name: str) -> list[str]:
    """The words of a name in any style, in lower case.

    >>> words_of("numClasses_2/raw")
    ['num', 'classes', 'raw']
    """
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def may_describe_values(name: str, text: str) -> bool:
    """Whether the note's name speaks of classes, or its text pairs numbers with names.

    >>> may_describe_values("CLASS_1", "water"), may_describe_values("Note", "1=water, 2=forest")
    (True, True)
    >>> may_describe_values("Date", "2026-01-02 10:30"), may_describe_values("Note", "version: 2")
    (False, False)
    """
    if any(VALUE_WORD.fullmatch(word) for word in words_of(name)):
        return True
    text = text[:LONGEST_SEARCH]
    if NUMBER_THEN_NAME.search(text):
        return True
    return len(NAME_THEN_NUMBER.findall(text)) > 1  # One alone is more likely a setting than a list of classes.
