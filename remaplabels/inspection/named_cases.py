"""Inspecting a case that is merged by name: one file for each class, or one file that names its values."""

from __future__ import annotations

from collections.abc import Sequence

from remaplabels.catalog.legend import Legend
from remaplabels.errors import LabelError, LabelFileError, LabelShapeError
from remaplabels.formats.by_name.cases import Case
from remaplabels.formats.by_name.merging import merge
from remaplabels.formats.labelfile import LabelFile
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.inspect import failure_of, grid_of, inspect_file
from remaplabels.inspection.record import CaseFacts, Failure, Record

OverlapRule = str | Sequence[str]


def merged_case(case: Case, legend: Legend, overlap: OverlapRule, key: str | None) -> tuple[Record, LabelFile | None]:
    """The facts of the merge, and the label, unless it failed or has an overlap that ``overlap`` does not settle."""
    try:
        merged = merge(case, legend, key=key)
        facts = CaseFacts(files=len(case.files), overlaps=tuple(merged.unsettled(overlap)), absent=tuple(merged.absent))
        if facts.overlaps:
            label = merged.label("first")  # any winner will do, as only the grid is kept
        else:
            label = merged.label(overlap)
    except Exception as error:  # one bad case never ends a run
        return Record(case.path, _failure_of(error)), None

    record = Record(case.path, space=label.space, grid=grid_of(label), case=facts)
    if facts.overlaps:
        return record, None
    return record, label


def inspect_case(case: Case, legend: Legend, expected: Expectation, key: str | None) -> Record:
    """The record of a case. Its pixels are counted only if ``legend`` is the convention that is expected."""
    record, label = merged_case(case, legend, overlap="error", key=key)
    if label is None or expected.convention is None:
        return record
    return inspect_file(case.path, label, expected)._replace(grid=record.grid, case=record.case)


def _failure_of(error: Exception) -> Failure:
    """Beside an unreadable file, a merge can meet files on different grids, or names that the table lacks."""
    if isinstance(error, LabelFileError) or not isinstance(error, LabelError):
        return failure_of(error)
    detail, *advice = map(str.strip, str(error).splitlines())
    kind = "names"
    if isinstance(error, LabelShapeError):
        kind = "geometry"
    return Failure(kind, detail, "\n".join(advice))
