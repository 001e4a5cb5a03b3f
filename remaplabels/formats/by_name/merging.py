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
from remaplabels.dtypes import UINT8, Array, smallest
from remaplabels.engine import blocks
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelError, LabelShapeError, UnknownLabelError
from remaplabels.explain.faults import unit_for
from remaplabels.formats import gdal, placement
from remaplabels.formats.by_name.cases import Case, ClassFile
from remaplabels.formats.by_name.painting import Painter, grid_shape
from remaplabels.formats.by_name.winners import require_classes, winners
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.opening import naming_the_file, open_labels
from remaplabels.text import counted, printable

MOST_PAIRS_SHOWN = 200
ARCHIVES = ("NumPy archive", "HDF5")


class Overlap(NamedTuple):
    """Two classes, in the convention's order, and how many pixels both claim."""

    first: str
    second: str
    pixels: int


def merge(case: Case, legend: Legend, *, key: str | None = None) -> Merged:
    """Read a case's files a piece at a time, and note which classes claim each pixel. An overlap is no error yet.

    Args:
        case: From ``group_into_cases``, or from ``one_case`` for a file that names its values.
        legend: The convention whose classes the names are.
        key: The array to read from ``.npz`` and HDF5 files.

    Raises:
        LabelError: For a name that the convention lacks, a file that cannot be read or is not binary, or two grids.
    """
    files = [_open(piece.path, key) for piece in case.files]
    pairs = list(zip(case.files, files, strict=True))
    finder = NameFinder(legend)
    by_own_names = [_goes_by_own_names(piece, file, finder, len(files) == 1) for piece, file in pairs]
    needed: dict[str, str] = {}
    for (piece, file), is_by_own in zip(pairs, by_own_names, strict=True):
        needed |= dict.fromkeys(_class_names_in(file) if is_by_own else [piece.name], piece.path)
    require_classes(needed, finder)
    grid = files[0]
    for file in files[1:]:
        _require_same_grid(file, grid)

    painter = Painter(legend, grid)
    for (piece, file), is_by_own in zip(pairs, by_own_names, strict=True):
        paint = painter.paint_names if is_by_own else painter.paint_class
        paint(piece, replace(file))  # a copy, as a file keeps the pixels that it has decoded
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
        given = {label.train_id for label in (*painter.given, self._unclaimed) if label is not None}
        self.absent = [name for index, name in enumerate(self._legend.class_names) if index not in given]

    def unsettled(self, overlap: str | Sequence[str] = "error") -> list[Overlap]:
        """The overlaps for which ``label`` would raise."""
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
        ranks = {label: rank for rank, label in reversed(list(enumerate(winners(overlap, self._legend))))}
        chosen = {claim: self._winner(claim, ranks) for claim in self._counts}
        file = self._as_file(self._stored_table(chosen))
        array = file.array
        named = sorted((label.value, label.name) for label in self._painter.given if label.value is not None)
        return replace(file, decode=_Held(array), streams=False, names={} if file.channels else dict(named))

    def _labels(self, claim: frozenset[int]) -> list[Label]:
        return [self._painter.labels[number - 1] for number in sorted(claim - {self._painter.no_data})]

    def _overlaps_among(self, claims: Sequence[frozenset[int]]) -> list[Overlap]:
        pixels: Counter[tuple[Label, Label]] = Counter()
        for claim in claims:
            for pair in itertools.combinations(self._labels(claim), 2):
                pixels[pair] += self._counts[claim]
        return [Overlap(first.name, second.name, count) for (first, second), count in pixels.most_common()]

    def _winner(self, claim: frozenset[int], ranks: dict[Label, int]) -> Label:
        labels = self._labels(claim)
        if labels:
            return min(labels, key=lambda label: ranks.get(label, len(ranks)))
        is_no_data = bool(claim)
        label = self._legend.written_for(None) if is_no_data else self._unclaimed
        if label is not None:
            return label
        pixels = counted(self._counts[claim], self._unit)
        what, needed = ("are no-data", "ignore") if is_no_data else ("belong to no class", "background")
        raise UnknownLabelError(
            printable(f"{pixels} {what} in {self._path}, and {self._legend.name} has no label for them")
            + f"\n  Add a class named {needed!r} to its table."
        )

    def _stored_table(self, chosen: dict[frozenset[int], Label]) -> Array:
        """What each id of the claims is stored as: a value, or a row of RGB."""
        filler = self._legend.labels[0]  # for the sets that no pixel has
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
            row[[label.train_id for label in labels if label.train_id is not None]] = 1
        return table

    def _as_file(self, table: Array) -> LabelFile:
        grid, ids = self._grid, self._painter.claims.ids
        is_archive = grid.format in ARCHIVES
        return LabelFile(
            self._path,
            "NumPy" if is_archive else grid.format,
            (*ids.shape, *table.shape[1:]),
            table.dtype,
            _LookedUp(ids, table),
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

    def _overlap_error(self, overlaps: Sequence[Overlap]) -> LabelError:
        lines = [f"classes overlap in {self._path}"]
        for first, second, pixels in overlaps[:MOST_PAIRS_SHOWN]:
            lines.append(f"{first!r} and {second!r}: {counted(pixels, self._unit)}")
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
            is_fortran = ids.flags.fnc and self.table.ndim == 1  # take would walk it across its grain
            yield start, self.table.take(ids.T).T if is_fortran else self.table.take(ids, axis=0)


@dataclass(frozen=True, eq=False)
class _Held:
    """A LabelFile's ``decode``, for pixels that no file has."""

    array: Array

    def __call__(self, at_once: bool) -> Iterator[Piece]:
        yield (0,) * self.array.ndim, self.array


def _open(path: str, key: str | None) -> LabelFile:
    with naming_the_file(path):
        return open_labels(path, key)


def _goes_by_own_names(piece: ClassFile, file: LabelFile, finder: NameFinder, is_alone: bool) -> bool:
    """Whether it is read by the names of its values, and not as the one class that it is called after.

    Among others, what it is called outranks a table, which it may have kept from the label that it was cut from.
    """
    if piece.is_brush:
        return False
    if is_alone and piece.name not in finder:
        if not file.named_values:
            raise UnknownLabelError(
                printable(
                    f"{piece.path} does not name its values, and {finder.legend.name} has no class {piece.name!r}"
                )
                + "\n  If its values are the convention's already, read it without by_name."
            )
        return True
    says_more = any(one.name in finder or not is_placeholder(one.name) for one in file.named_values)
    return says_more and (is_alone or bool(file.segments))


def _class_names_in(file: LabelFile) -> Iterator[str]:
    """Those that the convention must have, even if no pixel holds their values."""
    for value, name, _ in file.named_values:
        if not is_placeholder(name) and not (value == 0 and means_nothing(name)):
            yield name


def _require_same_grid(file: LabelFile, grid: LabelFile) -> None:
    difference = next(_differences(file, grid), None)
    if difference is not None:
        raise LabelShapeError(
            printable(f"{file.filename} and {grid.filename} lie on different grids: {difference}")
            + "\n  Export all the classes on the grid of their image."
        )


def _differences(file: LabelFile, grid: LabelFile) -> Iterator[str]:
    shape = grid_shape(grid)
    if file.x_first != grid.x_first:
        yield f"{file.format} and {grid.format} order their axes differently"
    if grid_shape(file) != shape:
        yield f"its shape is {grid_shape(file)}, and {shape}"
    if file.orientation != grid.orientation:
        yield "their orientation tags differ"
    mine, theirs = file.place, grid.place
    if mine.affine is not None and theirs.affine is not None:
        yield from placement.differences(mine.affine, theirs.affine, min(len(shape), 3))
    elif mine.says_something or theirs.says_something:
        yield "only one of them says where it lies"
    if mine.crs and theirs.crs and (systems := gdal.crs_difference(mine.crs, theirs.crs)):
        yield f"its coordinate system is {systems[0]}, and {systems[1]}"
