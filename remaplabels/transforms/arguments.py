"""Checking arguments at construction, so that a mistake does not wait for a worker.

Throughout, ``what`` is how an error refers to the argument.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any, TypeVar

Word = TypeVar("Word", bound=str)

LOWEST_LABEL = -(2**63)  # that of int64
HIGHEST_LABEL = 2**64 - 1  # that of uint64
TOLERANCE_LIMIT = 0.5  # from here on, a float would be near enough to two whole numbers


def whole(value: object, what: str) -> int:
    """Read an integer of any type, a whole float or a string of digits. It must fit 64 bits."""
    number = _as_int(value, what)
    if not LOWEST_LABEL <= number <= HIGHEST_LABEL:
        raise ValueError(f"{what} must fit 64 bits, and {number} does not")
    return number


def optional_whole(value: object, what: str) -> int | None:
    if value is None:
        return None
    return whole(value, what)


def whole_key(key: object) -> int:
    """Read a key of a mapping, which JSON makes a string. One that no dtype holds is allowed, and matches nothing."""
    return _as_int(key, "a key")


def _as_int(value: Any, what: str) -> int:
    try:
        if isinstance(value, str) or value == int(value):
            return int(value)
        return operator.index(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{what} must be a whole number, not {value!r}") from None


def whole_mapping(mapping: object) -> dict[int, int]:
    """A copy of a mapping from values to values, with each as a plain ``int``."""
    if not isinstance(mapping, Mapping):
        raise TypeError(f"the mapping must be a dict such as {{4: 3}}, not {type(mapping).__name__}")
    types = {*map(type, mapping), *map(type, mapping.values())}
    if types <= {int}:  # a mapping of instance ids can be long, and this is much quicker than the loop
        return dict(mapping)
    result: dict[int, int] = {}
    for key, value in mapping.items():
        new_value = whole(value, "a target")
        if result.setdefault(whole_key(key), new_value) != new_value:
            raise ValueError(f"the mapping has two targets for {key}")
    return result


def checked_tolerance(tolerance: float) -> float:
    if not 0 <= tolerance < TOLERANCE_LIMIT:
        raise ValueError(f"tolerance must be at least 0 and below {TOLERANCE_LIMIT}, not {tolerance}")
    return tolerance


def choice(value: Word, what: str, *words: str) -> Word:
    """Check that ``value`` is one of ``words``."""
    if isinstance(value, str) and value in words:
        return value
    raise ValueError(f"{what} must be {_alternatives(words)}, not {value!r}")


def choice_or_label(value: object, what: str, *words: str) -> str | int:
    """Check that ``value`` is one of ``words``, or a whole number."""
    if isinstance(value, str) and value in words:
        return value
    if isinstance(value, str | bool):
        raise ValueError(f"{what} must be {_alternatives(words)} or a label, not {value!r}")
    return whole(value, what)


def _alternatives(words: tuple[str, ...]) -> str:
    return " or ".join(map(repr, words))


def classes_and_ignore(num_classes: object, ignore_index: object) -> tuple[int, int | None]:
    """Read both as whole numbers, and check that the ignore value is not also a class."""
    count = whole(num_classes, "num_classes")
    ignore = optional_whole(ignore_index, "ignore_index")
    if count < 1:
        raise ValueError(f"num_classes must be at least 1, not {count}")
    if ignore is not None and 0 <= ignore < count:
        raise ValueError(
            f"ignore_index={ignore} is also one of the {count} classes: use a value outside 0..{count - 1}"
        )
    return count, ignore
