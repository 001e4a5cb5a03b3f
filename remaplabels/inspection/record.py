"""The facts about one label. They hold no wording, and stay small, as there may be a million."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from remaplabels.catalog.name_comparison import Disagreement
from remaplabels.catalog.named_values import NamedValue
from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.engine.census import Census
from remaplabels.explain.faults import Fault, spatial_dims
from remaplabels.no_data import NoDataFound, Pixel

Stored = Pixel | float | tuple[float, ...]


class Traits(NamedTuple):
    """What should be alike in every label of a dataset."""

    dtype: str
    channels: int
    axes: int
    palette: Literal["absent", "present"]


class Grid(NamedTuple):
    """Where the pixels of a label or an image lie, and what they are."""

    shape: Shape
    channels: int
    dtype: str
    affine: Array | None
    crs: str | None


class Failure(NamedTuple):
    """Why a label could not be looked at, in the words of what raised."""

    kind: str
    detail: str
    advice: str = ""


class Layers(NamedTuple):
    """An axis that holds classes, not space."""

    style: Literal["segments", "one_hot", "regions"]
    axis: int
    length: int


class Tally(NamedTuple):
    """A census in plain numbers, which take less room than arrays."""

    stored: tuple[Stored, ...]
    counts: tuple[int, ...]
    dtype: str
    boundaries: int
    singles: int
    steps: int

    def census(self) -> Census:
        values = np.array(self.stored, self.dtype)
        return Census(values, np.array(self.counts), self.boundaries, self.singles, self.steps)


class Judgement(NamedTuple):
    """What an expectation makes of a label's values. Each tuple has an entry for each of the tally's."""

    labels: tuple[Pixel, ...] | None = None  # whole numbers or colours; None if they are too many, or not sound
    results: tuple[Pixel | None, ...] = ()  # the class of each, or what it is converted to; None if it is rejected
    fault: Fault | None = None
    forgiven: bool = False  # whether the user asked to let that fault through
    channels: Literal["equal", "missing"] | None = None  # where they are not as expected
    scan: bool = False
    smeared: bool = False
    joined: tuple[int, int] | None = None  # a value, and one beside it that a mapping would join it to unasked


class FileFacts(NamedTuple):
    """What a file says of itself."""

    format: str
    key: str | None = None
    lossy: bool = False
    inverted: bool = False
    rotated: bool = False
    nodata: float | None = None  # its tag
    no_data: NoDataFound | None = None  # the pixels that are marked so and not declared, which no tally counts
    by_mask: bool = False  # whether a mask band marks any
    names: tuple[NamedValue, ...] = ()
    contradiction: Disagreement | None = None  # between those and the convention's
    colors: tuple[tuple[int, bytes], ...] = ()  # of the palette entries in use
    edition: str | None = None  # of BraTS, that its name tells, if one of those is expected


class CaseFacts(NamedTuple):
    """Of a label that is merged by name."""

    files: int
    overlaps: tuple[tuple[str, str, int], ...]  # two classes and their shared pixels, where no winner was named
    absent: tuple[str, ...]  # the classes that it has no file or segment for


class Record(NamedTuple):
    name: str
    failure: Failure | None = None
    traits: Traits | None = None
    space: Shape = ()
    tally: Tally | None = None  # None if it has too many values, or none
    distinct: int = 0
    judgement: Judgement = Judgement()
    position: tuple[int, ...] = ()  # of the first pixel at fault
    step_share: float | None = None
    padded: bool = False  # whether its highest value lies around the rest, as padding does
    layers: Layers | None = None
    file: FileFacts | None = None
    grid: Grid | None = None
    case: CaseFacts | None = None

    @property
    def dims(self) -> int:
        return spatial_dims(self.space)

    @property
    def labels(self) -> tuple[Pixel, ...] | None:
        return self.judgement.labels

    @property
    def counts(self) -> tuple[int, ...]:
        return () if self.tally is None else self.tally.counts

    @property
    def is_label(self) -> bool:
        return self.failure is None and not self.judgement.scan
