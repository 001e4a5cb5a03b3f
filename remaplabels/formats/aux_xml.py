"""GDAL's XML: the ``.aux.xml`` beside a raster, and the items in a GeoTIFF's metadata tag."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from remaplabels.catalog.named_values import JOINED
from remaplabels.dtypes import is_whole
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import numbers_in
from remaplabels.formats.notes import may_describe_values
from remaplabels.formats.output import Output
from remaplabels.formats.placement import Place

PLACE_TAGS = {"SRS", "GeoTransform", "GCPList"}
PLACE_DOMAINS = {"RPC", "GEOLOCATION"}
BAND = "PAMRasterBand"
ITEMS = {"MDI", "Item"}  # of metadata, in a sidecar and in a tag
GROUPS = {BAND, "Metadata"}
FOLLOWED = {"NoDataValue", "CategoryNames"}  # which a LabelFile has fields for
NEUTRAL = {"scale": 1, "offset": 0}
STILL_TRUE = {"Description", "UnitType", "ColorInterp", *PLACE_TAGS, *ITEMS}  # whatever the values become
LONGEST_TABLE = 2**16
NAME_USAGE, VALUE_USAGE = "2", "5"  # of an attribute table's columns, as GDAL numbers them


class Described(NamedTuple):
    nodata: float | None
    names: dict[int, str]
    has_place: bool


def read(data: bytes) -> Described:
    root = ElementTree.fromstring(data)
    text = root.findtext(f"{BAND}/NoDataValue")
    categories = enumerate(root.iterfind(f"{BAND}[1]/CategoryNames/Category"))
    return Described(
        nodata=None if text is None else numbers_in(text, float, "no-data value", 1)[0],
        names=_attribute_names(root) | {value: category.text for value, category in categories if category.text},
        has_place=any(child.tag in PLACE_TAGS for child in root),
    )


def _attribute_names(root: Element) -> dict[int, str]:
    """From a raster attribute table that says which column has the names. Without values, rows count from 0."""
    table = root.find(f"{BAND}[1]/GDALRasterAttributeTable")
    if table is None:
        return {}
    usages = [field.findtext("Usage") for field in table.iterfind("FieldDefn")]
    counts_from_zero = float(table.get("Row0Min", 0)) == 0 and float(table.get("BinSize", 0)) == 1
    if NAME_USAGE not in usages or (VALUE_USAGE not in usages and not counts_from_zero):
        return {}
    names = {}
    for number, row in enumerate(table.iterfind("Row")):
        cells = dict(zip(usages, (cell.text or "" for cell in row), strict=False))
        value = numbers_in(cells.get(VALUE_USAGE, str(number)), float, "attribute table's value", 1)[0]
        if cells.get(NAME_USAGE) and is_whole(value):
            names[int(value)] = cells[NAME_USAGE]
    return names


def contents(data: bytes) -> Contents:
    found: Contents = {}
    for parent, element in _entries(ElementTree.fromstring(data)):
        if element.tag in PLACE_TAGS | FOLLOWED or (_role(element) in NEUTRAL and not _scales_values(element)):
            continue
        if _scales_values(element):
            found["the scale of its values"] = Weight.MEANING
        elif parent.get("domain") in PLACE_DOMAINS:
            found[f"its {parent.get('domain')} metadata"] = Weight.PLACE
        elif _is_statistic(element):
            found["its statistics"] = Weight.OTHER
        elif parent.get("domain") != "IMAGE_STRUCTURE":
            found[f"its {_name_of(element)}"] = Weight.OTHER
    return found


def rewritten(original: bytes | None, output: Output, place: Place) -> bytes | None:
    """The XML for the output, or None if it would be empty. ``place`` is added to it."""
    root = Element("PAMDataset") if original is None else ElementTree.fromstring(original)
    for parent, element in list(_entries(root)):
        if element.tag in PLACE_TAGS or parent.get("domain") in PLACE_DOMAINS:
            continue
        if not output.is_remap or (output.remapped and not _follow(element, output)):
            parent.remove(element)
    if place.affine is not None and root.find("GeoTransform") is None:
        corner = place.affine @ [-0.5, -0.5, 0, 1]
        numbers = [corner[0], *place.affine[0, :2], corner[1], *place.affine[1, :2]]
        ElementTree.SubElement(root, "GeoTransform").text = ", ".join(repr(float(number)) for number in numbers)
    if place.crs is not None and root.find("SRS") is None:
        ElementTree.SubElement(root, "SRS").text = place.crs
    if not any(_entries(root)):
        return None
    return ElementTree.tostring(root, encoding="unicode").encode()


def _entries(parent: Element) -> Iterator[tuple[Element, Element]]:
    for element in parent:
        if element.tag in GROUPS:
            yield from _entries(element)
        else:
            yield parent, element


def _follow(element: Element, output: Output) -> bool:
    """Bring an entry up to date with a remap, and return whether it is true now."""
    if element.tag == "NoDataValue":
        element.attrib.clear()  # which may spell the old value in hexadecimal
        element.text = str(output.nodata)
        return output.nodata is not None
    if element.tag in ("CategoryNames", "ColorTable"):
        if not output.moves or not len(element) or output.span[0] < 0 or output.span[1] >= LONGEST_TABLE:
            return False
        if element.tag == "CategoryNames":
            _move_names(element, output)
        else:
            order = output.moved_entries(np.arange(len(element)), max(len(element), output.span[1] + 1))
            element[:] = [element[index] for index in order]
        return True
    describes_values = _is_statistic(element) or _scales_values(element) or _role(element) == "rat"
    if element.tag in ITEMS:
        describes_values |= may_describe_values(_name_of(element), element.text or "")
    return element.tag in STILL_TRUE and not describes_values


def _move_names(categories: Element, output: Output) -> None:
    names = output.moved({value: category.text for value, category in enumerate(categories) if category.text})
    categories.clear()
    for value in range(max((value for value in names if value < LONGEST_TABLE), default=0) + 1):
        ElementTree.SubElement(categories, "Category").text = JOINED.join(names.get(value, ()))


def _role(element: Element) -> str:
    return element.get("role", element.tag).lower()


def _scales_values(element: Element) -> bool:
    if _role(element) not in NEUTRAL:
        return False
    return numbers_in(element.text or "", float, _role(element), 1)[0] != NEUTRAL[_role(element)]


def _is_statistic(element: Element) -> bool:
    return _name_of(element).startswith(("Histograms", "STATISTICS_"))


def _name_of(element: Element) -> str:
    return element.get("key") or element.get("name") or element.tag
