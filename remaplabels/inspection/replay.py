"""Running a conversion on the tallies of labels in place of their files."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from remaplabels.dtypes import is_whole, smallest
from remaplabels.engine.census import Census, tally
from remaplabels.inspection.diagnosis import errors_of_labels
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.judge import as_tuple, judge, rejudged, tally_of
from remaplabels.inspection.recipe import Recipe
from remaplabels.inspection.record import Record
from remaplabels.no_data import Pixel

Labels = tuple[Pixel, ...]

# The formats whose outputs hold no negative value, and the most that each does hold. A JPEG is written as PNG.
UNSIGNED_FORMATS = {"PNG": 65535, "JPEG": 65535, "GIF": 255, "BMP": 255}


class Outcome(NamedTuple):
    """What a conversion would make of one file."""

    labels: Labels  # what each value of the original's tally becomes
    record: Record  # that a check would make of the new file


def replay(records: Sequence[Record], recipe: Recipe, checked_by: Expectation) -> list[Outcome | None]:
    """The outcome for each file that ``convert`` would write, and None for each that it would refuse.

    It is true only of records that pass ``can_replay``.
    """
    judged = [rejudged(record, recipe.expected) for record in records]
    if any(record.judgement.joined for record in judged):
        return [None] * len(records)  # convert then writes no file at all
    refused = errors_of_labels(judged, recipe.expected)
    outcomes: list[Outcome | None] = []
    for record in judged:
        if record.name in refused:
            outcomes.append(None)
        else:
            outcomes.append(_outcome(record, recipe.for_label(record), checked_by))
    return outcomes


def as_stored(labels: Labels, expected: Expectation) -> Labels:
    """What a conversion writes for labels that are right already.

    A table that gives each label a value and a colour takes them alike, and its outputs hold the value.
    """
    convention = expected.convention
    if convention is None or convention.stored != "index_or_rgb":
        return labels
    value_of: dict[Pixel | None, int] = {}
    for label in convention.labels:
        if label.value is None:
            value_of[label.color] = 0
        else:
            value_of[label.color] = label.value
    return tuple(value_of.get(label, label) for label in labels)


def can_replay(record: Record, recipe: Recipe) -> bool:
    """Whether the conversion would remap just the pixels that the tally counts, and ignore the others."""
    file = record.file
    tally = record.tally
    assert file is not None
    assert tally is not None
    expected = recipe.expected
    is_counted = file.nodata in tally.stored
    is_remapped = file.nodata is not None and is_whole(file.nodata) and int(file.nodata) in expected.no_data.declared
    if is_counted:
        return is_remapped and file.no_data is None
    return file.no_data is None or (expected.ignores_no_data and not is_remapped)


def _outcome(record: Record, recipe: Recipe, checked_by: Expectation) -> Outcome | None:
    """None if the file's format cannot hold the results."""
    assert record.tally is not None
    assert record.file is not None
    before = record.tally.census()
    chain = recipe.lookup.chain(channels=before.values.ndim == 2)
    results = chain(before.values)
    low = int(results.min())
    high = int(results.max())
    most = UNSIGNED_FORMATS.get(record.file.format)
    if most is not None and (low < 0 or high > most):
        return None

    results = results.astype(smallest(low, high))
    after = Census(results, before.counts)  # A file that is all no-data lists one value, with no pixels.
    if before.pixels:
        after = Census(*tally(results, before.counts))
    new_tally = tally_of(after)
    names = record.file.names
    mapping = recipe.expected.mapping
    if mapping is not None:
        names = tuple(named._replace(value=mapping.get(named.value, named.value)) for named in names)
    written = record._replace(
        tally=new_tally,
        judgement=judge(after, new_tally, checked_by, record.dims),
        file=record.file._replace(lossy=False, names=names, colors=(), no_data=None),
    )
    return Outcome(as_tuple(results), written)
