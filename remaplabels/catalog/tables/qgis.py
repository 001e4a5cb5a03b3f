"""What QGIS saves of a raster's classes: a colour map in text, or the layer's style. The colours are for display."""

from __future__ import annotations

import re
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
CLR_ENTRY = re.compile(rf"{VALUE_AND_COLOR}({OPACITY_AND_LABEL})?")  # Esri's stop after the colour
ITK_SNAP_END = re.compile(r'\d\s+\d\s+".*"')
XML_START = re.compile(r"\s*<(!|\?xml|qgis)")


def read_color_map(source: Source) -> Legend | None:
    entry = CLR_ENTRY if source.suffix == ".clr" else ENTRY
    rows = rows_matching(source, entry, "a QGIS colour map: value, red, green, blue, opacity and label")
    if not rows or any(ITK_SNAP_END.match(row.name) for row in rows):
        return None
    return legend_from_rows(source.name, rows)


def read_style(source: Source) -> Legend | None:
    if source.suffix != ".qml" and not XML_START.match(source.text):
        return None
    try:
        root = ElementTree.fromstring(source.text.strip())
    except ElementTree.ParseError as error:
        raise ConventionError(f"not valid XML: {error}") from None
    palettes = [*root.iterfind(".//rasterrenderer/colorPalette"), *root.iterfind(".//rasterrenderer//colorrampshader")]
    if len(palettes) != 1:
        raise ConventionError("it is no QGIS style of one raster's classes: save one with 'Paletted/Unique values'")
    entries = [entry for entry in palettes[0] if entry.tag in ("paletteEntry", "item") or "value" in entry.attrib]
    lines = (number for number, line in source.lines.items() for _ in re.findall(r"<(paletteEntry|item)\b", line))
    if any((text or "").strip() for text in [palettes[0].text, *(entry.tail for entry in entries)]):
        raise ConventionError("there is stray text among its classes, which may be a damaged entry")
    return legend_from_rows(source.name, [_row(entry, next(lines, 1)) for entry in entries])


def _row(entry: ElementTree.Element, line: int) -> Row:
    text = re.sub(r"\.0+$", "", entry.get("value", ""))
    value = whole_number(text, line, "the value")
    return Row(line, class_name(entry.get("label") or value, line), value, color_from(entry.get("color"), line))
