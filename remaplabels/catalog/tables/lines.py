"""Tables with a class on each line and no header: CVAT's, ITK-SNAP's, FreeSurfer's, Slicer's and LabelMe's."""

from __future__ import annotations

import itertools
import re
from dataclasses import replace

from remaplabels.catalog.legend import BACKGROUND, BYTE_IGNORE, Legend, slug
from remaplabels.catalog.rows import (
    BACKGROUND_ROW,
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

LONGEST_LINE = 1000  # characters. A longer line is no row, and the patterns could be slow to find that out.
RGB = r"(?P<r>\d+)\s+(?P<g>\d+)\s+(?P<b>\d+)"
REMARK = r"(\s+#.*)?"
# oak:10,120,30::
CVAT = re.compile(r"(?P<name>[^:]+):\s*(?P<r>\d+)[\s,;]+(?P<g>\d+)[\s,;]+(?P<b>\d+)\s*(:[^:]*){0,2}")
# 1 10 120 30 1 1 1 "oak"
ITK_SNAP = re.compile(rf'(?P<id>-?\d+)\s+{RGB}(\s+\S+){{3}}\s+"(?P<name>[^"]*)"{REMARK}')
# 1 oak 10 120 30 0
FREESURFER = re.compile(rf"(?P<id>-?\d+)\s+(?P<name>\S+( (?!\d+\s)\S+)*?)\s+{RGB}(\s+-?\d+){{0,2}}{REMARK}")
NO_ROW = re.compile(r"#.*|[\s,;]+")  # a comment, or the empty row of a spreadsheet
# What no title has, and a damaged row still does: a small number first, three numbers together, or CVAT's colons.
LIKE_A_ROW = re.compile(r"^-?\d{1,3}(?![\w.])|\d[\s,]+\d+[\s,]+\d|\S:\d+,|::")
CVAT_MASKS = ("SegmentationClass/**",)  # An export also holds the images, and a mask of the objects in each.
SLICER_HEADING = "# color table file"
LABELME_IGNORE = slug("__ignore__")
LABELME_BACKGROUND = slug("_background_")


def read_cvat(source: Source) -> Legend | None:
    rows = rows_matching(source, CVAT, "CVAT's name:r,g,b::")
    if not rows:
        return None
    return replace(legend_from_rows(source.name, rows, stored="rgb"), patterns=CVAT_MASKS)


def read_itk_snap(source: Source) -> Legend | None:
    rows = rows_matching(source, ITK_SNAP, "an ITK-SNAP label file")
    if not rows:
        return None
    return legend_from_rows(source.name, rows)


def read_freesurfer(source: Source) -> Legend | None:
    """Slicer's tables have the same rows, and need not list the background."""
    rows = rows_matching(source, FREESURFER, "a FreeSurfer or Slicer table")
    if not rows:
        return None
    has_slicer_heading = any(line.lower().startswith(SLICER_HEADING) for line in source.lines.values())
    if source.suffix == ".ctbl" or has_slicer_heading:
        rows = with_implied(rows, BACKGROUND_ROW)
    return legend_from_rows(source.name, rows)


def read_names(source: Source) -> Legend | None:
    """Read a name from each line, from the background on. LabelMe's PNG masks hold 255 for what is ignored."""
    names = _lines_after_comments(source)
    first_two = [slug(name) for name in itertools.islice(names.values(), 2)]
    rows = []
    if first_two == [LABELME_IGNORE, LABELME_BACKGROUND]:
        ignore_line = min(names)
        rows.append(Row(ignore_line, names.pop(ignore_line), value=BYTE_IGNORE))
    elif not first_two or first_two[0] not in (LABELME_BACKGROUND, BACKGROUND):
        return None
    _refuse_gaps(list(names))
    for value, (number, name) in enumerate(names.items()):
        rows.append(Row(number, name, value=value))
    if LABELME_BACKGROUND in first_two:
        rows = with_ignore_value(rows)
    return legend_from_rows(source.name, rows)


def _lines_after_comments(source: Source) -> dict[int, str]:
    """Drop the comments at the top. Further down, a line that starts with "#" is a name."""
    lines: dict[int, str] = {}
    for number, line in source.lines.items():
        if lines or not line.startswith("#"):
            lines[number] = line
    return lines


def _refuse_gaps(line_numbers: list[int]) -> None:
    """LabelMe gives a blank line a value, and a person does not. A list that is evenly spaced has no such doubt."""
    step_after = {before: after - before for before, after in itertools.pairwise(line_numbers)}
    if len(set(step_after.values())) > 1:
        before_gap = max(step_after, key=lambda number: step_after[number])
        raise ConventionError(
            f"line {before_gap + 1} has no name, so the values of the later ones are in doubt. "
            "Remove it or, if the masks were numbered with it, give it a name"
        )


def rows_matching(source: Source, pattern: re.Pattern[str], what: str) -> list[Row]:
    """Read a row from each line but comments and a title. The list is empty if the file is of another kind.

    Args:
        source: The table.
        pattern: Matches a whole row, with the groups ``r``, ``g``, ``b``, ``name`` and perhaps ``id``.
        what: The kind of table, for the error about a line that is no row.
    """
    lines = {number: line for number, line in source.lines.items() if not NO_ROW.fullmatch(line)}
    matches = {}
    for number, line in lines.items():
        if len(line) <= LONGEST_LINE:
            match = pattern.fullmatch(line)
            if match is not None:
                matches[number] = match
    if not matches:
        return []
    header = sheets.header_in(source)
    if header is not None and header.line in lines:
        return []  # It is a sheet, and its header says more than this guess at the columns does.

    first_row = min(matches)
    rows = []
    for number, line in lines.items():
        if number in matches:
            rows.append(_row(matches[number], number))
        elif number > first_row or LIKE_A_ROW.search(line):
            raise ConventionError(f"line {number}: {line[:60]!r} is no row of {what}")
    return rows


def _row(match: re.Match[str], line: int) -> Row:
    id_text = match.groupdict().get("id")
    name = match["name"]
    if not name:
        name = id_text
    name = class_name(name, line)
    color = color_from([match["r"], match["g"], match["b"]], line)
    if id_text is None:
        return Row(line, name, color=color)
    return Row(line, name, value=whole_number(id_text, line, "the id"), color=color)
