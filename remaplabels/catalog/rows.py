"""From the rows of a user's table, whatever its format, to the fields of a legend."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from remaplabels.catalog.legend import Label, slug
from remaplabels.errors import ConventionError

VOID_NAMES = {"void", "unlabeled", "unlabelled", "ignored", "no_data", "nodata"}


@dataclass(frozen=True)
class Row:
    line: int
    name: str
    value: int | None = None
    color: tuple[int, int, int] | None = None
    train_id: int | None = None  # where the table has such a column; 255 or below 0 is ignored
    display: bool = False  # the colour is a viewer's, and never in the files

    @property
    def ignored(self) -> bool:
        if self.train_id is not None:
            return self.train_id == 255 or self.train_id < 0
        return slug(self.name) == "ignore" or (self.value in (255, -1, -100) and slug(self.name) in VOID_NAMES)


def whole_number(cell: object, line: int, what: str) -> int:
    """Spreadsheets write 3 as 3.0 or 3,0. Three decimals are refused, as 3.000 may be three thousand."""
    found = re.fullmatch(r"([-+]?[0-9]{1,19})(?:[.,]0{1,2})?", str(cell).strip())
    if found is None:
        raise ConventionError(f"line {line}: {what} is {str(cell)[:40]!r}, which is not a plain whole number")
    return int(found[1])


def fields_from_rows(rows: list[Row]) -> dict[str, Any]:
    if not rows:
        raise ConventionError("it lists no classes")
    by_color = rows[0].value is None
    seen: dict[object, Row] = {}
    for row in rows:
        key = row.color if by_color else row.value
        if (first := seen.setdefault(key, row)) is not row:
            what = f"colour {key}" if by_color else f"id {key}"
            raise ConventionError(
                f"line {row.line}: {row.name!r} repeats the {what} of {first.name!r} (line {first.line})"
            )
    if not by_color:
        rows = sorted(rows, key=lambda row: row.value or 0)
    indices: dict[object, int] = {}
    labels = []
    for row in rows:
        train_id = None if row.ignored else row.train_id
        if train_id is None and not row.ignored:  # two colours under one name are one class
            train_id = indices.setdefault(slug(row.name) if by_color else row.value, len(indices))
        labels.append(Label(row.name, row.value, train_id, row.color))
    colors = {row.color for row in rows if row.color and not row.display}
    void = tuple(row.name for row in rows if row.ignored)
    stored = "rgb" if by_color else "index_or_rgb" if len(colors) == len(rows) else "index"
    return {"labels": tuple(labels), "stored": stored, "back": void[:1]}
