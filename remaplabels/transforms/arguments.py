"""Checking arguments at construction, so that a mistake does not wait for a worker."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any


def whole(value: Any, what: str) -> int:
    """An integer of any type, a whole float, or a string of digits as JSON makes of keys."""
    try:
        number = int(value) if isinstance(value, str) or value == int(value) else operator.index(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{what} must be a whole number, not {value!r}") from None
    if not -(2**63) <= number < 2**64 and what != "a key":  # a key that no dtype holds just matches nothing
        raise ValueError(f"{what} must fit 64 bits, and {number} does not")
    return number


def checked_tolerance(tolerance: float) -> float:
    if not 0 <= tolerance < 0.5:
        raise ValueError(f"tolerance must be at least 0 and below 0.5, not {tolerance}")
    return tolerance


def optional_whole(value: Any, what: str) -> int | None:
    return None if value is None else whole(value, what)


def whole_mapping(mapping: Any) -> dict[int, int]:
    if not isinstance(mapping, Mapping):
        raise TypeError(f"the mapping must be a dict such as {{4: 3}}, not {type(mapping).__name__}")
    if {*map(type, mapping), *map(type, mapping.values())} <= {int}:
        return dict(mapping)
    result: dict[int, int] = {}
    for key, value in mapping.items():
        target = whole(value, "a target")
        if result.setdefault(whole(key, "a key"), target) != target:
            raise ValueError(f"the mapping has two targets for {key}")
    return result


def choice(value: Any, what: str, *words: str, number: bool = False) -> Any:
    if isinstance(value, str) and value in words:
        return value
    if number and not isinstance(value, str | bool):
        return whole(value, what)
    raise ValueError(f"{what} must be {' or '.join([*map(repr, words), *['a label'] * number])}, not {value!r}")


def classes_and_ignore(num_classes: Any, ignore_index: Any) -> tuple[int, int | None]:
    count, ignore = whole(num_classes, "num_classes"), optional_whole(ignore_index, "ignore_index")
    if count < 1:
        raise ValueError(f"num_classes must be at least 1, not {count}")
    if ignore is not None and 0 <= ignore < count:
        raise ValueError(
            f"ignore_index={ignore} is also one of the {count} classes: use a value outside 0..{count - 1}"
        )
    return count, ignore
