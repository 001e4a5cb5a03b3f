"""What a conversion is asked to do, and the same as a command's arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from remaplabels.inspection.expectation import GivenConvention

TRAIN, NAMES = "train", "names"


@dataclass(frozen=True)
class Request:
    """The fields are those of ``convert``."""

    from_: GivenConvention | None = None
    to: GivenConvention | None = None
    mapping: Mapping[Any, int] | None = None
    missing: Any = None
    unmapped: str | int | None = None
    tolerance: float | None = None
    threshold: float | None = None
    alpha: Literal["error", "ignore"] = "error"
    color_order: Literal["rgb", "bgr"] = "rgb"
    ignore_index: int | None = None
    num_classes: int | None = None
    channel: str | None = None
    rgb_ids: str | None = None
    overlap: str | Sequence[str] = "error"

    def __post_init__(self) -> None:
        by_tables = self.from_ is not None or self.to is not None
        mends = self.alpha != "error" or (self.tolerance, self.threshold, self.channel, self.rgb_ids) != (None,) * 4
        if by_tables and (self.from_ is None or self.to is None or self.mapping is not None):
            raise ValueError("give either a convention to convert from and one to convert to, or a mapping")
        if self.from_ == self.to == TRAIN or not (by_tables or mends or self.mapping is not None):
            raise ValueError("give either a convention to convert from and one to convert to, or a mapping")
        if by_tables and (self.threshold is not None or self.num_classes is not None):
            raise ValueError("'threshold' and 'num_classes' go alone or with a mapping, not with conventions")

        if self.channel is not None and self.rgb_ids is not None:
            raise ValueError("give 'channel' or 'rgb_ids', not both")
        if self.from_ == NAMES:
            if self.to in (TRAIN, NAMES) or mends or self.ignore_index is not None:
                raise ValueError("converting from names needs a convention to convert to, and takes only 'overlap'")
        elif self.overlap != "error":
            raise ValueError("'overlap' is for converting from names")

        from_table = by_tables and self.from_ not in (TRAIN, NAMES)
        if self.missing is not None and not (from_table and self.to != TRAIN):
            raise ValueError("'missing' is for converting between two conventions")
        if self.unmapped is not None and not (from_table and (self.to == TRAIN or self.unmapped == "nearest")):
            raise ValueError("'unmapped' is for converting from a convention to train, or to another as 'nearest'")
        if self.color_order != "rgb" and not from_table:
            raise ValueError("'order' is for converting from a convention of colours")

    def arguments(self) -> list[str]:
        """As words for ``remaplabels convert``. The conventions must have been given by name or path."""
        words = []
        if self.mapping is not None:
            words += option("map", ",".join(f"{old}:{new}" for old, new in self.mapping.items()))
        for name, value in (
            ("from", self.from_),
            ("to", self.to),
            ("unmapped", self.unmapped),
            ("tolerance", self.tolerance),
            ("threshold", self.threshold),
            ("channel", self.channel),
            ("rgb-ids", self.rgb_ids),
            ("num-classes", self.num_classes),
            ("ignore-index", self.ignore_index),
        ):
            words += option(name, value)
        if self.alpha != "error":
            words += option("alpha", self.alpha)
        if self.color_order != "rgb":
            words += option("order", self.color_order)
        return words


def option(name: str, value: object) -> list[str]:
    """
    >>> option("map", "4:3"), option("map", "-1:0"), option("key", None)
    (['--map', '4:3'], ['--map=-1:0'], [])
    """
    if value is None:
        return []
    if str(value).startswith("-"):
        return [f"--{name}={value}"]
    return [f"--{name}", str(value)]
