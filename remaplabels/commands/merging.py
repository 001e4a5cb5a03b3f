"""Merging cases by name: to check them, or to write one label for each."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from remaplabels.catalog.legend import Legend
from remaplabels.commands.cases import own_table, place_of, plain_files, seen_from
from remaplabels.commands.outputs import Outcome, State, WriteOptions, failed, not_written, write_output
from remaplabels.commands.pool import Pool
from remaplabels.commands.selection import Selection
from remaplabels.conventions import Convention
from remaplabels.explain.appearance import looks_like_scan
from remaplabels.explain.options import IN_CONVERT
from remaplabels.formats.by_name.cases import Case, one_case
from remaplabels.formats.by_name.winners import winners
from remaplabels.formats.file_types import format_of, split_name
from remaplabels.formats.opening import open_labels
from remaplabels.formats.views import View
from remaplabels.formats.writing import output_for
from remaplabels.inspection import label_checks
from remaplabels.inspection.expectation import Expectation, expect
from remaplabels.inspection.inspect import failure_of
from remaplabels.inspection.named_cases import OverlapRule, inspect_case, merged_case
from remaplabels.inspection.recipe import has_class_order
from remaplabels.inspection.record import Failure, Record

WITHOUT_CLASS_CHANNELS = ("PNG", "GIF", "BMP", "JPEG", "MGZ")  # These formats cannot hold a channel for each class.
UNNAMED = Failure(
    "names",
    "it does not name its values, and is not one of a case's files for each class",
    "If its values are a convention's, convert it from that convention.",
)


def survey_cases(cases: Sequence[Case], expected: Expectation, key: str | None, pool: Pool) -> list[Record]:
    """Merge each case and make a record of it, writing nothing."""
    legend: Legend | None = expected.convention
    if legend is None:
        legend = own_table(cases)
    examine = functools.partial(_examine_case, legend=legend, expected=expected, key=key, here=os.getcwd())
    return pool.run("Merging", examine, cases, _lost_case)


def _examine_case(case: Case, legend: Legend, expected: Expectation, key: str | None, here: str) -> Record:
    return inspect_case(seen_from(here, case), legend, expected, key)


def _lost_case(case: Case, reason: str) -> Record:
    return Record(case.path, Failure("unreadable", reason))


def output_places(selection: Selection, cases: Sequence[Case], overlap: OverlapRule) -> dict[str, str]:
    """The path below the destination folder of each case, and of each label file that is in no case."""
    places = {path: selection.files[path] for path in plain_files(selection, cases)}
    for case in cases:
        place = place_of(case, selection)
        if not place:  # The case is the source folder itself.
            place = os.path.basename(os.path.abspath(case.path))
        places[case.path] = place + case.extension
    if overlap == "channels":
        return {name: _with_room_for_channels(place) for name, place in places.items()}
    return places


def _with_room_for_channels(place: str) -> str:
    format = format_of(place)
    if format is not None and format.name in WITHOUT_CLASS_CHANNELS:
        return f"{split_name(place)[0]}.npy"
    return place


class MergeTask(NamedTuple):
    name: str
    case: Case | None  # None for a single file, which must name its values
    destination: str


def tasks_for(cases: Sequence[Case], destinations: Mapping[str, str]) -> list[MergeTask]:
    case_named = {case.path: case for case in cases}
    return [MergeTask(name, case_named.get(name), destination) for name, destination in destinations.items()]


def lost(task: MergeTask, reason: str) -> Outcome:
    """The outcome of a task that killed its worker."""
    return failed(task.name, reason)


@dataclass(frozen=True)
class Merger:
    """The function that a pool calls on each task."""

    table: Convention
    overlap: OverlapRule
    expected: Expectation  # which only words the findings
    options: WriteOptions

    @classmethod
    def checked(cls, table: Convention, overlap: OverlapRule, options: WriteOptions) -> Merger:
        """Make one, and raise for any mistake in the arguments before a file is read."""
        if has_class_order(table):
            raise ValueError(f"{table.name} names a class order: convert to it without one, and then on to train")
        winners(overlap, table)
        expected = replace(expect(table, num_classes=None, ignore_index=None), say=IN_CONVERT)
        return cls(table, overlap, expected, options)

    def __call__(self, task: MergeTask) -> Outcome:
        if task.case is not None:
            return self._merge(task, task.case)
        path = os.path.join(self.options.here, task.name)
        try:
            file = open_labels(path, self.options.key)
            if not file.named_values:
                if looks_like_scan(View(file, None, by_color=False).census()):  # It lies beside its segmentation.
                    return Outcome(State.IMAGE, [])
                return self._refused(Record(task.name, UNNAMED))
            case = one_case(path, self.table)._replace(path=task.name)
        except Exception as error:  # One bad file never ends a run.
            return self._refused(Record(task.name, failure_of(error)))
        return self._merge(task, case)

    def _merge(self, task: MergeTask, case: Case) -> Outcome:
        record, label = merged_case(seen_from(self.options.here, case), self.table, self.overlap, self.options.key)
        if label is None:
            return self._refused(record)
        try:
            output = output_for(label, label, task.destination)
            outcome = write_output(task.name, task.destination, output, self.options)
        except Exception as error:  # One bad case never ends a run.
            outcome = not_written(task.name, task.destination, error)
        return outcome._replace(record=record)

    def _refused(self, record: Record) -> Outcome:
        """The outcome for a label that cannot be merged, with its first error."""
        errors = [finding for finding in label_checks.findings_of(record, self.expected) if finding.is_error]
        return Outcome(State.FAILED, errors[:1], record)
