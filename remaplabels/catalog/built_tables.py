"""Legends that are made in code, from a list of names or from colours, and drafts of tables for a user to fill in."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

from remaplabels.catalog.legend import Legend, Stored, slug
from remaplabels.catalog.rows import Color, Row, class_name, color_from, legend_from_rows
from remaplabels.dtypes import is_whole
from remaplabels.errors import ConventionError

DEFAULT_NAME = "your classes"
FORMULA_STARTS = "=", "+", "-", "@"  # A spreadsheet runs a cell that starts with one of these.
MOST_DRAFTED = 2**16  # rows, which is far more than anyone would name


def from_names(names: Iterable[str], name: str = DEFAULT_NAME) -> Legend:
    """Make the legend that ``Convention.from_names`` describes.

    >>> from_names(["background", "shed"]).by_value[1].name
    'shed'
    """
    if isinstance(names, str | Mapping | set | frozenset):
        raise TypeError(f"names must be a list such as ['background', 'shed'], not a {type(names).__name__}")
    rows = (Row(value + 1, _checked_name(text, value + 1), value=value) for value, text in enumerate(names))
    return _legend_of_entries(name, rows, stored="index")


def from_colors(colors: Mapping[str, Sequence[int] | str], name: str = DEFAULT_NAME) -> Legend:
    """Make the legend that ``Convention.from_colors`` describes.

    >>> from_colors({"background": (0, 0, 0), "shed": "#fa3253"}).labels[1].color
    (250, 50, 83)
    """
    if not isinstance(colors, Mapping):
        raise TypeError(f"colors must be a dict such as {{'shed': (250, 50, 83)}}, not a {type(colors).__name__}")
    rows = (_color_row(line, text, color) for line, (text, color) in enumerate(colors.items(), start=1))
    return _legend_of_entries(name, rows, stored="rgb")


def _color_row(line: int, text: object, color: Sequence[int] | str) -> Row:
    name = _checked_name(text, line)
    if isinstance(color, Iterable) and not isinstance(color, str):
        color = list(color)  # It may be an array.
    return Row(line, name, color=color_from(color, line))


def _checked_name(text: object, line: int) -> str:
    if not isinstance(text, str):
        raise ConventionError(f"line {line}: the name is {text!r}, which is not text")
    return class_name(str(text), line)


def _legend_of_entries(name: str, rows: Iterable[Row], stored: Stored) -> Legend:
    """Make a legend of rows that come from no file, so that errors speak of entries and not of lines.

    ``rows`` must be lazy, for the errors that are raised in making them to be reworded too.
    """
    by_name: dict[str, Row] = {}
    try:
        for row in rows:
            first = by_name.setdefault(slug(row.name), row)
            if first is not row:
                raise ConventionError(f"line {row.line}: {row.name!r} repeats the name of line {first.line}")
        return legend_from_rows(name, list(by_name.values()), stored)
    except ConventionError as error:
        raise ConventionError(re.sub(r"\bline (?=\d)", "entry ", str(error))) from None


def draft_of_names(names: Sequence[str]) -> str:
    """Write the text of a CSV table that numbers these classes. A name that a spreadsheet would run is refused."""
    for name in names:
        if name.startswith(FORMULA_STARTS):
            raise ConventionError(f"a spreadsheet would take the class name {name!r} for a formula: rename its files")
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("id", "name"))
    writer.writerows(enumerate(names))
    return text.getvalue()


def draft_table(pixels: Mapping[int, int] | Mapping[Color, int]) -> str:
    """Write the text of a CSV table with a placeholder for each name, which the user replaces.

    >>> print(draft_table({7: 20, 0: 900}), end="")
    id,name,pixels
    0,value_0,900
    7,value_7,20

    Args:
        pixels: How many pixels hold each value, or each RGB colour. Values are listed in order, and colours from the
            commonest down, so that a background is likely to be class 0.

    Raises:
        ConventionError: If there is nothing to list, too much to name, or both values and colours.
    """
    if not pixels:
        raise ConventionError("no labels were found, so there is no table to draft")
    if len(pixels) > MOST_DRAFTED:
        raise ConventionError(f"{len(pixels):,} labels are too many to name: the limit for a draft is {MOST_DRAFTED:,}")
    by_color = {stored: count for stored, count in pixels.items() if isinstance(stored, tuple)}
    by_value = {stored: count for stored, count in pixels.items() if not isinstance(stored, tuple)}
    if by_color and by_value:
        raise ConventionError("some masks hold colours and some hold values: draft a table for each kind")
    if by_color:
        return _draft_of_colors(by_color)
    return _draft_of_values(by_value)


def _draft_of_values(pixels: Mapping[int, int]) -> str:
    if not all(map(is_whole, pixels)):
        raise ConventionError("some values are not whole numbers, and so are no classes")
    lines = ["id,name,pixels\n"]
    for value in sorted(pixels):
        lines.append(f"{int(value)},value_{int(value)},{pixels[value]}\n")
    return "".join(lines)


def _draft_of_colors(pixels: Mapping[Color, int]) -> str:
    for color in pixels:
        if len(color) != 3 or not all(part in range(256) for part in color):  # This refuses fractions too.
            raise ConventionError("some colours are not three numbers in 0..255, which a table needs")
    lines = ["name,r,g,b,pixels\n"]
    for color in sorted(pixels, key=lambda color: (-pixels[color], color)):
        red, green, blue = map(int, color)
        lines.append(f"color_{red:02x}{green:02x}{blue:02x},{red},{green},{blue},{pixels[color]}\n")
    return "".join(lines)
