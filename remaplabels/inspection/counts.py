"""The pixels of each class in each label, and the class weights that follow."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import slug, suggest
from remaplabels.dtypes import Array
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.description import found_values
from remaplabels.inspection.findings import Finding
from remaplabels.no_data import Pixel
from remaplabels.text import counted, listed

Weighting = Literal["median_frequency", "inverse_frequency", "enet"]
WEIGHTINGS: tuple[Weighting, ...] = "median_frequency", "inverse_frequency", "enet"
# The kinds of error whose labels may hold valid numbers that mean other classes.
OTHER_MEANINGS = {"names", "segment_names", "class_files", "layers", "edition", "applied_twice", "starts_at_one"}
ENET_OFFSET = 1.02  # from the ENet paper; it keeps every weight below about 50
MOST_CLASSES = 2**16  # with more than this, nothing is counted
MOST_CELLS = 10**8  # labels times classes, in a table of counts


class Row(NamedTuple):
    """The pixels of one label."""

    name: str
    classes: Sequence[Pixel | None]  # these may repeat, and may hold what is no class, such as the ignore value
    pixels: Sequence[int]  # of each of those
    labelled: int | None = None  # its pixels that are not ignored, if classes overlap so that their sum is more


class _Totals(NamedTuple):
    """What the weights are made of. The arrays have an entry for each class."""

    pixels: Array
    in_labels_with: Array  # all pixels that are not ignored, in the labels that hold the class
    labelled: int  # all pixels that are not ignored


@dataclass(frozen=True)
class Counts:
    """The pixels of each class in each label of a dataset. ``Report`` offers its methods to users."""

    classes: Sequence[Pixel] = ()  # as the rows give them, in class order
    names: Sequence[str] = ()  # of those classes
    rows: Sequence[Row] = ()
    uncounted: Sequence[str] = ()  # the labels of which some pixels are in no class

    @property
    def fits_a_table(self) -> bool:
        return len(self.rows) * len(self.classes) <= MOST_CELLS

    def by_label(self) -> dict[str, list[int]]:
        """For each label, the pixels of every class."""
        if not self.fits_a_table:
            raise ValueError(f"the labels times the classes are over {MOST_CELLS:,}, the limit for a table of counts")
        index_of = self._indices()
        table: dict[str, list[int]] = {}
        for row in self.rows:
            counts = table.setdefault(row.name, [0] * len(index_of))
            for result, pixels in zip(row.classes, row.pixels, strict=True):
                if result in index_of:
                    counts[index_of[result]] += pixels
        return table

    def labels_with(self, given: str | int) -> list[str]:
        """The labels that hold a class, which is given by its name or its index."""
        wanted = self.classes[self._index_of(given)]
        names = []
        for row in self.rows:
            if wanted in row.classes and row.pixels[row.classes.index(wanted)]:
                names.append(row.name)
        return list(dict.fromkeys(names))  # the crops of one sample share a name

    def weights(self, method: Weighting) -> Array:
        """A weight for each class, which is 0 if the class never occurs."""
        if method not in WEIGHTINGS:
            raise ValueError(f"there is no weighting {method!r}. {suggest(str(method), WEIGHTINGS)}")
        if self.uncounted:
            raise ValueError(
                f"the weights would be wrong, as {counted(len(self.uncounted), 'label')} could not be counted whole: "
                f"{listed(self.uncounted, most=3)}. Mend what the report finds, and check again"
            )
        totals = self._totals
        if not totals.labelled:
            raise ValueError("no pixel of any class was counted, so there are no weights")

        occurs = totals.pixels > 0
        weights = np.zeros(len(totals.pixels))
        shares = totals.pixels[occurs] / totals.labelled
        if method == "inverse_frequency":
            weights[occurs] = 1 / (len(weights) * shares)
        elif method == "enet":
            weights[occurs] = 1 / np.log(ENET_OFFSET + shares)
        else:
            frequencies = totals.pixels[occurs] / totals.in_labels_with[occurs]
            weights[occurs] = np.median(frequencies) / frequencies
        return weights

    @cached_property
    def _totals(self) -> _Totals:
        index_of = self._indices()
        pixels = [0] * len(index_of)
        in_labels_with = [0] * len(index_of)
        all_labelled = 0
        for row in self.rows:
            held: dict[int, int] = {}  # the pixels of each class that this label has
            for result, count in zip(row.classes, row.pixels, strict=True):
                if count and result in index_of:
                    index = index_of[result]
                    held[index] = held.get(index, 0) + count
            labelled = row.labelled
            if labelled is None:
                labelled = sum(held.values())
            all_labelled += labelled
            for index, count in held.items():
                pixels[index] += count
                in_labels_with[index] += labelled
        return _Totals(np.array(pixels, np.float64), np.array(in_labels_with, np.float64), all_labelled)

    def _indices(self) -> dict[Pixel | None, int]:
        """The index of each class, by what the rows call it."""
        return {result: index for index, result in enumerate(self.classes)}

    def _index_of(self, given: str | int) -> int:
        if isinstance(given, str):
            return self._index_named(given)
        if not 0 <= operator.index(given) < len(self.classes):
            raise ValueError(f"{given} is no index of the {counted(len(self.classes), 'class')}")
        return int(given)

    def _index_named(self, given: str) -> int:
        indices = [index for index, name in enumerate(self.names) if slug(name) == slug(given)]
        if len(indices) > 1:
            raise ValueError(f"several classes are named {given!r}: give one of the indices {listed(indices)}")
        if not indices:
            raise ValueError(f"no class is named {given!r}. {suggest(given, self.names)}")
        return indices[0]


def counts_of(dataset: Dataset, findings: Sequence[Finding]) -> Counts:
    """Count the labels whose values can be trusted. Where nothing was expected, each value found is a class."""
    expected = dataset.expected
    classes: Sequence[Pixel]
    if expected.num_classes is None:
        classes = [value for value in found_values(dataset) if value != expected.ignore]
    else:
        classes = range(expected.num_classes)
    if len(classes) > MOST_CLASSES:
        return Counts(uncounted=[record.name for record in dataset.records])

    misread = {finding.file for finding in findings if finding.is_error and finding.kind in OTHER_MEANINGS}
    rows = []
    uncounted = []
    for record in dataset.records:
        results = record.judgement.results
        is_counted = record.labels is not None and record.name not in misread
        if is_counted:
            rows.append(Row(record.name, _less_ignore(results, expected.ignore, classes), record.counts))
        if not is_counted or None in results:
            uncounted.append(record.name)

    names: Sequence[str] = expected.class_names
    if not names:
        names = [str(result) for result in classes]
    return Counts(classes, names, rows, uncounted)


def _less_ignore(
    results: Sequence[Pixel | None], ignore: int | None, classes: Sequence[Pixel]
) -> Sequence[Pixel | None]:
    """The results, with None for the ignore value if that is also one of the indices, so that it is not counted."""
    if ignore not in results or ignore not in classes:
        return results
    kept = list(results)
    for place, result in enumerate(results):
        if result == ignore:
            kept[place] = None
    return kept
