"""Label tables in plain text: class_dict.csv, ITK-SNAP label files, and FreeSurfer or Slicer colour tables."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence

from remaplabels.catalog.rows import Row, whole_number
from remaplabels.errors import ConventionError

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
VIEWER_COLUMNS = {"labelvalue", "colora"}  # Slicer's colour table as CSV
RGB = r"(?P<r>\S+)\s+(?P<g>\S+)\s+(?P<b>\S+)"
VIEWER_LINES = (
    re.compile(rf'(?P<id>\d+)\s+{RGB}(\s+\S+){{3}}\s+"(?P<name>.*)"'),  # ITK-SNAP
    re.compile(r"(?P<id>\d+)\s+(?P<name>\S+( \S*[^\s\d]\S*)*)\s+(?P<r>\d+)\s+(?P<g>\d+)\s+(?P<b>\d+)(\s+-?\d+){0,2}"),
)


def read_rows(text: str) -> list[Row]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        for delimiter in ",;\t|":
            records = _records(text, delimiter)
            for line, cells in itertools.islice(records, HEADER_WITHIN):
                if columns := _columns(cells, line):
                    return _sheet_rows(cells, columns, list(records))
    except csv.Error as error:
        raise ConventionError(f"it is not a readable table: {error}") from error
    return _viewer_rows(text)


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for record in reader:
        if any(cells := [cell.strip() for cell in record]):
            yield reader.line_num, cells


def _heading(cell: str) -> str:
    return re.sub(r"[^a-z]|\(.*?\)", "", cell.lower())


def _columns(cells: list[str], line: int) -> dict[str, int] | None:
    """Where each column is, if this row is the header."""
    found = {key: [i for i, c in enumerate(cells) if re.fullmatch(p, _heading(c))] for key, p in COLUMNS.items()}
    if len(found["name"]) > 1:  # "name" outranks "category" or "description" beside it
        found["name"] = [i for i in found["name"] if "name" in _heading(cells[i])] or found["name"][:1]
    labels = found.pop("label")
    found["id"] = found["id"] or (labels if found["name"] else [])
    found["name"] = found["name"] or labels
    if not (found["r"] and found["g"] and found["b"]):
        del found["r"], found["g"], found["b"]
    columns = {key: places[0] for key, places in found.items() if places}
    if "name" not in columns or not columns.keys() & {"id", "r", "color"}:
        return None
    for key, places in found.items():
        if len(places) > 1:
            rivals = " and ".join(repr(cells[i]) for i in places)
            raise ConventionError(f"line {line}: {rivals} could each be the {key} column: rename or remove one")
    return columns


def _sheet_rows(header: list[str], columns: dict[str, int], records: list[tuple[int, list[str]]]) -> list[Row]:
    display = {_heading(cell) for cell in header} >= VIEWER_COLUMNS
    rows = []
    for line, cells in records:
        if cells == header or (cells[0].startswith("# ") and not any(cells[1:])):
            continue
        if any(cells[len(header) :]):
            raise ConventionError(f"line {line}: {len(cells)} cells under {len(header)} headings: quote the long one")
        cell = {key: cells[i] if i < len(cells) else "" for key, i in columns.items()}
        if line == records[-1][0] and _heading(cell["name"]) in ("total", "totals", "sum"):
            raise ConventionError(
                f"line {line}: {cell['name']!r} looks like a row of sums: remove it, or rename the class"
            )
        if not cell["name"]:
            raise ConventionError(f"line {line}: the class has no name")
        numbers = {key: whole_number(cell[key], line, key) for key in ("id", "train_id") if key in cell}
        parts = [cell[key] for key in "rgb"] if "r" in cell else _color_parts(cell.get("color", ""))
        color = _color(parts, line) if any(parts) or "id" not in cell else None
        rows.append(Row(line, cell["name"], numbers.get("id"), color, numbers.get("train_id"), display))
    return rows


def _color_parts(cell: str) -> list[str]:
    if found := re.fullmatch(r"(?:#|0x)?([0-9a-f]{6})", cell, re.IGNORECASE):
        return [str(byte) for byte in bytes.fromhex(found[1])]
    return re.split(r"[\s,;]+", cell.lower().removeprefix("rgb").strip("()[] "))


def _color(parts: Sequence[str], line: int) -> tuple[int, int, int]:
    numbers = [whole_number(part, line, "a part of the colour") for part in parts]
    if len(numbers) != 3 or not all(0 <= number <= 255 for number in numbers):
        raise ConventionError(f"line {line}: colour {tuple(numbers)} is not three numbers in 0..255")
    return numbers[0], numbers[1], numbers[2]


def _viewer_rows(text: str) -> list[Row]:
    rows: list[Row] = []
    for line, raw in enumerate(text.split("\n"), 1):
        content = re.sub(r'(^|\s)#[^"]*$|^\s*#.*', "", raw[:1000]).strip()
        if found := next(filter(None, (pattern.fullmatch(content) for pattern in VIEWER_LINES)), None):
            color = _color([found[key] for key in "rgb"], line)
            rows.append(Row(line, found["name"], int(found["id"]), color, display=True))
        elif content and (rows or re.match(r"\d+\s.*\d+\s+\d+", content)):  # other text above the table is a title
            raise ConventionError(f"line {line}: {content[:60]!r} is no row of a FreeSurfer or ITK-SNAP table")
    if not rows:
        raise ConventionError("found no header row with a 'name' column and 'id', 'r,g,b' or 'color' columns")
    return rows
