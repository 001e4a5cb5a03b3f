"""Merging cases by name: to check them, or to write one label for each."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from remaplabels.catalog.legend import Legend
from remaplabels.commands.cases import own_table, place_of, plain_files, seen_from, take_cases
from remaplabels.commands.outputs import Destination, Done, State, failed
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

NO_CHANNELS = ("PNG", "GIF", "BMP", "JPEG", "MGZ")  # formats that cannot hold one for each class
UNNAMED = Failure(
    "names",
    "it does not name its values, and is not one of a case's files for each class",
    "If its values are a convention's, convert it from that convention.",
)


class MergeTask(NamedTuple):
    name: str
    case: Case | None  # None for a single file, which must name its values
    target: str


def survey_cases(cases: Sequence[Case], expected: Expectation, key: str | None, pool: Pool) -> list[Record]:
    legend = expected.convention or own_table(cases)
    examine = functools.partial(_examine_case, legend=legend, expected=expected, key=key, here=os.getcwd())
    return pool.run("Merging", examine, cases, lambda case, why: Record(case.path, Failure("unreadable", why)))


def _examine_case(case: Case, legend: Legend, expected: Expectation, key: str | None, here: str) -> Record:
    return inspect_case(seen_from(here, case), legend, expected, key)


def cases_by_name(selection: Selection, table: Convention, overlap: OverlapRule) -> tuple[list[Case], dict[str, str]]:
    """The cases of several files, and the path below the destination of each of those and of each other file."""
    cases = take_cases(selection, table, is_told=True)
    places = {path: selection.files[path] for path in plain_files(selection, cases)}
    for case in cases:
        place = place_of(case, selection) or os.path.basename(os.path.abspath(case.path))
        places[case.path] = place + case.extension
    if overlap == "channels":
        places = {name: _with_room_for_channels(place) for name, place in places.items()}
    return cases, places


def _with_room_for_channels(place: str) -> str:
    format = format_of(place)
    return f"{split_name(place)[0]}.npy" if format is not None and format.name in NO_CHANNELS else place


@dataclass(frozen=True)
class Merger:
    table: Convention
    overlap: OverlapRule
    expected: Expectation  # for the wording of its findings
    destination: Destination

    @classmethod
    def of(cls, table: Convention, overlap: OverlapRule, destination: Destination) -> Merger:
        """A mistake in the arguments does not wait for the files to be read."""
        if has_class_order(table):
            raise ValueError(f"{table.name} names a class order: convert to it without one, and then on to train")
        winners(overlap, table)
        return cls(table, overlap, replace(expect(table, None, None), say=IN_CONVERT), destination)

    def __call__(self, task: MergeTask) -> Done:
        here, key = self.destination.here, self.destination.key
        try:
            case = task.case or self._named_file(task.name)
        except Exception as error:  # one bad file never ends a run
            case = failure_of(error)
        if case is None:
            return Done(State.IMAGE, [])
        if isinstance(case, Failure):
            return self._refused(Record(task.name, case))

        record, label = merged_case(seen_from(here, case), self.table, self.overlap, key)
        if label is None:
            return self._refused(record)
        done = self.destination.write(task.name, task.target, lambda: output_for(label, label, task.target))
        return done._replace(record=record)

    def _named_file(self, path: str) -> Case | Failure | None:
        """None for an image, such as the scan beside a segmentation."""
        whole = os.path.join(self.destination.here, path)
        file = open_labels(whole, self.destination.key)
        if file.named_values:
            return one_case(whole, self.table)._replace(path=path)
        return None if looks_like_scan(View(file, None, by_color=False).census()) else UNNAMED

    def _refused(self, record: Record) -> Done:
        errors = [finding for finding in label_checks.findings_of(record, self.expected) if finding.is_error]
        return Done(State.FAILED, errors[:1], record)


def lost(task: MergeTask, why: str) -> Done:
    return failed(task.name, why)


def tasks_for(cases: Sequence[Case], targets: dict[str, str]) -> list[MergeTask]:
    by_name = {case.path: case for case in cases}
    return [MergeTask(name, by_name.get(name), target) for name, target in targets.items()]
