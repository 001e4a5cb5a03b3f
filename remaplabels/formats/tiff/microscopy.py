"""The descriptions in which ImageJ and OME say how pages stack, and how large a voxel is."""

from __future__ import annotations

import math
import re
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from remaplabels.errors import LabelFileError
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import numbers_in
from remaplabels.formats.output import Output

VOXEL_SIZE = "its voxel size"
IMAGEJ_PLACE = {"spacing", "unit", "yunit", "zunit", "xorigin", "yorigin", "zorigin"}
IMAGEJ_COUNTS = {"T": "frames", "Z": "slices", "C": "channels"}
IMAGEJ_SCALE = re.compile(r"cf|c\d|vunit")
OME_TYPES = {"uint8", "int8", "uint16", "int16", "uint32", "int32"}
OME_ABOUT_THE_IMAGE = {"StructuredAnnotations", "ROI", "AnnotationRef", "ROIRef", "Plane"}


def is_imagej(description: bytes) -> bool:
    return description.startswith((b"ImageJ=", b"SCIFIO="))


def is_ome(description: bytes) -> bool:
    return description.rstrip().endswith(b"OME>")


def declared_planes(page: Any) -> int:
    """How many pages its description says that the file holds. An OME set of several files is refused."""
    description = page.description.encode()
    if is_imagej(description):
        return int(numbers_in(_imagej_fields(description).get("images", "1"), int, "number of images", 1)[0])
    if not is_ome(description):
        return 1
    root = ElementTree.fromstring(description)
    files = {uuid.text or uuid.get("FileName") for uuid in root.iterfind(".//{*}TiffData/{*}UUID")}
    is_elsewhere = root.get("UUID") is not None and files - {root.get("UUID")}
    if root.find("{*}BinaryOnly") is not None or len(files) > 1 or is_elsewhere:
        raise LabelFileError("it is one file of an OME set, whose other planes are elsewhere: export it as one file")
    planes = 0
    for pixels in root.iterfind("{*}Image/{*}Pixels"):
        sizes = [numbers_in(pixels.get(f"Size{axis}", "1"), int, f"Size{axis}", 1)[0] for axis in "ZCT"]
        planes += max(1, int(math.prod(sizes)) // page.samplesperpixel)
    return planes


def contents(description: bytes) -> Contents:
    found = {}
    if is_imagej(description):
        fields = _imagej_fields(description)
        found["its ImageJ description"] = Weight.OTHER
        if fields.keys() & IMAGEJ_PLACE and (
            fields.get("unit", "pixel") not in ("pixel", "pixels") or "spacing" in fields
        ):
            found[VOXEL_SIZE] = Weight.PLACE
        if "cf" in fields:
            found["the scale of its values"] = Weight.MEANING
    elif is_ome(description):
        found["its OME metadata"] = Weight.OTHER
        pixels = ElementTree.fromstring(description).iterfind(".//{*}Pixels")
        if any(name.startswith("PhysicalSize") for element in pixels for name in element.attrib):
            found[VOXEL_SIZE] = Weight.PLACE
    return found


def imagej_description(old: bytes, output: Output, stack: dict[str, int]) -> bytes:
    """``stack`` has the length of each axis before the rows, by its letter."""
    fields = _imagej_fields(old)
    if not output.is_remap:
        fields = {name: text for name, text in fields.items() if name in IMAGEJ_PLACE or name in ("ImageJ", "SCIFIO")}
        fields["images"] = str(math.prod(stack.values()))
        fields |= {IMAGEJ_COUNTS.get(axis, "slices"): str(length) for axis, length in stack.items()}
    elif output.remapped:
        fields = {name: text for name, text in fields.items() if not IMAGEJ_SCALE.fullmatch(name)}
        fields |= {name: f"{end}.0" for name, end in zip(("min", "max"), output.span, strict=True) if name in fields}
    return "".join(f"{name}={text}\n" for name, text in fields.items()).encode("latin-1")


def ome_description(old: bytes, output: Output, stack: dict[str, int], big_endian: bool) -> bytes | None:
    """None if OME has no name for the dtype."""
    if output.dtype.name not in OME_TYPES:
        return None
    root = ElementTree.fromstring(old)
    namespace = root.tag.removesuffix("OME")
    pixels = root.find("{*}Image/{*}Pixels")
    assert pixels is not None
    samples = output.shape[-1] if output.channels else 1
    pixels.set("Type", output.dtype.name)
    pixels.set("BigEndian", str(big_endian).lower())
    pixels.attrib.pop("SignificantBits", None)

    if not output.is_remap or output.like is None or output.like.shape != output.shape:
        _remove(root, OME_ABOUT_THE_IMAGE | {"Channel"})
        lengths = {"Z": 1, "C": 1, "T": 1} | {axis if axis in "CT" else "Z": n for axis, n in stack.items()}
        lengths |= {"X": output.space[-1], "Y": output.space[-2]}
        for index in range(lengths["C"]):
            channel = Element(f"{namespace}Channel", ID=f"Channel:0:{index}", SamplesPerPixel=str(samples))
            pixels.insert(index, channel)
        lengths["C"] *= samples
        pixels.attrib.update({f"Size{axis}": str(length) for axis, length in lengths.items()})

    # The pages are written in the order of the stack, whatever their order was.
    _remove(pixels, {"TiffData"})
    planes = Element(f"{namespace}TiffData", IFD="0", PlaneCount=str(math.prod(stack.values())))
    pixels.insert(len(pixels.findall("{*}Channel")), planes)
    for element in root.iter():  # or ElementTree would give every tag a prefix, which OME's readers do not expect
        element.tag = element.tag.removeprefix(namespace)
    root.set("xmlns", namespace.strip("{}"))
    return b'<?xml version="1.0" encoding="UTF-8"?>' + ElementTree.tostring(root)


def _remove(root: Element, names: set[str]) -> None:
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag.rpartition("}")[2] not in names]


def _imagej_fields(description: bytes) -> dict[str, str]:
    pairs = (line.partition("=") for line in description.decode("latin-1").split("\n"))
    return {name.strip(): text.strip() for name, equals, text in pairs if equals}
