"""Running a conversion on the tallies of labels in place of their files."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from remaplabels.dtypes import smallest
from remaplabels.engine.census import Census, tally
from remaplabels.inspection.diagnosis import errors_of_labels
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.judge import as_tuple, judge, rejudged, tally_of
from remaplabels.inspection.recipe import Recipe
from remaplabels.inspection.record import Record
from remaplabels.no_data import Pixel

Labels = tuple[Pixel, ...]
UNSIGNED_FORMATS = {"PNG": 65535, "JPEG": 65535, "GIF": 255, "BMP": 255}  # and the most that their outputs hold


class Outcome(NamedTuple):
    labels: Labels  # what each value of the original's tally becomes
    record: Record  # that a check would make of the new file


def replay(records: Sequence[Record], recipe: Recipe, checked_by: Expectation) -> list[Outcome | None]:
    """The outcome for each file that ``convert`` would write, and None for each that it would refuse."""
    judged = [rejudged(record, recipe.expected) for record in records]
    if any(record.judgement.joined for record in judged):
        return [None] * len(records)
    refused = errors_of_labels(judged, recipe.expected)
    return [None if record.name in refused else _outcome(record, recipe, checked_by) for record in judged]


def as_stored(labels: Labels, expected: Expectation) -> Labels:
    """A table that gives each label a value and a colour takes them alike, and its outputs hold the value."""
    convention = expected.convention
    if convention is None or convention.stored != "index_or_rgb":
        return labels
    values: dict[Pixel | None, int] = {label.color: label.value or 0 for label in convention.labels}
    return tuple(values.get(label, label) for label in labels)


def _outcome(record: Record, recipe: Recipe, checked_by: Expectation) -> Outcome | None:
    assert record.tally is not None and record.file is not None and record.traits is not None
    before = record.tally.census()
    results = recipe.lookup.chain(before.values.ndim == 2)(before.values)
    low, high = int(results.min()), int(results.max())
    most = UNSIGNED_FORMATS.get(record.file.format)
    if most is not None and not 0 <= low <= high <= most:
        return None

    after = Census(*tally(results.astype(smallest(low, high)), before.counts))
    counted = tally_of(after)
    mapping = recipe.expected.mapping or {}
    names = tuple((mapping.get(value, value), name) for value, name in record.file.names)
    written = record._replace(
        tally=counted,
        judgement=judge(after, counted, checked_by, record.dims),
        file=record.file._replace(lossy=False, names=names, colors=()),
    )
    return Outcome(as_tuple(results), written)
