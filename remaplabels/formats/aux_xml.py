"""GDAL's XML: the ``.aux.xml`` beside a raster, and the items in a GeoTIFF's metadata tag."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from remaplabels.catalog.named_values import JOINED
from remaplabels.dtypes import is_whole
from remaplabels.formats.contents import VALUE_SCALE, Contents, Weight
from remaplabels.formats.damage import number_in
from remaplabels.formats.notes import may_describe_values
from remaplabels.formats.output import Output
from remaplabels.formats.placement import Place

PLACE_TAGS = {"SRS", "GeoTransform", "GCPList"}
PLACE_DOMAINS = {"RPC", "GEOLOCATION"}
BAND = "PAMRasterBand"
ITEM_TAGS = {"MDI", "Item"}  # an item of metadata, in a sidecar and in a TIFF's tag
GROUP_TAGS = {BAND, "Metadata"}
COMMON_TAGS = {"NoDataValue", "CategoryNames"}  # a LabelFile has fields for these
NEUTRAL_SCALE = {"scale": 1, "offset": 0}
KEPT_TAGS = {"Description", "UnitType", "ColorInterp", *PLACE_TAGS, *ITEM_TAGS}  # kept unless they describe values
LONGEST_TABLE = 2**16  # rows of names or colours, of which there is one for each value from 0

# What a column of an attribute table holds, as GDAL numbers it.
NAME_USAGE = "2"
VALUE_USAGE = "5"


class Described(NamedTuple):
    """What the XML says of its raster."""

    nodata: float | None
    names: dict[int, str]
    has_place: bool


def read(data: bytes) -> Described:
    root = ElementTree.fromstring(data)
    nodata = None
    nodata_text = root.findtext(f"{BAND}/NoDataValue")
    if nodata_text is not None:
        nodata = number_in(nodata_text, float, "no-data value")
    names = _attribute_names(root)
    names.update(_category_names(root.iterfind(f"{BAND}[1]/CategoryNames/Category")))
    return Described(nodata=nodata, names=names, has_place=any(child.tag in PLACE_TAGS for child in root))


def _category_names(categories: Iterable[Element]) -> dict[int, str]:
    return {value: category.text for value, category in enumerate(categories) if category.text}


def _attribute_names(root: Element) -> dict[int, str]:
    """The names in a raster attribute table. Where it has no column of values, its rows may count from 0."""
    table = root.find(f"{BAND}[1]/GDALRasterAttributeTable")
    if table is None:
        return {}
    usages = [field.findtext("Usage") for field in table.iterfind("FieldDefn")]
    counts_from_zero = float(table.get("Row0Min", 0)) == 0 and float(table.get("BinSize", 0)) == 1
    gives_values = VALUE_USAGE in usages or counts_from_zero
    if NAME_USAGE not in usages or not gives_values:
        return {}
    names = {}
    for number, row in enumerate(table.iterfind("Row")):
        cells = dict(zip(usages, (cell.text or "" for cell in row), strict=False))
        value = number_in(cells.get(VALUE_USAGE, str(number)), float, "attribute table's value")
        if cells.get(NAME_USAGE) and is_whole(value):
            names[int(value)] = cells[NAME_USAGE]
    return names


def contents(data: bytes) -> Contents:
    found: Contents = {}
    for parent, element in _entries(ElementTree.fromstring(data)):
        if element.tag in PLACE_TAGS | COMMON_TAGS:
            continue
        domain = parent.get("domain")
        if _role(element) in NEUTRAL_SCALE:
            if _scales_values(element):
                found[VALUE_SCALE] = Weight.MEANING
        elif domain in PLACE_DOMAINS:
            found[f"its {domain} metadata"] = Weight.PLACE
        elif _is_statistic(element):
            found["its statistics"] = Weight.OTHER
        elif domain != "IMAGE_STRUCTURE":
            found[f"its {_name_of(element)}"] = Weight.OTHER
    return found


def rewritten(original: bytes | None, output: Output, place: Place) -> bytes | None:
    """The XML for the output, or None if it would be empty. ``place`` is added to it."""
    if original is None:
        root = Element("PAMDataset")
    else:
        root = ElementTree.fromstring(original)
    for parent, element in list(_entries(root)):
        if element.tag in PLACE_TAGS or parent.get("domain") in PLACE_DOMAINS:
            continue
        is_true = output.is_remap
        if is_true and output.remapped:
            is_true = _follow_the_remap(element, output)
        if not is_true:
            parent.remove(element)
    _add_place(root, place)
    if not any(_entries(root)):
        return None
    return ElementTree.tostring(root, encoding="unicode").encode()


def _add_place(root: Element, place: Place) -> None:
    if place.affine is not None and root.find("GeoTransform") is None:
        corner = place.affine @ [-0.5, -0.5, 0, 1]  # GDAL places a pixel's corner, and we place its centre.
        numbers = [corner[0], *place.affine[0, :2], corner[1], *place.affine[1, :2]]
        ElementTree.SubElement(root, "GeoTransform").text = ", ".join(repr(float(number)) for number in numbers)
    if place.crs is not None and root.find("SRS") is None:
        ElementTree.SubElement(root, "SRS").text = place.crs


def _entries(parent: Element) -> Iterator[tuple[Element, Element]]:
    """Each element that is more than a group of others, after its parent."""
    for element in parent:
        if element.tag in GROUP_TAGS:
            yield from _entries(element)
        else:
            yield parent, element


def _follow_the_remap(element: Element, output: Output) -> bool:
    """Bring an entry up to date with a remap, and return whether it is true now."""
    if element.tag == "NoDataValue":
        element.attrib.clear()  # An attribute may spell the old value in hexadecimal.
        element.text = str(output.nodata)
        return output.nodata is not None
    if element.tag in ("CategoryNames", "ColorTable"):
        return _move_table(element, output)
    describes_values = _is_statistic(element) or _scales_values(element) or _role(element) == "rat"
    if element.tag in ITEM_TAGS and may_describe_values(_name_of(element), element.text or ""):
        describes_values = True
    return element.tag in KEPT_TAGS and not describes_values


def _move_table(table: Element, output: Output) -> bool:
    """Move each name or colour to the row of its new value, and return whether that was possible."""
    lowest, highest = output.span
    if not output.moves or len(table) == 0:
        return False
    if lowest < 0 or highest >= LONGEST_TABLE:
        return False
    if table.tag == "CategoryNames":
        _move_names(table, output)
    else:
        old_rows = output.moved_entries(np.arange(len(table)), max(len(table), highest + 1))
        table[:] = [table[row] for row in old_rows]
    return True


def _move_names(categories: Element, output: Output) -> None:
    names = output.moved(_category_names(categories))
    highest = max((value for value in names if value < LONGEST_TABLE), default=0)
    categories.clear()
    for value in range(highest + 1):
        ElementTree.SubElement(categories, "Category").text = JOINED.join(names.get(value, ()))


def _role(element: Element) -> str:
    """What an entry is. A sidecar says so by the element's tag, and a TIFF by its ``role``."""
    return element.get("role", element.tag).lower()


def _scales_values(element: Element) -> bool:
    role = _role(element)
    if role not in NEUTRAL_SCALE:
        return False
    return number_in(element.text or "", float, role) != NEUTRAL_SCALE[role]


def _is_statistic(element: Element) -> bool:
    return _name_of(element).startswith(("Histograms", "STATISTICS_"))


def _name_of(element: Element) -> str:
    for attribute in "key", "name":
        name = element.get(attribute)
        if name:
            return name
    return element.tag
