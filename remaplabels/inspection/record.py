"""The facts about one label. They hold no wording, and stay small, as there may be a million."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from remaplabels.catalog.name_comparison import Disagreement
from remaplabels.catalog.named_values import NamedValue
from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.engine.census import Census
from remaplabels.explain.faults import Fault, spatial_dims
from remaplabels.explain.levels import WHITE
from remaplabels.no_data import NoDataFound, Pixel

if TYPE_CHECKING:
    from remaplabels.formats.by_name.merging import Overlap

Stored = Pixel | float | tuple[float, ...]  # a value or a colour as a file holds it, before it is rounded
PaletteEntry = tuple[int, bytes]  # an index, and its red, green and blue

# The kinds of label that a mapping treats apart from the rest.
Variant = Literal[
    "denoised",  # A black and white mask with grey edges is made pure first.
    "keeps_ignore",  # The ignore value is not moved onto a value that the label holds too.
]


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
    affine: Array | None  # from a pixel's indices to its place in the world
    crs: str | None  # the coordinate reference system of a map
    on_map: bool  # whether the affine gives map units


class Failure(NamedTuple):
    """Why a label could not be looked at, in the words of what raised."""

    kind: str  # of the finding that it becomes
    detail: str
    advice: str = ""

    @classmethod
    def of(cls, kind: str, error: Exception) -> Failure:
        """The first line of one of our errors says what is wrong, and the rest is advice."""
        detail, _, advice = str(error).partition("\n")
        return cls(kind, detail, advice)


class Layers(NamedTuple):
    """An axis that holds classes, not space."""

    style: Literal["segments", "one_hot", "regions"]
    axis: int
    length: int


class Tally(NamedTuple):
    """A census in plain numbers, which take less room than arrays. ``Census`` explains the counts."""

    stored: tuple[Stored, ...]  # the distinct values
    counts: tuple[int, ...]
    dtype: str  # numpy's one-letter code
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
    fault: Fault | None = None  # what was rejected
    forgiven: bool = False  # whether the user asked to let that fault through
    channels: Literal["equal", "missing"] | None = None  # where they are not as expected
    scan: bool = False  # whether it is an image, and no label
    smeared: bool = False  # whether it is black and white with grey edges; only asked where nothing is expected
    variant: Variant | None = None  # of the expectation, if this label was judged by one
    joined: tuple[int, int] | None = None  # a value, and one beside it that a mapping would join it to unasked


class FileFacts(NamedTuple):
    """What a file says of itself."""

    format: str
    key: str | None = None  # the name of the label's array, in a file that can hold several
    lossy: bool = False
    inverted: bool = False  # whether it says that 0 is white
    rotated: bool = False  # whether it has an orientation tag that is not upright
    nodata: float | None = None  # the value of its no-data tag
    no_data: NoDataFound | None = None  # the pixels that are marked so and not declared, which no tally counts
    by_mask: bool = False  # whether a mask band marks any as no-data
    names: tuple[NamedValue, ...] = ()  # that it gives its values
    contradiction: Disagreement | None = None  # between those names and the convention's
    colors: tuple[PaletteEntry, ...] = ()  # of the indices that its pixels use
    edition: str | None = None  # the edition of BraTS that its name tells, if BraTS is expected


class CaseFacts(NamedTuple):
    """What merging showed of a label that is merged by name."""

    files: int  # how many it is made of
    overlaps: tuple[Overlap, ...]  # those for which no winner was named
    absent: tuple[str, ...]  # the classes that it has no file or segment for


class Record(NamedTuple):
    """All that is kept of one label once it has been looked at."""

    name: str  # the path of its file, or the place of its sample
    failure: Failure | None = None
    traits: Traits | None = None
    space: Shape = ()  # its shape, without the channels of a picture
    tally: Tally | None = None  # None if it has too many values, or none
    distinct: int = 0  # how many values it has
    judgement: Judgement = Judgement()
    position: tuple[int, ...] = ()  # of the first pixel at fault
    step_share: float | None = None  # of its boundaries, which tells of interpolation; None where it cannot
    padded: bool = False  # whether its highest value lies around the rest, as padding does
    layers: Layers | None = None
    file: FileFacts | None = None  # None for an array
    grid: Grid | None = None  # kept only where it will be compared with an image
    case: CaseFacts | None = None  # None unless it is merged by name

    @property
    def dims(self) -> int:
        return spatial_dims(self.space)

    @property
    def labels(self) -> tuple[Pixel, ...] | None:
        return self.judgement.labels

    @property
    def counts(self) -> tuple[int, ...]:
        if self.tally is None:
            return ()
        return self.tally.counts

    @property
    def has_no_data(self) -> bool:
        """Whether its file marks pixels as no-data that its tally does not count."""
        return self.file is not None and self.file.no_data is not None

    @property
    def tags_white(self) -> bool:
        """Whether its file says that 255 is no-data."""
        return self.file is not None and self.file.nodata == WHITE

    @property
    def is_label(self) -> bool:
        """Whether it could be read, and is no image."""
        return self.failure is None and not self.judgement.scan
