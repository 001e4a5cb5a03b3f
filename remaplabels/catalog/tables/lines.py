"""Tables with a class on each line and no header: CVAT's, ITK-SNAP's, FreeSurfer's, Slicer's and LabelMe's."""

from __future__ import annotations

import itertools
import re

from remaplabels.catalog.legend import Legend, slug
from remaplabels.catalog.rows import (
    BACKGROUND_ROW,
    USUAL_IGNORE,
    Row,
    class_name,
    color_from,
    legend_from_rows,
    whole_number,
    with_ignore_value,
    with_implied,
)
from remaplabels.catalog.tables import sheets
from remaplabels.catalog.tables.source import Source
from remaplabels.errors import ConventionError

LONGEST_LINE = 1000
RGB = r"(?P<r>\d+)\s+(?P<g>\d+)\s+(?P<b>\d+)"
REMARK = r"(\s+#.*)?"
CVAT = re.compile(r"(?P<name>[^:]+):\s*(?P<r>\d+)[\s,;]+(?P<g>\d+)[\s,;]+(?P<b>\d+)\s*(:[^:]*){0,2}")
ITK_SNAP = re.compile(rf'(?P<id>-?\d+)\s+{RGB}(\s+\S+){{3}}\s+"(?P<name>[^"]*)"{REMARK}')
FREESURFER = re.compile(rf"(?P<id>-?\d+)\s+(?P<name>\S+( (?!\d+\s)\S+)*?)\s+{RGB}(\s+-?\d+){{0,2}}{REMARK}")
NO_ROW = re.compile(r"#.*|[\s,;]+")  # a comment, or the empty row of a spreadsheet
SLICER_HEADING = "# color table file"
# What no title has, and a damaged row still does: a small number first, three numbers together, or CVAT's colons.
LIKE_A_ROW = re.compile(r"^-?\d{1,3}(?![\w.])|\d[\s,]+\d+[\s,]+\d|\S:\d+,|::")
LABELME_IGNORE, LABELME_BACKGROUND = "_ignore_", "_background_"  # as slugs


def read_cvat(source: Source) -> Legend | None:
    rows = rows_matching(source, CVAT, "CVAT's name:r,g,b::")
    return legend_from_rows(source.name, rows, "rgb") if rows else None


def read_itk_snap(source: Source) -> Legend | None:
    rows = rows_matching(source, ITK_SNAP, "an ITK-SNAP label file")
    return legend_from_rows(source.name, rows) if rows else None


def read_freesurfer(source: Source) -> Legend | None:
    """Slicer's tables have the same rows, and need not list the background."""
    rows = rows_matching(source, FREESURFER, "a FreeSurfer or Slicer table")
    if not rows:
        return None
    if source.suffix == ".ctbl" or any(line.lower().startswith(SLICER_HEADING) for line in source.lines.values()):
        rows = with_implied(rows, BACKGROUND_ROW)
    return legend_from_rows(source.name, rows)


def read_names(source: Source) -> Legend | None:
    """A name on each line, from the background on. LabelMe's PNG masks hold 255 for what is ignored."""
    lines = dict(itertools.dropwhile(lambda numbered: numbered[1].startswith("#"), source.lines.items()))
    starts = [slug(line) for line in itertools.islice(lines.values(), 2)]
    rows = []
    if starts == [LABELME_IGNORE, LABELME_BACKGROUND]:
        first = min(lines)
        rows.append(Row(first, lines.pop(first), USUAL_IGNORE))
    elif starts[:1] not in ([LABELME_BACKGROUND], ["background"]):
        return None
    _refuse_gaps(list(lines))
    rows += [Row(number, name, value) for value, (number, name) in enumerate(lines.items())]
    if LABELME_BACKGROUND in starts:
        rows = with_ignore_value(rows)
    return legend_from_rows(source.name, rows)


def _refuse_gaps(numbers: list[int]) -> None:
    """LabelMe gives a blank line a value, and a person does not. A list that is evenly spaced has no such doubt."""
    steps = {before: after - before for before, after in itertools.pairwise(numbers)}
    if len(set(steps.values())) > 1:
        gap = max(steps, key=steps.__getitem__) + 1
        raise ConventionError(
            f"line {gap} has no name, so the values of the later ones are in doubt. "
            "Remove it or, if the masks were numbered with it, give it a name"
        )


def rows_matching(source: Source, pattern: re.Pattern[str], what: str) -> list[Row]:
    """A row for each line but comments and a title, or none if the file is of another kind.

    The pattern's groups are ``r``, ``g``, ``b``, ``name`` and perhaps ``id``, which also serves for an empty name.
    """
    lines = {number: line for number, line in source.lines.items() if not NO_ROW.fullmatch(line)}
    matches = {number: pattern.fullmatch(line) for number, line in lines.items() if len(line) <= LONGEST_LINE}
    first = next((number for number, match in matches.items() if match), None)
    header = sheets.header_in(source) if first is not None else None
    if first is None or (header is not None and header.line in lines):  # a header says more than a guess at columns
        return []
    rows = []
    for number, line in lines.items():
        match = matches.get(number)
        if match is not None:
            value = match.groupdict().get("id")
            name = class_name(match["name"] or value, number)
            color = color_from([match[part] for part in "rgb"], number)
            rows.append(Row(number, name, None if value is None else whole_number(value, number, "the id"), color))
        elif number > first or LIKE_A_ROW.search(line):
            raise ConventionError(f"line {number}: {line[:60]!r} is no row of {what}")
    return rows
