"""From the rows of a table, whichever tool wrote it, to a legend."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from remaplabels.catalog.legend import (
    BACKGROUND,
    BYTE_IGNORE,
    IGNORE,
    TORCH_IGNORE,
    Label,
    Legend,
    Stored,
    is_rgb,
    slug,
)
from remaplabels.errors import ConventionError

Color = tuple[int, int, int]

NO_LINE = 0  # the line of a row that is implied, and is not in the file
IGNORE_VALUES = (BYTE_IGNORE, -1, TORCH_IGNORE)
IGNORE_NAMES = {"ignore", "_ignore_"}  # These are ignored at any value. The second is LabelMe's, as a slug.
VOID_NAMES = {"void", "unlabeled", "unlabelled", "ignored", "no_data", "nodata"}  # These only at IGNORE_VALUES.
# Spreadsheets write 3 as 3.0 or 3,0. Three decimals are refused, as 3.000 may be three thousand.
WHOLE_NUMBER = re.compile(r"([-+]?[0-9]{1,19})(?:[.,]0{1,2})?")
HEX_COLOR = re.compile(r"(?:#|0x)?([0-9a-f]{6})", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    """One class, as a table lists it."""

    line: int  # where it stands in the file, for messages
    name: str
    value: int | None = None
    color: Color | None = None
    train_id: int | None = None  # if the table has such a column
    void: bool = False  # whether the table itself says that it is not trained on

    @property
    def is_ignored(self) -> bool:
        """What the table says of training decides. If it says nothing, the name and the value do."""
        if self.void:
            return True
        if self.train_id is not None:
            return False
        if slug(self.name) in IGNORE_NAMES:
            return True
        return self.value in IGNORE_VALUES and slug(self.name) in VOID_NAMES


BACKGROUND_ROW = Row(NO_LINE, BACKGROUND, value=0)


def plain(text: str) -> str:
    """Give each accent one spelling, and replace the no-break spaces that come with pasted text."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def whole_number(cell: object, line: int, what: str) -> int:
    """Read a cell as an integer. ``what`` says in an error which cell it is."""
    match = WHOLE_NUMBER.fullmatch(str(cell).strip())
    if match is None:
        raise ConventionError(f"line {line}: {what} is {str(cell)[:40]!r}, which is not a plain whole number")
    return int(match[1])


def class_name(cell: object, line: int) -> str:
    """Read a cell as the name of a class, which is text on one line, or a number."""
    if cell is None or not str(cell).strip():
        raise ConventionError(f"line {line}: the class has no name")
    name = plain(str(cell)).strip()  # The file's text is plain already, but JSON's escapes were hidden from that.
    if type(cell) not in (str, int) or "\n" in name:
        raise ConventionError(f"line {line}: {name[:60]!r} is no name of a class")
    return name


def color_from(given: object, line: int) -> Color:
    """Read a colour from three numbers, or from text such as ``#fa3253`` or ``rgb(250, 50, 83)``."""
    numbers = [whole_number(part, line, "a part of the colour") for part in _color_parts(given)]
    if not is_rgb(numbers):
        raise ConventionError(f"line {line}: colour {tuple(numbers[:5])} is not three numbers in 0..255")
    red, green, blue = numbers
    return red, green, blue


def _color_parts(given: object) -> Sequence[object]:
    if isinstance(given, list | tuple):
        return given
    match = HEX_COLOR.fullmatch(str(given).strip())
    if match is not None:
        return bytes.fromhex(match[1])
    inside_brackets = str(given).lower().removeprefix("rgb").strip("()[] ")
    return re.split(r"[\s,;]+", inside_brackets)


def with_implied(rows: Sequence[Row], implied: Row) -> list[Row]:
    """Add a row that a tool's masks hold although its tables need not list it, unless this one has that value."""
    if not rows or any(row.value == implied.value for row in rows):
        return list(rows)
    return [*rows, implied]


def with_ignore_value(rows: Sequence[Row], value: int = BYTE_IGNORE) -> list[Row]:
    return with_implied(rows, Row(NO_LINE, IGNORE, value=value, void=True))


def legend_from_rows(name: str, rows: Sequence[Row], stored: Stored = "index") -> Legend:
    """Make a legend whose classes are in the order of their values or, in a table of colours alone, of their rows."""
    if not rows:
        raise ConventionError("it lists no classes")
    by_color = stored == "rgb"
    _refuse_repeats(rows, by_color=by_color)
    if not by_color:
        rows = sorted(rows, key=lambda row: row.value or 0)

    indices: dict[object, int] = {}
    labels = []
    for row in rows:
        if row.is_ignored:
            train_id = None
        elif row.train_id is not None:
            train_id = row.train_id
        elif by_color:
            train_id = indices.setdefault(slug(row.name), len(indices))  # Two colours with one name are one class.
        else:
            train_id = indices.setdefault(row.value, len(indices))
        labels.append(Label(row.name, value=row.value, train_id=train_id, color=row.color))
    ignored_names = tuple(row.name for row in rows if row.is_ignored)
    return Legend(name, tuple(labels), stored=stored, back=ignored_names[:1])


def _refuse_repeats(rows: Sequence[Row], *, by_color: bool) -> None:
    first_rows: dict[str, Row] = {}
    for row in rows:
        stored_as = f"id {row.value}"
        if by_color:
            stored_as = f"colour {row.color}"
        first = first_rows.setdefault(stored_as, row)
        if first is not row:
            raise ConventionError(
                f"line {row.line}: {row.name!r} repeats the {stored_as} of {first.name!r} (line {first.line})"
            )
