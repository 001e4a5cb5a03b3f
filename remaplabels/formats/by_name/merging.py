"""From the files of a case to one label."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from remaplabels.catalog.legend import Label, Legend
from remaplabels.catalog.name_comparison import NameFinder, is_placeholder, means_nothing
from remaplabels.catalog.named_values import NamedValue
from remaplabels.dtypes import UINT8, Array, smallest
from remaplabels.engine import blocks
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelError, UnknownLabelError
from remaplabels.explain.faults import unit_for
from remaplabels.formats.by_name.cases import Case, ClassFile
from remaplabels.formats.by_name.grids import require_same_grid
from remaplabels.formats.by_name.painting import Painter
from remaplabels.formats.by_name.winners import require_classes, winners
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.opening import naming_the_file, open_labels
from remaplabels.text import counted, printable

MOST_PAIRS_SHOWN = 200
ARCHIVES = ("NumPy archive", "HDF5")  # A label that is merged from these has none of their other arrays.

Claim = frozenset[int]  # These are the claimants of one pixel.


class Overlap(NamedTuple):
    """Two classes, in the convention's order, and how many pixels both claim."""

    first: str
    second: str
    pixels: int


class _Source(NamedTuple):
    """One file of a case, once it is open."""

    class_file: ClassFile
    file: LabelFile
    by_own_names: bool  # whether it is read by the names of its values, and not as the class that it is called after


def merge(case: Case, legend: Legend, *, key: str | None = None) -> Merged:
    """Read a case's files a piece at a time, and note which classes claim each pixel. An overlap is no error yet.

    Args:
        case: From ``group_into_cases``, or from ``one_case`` for a file that names its values.
        legend: The convention whose classes the names are.
        key: The array to read from ``.npz`` and HDF5 files.

    Raises:
        LabelError: For a name that the convention lacks, a file that cannot be read or is not binary, or two grids.
    """
    finder = NameFinder(legend)
    sources = _open_sources(case, finder, key)
    require_classes(_needed_names(sources), finder)
    grid = sources[0].file
    for source in sources[1:]:
        require_same_grid(source.file, grid)

    painter = Painter(finder, grid)
    for source in sources:
        file = replace(source.file)  # A file keeps the pixels that it has decoded, and this copy is soon dropped.
        if source.by_own_names:
            painter.paint_names(source.class_file, file)
        else:
            painter.paint_class(source.class_file, file)
    return Merged(case, grid, painter)


class Merged:
    """What the files of a case claim, before any overlap is settled.

    Attributes:
        overlaps: Each pair of classes that share pixels, the largest overlap first.
        absent: The classes that no file or segment was named after, and that the case therefore has none of.
    """

    def __init__(self, case: Case, grid: LabelFile, painter: Painter) -> None:
        self._path = case.path
        self._grid = grid
        self._painter = painter
        self._legend = painter.finder.legend
        self._unclaimed = painter.unclaimed
        self._counts = painter.claims.counts()
        self.overlaps = self._overlaps_among(list(self._counts))
        given = {label.train_id for label in painter.given}
        if self._unclaimed is not None:
            given.add(self._unclaimed.train_id)
        self.absent = [name for index, name in enumerate(self._legend.class_names) if index not in given]

    def unsettled(self, overlap: str | Sequence[str] = "error") -> list[Overlap]:
        """The overlaps for which ``label`` would raise, as ``overlap`` names no winner."""
        if overlap == "channels":
            return []
        may_win = set(winners(overlap, self._legend))
        return self._overlaps_among([claim for claim in self._counts if may_win.isdisjoint(self._labels(claim))])

    def label(self, overlap: str | Sequence[str] = "error") -> LabelFile:
        """The convention's stored labels, on the files' grid. ``overlap`` is as in ``read_labels``."""
        if overlap == "channels":
            return replace(self._as_file(self._channel_table()), class_channels=True)
        unsettled = self.unsettled(overlap)
        if unsettled:
            raise self._overlap_error(unsettled)
        ranks: dict[Label, int] = {}
        for rank, label in enumerate(winners(overlap, self._legend)):
            ranks.setdefault(label, rank)
        chosen = {claim: self._winner(claim, ranks) for claim in self._counts}
        file = self._as_file(self._stored_table(chosen))
        names = {}
        if not file.channels:
            names = self._names_by_value()
        return replace(file, decode=_Held(file.array), streams=False, names=names)

    def _names_by_value(self) -> dict[int, str]:
        return dict(sorted((label.value, label.name) for label in self._painter.given if label.value is not None))

    def _labels(self, claim: Claim) -> list[Label]:
        """The labels among some claimants, in class order. No-data is not one."""
        claimants = sorted(claim - {self._painter.no_data})
        return [self._painter.labels[claimant - 1] for claimant in claimants]

    def _overlaps_among(self, claims: Sequence[Claim]) -> list[Overlap]:
        pixels: Counter[tuple[Label, Label]] = Counter()
        for claim in claims:
            for pair in itertools.combinations(self._labels(claim), 2):
                pixels[pair] += self._counts[claim]
        return [Overlap(first.name, second.name, count) for (first, second), count in pixels.most_common()]

    def _winner(self, claim: Claim, ranks: dict[Label, int]) -> Label:
        """The label that these pixels get. The lowest rank wins, and a label without one comes last."""
        labels = self._labels(claim)
        if labels:
            return min(labels, key=lambda label: ranks.get(label, len(ranks)))
        if self._painter.no_data in claim:
            ignored = self._legend.written_for(None)
            if ignored is None:
                raise self._no_label_for(claim, what="are no-data", needed_class="ignore")
            return ignored
        if self._unclaimed is None:
            raise self._no_label_for(claim, what="belong to no class", needed_class="background")
        return self._unclaimed

    def _stored_table(self, chosen: dict[Claim, Label]) -> Array:
        """What each id of the claims is stored as: a value, or a row of RGB."""
        filler = self._legend.labels[0]  # Any label will do for the sets that no pixel has.
        labels = [chosen.get(claim, filler) for claim in self._painter.claims.sets]
        if self._legend.stored == "rgb":
            return np.array([label.color for label in labels], UINT8)
        values = self._legend.by_value
        return np.array([label.value for label in labels], smallest(min(0, *values), max(values)))

    def _channel_table(self) -> Array:
        """A row of 0 and 1 for each id of the claims. Ignored pixels and no-data are 0 in every channel."""
        table = np.zeros((len(self._painter.claims.sets), self._legend.num_classes), UINT8)
        for row, claim in zip(table, self._painter.claims.sets, strict=True):
            labels = self._labels(claim)
            if not claim and self._unclaimed is not None:
                labels = [self._unclaimed]
            classes = [label.train_id for label in labels if label.train_id is not None]
            row[classes] = 1
        return table

    def _as_file(self, table: Array) -> LabelFile:
        """A label on the files' grid, in which each pixel has its id's entry of the table."""
        grid = self._grid
        ids = self._painter.claims.ids
        format = grid.format
        if format in ARCHIVES:
            format = "NumPy"
        return LabelFile(
            filename=self._path,
            format=format,
            shape=(*ids.shape, *table.shape[1:]),
            dtype=table.dtype,
            decode=_LookedUp(ids, table),
            streams=True,
            memory_order=grid.memory_order,
            channels=table.ndim > 1,
            located=grid.located,
            resolution=grid.resolution,
            orientation=grid.orientation,
            header=grid.header,
            grid_of=grid,
        )

    @property
    def _unit(self) -> str:
        return unit_for(self._painter.claims.ids.shape)

    def _no_label_for(self, claim: Claim, what: str, needed_class: str) -> LabelError:
        pixels = counted(self._counts[claim], self._unit)
        headline = f"{pixels} {what} in {self._path}, and {self._legend.name} has no label for them"
        return UnknownLabelError(f"{printable(headline)}\n  Add a class named {needed_class!r} to its table.")

    def _overlap_error(self, overlaps: Sequence[Overlap]) -> LabelError:
        lines = [f"classes overlap in {self._path}"]
        for pair in overlaps[:MOST_PAIRS_SHOWN]:
            lines.append(f"{pair.first!r} and {pair.second!r}: {counted(pair.pixels, self._unit)}")
        if len(overlaps) > MOST_PAIRS_SHOWN:
            lines.append(f"and {counted(len(overlaps) - MOST_PAIRS_SHOWN, 'more pair')}")
        lines.append(
            'Say who wins: overlap="first" or "last" in the order of the classes, or a list of names, the winner '
            'first. overlap="channels" keeps both.'
        )
        return LabelError("\n  ".join(map(printable, lines)))


@dataclass(frozen=True, eq=False)
class _LookedUp:
    """A LabelFile's ``decode``, which gives each id its row of a table."""

    ids: Array
    table: Array

    def __call__(self, at_once: bool) -> Iterator[Piece]:
        for start, ids in blocks.pieces(self.ids):
            if ids.flags.fnc and self.table.ndim == 1:  # take works in C order, which is slow across a Fortran array.
                yield start, self.table.take(ids.T).T
            else:
                yield start, self.table.take(ids, axis=0)


@dataclass(frozen=True, eq=False)
class _Held:
    """A LabelFile's ``decode``, for pixels that no file has."""

    array: Array

    def __call__(self, at_once: bool) -> Iterator[Piece]:
        yield (0,) * self.array.ndim, self.array


def _open_sources(case: Case, finder: NameFinder, key: str | None) -> list[_Source]:
    sources = []
    for class_file in case.files:
        with naming_the_file(class_file.path):
            file = open_labels(class_file.path, key)
        by_own_names = _goes_by_own_names(class_file, file, finder, is_alone=len(case.files) == 1)
        sources.append(_Source(class_file, file, by_own_names))
    return sources


def _goes_by_own_names(class_file: ClassFile, file: LabelFile, finder: NameFinder, is_alone: bool) -> bool:
    """Whether a file is read by the names of its values, and not as the one class that it is called after."""
    if class_file.is_brush:
        return False
    if is_alone and class_file.name not in finder:
        if file.named_values:
            return True
        headline = (
            f"{class_file.path} does not name its values, and {finder.legend.name} has no class {class_file.name!r}"
        )
        raise UnknownLabelError(
            f"{printable(headline)}\n  If its values are the convention's already, read it without by_name."
        )
    if not is_alone and not file.segments:
        return False  # Any table of names may have been kept from the whole label that this class was cut from.
    return any(named.name in finder or not is_placeholder(named.name) for named in file.named_values)


def _needed_names(sources: Sequence[_Source]) -> dict[str, str]:
    """The names that the convention must have, even if no pixel holds them, each with a file that uses it."""
    needed = {}
    for source in sources:
        names = [source.class_file.name]
        if source.by_own_names:
            names = [named.name for named in source.file.named_values if _names_a_class(named)]
        for name in names:
            needed[name] = source.class_file.path
    return needed


def _names_a_class(named: NamedValue) -> bool:
    if is_placeholder(named.name):
        return False
    return named.value != 0 or not means_nothing(named.name)
