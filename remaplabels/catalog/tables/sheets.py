"""Tables with a header row, as spreadsheets, Roboflow, Kaggle's datasets and Slicer's CSV have."""

from __future__ import annotations

import csv
import difflib
import io
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from remaplabels.catalog.legend import BYTE_IGNORE, Legend, slug
from remaplabels.catalog.rows import (
    BACKGROUND_ROW,
    IGNORE_NAMES,
    NO_LINE,
    VOID_NAMES,
    Color,
    Row,
    class_name,
    color_from,
    legend_from_rows,
    whole_number,
    with_implied,
)
from remaplabels.catalog.tables.source import Source
from remaplabels.errors import ConventionError

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # The header is looked for in this many rows that are not blank.
# The headings of each column, as ``_heading`` simplifies them. A "label" column may hold either names or ids.
COLUMNS = {
    "name": r"(class|label|category)?names?|classe?s?|category|description|structure",
    "id": r"(class|label|category|pixel|gr[ae]y)?(id|index|idx|value|code|number|no)",
    "train_id": r"train(ing)?(id|index)",
    "label": r"labels?",
    "r": r"(colou?r|rgb)?(r|red)",
    "g": r"(colou?r|rgb)?(g|green)",
    "b": r"(colou?r|rgb)?(b|blue)",
    "color": r"(rgb|hex)?colou?rs?(rgb|hex|code)?|(rgb|hex)(code|values?)?",
}
SLICER_HEADINGS = {"labelvalue", "colorr", "colorg", "colorb"}
# Every heading that Slicer writes, but for "Name".
SLICER_UNNAMED = re.compile(r"labelvalue|color[rgba]|.*(codevalue|codemeaning|codingscheme).*|")
NUMBERED_BY_ROW = "class_dict_seg"  # the name of the tables on Kaggle whose grey masks hold the number of the row
# A table without one of these columns still reads, but differently, so a misspelt heading must not pass unseen.
OPTIONAL_HEADINGS = {"train_id": "train_id", "id": "LabelValue"}
MISSPELT_LIKENESS = 0.85  # the least likeness, as difflib measures it, at which a heading is taken for a misspelling
NAMES_OF_SUMS = ("total", "totals", "sum")


class Record(NamedTuple):
    """One row of the CSV, which may or may not be a class."""

    line: int  # on which it starts
    cells: list[str]  # as they were written

    @property
    def stripped(self) -> list[str]:
        return [cell.strip() for cell in self.cells]


class Header(NamedTuple):
    line: int
    cells: list[str]
    delimiter: str
    places: dict[str, list[int]]  # for each of COLUMNS that it has, the positions of the cells that could be it
    is_from_slicer: bool


def read(source: Source) -> Legend | None:
    header = header_in(source)
    if header is None:
        return None
    _refuse_rival_columns(header)
    _refuse_misspelt_headings(header)
    rows = _with_ignored_train_ids(_rows(source, header))
    if header.is_from_slicer:
        return legend_from_rows(source.name, with_implied(rows, BACKGROUND_ROW))
    if "id" not in header.places:
        if NUMBERED_BY_ROW not in source.path.stem.lower():
            return legend_from_rows(source.name, rows, stored="rgb")
        rows = [replace(row, value=value) for value, row in enumerate(rows)]
    distinct_colors = {row.color for row in rows if row.color}
    if len(distinct_colors) == len(rows):
        return legend_from_rows(source.name, rows, stored="index_or_rgb")
    return legend_from_rows(source.name, rows)


def header_in(source: Source) -> Header | None:
    """Find the header row, and with it the delimiter."""
    for delimiter in DELIMITERS:
        for record in itertools.islice(_records(source.text, delimiter), HEADER_WITHIN):
            header = _as_header(record, delimiter)
            if header is not None:
                return header
    return None


def _records(text: str, delimiter: str) -> Iterator[Record]:
    """Yield the rows that are not blank."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Record(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ConventionError(f"line {line}: {error}. Is a quote left open?") from error


def _heading(cell: str) -> str:
    """Keep only the letters that are outside parentheses, in lower case."""
    return re.sub(r"[^a-z]|\([^()]*\)", "", cell.lower())


def _as_header(record: Record, delimiter: str) -> Header | None:
    """A header has a column of names, and one of ids or colours. Only Slicer's may lack the names."""
    headings = [_heading(cell) for cell in record.cells]
    places = _places_of_columns(headings)
    is_from_slicer = SLICER_HEADINGS.issubset(headings)
    has_needed_columns = "name" in places and not places.keys().isdisjoint({"id", "r", "color"})
    needs_no_names = is_from_slicer and all(map(SLICER_UNNAMED.fullmatch, headings))
    if not has_needed_columns and not needs_no_names:
        return None
    return Header(record.line, record.stripped, delimiter, places, is_from_slicer=is_from_slicer)


def _places_of_columns(headings: list[str]) -> dict[str, list[int]]:
    found = {}
    for column, pattern in COLUMNS.items():
        found[column] = [place for place, heading in enumerate(headings) if re.fullmatch(pattern, heading)]

    # "name" outranks "category" or "description" beside it. Among those others, the first wins.
    called_name = [place for place in found["name"] if "name" in headings[place]]
    if called_name:
        found["name"] = called_name
    else:
        found["name"] = found["name"][:1]

    label_places = found.pop("label")
    if not found["name"]:
        found["name"] = label_places
    elif not found["id"]:
        found["id"] = label_places

    if not (found["r"] and found["g"] and found["b"]):
        del found["r"], found["g"], found["b"]
    return {column: places for column, places in found.items() if places}


def _refuse_rival_columns(header: Header) -> None:
    for column, places in header.places.items():
        if len(places) > 1:
            rivals = " and ".join(repr(header.cells[place]) for place in places)
            raise ConventionError(
                f"line {header.line}: {rivals} could each be the {column} column: rename or remove one"
            )


def _refuse_misspelt_headings(header: Header) -> None:
    headings = [_heading(cell) for cell in header.cells]
    for column, expected in OPTIONAL_HEADINGS.items():
        close = difflib.get_close_matches(_heading(expected), headings, cutoff=MISSPELT_LIKENESS)
        if close and column not in header.places:
            raise ConventionError(f"line {header.line}: no column is known as {close[0]!r}. Did you mean {expected!r}?")


def _rows(source: Source, header: Header) -> list[Row]:
    rows: list[Row] = []
    for record in _records(source.text, header.delimiter):
        _refuse_swallowed_rows(record, header)
        if record.line < header.line:
            if _is_row(record, header):
                raise ConventionError(f"line {record.line}: this class stands above the header: move it below")
            continue
        if record.stripped == header.cells or _is_comment(record):
            continue
        if not rows:
            _refuse_row_in_header(header, row_width=len(record.cells))
        rows.append(_row(record, header))
    if rows and _heading(rows[-1].name) in NAMES_OF_SUMS:
        last = rows[-1]
        raise ConventionError(
            f"line {last.line}: {last.name!r} looks like a row of sums: remove it, or rename the class"
        )
    return rows


def _is_comment(record: Record) -> bool:
    first, *others = record.stripped
    return first.startswith("# ") and not any(others)


def _row(record: Record, header: Header) -> Row:
    line = record.line
    cells = _cells_by_column(record, header)
    value = _number_in(cells, "id", line)
    train_id = _number_in(cells, "train_id", line)
    name = cells.get("name")
    if header.is_from_slicer and not name:
        name = f"label_{value}"
    color = _color_in(cells, line)
    return Row(line, class_name(name, line), value=value, color=color, train_id=train_id)


def _cells_by_column(record: Record, header: Header) -> dict[str, str]:
    cells = record.stripped
    width = len(header.cells)
    if any(cells[width:]):
        raise ConventionError(f"line {record.line}: {len(cells)} cells under {width} headings: quote the long one")
    while len(cells) < width:
        cells.append("")
    return {column: cells[place] for column, (place,) in header.places.items()}


def _number_in(cells: Mapping[str, str], column: str, line: int) -> int | None:
    if column not in cells:
        return None
    return whole_number(cells[column], line, what=column)


def _color_in(cells: Mapping[str, str], line: int) -> Color | None:
    """A row that has an id may leave its colour blank."""
    given: list[str] | str = cells.get("color", "")
    if "r" in cells:
        given = [cells["r"], cells["g"], cells["b"]]
    if "id" in cells and not any(given):
        return None
    return color_from(given, line)


def _is_row(record: Record, header: Header) -> bool:
    try:
        _row(record, header)
    except ConventionError:
        return False
    return True


def _refuse_row_in_header(header: Header, row_width: int) -> None:
    """Without its line break, the first row would be taken for more headings, and its id joined to the last one."""
    if len(header.cells) <= row_width:
        return
    heading_and_id, *others = header.cells[-row_width:]
    first_cell = re.sub(r"^\D+(?=\d+$)", "", heading_and_id)
    if _is_row(Record(NO_LINE, [first_cell, *others]), header):
        raise ConventionError(f"line {header.line}: the header runs into a class: put that on a line of its own")


def _refuse_swallowed_rows(record: Record, header: Header) -> None:
    """A quote that is left open makes one cell of the later lines. A note of several lines is allowed."""
    if record.line == header.line:
        return
    for place, cell in enumerate(record.cells):
        _, *later_lines = cell.split("\n")
        if not later_lines:
            continue
        is_note = not any(place in places for places in header.places.values())
        holds_rows = any(_is_row(Record(NO_LINE, line.split(header.delimiter)), header) for line in later_lines)
        if not is_note or holds_rows:
            raise ConventionError(f"line {record.line}: a quote is not closed on its line, and takes in what follows")


def _with_ignored_train_ids(rows: list[Row]) -> list[Row]:
    """A negative train id is ignored. So is 255, unless the classes run up to it."""
    ignored = {row.train_id for row in rows if row.train_id is not None and row.train_id < 0}
    if not _has_class_255(rows):
        ignored.add(BYTE_IGNORE)
    return [replace(row, void=row.train_id in ignored) for row in rows]


def _has_class_255(rows: list[Row]) -> bool:
    train_ids = {row.train_id for row in rows}
    if BYTE_IGNORE + 1 in train_ids:
        return True
    if BYTE_IGNORE - 1 not in train_ids:
        return False
    # It may be the last of 256 classes, or the ignore value after 255 of them.
    names = [slug(row.name) for row in rows if row.train_id == BYTE_IGNORE]
    return len(names) == 1 and names[0] not in VOID_NAMES | IGNORE_NAMES
