"""From a diagnosis to a fix that is proven: it is replayed on every label's tally before it is offered."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from remaplabels.catalog.name_comparison import NameFinder, means_nothing
from remaplabels.conventions import as_convention
from remaplabels.explain.causes import Remedy
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.diagnosis import diagnose, errors_of_labels
from remaplabels.inspection.expectation import Expectation, Terms, expect
from remaplabels.inspection.findings import Finding
from remaplabels.inspection.judge import rejudged
from remaplabels.inspection.recipe import Recipe, has_class_order, recipe_for
from remaplabels.inspection.record import Record
from remaplabels.inspection.replay import Labels, as_stored, replay
from remaplabels.inspection.request import NAMES, TRAIN, Request

BLACK_AND_WHITE = Request(from_="binary255", to=TRAIN)


class Conversion(NamedTuple):
    request: Request
    mended: set[str]  # the files, or the dataset, whose findings it mends
    refused: int  # labels that it does not write, as they cannot be mended


def prove(data: Dataset, findings: Sequence[Finding], terms: Terms) -> Terms | Conversion | None:
    """Other terms under which the labels pass, or a conversion after which they do, or None."""
    by_name = {finding.file for finding in findings if finding.remedy and finding.remedy.by_name}
    if by_name:
        return _by_name(data, by_name, terms)
    remedies = {finding.file: finding.remedy for finding in findings if finding.is_error}
    remedy = _merged([remedy for remedy in remedies.values() if remedy is not None])
    if remedy is None or not all(record.tally or not record.is_label for record in data.records):
        return None
    try:
        if remedy.keeps_the_labels:
            return _other_terms(data, remedy, terms)
        return _conversion(data, remedies, remedy, terms)
    except ValueError:  # the remedy does not go with these terms
        return None


def _by_name(data: Dataset, mended: set[str], terms: Terms) -> Conversion | None:
    """It must take every label: each case has been merged, and each other file names all that it holds."""
    finder = data.expected.finder
    if finder is None or has_class_order(as_convention(finder.legend)):
        return None
    for record in data.records:
        if record.failure or not (record.labels if record.case else _names_all(record, finder)):
            return None
    return Conversion(Request(NAMES, terms.convention), mended, refused=0)


def _names_all(record: Record, finder: NameFinder) -> bool:
    """Whether each value is 0 or has the name of one class. Layers may overlap, which no tally shows."""
    if record.file is None or not record.file.names or record.file.no_data or record.layers or record.labels is None:
        return False
    names = [named for named in record.file.names if named.value or not means_nothing(named.name)]
    values = {named.value for named in names}
    if len(values) < len(names) or any(len(finder.candidates(named.name)) != 1 for named in names):
        return False
    unnamed = set(record.labels) - values
    return not unnamed or (unnamed == {0} and finder.for_unclaimed() is not None)


def _merged(remedies: Sequence[Remedy]) -> Remedy | None:
    """One remedy that does all of these, unless they contradict each other."""
    if not remedies:
        return None
    moves: dict[int, int] = {}
    for remedy in remedies:
        if any(moves.setdefault(old, new) != new for old, new in remedy.moves.items()):
            return None
    chosen: dict[str, Any] = {}
    for name in "threshold", "channel", "rgb_ids", "num_classes", "ignore_index", "convention":
        wanted = {getattr(remedy, name) for remedy in remedies} - {None}
        if len(wanted) > 1:
            return None
        chosen[name] = next(iter(wanted), None)
    return Remedy(
        moves=dict(sorted(moves.items())),
        tolerance=max((remedy.tolerance for remedy in remedies if remedy.tolerance), default=None),
        nearest=any(remedy.nearest for remedy in remedies),
        bgr=any(remedy.bgr for remedy in remedies),
        drop_alpha=any(remedy.drop_alpha for remedy in remedies),
        **chosen,
    )


def _other_terms(data: Dataset, remedy: Remedy, terms: Terms) -> Terms | None:
    if remedy.convention is not None:
        terms = terms._replace(convention=remedy.convention, num_classes=None)
    if remedy.num_classes is not None:
        terms = terms._replace(num_classes=remedy.num_classes)
    if remedy.ignore_index is not None:
        terms = terms._replace(ignore_index=remedy.ignore_index)
    if len(data.labels) < len(data.records):
        return None
    expected = expect(*terms)
    records = [rejudged(_with_declared_no_data(record, terms.ignore_index), expected) for record in data.records]
    return terms if _passes(records, expected) else None


def _with_declared_no_data(record: Record, ignore: int | None) -> Record:
    """No-data that is marked by the ignore value is then a label like any other."""
    file, counted = record.file, record.tally
    if file is None or counted is None or file.no_data is None or file.by_mask or file.nodata != ignore:
        return record
    if ignore is None or isinstance(counted.stored[0], tuple):
        return record
    counted = counted._replace(stored=(*counted.stored, ignore), counts=(*counted.counts, file.no_data.pixels))
    return record._replace(tally=counted, file=file._replace(no_data=None))


def _passes(records: Sequence[Record], expected: Expectation) -> bool:
    return not any(finding.is_error for finding in diagnose(Dataset("", records, expected)))


def _conversion(
    data: Dataset, remedies: Mapping[str, Remedy | None], remedy: Remedy, terms: Terms
) -> Conversion | None:
    if any(record.file and record.file.no_data for record in data.labels):
        return None  # no tally counts those pixels
    if any(_joins(record, remedy.moves) for record in data.labels):
        return None
    wanted, mended = _wanted(data, remedies, terms)
    if not mended:
        return None
    for request in _requests(remedy, data, terms):
        outcomes = replay(data.labels, recipe_for(request), data.expected)
        written = [outcome.record for outcome in outcomes if outcome is not None]
        if [outcome and outcome.labels for outcome in outcomes] == wanted and _passes(written, data.expected):
            return Conversion(request, mended, len(data.records) - len(written))
    return None


def _joins(record: Record, moves: Mapping[int, int]) -> bool:
    """Whether the moves would make one of two values that this label tells apart."""
    labels = {label for label in record.labels or () if isinstance(label, int)}
    return len({moves.get(label, label) for label in labels}) < len(labels)


def _wanted(data: Dataset, remedies: Mapping[str, Remedy | None], terms: Terms) -> tuple[list[Labels | None], set[str]]:
    """What the values of each label must become, and the names of all that this mends.

    A label that is right stays as it is. Another becomes what its own remedy alone makes of it, or is not written.
    """

    @functools.cache
    def recipe(remedy: Remedy) -> Recipe:
        return recipe_for(_request_for(remedy, data.expected, terms))

    wanted: list[Labels | None] = []
    mended = set()
    for record in data.labels:
        at_fault = record.name if record.name in remedies else data.name
        if at_fault not in remedies:
            wanted.append(as_stored(record.labels or (), data.expected))
            continue
        remedy, outcome = remedies[at_fault], None
        if remedy is not None:
            (outcome,) = replay([record], recipe(remedy), data.expected)
        if outcome is None or errors_of_labels([outcome.record], data.expected):
            wanted.append(None)
        else:
            wanted.append(outcome.labels)
            mended.add(at_fault)
    return wanted, mended


def _requests(remedy: Remedy, data: Dataset, terms: Terms) -> Iterator[Request]:
    """The ways to ask for a remedy, the plainest first."""
    request = _request_for(remedy, data.expected, terms)
    has_palettes = any(record.traits and record.traits.palette == "present" for record in data.labels)
    if request == Request(mapping={255: 1}) and not has_palettes:
        yield BLACK_AND_WHITE
    yield request
    if request.from_ is None:  # a mapping keeps what it does not name, so it must be told what to refuse
        ignore = data.expected.given_ignore
        count = data.expected.num_classes
        if count is not None and (ignore is None or not 0 <= ignore < count):
            yield replace(request, num_classes=count, ignore_index=ignore)


def _request_for(remedy: Remedy, expected: Expectation, terms: Terms) -> Request:
    """Its results are stored as the labels were expected to be, so that the same check can follow."""
    convention, tolerance = expected.convention, remedy.tolerance
    alpha: Literal["error", "ignore"] = "ignore" if remedy.drop_alpha else "error"
    if expected.reads_colors and not remedy.moves:
        table = terms.convention
        unmapped = "nearest" if remedy.nearest else None
        order: Literal["rgb", "bgr"] = "bgr" if remedy.bgr else "rgb"
        return Request(table, table, unmapped=unmapped, tolerance=tolerance, alpha=alpha, color_order=order)

    mapping = dict(remedy.moves) or None
    if remedy.threshold is not None:
        foreground = convention.written_for(1) if convention else None
        mapping = None
        if foreground is not None and foreground.value is not None and foreground.value != 1:
            mapping = {1: foreground.value}
    elif remedy == Remedy():
        mapping = {0: 0}  # any conversion writes one channel
    return Request(
        mapping=mapping,
        tolerance=tolerance,
        threshold=remedy.threshold,
        alpha=alpha,
        channel=remedy.channel,
        rgb_ids=remedy.rgb_ids,
    )
