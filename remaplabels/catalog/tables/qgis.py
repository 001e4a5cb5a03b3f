"""What QGIS saves of a raster's classes: a colour map in text, or the layer's style. The colours are for display."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from xml.etree import ElementTree

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.rows import Row, class_name, color_from, legend_from_rows, whole_number
from remaplabels.catalog.tables.lines import rows_matching
from remaplabels.catalog.tables.source import Source
from remaplabels.errors import ConventionError

GAP = r"[\s,;]+"
VALUE_AND_COLOR = rf"(?P<id>-?\d+)(\.0+)?{GAP}(?P<r>\d+){GAP}(?P<g>\d+){GAP}(?P<b>\d+)"
OPACITY_AND_LABEL = rf"{GAP}\d+({GAP}(?P<name>.*))?"
ENTRY = re.compile(VALUE_AND_COLOR + OPACITY_AND_LABEL)
CLR_ENTRY = re.compile(rf"{VALUE_AND_COLOR}({OPACITY_AND_LABEL})?")  # Esri's entries stop after the colour.
ITK_SNAP_END = re.compile(r'\d\s+\d\s+".*"')  # A row of ITK-SNAP also matches ENTRY, with this for its name.
XML_ENTRY_START = re.compile(r"<(paletteEntry|item)\b")
XML_START = re.compile(r"\s*<(!|\?xml|qgis)")


def read_color_map(source: Source) -> Legend | None:
    pattern = ENTRY
    if source.suffix == ".clr":
        pattern = CLR_ENTRY
    rows = rows_matching(source, pattern, "a QGIS colour map: value, red, green, blue, opacity and label")
    if not rows or any(ITK_SNAP_END.match(row.name) for row in rows):
        return None
    return legend_from_rows(source.name, rows)


def read_style(source: Source) -> Legend | None:
    if source.suffix != ".qml" and not XML_START.match(source.text):
        return None
    palette = _palette_in(source)
    entries = [entry for entry in palette if entry.tag in ("paletteEntry", "item") or "value" in entry.attrib]
    for text in palette.text, *(entry.tail for entry in entries):
        if text and text.strip():
            raise ConventionError("there is stray text among its classes, which may be a damaged entry")
    line_numbers = itertools.chain(_lines_of_entries(source), itertools.repeat(1))  # Line 1 serves for any not found.
    rows = [_row(entry, line) for entry, line in zip(entries, line_numbers, strict=False)]
    return legend_from_rows(source.name, rows)


def _palette_in(source: Source) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(source.text.strip())
    except ElementTree.ParseError as error:
        raise ConventionError(f"not valid XML: {error}") from None
    palettes = [*root.iterfind(".//rasterrenderer/colorPalette"), *root.iterfind(".//rasterrenderer//colorrampshader")]
    if len(palettes) != 1:
        raise ConventionError("it is no QGIS style of one raster's classes: save one with 'Paletted/Unique values'")
    return palettes[0]


def _lines_of_entries(source: Source) -> Iterator[int]:
    """Yield the line on which each entry starts, as ElementTree keeps no positions."""
    for number, line in source.lines.items():
        for _ in XML_ENTRY_START.finditer(line):
            yield number


def _row(entry: ElementTree.Element, line: int) -> Row:
    without_decimals = re.sub(r"\.0+$", "", entry.get("value", ""))
    value = whole_number(without_decimals, line, "the value")
    name = entry.get("label")
    if not name:
        name = str(value)
    return Row(line, class_name(name, line), value=value, color=color_from(entry.get("color"), line))
