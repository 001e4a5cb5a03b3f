"""From a diagnosis to a fix that is proven: it is replayed on every label's tally before it is offered."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from remaplabels.catalog.legend import BYTE_IGNORE
from remaplabels.catalog.name_comparison import NameFinder, means_nothing
from remaplabels.conventions import as_convention
from remaplabels.explain.causes import WRITE_AGAIN, Remedy
from remaplabels.explain.levels import WHITE
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.diagnosis import diagnose, errors_of_labels
from remaplabels.inspection.expectation import Expectation, Terms, expect
from remaplabels.inspection.findings import Finding
from remaplabels.inspection.judge import rejudged
from remaplabels.inspection.no_data_tallies import with_declared_no_data, with_empty_tally, without_tagged_pixels
from remaplabels.inspection.recipe import Recipe, has_class_order, recipe_for
from remaplabels.inspection.record import Record
from remaplabels.inspection.remedies import merged, request_for, requests_to_try
from remaplabels.inspection.replay import Labels, Outcome, as_stored, can_replay, replay
from remaplabels.inspection.request import NAMES, Request

Remedies = Mapping[str, Remedy | None]  # for each file that has an error, or for the dataset; None if it has no remedy


class Conversion(NamedTuple):
    """A conversion after which the labels pass."""

    request: Request
    mended: set[str]  # the files, or the dataset, whose findings it mends
    refused: int  # how many labels it does not write, as they cannot be mended


class _Goal(NamedTuple):
    """What one conversion of the whole dataset has to achieve."""

    labels: list[Labels | None]  # what the values of each label must become, or None if it must not be written
    mended: set[str]  # the files, or the dataset, whose findings that mends


def prove(dataset: Dataset, findings: Sequence[Finding], terms: Terms) -> Terms | Conversion | None:
    """Other terms under which the labels pass, or a conversion after which they do, or None."""
    by_name = {finding.file for finding in findings if finding.remedy and finding.remedy.by_name}
    if by_name:
        return _by_name(dataset, by_name, terms)

    dataset = replace(dataset, records=[with_empty_tally(record, dataset.expected) for record in dataset.records])
    if any(record.tally is None for record in dataset.labels):
        return None  # nothing can be replayed on that label
    errors = [finding for finding in findings if finding.is_error]
    try:
        fix = _as_remedied(dataset, errors, terms)
        if fix is None:
            fix = _with_one_ignore_value(dataset, errors, terms)
    except ValueError:  # the remedy does not go with these terms
        return None
    return fix


def _as_remedied(dataset: Dataset, errors: Sequence[Finding], terms: Terms) -> Terms | Conversion | None:
    """The fix that the remedies of the errors ask for. There is none if some no-data has no remedy."""
    remedies = {finding.file: finding.remedy for finding in errors}
    remedy = merged(remedies.values())
    if remedy is None:
        return None
    if remedy.keeps_the_labels:
        if None in remedies.values():
            return None  # That error has two readings, and other terms would hide it.
        return _other_terms(dataset, remedy, terms)
    if any(finding.kind == "no_data" for finding in errors):
        return None
    return _conversion(dataset, remedies, remedy, terms, requests_to_try(remedy, dataset, terms))


def _with_one_ignore_value(dataset: Dataset, errors: Sequence[Finding], terms: Terms) -> Conversion | None:
    """The conversion that writes all no-data as one ignore value, however it is marked, and mends the rest too."""
    has_no_data = any(record.has_no_data for record in dataset.labels)
    needs_converting = any(finding.remedy and not finding.remedy.keeps_the_labels for finding in errors)
    needs_ignoring = any(finding.remedy and finding.remedy.ignore_index is not None for finding in errors)
    if not (has_no_data or (needs_converting and needs_ignoring)):
        return None

    ignore = terms.ignore_index
    if ignore is None:
        ignore = BYTE_IGNORE
    remedies = {finding.file: _remedy_with_ignore(finding, ignore) for finding in errors}
    remedy = merged(remedies.values())
    if remedy is None or remedy.keeps_the_labels:
        return None
    terms = terms._replace(ignore_index=ignore)
    dataset = replace(dataset, expected=expect(terms.convention, terms.num_classes, ignore))
    requests = [request for request in requests_to_try(remedy, dataset, terms) if request.ignore_index == ignore]
    return _conversion(dataset, remedies, remedy, terms, requests)


def _remedy_with_ignore(finding: Finding, ignore: int) -> Remedy | None:
    """The finding's remedy, in a conversion that is given this ignore value."""
    if finding.kind == "no_data":
        return WRITE_AGAIN
    remedy = finding.remedy
    if remedy is None or remedy.ignore_index is None:
        return remedy
    if remedy.ignore_index == ignore:
        return WRITE_AGAIN
    return Remedy(moves={remedy.ignore_index: ignore})


def _by_name(dataset: Dataset, mended: set[str], terms: Terms) -> Conversion | None:
    """The conversion from names, if it would take every label."""
    finder = dataset.expected.finder
    if finder is None or has_class_order(as_convention(finder.legend)):
        return None
    if not all(_converts_by_name(record, finder) for record in dataset.records):
        return None
    return Conversion(Request(from_=NAMES, to=terms.convention), mended, refused=0)


def _converts_by_name(record: Record, finder: NameFinder) -> bool:
    """Whether it is a case that has been merged, or a file that names all that it holds."""
    if record.failure is not None:
        return False
    if record.case is not None:
        return bool(record.labels)
    return _names_every_value(record, finder)


def _names_every_value(record: Record, finder: NameFinder) -> bool:
    """Whether each value is 0 or has the name of one class."""
    file = record.file
    if file is None or not file.names or record.labels is None:
        return False
    if file.no_data is not None or record.layers is not None:
        return False  # no tally shows the pixels of no-data, or where layers overlap

    names = [named for named in file.names if named.value != 0 or not means_nothing(named.name)]
    named_values = {named.value for named in names}
    if len(named_values) < len(names):
        return False  # one value has two names
    if any(len(finder.candidates(named.name)) != 1 for named in names):
        return False
    unnamed = set(record.labels) - named_values
    if unnamed == {0}:
        return finder.for_unclaimed() is not None
    return not unnamed


def _other_terms(dataset: Dataset, remedy: Remedy, terms: Terms) -> Terms | None:
    """The terms as the remedy changes them, if every file then passes."""
    if len(dataset.labels) < len(dataset.records):
        return None  # an image or an unreadable file fails under any terms
    if remedy.convention is not None:
        terms = terms._replace(convention=remedy.convention, num_classes=None)
    if remedy.num_classes is not None:
        terms = terms._replace(num_classes=remedy.num_classes)
    if remedy.ignore_index is not None:
        terms = terms._replace(ignore_index=remedy.ignore_index)

    expected = expect(terms.convention, terms.num_classes, terms.ignore_index)
    records = [rejudged(with_declared_no_data(record, terms.ignore_index), expected) for record in dataset.records]
    if not _passes(records, expected):
        return None
    return terms


def _passes(records: Sequence[Record], expected: Expectation) -> bool:
    findings = diagnose(Dataset(name="", records=records, expected=expected))
    return not any(finding.is_error for finding in findings)


def _conversion(
    dataset: Dataset, remedies: Remedies, remedy: Remedy, terms: Terms, requests: Iterable[Request]
) -> Conversion | None:
    """The first of the requests for ``remedy``, which merges ``remedies``, that gives each label what it must be."""
    dataset = replace(dataset, records=[without_tagged_pixels(record, dataset.expected) for record in dataset.records])
    moves_of_classes = {old: new for old, new in remedy.moves.items() if old != terms.ignore_index}
    if any(_joins(record, moves_of_classes) for record in dataset.labels):
        return None
    goal = _goal(dataset, remedies, terms)
    if not goal.mended:
        return None
    for record, labels in zip(dataset.labels, goal.labels, strict=True):
        if _ignores_drawn_white(record, labels, dataset.expected):
            return None

    for request in requests:
        recipe = recipe_for(request)
        if not all(can_replay(record, recipe) for record in dataset.labels):
            continue
        outcomes = replay(dataset.labels, recipe, dataset.expected)
        written = [outcome.record for outcome in outcomes if outcome is not None]
        reaches_goal = list(map(_labels_of, outcomes)) == goal.labels
        if reaches_goal and _passes(written, dataset.expected):
            return Conversion(request, goal.mended, refused=len(dataset.records) - len(written))
    return None


def _ignores_drawn_white(record: Record, becomes: Labels | None, expected: Expectation) -> bool:
    """Whether a black and white mask would keep its white where that is ignored, though it may be the foreground."""
    if expected.num_classes != 2 or expected.given_ignore != WHITE:
        return False
    is_drawn = record.labels == (0, WHITE) and not record.padded and not record.tags_white
    return is_drawn and becomes == record.labels


def _labels_of(outcome: Outcome | None) -> Labels | None:
    if outcome is None:
        return None
    return outcome.labels


def _joins(record: Record, moves: Mapping[int, int]) -> bool:
    """Whether the moves would make one of two values that this label tells apart."""
    if record.labels is None:
        return False
    before = {value for value in record.labels if isinstance(value, int)}
    after = {moves.get(value, value) for value in before}
    return len(after) < len(before)


def _goal(dataset: Dataset, remedies: Remedies, terms: Terms) -> _Goal:
    """A label that is right stays as it is. Another becomes what its own remedy alone makes of it, or is left out."""
    expected = dataset.expected

    @functools.cache
    def recipe_of(remedy: Remedy, has_no_data: bool) -> Recipe:
        request = request_for(remedy, expected, terms)
        if has_no_data:
            request = replace(request, ignore_index=terms.ignore_index)
        return recipe_for(request)

    goal = _Goal(labels=[], mended=set())
    for record in dataset.labels:
        if record.name in remedies:
            at_fault = record.name
        elif dataset.name in remedies:
            at_fault = dataset.name
        else:
            goal.labels.append(_unchanged(record, expected))
            continue

        remedy = remedies[at_fault]
        labels = None
        if remedy is not None:
            labels = _mended_alone(record, recipe_of(remedy, record.has_no_data), expected)
        goal.labels.append(labels)
        if labels is not None:
            goal.mended.add(at_fault)
    return goal


def _unchanged(record: Record, expected: Expectation) -> Labels:
    if record.labels is None:
        return ()
    return as_stored(record.labels, expected)


def _mended_alone(record: Record, recipe: Recipe, expected: Expectation) -> Labels | None:
    """What the recipe makes of one label's values, or None if the label is refused or is still wrong afterwards."""
    if not can_replay(record, recipe):
        return None
    (outcome,) = replay([record], recipe, expected)
    if outcome is None or errors_of_labels([outcome.record], expected):
        return None
    return outcome.labels
