"""Tables with a header row, as spreadsheets, Roboflow, Kaggle's datasets and Slicer's CSV have."""

from __future__ import annotations

import csv
import difflib
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from remaplabels.catalog.legend import Legend, slug
from remaplabels.catalog.rows import (
    BACKGROUND_ROW,
    IGNORE_NAMES,
    USUAL_IGNORE,
    VOID_NAMES,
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
HEADER_WITHIN = 50  # rows that are not blank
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
SLICER_UNNAMED = re.compile(r"labelvalue|color[rgba]|.*(codevalue|codemeaning|codingscheme).*|")  # all but its Name
NUMBERED_BY_ROW = "class_dict_seg"  # the name of the tables on Kaggle whose grey masks hold the number of the row
OPTIONAL_HEADINGS = {"train_id": "train_id", "id": "LabelValue"}  # without which a table still reads, but otherwise
NEARLY = 0.85  # as difflib measures likeness
SUMS = ("total", "totals", "sum")


class Record(NamedTuple):
    line: int
    cells: list[str]  # as they were written


class Header(NamedTuple):
    line: int
    cells: list[str]
    delimiter: str
    places: dict[str, list[int]]  # of the columns that could be each of COLUMNS
    is_slicers: bool


def read(source: Source) -> Legend | None:
    header = header_in(source)
    if header is None:
        return None
    for key, places in header.places.items():
        if len(places) > 1:
            rivals = " and ".join(repr(header.cells[place]) for place in places)
            raise ConventionError(f"line {header.line}: {rivals} could each be the {key} column: rename or remove one")
    _refuse_misspelt_headings(header)
    rows = _with_ignored_train_ids(_rows(source, header))
    if header.is_slicers:
        return legend_from_rows(source.name, with_implied(rows, BACKGROUND_ROW))
    if "id" not in header.places:
        if NUMBERED_BY_ROW not in source.path.stem.lower():
            return legend_from_rows(source.name, rows, "rgb")
        rows = [replace(row, value=value) for value, row in enumerate(rows)]
    distinct_colors = {row.color for row in rows if row.color}
    return legend_from_rows(source.name, rows, "index_or_rgb" if len(distinct_colors) == len(rows) else "index")


def header_in(source: Source) -> Header | None:
    for delimiter in DELIMITERS:
        for record in itertools.islice(_records(source.text, delimiter), HEADER_WITHIN):
            header = _as_header(record, delimiter)
            if header is not None:
                return header
    return None


def _records(text: str, delimiter: str) -> Iterator[Record]:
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
    return re.sub(r"[^a-z]|\([^()]*\)", "", cell.lower())


def _as_header(record: Record, delimiter: str) -> Header | None:
    headings = [_heading(cell) for cell in record.cells]
    found = {
        key: [place for place, heading in enumerate(headings) if re.fullmatch(pattern, heading)]
        for key, pattern in COLUMNS.items()
    }
    if len(found["name"]) > 1:  # "name" outranks "category" or "description" beside it
        found["name"] = [place for place in found["name"] if "name" in headings[place]] or found["name"][:1]
    labels = found.pop("label")
    if not found["name"]:
        found["name"] = labels
    elif not found["id"]:
        found["id"] = labels
    if not (found["r"] and found["g"] and found["b"]):
        del found["r"], found["g"], found["b"]
    places = {key: places for key, places in found.items() if places}
    is_slicers = SLICER_HEADINGS.issubset(headings)
    needs_no_names = is_slicers and all(map(SLICER_UNNAMED.fullmatch, headings))
    if not needs_no_names and ("name" not in places or not places.keys() & {"id", "r", "color"}):
        return None
    return Header(record.line, [cell.strip() for cell in record.cells], delimiter, places, is_slicers)


def _refuse_misspelt_headings(header: Header) -> None:
    for key, heading in OPTIONAL_HEADINGS.items():
        close = difflib.get_close_matches(_heading(heading), list(map(_heading, header.cells)), cutoff=NEARLY)
        if close and key not in header.places:
            raise ConventionError(f"line {header.line}: no column is known as {close[0]!r}. Did you mean {heading!r}?")


def _rows(source: Source, header: Header) -> list[Row]:
    rows: list[Row] = []
    for record in _records(source.text, header.delimiter):
        cells = [cell.strip() for cell in record.cells]
        _refuse_swallowed_rows(record, header)
        if record.line < header.line:
            if _is_row(record, header):
                raise ConventionError(f"line {record.line}: this class stands above the header: move it below")
        elif cells != header.cells and not (cells[0].startswith("# ") and not any(cells[1:])):
            if not rows:
                _refuse_row_in_header(header, len(cells))
            rows.append(_row(record, header))
    if rows and _heading(rows[-1].name) in SUMS:
        last = rows[-1]
        raise ConventionError(
            f"line {last.line}: {last.name!r} looks like a row of sums: remove it, or rename the class"
        )
    return rows


def _row(record: Record, header: Header) -> Row:
    line, cells = record.line, [cell.strip() for cell in record.cells]
    if any(cells[len(header.cells) :]):
        raise ConventionError(f"line {line}: {len(cells)} cells under {len(header.cells)} headings: quote the long one")
    cells += [""] * (len(header.cells) - len(cells))
    cell = {key: cells[place] for key, (place,) in header.places.items()}
    numbers = {key: whole_number(cell[key], line, key) for key in ("id", "train_id") if key in cell}
    name = cell.get("name")
    if header.is_slicers and not name:
        name = f"label_{numbers['id']}"
    given: list[str] | str = [cell[part] for part in "rgb"] if "r" in cell else cell.get("color", "")
    color = color_from(given, line) if any(given) or "id" not in cell else None
    return Row(line, class_name(name, line), numbers.get("id"), color, numbers.get("train_id"))


def _is_row(record: Record, header: Header) -> bool:
    try:
        _row(record, header)
    except ConventionError:
        return False
    return True


def _refuse_row_in_header(header: Header, width: int) -> None:
    """Without its line break, the first row would be taken for more headings, and its id joined to the last one."""
    first, *others = header.cells[-width:]
    if len(header.cells) > width and _is_row(Record(0, [re.sub(r"^\D+(?=\d+$)", "", first), *others]), header):
        raise ConventionError(f"line {header.line}: the header runs into a class: put that on a line of its own")


def _refuse_swallowed_rows(record: Record, header: Header) -> None:
    """A quote that is left open makes one cell of the later lines. A note of several lines is let be."""
    used = {place for places in header.places.values() for place in places}
    for place, cell in enumerate(record.cells):
        later = cell.split("\n")[1:]
        if not later or record.line == header.line:
            continue
        if place in used or any(_is_row(Record(0, line.split(header.delimiter)), header) for line in later):
            raise ConventionError(f"line {record.line}: a quote is not closed on its line, and takes in what follows")


def _with_ignored_train_ids(rows: list[Row]) -> list[Row]:
    """A negative train id is ignored. So is 255, unless the classes run up to it."""
    train_ids = {row.train_id for row in rows}
    sharing = [row for row in rows if row.train_id == USUAL_IGNORE]
    is_one_class = len(sharing) == 1 and slug(sharing[0].name) not in VOID_NAMES | IGNORE_NAMES
    is_class = USUAL_IGNORE + 1 in train_ids or (USUAL_IGNORE - 1 in train_ids and is_one_class)
    ignored = {train_id for train_id in train_ids if train_id is not None and train_id < 0}
    if not is_class:
        ignored.add(USUAL_IGNORE)
    return [replace(row, void=row.train_id in ignored) for row in rows]
