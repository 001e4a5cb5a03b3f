"""What a conversion is asked to do, and the same as a command's arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from remaplabels.inspection.expectation import GivenConvention

if TYPE_CHECKING:
    from remaplabels.conventions.missing import Missing

# What ``from_`` and ``to`` may be in place of a convention.
TRAIN = "train"  # class indices
NAMES = "names"  # files that name their classes

NO_CHANGE: Mapping[int, int] = {0: 0}  # it moves nothing and, unlike an empty one, can be spelt in a command
TABLES_OR_MAPPING = "give either a convention to convert from and one to convert to, or a mapping"


@dataclass(frozen=True)
class Request:
    """The arguments of ``convert`` that decide the pixels. Those that contradict each other raise a ValueError."""

    from_: GivenConvention | None = None
    to: GivenConvention | None = None
    mapping: Mapping[Any, int] | None = None
    missing: Missing = None
    unmapped: Literal["error", "ignore", "nearest"] | int | None = None
    tolerance: float | None = None
    threshold: float | None = None
    denoise: bool = False
    alpha: Literal["error", "ignore"] = "error"
    color_order: Literal["rgb", "bgr"] = "rgb"
    ignore_index: int | None = None
    num_classes: int | None = None
    channel: Literal["red", "green", "blue", "alpha"] | None = None
    rgb_ids: Literal["red", "blue"] | None = None
    overlap: str | Sequence[str] = "error"

    def __post_init__(self) -> None:
        self._check_the_ends()
        if self.channel is not None and self.rgb_ids is not None:
            raise ValueError("give 'channel' or 'rgb_ids', not both")
        if self.threshold is not None and self.denoise:
            raise ValueError("give 'threshold' for every file or 'denoise' for the noisy ones, not both")
        self._check_options_of_names()
        self._check_options_of_tables()

    @property
    def _mends_pixels(self) -> bool:
        """Whether it changes how pixels are read, which is a conversion even with no mapping."""
        ways = self.tolerance, self.threshold, self.channel, self.rgb_ids
        return self.denoise or self.alpha != "error" or any(way is not None for way in ways)

    def _check_the_ends(self) -> None:
        """It must have both ``from_`` and ``to``, or neither and something else to do."""
        if self.from_ is None and self.to is None:
            if self.mapping is None and self.ignore_index is None and not self._mends_pixels:
                raise ValueError(TABLES_OR_MAPPING)
            return
        if self.from_ is None or self.to is None or self.mapping is not None:
            raise ValueError(TABLES_OR_MAPPING)
        if self.from_ == TRAIN and self.to == TRAIN:
            raise ValueError(TABLES_OR_MAPPING)
        if self.threshold is not None or self.denoise or self.num_classes is not None:
            raise ValueError(
                "'threshold', 'denoise' and 'num_classes' go alone or with a mapping, not with conventions"
            )

    def _check_options_of_names(self) -> None:
        if self.from_ == NAMES:
            if self.to in (TRAIN, NAMES) or self._mends_pixels or self.ignore_index is not None:
                raise ValueError("converting from names needs a convention to convert to, and takes only 'overlap'")
        elif self.overlap != "error":
            raise ValueError("'overlap' is for converting from names")

    def _check_options_of_tables(self) -> None:
        from_table = self.from_ not in (None, TRAIN, NAMES)
        between_tables = from_table and self.to != TRAIN
        if self.missing is not None and not between_tables:
            raise ValueError("'missing' is for converting between two conventions")
        takes_unmapped = from_table and (self.to == TRAIN or self.unmapped == "nearest")
        if self.unmapped is not None and not takes_unmapped:
            raise ValueError("'unmapped' is for converting from a convention to train, or to another as 'nearest'")
        if self.color_order != "rgb" and not from_table:
            raise ValueError("'order' is for converting from a convention of colours")

    def arguments(self) -> list[str]:
        """As words for ``remaplabels convert``. The conventions must have been given by name or path."""
        words = []
        if self.mapping is not None:
            words += option("map", ",".join(f"{old}:{new}" for old, new in self.mapping.items()))
        words += option("from", self.from_)
        words += option("to", self.to)
        words += option("unmapped", self.unmapped)
        words += option("tolerance", self.tolerance)
        words += option("threshold", self.threshold)
        if self.denoise:
            words.append("--denoise")
        words += option("channel", self.channel)
        words += option("rgb-ids", self.rgb_ids)
        words += option("num-classes", self.num_classes)
        words += option("ignore-index", self.ignore_index)
        if self.alpha != "error":
            words += option("alpha", self.alpha)
        if self.color_order != "rgb":
            words += option("order", self.color_order)
        return words


def option(name: str, value: object) -> list[str]:
    """The words of one option, or none if it has no value. A value that looks like an option is joined to it.

    >>> option("map", "4:3"), option("map", "-1:0"), option("key", None)
    (['--map', '4:3'], ['--map=-1:0'], [])
    """
    if value is None:
        return []
    if str(value).startswith("-"):
        return [f"--{name}={value}"]
    return [f"--{name}", str(value)]
