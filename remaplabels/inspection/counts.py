"""The pixels of each class in each label, and the class weights that follow."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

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
ENET_OFFSET = 1.02
MOST_CLASSES = 2**16
MOST_CELLS = 10**8  # labels times classes, in a table of counts


class Row(NamedTuple):
    """Of one label. ``classes`` may repeat, and may hold what is no class, such as the ignore value."""

    name: str
    classes: Sequence[Pixel | None]
    pixels: Sequence[int]
    labelled: int | None = None  # its pixels that are not ignored, where classes overlap


@dataclass(frozen=True)
class Counts:
    classes: Sequence[Pixel] = ()  # as the rows give them, in class order
    names: Sequence[str] = ()
    rows: Sequence[Row] = ()
    uncounted: Sequence[str] = ()  # the labels of which some pixels are in no class

    @property
    def fits_a_table(self) -> bool:
        return len(self.rows) * len(self.classes) <= MOST_CELLS

    def by_label(self) -> dict[str, list[int]]:
        if not self.fits_a_table:
            raise ValueError(f"the labels times the classes are over {MOST_CELLS:,}, the limit for a table of counts")
        places = self._places()
        table: dict[str, list[int]] = {}
        for row in self.rows:
            counts = table.setdefault(row.name, [0] * len(places))
            for key, pixels in zip(row.classes, row.pixels, strict=True):
                if key in places:
                    counts[places[key]] += pixels
        return table

    def labels_with(self, given: str | int) -> list[str]:
        key = self.classes[self._index_of(given)]
        holding = (row.name for row in self.rows if key in row.classes and row.pixels[row.classes.index(key)])
        return list(dict.fromkeys(holding))

    def weights(self, method: Weighting) -> Array:
        if method not in WEIGHTINGS:
            raise ValueError(f"there is no weighting {method!r}. {suggest(str(method), WEIGHTINGS)}")
        if self.uncounted:
            raise ValueError(
                f"the weights would be wrong, as {counted(len(self.uncounted), 'label')} could not be counted whole: "
                f"{listed(self.uncounted, 3)}. Mend what the report finds, and check again"
            )
        pixels, of_holders, total = self._totals()
        if not total:
            raise ValueError("no pixel of any class was counted, so there are no weights")
        occurs = pixels > 0
        weights = np.zeros(len(pixels))
        shares = pixels[occurs] / total
        if method == "inverse_frequency":
            weights[occurs] = 1 / (len(pixels) * shares)
        elif method == "enet":
            weights[occurs] = 1 / np.log(ENET_OFFSET + shares)
        else:
            frequencies = pixels[occurs] / of_holders[occurs]
            weights[occurs] = np.median(frequencies) / frequencies
        return weights

    def _totals(self) -> tuple[Array, Array, int]:
        """For each class its pixels, and those of the labels that hold it; and the pixels of all labels."""
        places = self._places()
        pixels, of_holders, total = [0] * len(places), [0] * len(places), 0
        for row in self.rows:
            held = [(places[key], n) for key, n in zip(row.classes, row.pixels, strict=True) if n and key in places]
            labelled = sum(count for _, count in held) if row.labelled is None else row.labelled
            total += labelled
            for place, count in held:
                pixels[place] += count
            for place in {place for place, _ in held}:
                of_holders[place] += labelled
        return np.array(pixels, np.float64), np.array(of_holders, np.float64), total

    def _places(self) -> dict[Pixel | None, int]:
        return {key: place for place, key in enumerate(self.classes)}

    def _index_of(self, given: str | int) -> int:
        if isinstance(given, str):
            places = [place for place, name in enumerate(self.names) if slug(name) == slug(given)]
            if len(places) > 1:
                raise ValueError(f"several classes are named {given!r}: give one of the indices {listed(places)}")
            if not places:
                raise ValueError(f"no class is named {given!r}. {suggest(given, self.names)}")
            return places[0]
        if not 0 <= operator.index(given) < len(self.classes):
            raise ValueError(f"{given} is no index of the {counted(len(self.classes), 'class')}")
        return int(given)


def counts_of(data: Dataset, findings: Sequence[Finding]) -> Counts:
    """Where nothing was expected, each value that was found is a class."""
    expected = data.expected
    classes: Sequence[Pixel] = [value for value in found_values(data) if value != expected.ignore]
    if expected.num_classes is not None:
        classes = range(expected.num_classes)
    if len(classes) > MOST_CLASSES:
        return Counts(uncounted=[record.name for record in data.records])
    misread = {finding.file for finding in findings if finding.is_error and finding.kind in OTHER_MEANINGS}
    rows, uncounted = [], []
    for record in data.records:
        results = record.judgement.results
        is_counted = record.labels is not None and record.name not in misread
        if is_counted:
            rows.append(Row(record.name, _less_ignore(results, expected.ignore, classes), record.counts))
        if not is_counted or None in results:
            uncounted.append(record.name)
    return Counts(classes, expected.class_names or [str(key) for key in classes], rows, uncounted)


def _less_ignore(
    results: Sequence[Pixel | None], ignore: int | None, classes: Sequence[Pixel]
) -> Sequence[Pixel | None]:
    """An ignore value may be one of the indices."""
    if ignore not in results or ignore not in classes:
        return results
    return [None if result == ignore else result for result in results]
