"""From the rows of a user's table, whatever its format, to a legend."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from remaplabels.catalog.legend import Label, Legend, slug
from remaplabels.errors import ConventionError

Color = tuple[int, int, int]

USUAL_IGNORE = 255
IGNORE_VALUES = (USUAL_IGNORE, -1, -100)
VOID_NAMES = {"void", "unlabeled", "unlabelled", "ignored", "no_data", "nodata"}
IGNORE_NAMES = {"ignore", "_ignore_"}  # the second is LabelMe's, as a slug


@dataclass(frozen=True)
class Row:
    line: int
    name: str
    value: int | None = None
    color: Color | None = None
    train_id: int | None = None  # where the table has such a column
    void: bool = False  # the table itself says that it is not trained on

    @property
    def ignored(self) -> bool:
        if self.void or self.train_id is not None:
            return self.void
        return slug(self.name) in IGNORE_NAMES or (self.value in IGNORE_VALUES and slug(self.name) in VOID_NAMES)


BACKGROUND_ROW = Row(0, "background", 0)


def plain(text: str) -> str:
    """With one spelling of each accent, and without the no-break spaces that come with pasted text."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def whole_number(cell: object, line: int, what: str) -> int:
    """Spreadsheets write 3 as 3.0 or 3,0. Three decimals are refused, as 3.000 may be three thousand."""
    found = re.fullmatch(r"([-+]?[0-9]{1,19})(?:[.,]0{1,2})?", str(cell).strip())
    if found is None:
        raise ConventionError(f"line {line}: {what} is {str(cell)[:40]!r}, which is not a plain whole number")
    return int(found[1])


def class_name(cell: object, line: int) -> str:
    """A name is text on one line, or a number."""
    if cell is None or not str(cell).strip():
        raise ConventionError(f"line {line}: the class has no name")
    name = plain(str(cell)).strip()  # JSON may have escaped what the file's text was rid of
    if type(cell) not in (str, int) or "\n" in name:
        raise ConventionError(f"line {line}: {name[:60]!r} is no name of a class")
    return name


def color_from(given: object, line: int) -> Color:
    """From three numbers, or from text such as ``#fa3253`` or ``rgb(250, 50, 83)``."""
    if isinstance(given, list | tuple):
        parts = list(given)
    elif found := re.fullmatch(r"(?:#|0x)?([0-9a-f]{6})", str(given).strip(), re.IGNORECASE):
        parts = list(bytes.fromhex(found[1]))
    else:
        parts = re.split(r"[\s,;]+", str(given).lower().removeprefix("rgb").strip("()[] "))
    numbers = [whole_number(part, line, "a part of the colour") for part in parts]
    if len(numbers) != 3 or not all(0 <= number <= 255 for number in numbers):
        raise ConventionError(f"line {line}: colour {tuple(numbers[:5])} is not three numbers in 0..255")
    return numbers[0], numbers[1], numbers[2]


def with_implied(rows: Sequence[Row], implied: Row) -> list[Row]:
    """The rows, and one that their tool's masks hold although its tables do not list it."""
    if not rows or any(row.value == implied.value for row in rows):
        return list(rows)
    return [*rows, implied]


def with_ignore_value(rows: Sequence[Row], value: int = USUAL_IGNORE) -> list[Row]:
    return with_implied(rows, Row(0, "ignore", value, void=True))


def legend_from_rows(name: str, rows: Sequence[Row], stored: str = "index") -> Legend:
    """Classes are in the order of their values or, in a table of colours alone, of their rows."""
    if not rows:
        raise ConventionError("it lists no classes")
    by_color = stored == "rgb"
    _refuse_repeats(rows, by_color)
    if not by_color:
        rows = sorted(rows, key=lambda row: row.value or 0)
    indices: dict[object, int] = {}
    labels = []
    for row in rows:
        train_id = None if row.ignored else row.train_id
        if train_id is None and not row.ignored:  # two colours under one name are one class
            train_id = indices.setdefault(slug(row.name) if by_color else row.value, len(indices))
        labels.append(Label(row.name, row.value, train_id, row.color))
    void = tuple(row.name for row in rows if row.ignored)
    return Legend(name, tuple(labels), stored=stored, back=void[:1])


def _refuse_repeats(rows: Sequence[Row], by_color: bool) -> None:
    seen: dict[object, Row] = {}
    for row in rows:
        key = row.color if by_color else row.value
        first = seen.setdefault(key, row)
        if first is not row:
            what = f"colour {key}" if by_color else f"id {key}"
            raise ConventionError(
                f"line {row.line}: {row.name!r} repeats the {what} of {first.name!r} (line {first.line})"
            )
