"""Tables that are made in code: from a list of names, from colours, or as a draft of what masks were found to hold."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

from remaplabels.catalog.legend import Legend, slug
from remaplabels.catalog.rows import Color, Row, class_name, color_from, legend_from_rows
from remaplabels.dtypes import is_whole
from remaplabels.errors import ConventionError

DEFAULT_NAME = "your classes"
FORMULA_STARTS = "=", "+", "-", "@"
MOST_DRAFTED = 2**16  # rows


def from_names(names: Iterable[str], name: str = DEFAULT_NAME) -> Legend:
    """A table in which each class is stored as its position in a list.

    >>> from_names(["background", "shed"]).by_value[1].name
    'shed'

    Args:
        names: The classes, from value 0 on. One that is called ``ignore`` is not trained on.
        name: What messages call the table.
    """
    if isinstance(names, str | Mapping | set | frozenset):
        raise TypeError(f"names must be a list such as ['background', 'shed'], not a {type(names).__name__}")
    return _legend(name, [(text, None) for text in names], "index")


def from_colors(colors: Mapping[str, Sequence[int] | str], name: str = DEFAULT_NAME) -> Legend:
    """A table for masks in colour.

    >>> from_colors({"background": (0, 0, 0), "shed": "#fa3253"}).labels[1].color
    (250, 50, 83)

    Args:
        colors: The RGB colour of each class, in class order, as three numbers or ``"#rrggbb"``. No background is
            implied. A class that is called ``ignore`` is not trained on.
        name: What messages call the table.
    """
    if not isinstance(colors, Mapping):
        raise TypeError(f"colors must be a dict such as {{'shed': (250, 50, 83)}}, not a {type(colors).__name__}")
    return _legend(name, list(colors.items()), "rgb")


def _legend(name: str, entries: Sequence[tuple[str, Sequence[int] | str | None]], stored: str) -> Legend:
    rows: dict[str, Row] = {}
    try:
        for value, (text, color) in enumerate(entries):
            line = value + 1
            if not isinstance(text, str):
                raise ConventionError(f"line {line}: the name is {text!r}, which is not text")
            row = Row(line, class_name(str(text), line), value)
            if stored == "rgb":
                parts = list(color) if isinstance(color, Iterable) and not isinstance(color, str) else color
                row = Row(line, row.name, color=color_from(parts, line))
            first = rows.setdefault(slug(row.name), row)
            if first is not row:
                raise ConventionError(f"line {line}: {row.name!r} repeats the name of line {first.line}")
        return legend_from_rows(name, list(rows.values()), stored)
    except ConventionError as error:  # rows speak of a file's lines
        raise ConventionError(re.sub(r"\bline (?=\d)", "entry ", str(error))) from None


def draft_of_names(names: Sequence[str]) -> str:
    """The text of a CSV table that numbers these classes. A name that a spreadsheet would run is refused."""
    for name in names:
        if name.startswith(FORMULA_STARTS):
            raise ConventionError(f"a spreadsheet would take the class name {name!r} for a formula: rename its files")
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("id", "name"), *enumerate(names)])
    return text.getvalue()


def draft_table(pixels: Mapping[int, int] | Mapping[Color, int]) -> str:
    """The text of a CSV table with a placeholder for each name, which the user replaces.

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
    colors = {found: count for found, count in pixels.items() if isinstance(found, tuple)}
    values = {found: count for found, count in pixels.items() if not isinstance(found, tuple)}
    if not pixels:
        raise ConventionError("no labels were found, so there is no table to draft")
    if len(pixels) > MOST_DRAFTED:
        raise ConventionError(f"{len(pixels):,} labels are too many to name: the limit for a draft is {MOST_DRAFTED:,}")
    if colors and values:
        raise ConventionError("some masks hold colours and some hold values: draft a table for each kind")
    if not all(map(is_whole, values)):
        raise ConventionError("some values are not whole numbers, and so are no classes")
    if not all(len(color) == 3 and all(part in range(256) for part in color) for color in colors):
        raise ConventionError("some colours are not three numbers in 0..255, which a table needs")

    if values:
        lines = ["id,name,pixels", *(f"{int(value)},value_{int(value)},{values[value]}" for value in sorted(values))]
    else:
        lines = ["name,r,g,b,pixels"]
        for color in sorted(colors, key=lambda color: (-colors[color], color)):
            red, green, blue = parts = [int(part) for part in color]
            lines.append(f"color_{bytes(parts).hex()},{red},{green},{blue},{colors[color]}")
    return "\n".join(lines) + "\n"
