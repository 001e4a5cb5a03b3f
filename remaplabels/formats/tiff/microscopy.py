"""The descriptions in which ImageJ and OME say how pages stack, and how large a voxel is."""

from __future__ import annotations

import math
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tifffile import TiffPage

from remaplabels.errors import LabelFileError
from remaplabels.formats.contents import VALUE_SCALE, Contents, Weight
from remaplabels.formats.damage import number_in
from remaplabels.formats.output import Output

VOXEL_SIZE = "its voxel size"
IMAGEJ_PLACE = {"spacing", "unit", "yunit", "zunit", "xorigin", "yorigin", "zorigin"}
IMAGEJ_COUNTS = {"T": "frames", "Z": "slices", "C": "channels"}
IMAGEJ_SCALE = re.compile(r"cf|c\d|vunit")  # a calibration: its function, its coefficients and its unit
IMAGEJ_VERSIONS = {"ImageJ", "SCIFIO"}
OME_TYPES = {"uint8", "int8", "uint16", "int16", "uint32", "int32"}
OME_ABOUT_THE_IMAGE = {"StructuredAnnotations", "ROI", "AnnotationRef", "ROIRef", "Plane"}


def is_imagej(description: bytes) -> bool:
    return description.startswith((b"ImageJ=", b"SCIFIO="))


def is_ome(description: bytes) -> bool:
    return description.rstrip().endswith(b"OME>")


def declared_planes(page: TiffPage) -> int:
    """How many pages its description says that the file holds. An OME set of several files is refused."""
    description = page.description.encode()
    if is_imagej(description):
        return number_in(_imagej_fields(description).get("images", "1"), int, "number of images")
    if not is_ome(description):
        return 1
    root = ElementTree.fromstring(description)
    if _has_planes_elsewhere(root):
        raise LabelFileError("it is one file of an OME set, whose other planes are elsewhere: export it as one file")
    planes = 0
    for pixels in root.iterfind("{*}Image/{*}Pixels"):
        sizes = [number_in(pixels.get(f"Size{axis}", "1"), int, f"Size{axis}") for axis in "ZCT"]
        planes += max(1, math.prod(sizes) // page.samplesperpixel)
    return planes


def _has_planes_elsewhere(root: Element) -> bool:
    if root.find("{*}BinaryOnly") is not None:
        return True
    files = set()
    for uuid in root.iterfind(".//{*}TiffData/{*}UUID"):
        files.add(uuid.text or uuid.get("FileName"))
    if len(files) > 1:
        return True
    own_uuid = root.get("UUID")
    return own_uuid is not None and not files <= {own_uuid}


def contents(description: bytes) -> Contents:
    """What an ImageJ or OME description holds. It is empty for any other."""
    if is_imagej(description):
        return _imagej_contents(_imagej_fields(description))
    if is_ome(description):
        return _ome_contents(ElementTree.fromstring(description))
    return {}


def _imagej_contents(fields: dict[str, str]) -> Contents:
    found = {"its ImageJ description": Weight.OTHER}
    has_real_unit = fields.get("unit", "pixel") not in ("pixel", "pixels")
    if has_real_unit or "spacing" in fields:
        found[VOXEL_SIZE] = Weight.PLACE
    if "cf" in fields:
        found[VALUE_SCALE] = Weight.MEANING
    return found


def _ome_contents(root: Element) -> Contents:
    found = {"its OME metadata": Weight.OTHER}
    for pixels in root.iterfind(".//{*}Pixels"):
        if any(name.startswith("PhysicalSize") for name in pixels.attrib):
            found[VOXEL_SIZE] = Weight.PLACE
    return found


def imagej_description(old: bytes, output: Output, stack: dict[str, int]) -> bytes:
    """The old description, made true of the output. ``stack`` has the length of each axis before the rows."""
    fields = _imagej_fields(old)
    if not output.is_remap:
        fields = {name: text for name, text in fields.items() if name in IMAGEJ_PLACE | IMAGEJ_VERSIONS}
        fields["images"] = str(math.prod(stack.values()))
        for axis, length in stack.items():
            fields[IMAGEJ_COUNTS.get(axis, "slices")] = str(length)
    elif output.remapped:
        fields = {name: text for name, text in fields.items() if not IMAGEJ_SCALE.fullmatch(name)}
        lowest, highest = output.span
        if "min" in fields:
            fields["min"] = f"{lowest}.0"
        if "max" in fields:
            fields["max"] = f"{highest}.0"
    return "".join(f"{name}={text}\n" for name, text in fields.items()).encode("latin-1")


def ome_description(old: bytes, output: Output, stack: dict[str, int], big_endian: bool) -> bytes | None:
    """The old description, made true of the output, or None if OME has no name for its dtype."""
    if output.dtype.name not in OME_TYPES:
        return None
    root = ElementTree.fromstring(old)
    namespace = root.tag.removesuffix("OME")
    pixels = root.find("{*}Image/{*}Pixels")
    assert pixels is not None
    pixels.set("Type", output.dtype.name)
    pixels.set("BigEndian", str(big_endian).lower())
    pixels.attrib.pop("SignificantBits", None)

    if output.original is None or output.original.shape != output.shape:
        _remove(root, OME_ABOUT_THE_IMAGE | {"Channel"})
        _set_ome_sizes(pixels, namespace, output, stack)

    # The pages are written as they come in the stack, however the original had them.
    _remove(pixels, {"TiffData"})
    planes = Element(f"{namespace}TiffData", IFD="0", PlaneCount=str(math.prod(stack.values())))
    pixels.insert(len(pixels.findall("{*}Channel")), planes)
    for element in root.iter():  # ElementTree would give every tag a prefix, which OME's readers do not expect.
        element.tag = element.tag.removeprefix(namespace)
    root.set("xmlns", namespace.strip("{}"))
    return b'<?xml version="1.0" encoding="UTF-8"?>' + ElementTree.tostring(root)


def _set_ome_sizes(pixels: Element, namespace: str, output: Output, stack: dict[str, int]) -> None:
    """Give the element the output's sizes and channels. An axis that OME does not know becomes Z."""
    lengths = {"Z": 1, "C": 1, "T": 1, "X": output.space[-1], "Y": output.space[-2]}
    for axis, length in stack.items():
        if axis in "CT":
            lengths[axis] = length
        else:
            lengths["Z"] = length
    for index in range(lengths["C"]):
        channel = Element(f"{namespace}Channel", ID=f"Channel:0:{index}", SamplesPerPixel=str(output.samples))
        pixels.insert(index, channel)
    lengths["C"] *= output.samples
    for axis, length in lengths.items():
        pixels.set(f"Size{axis}", str(length))


def _remove(root: Element, names: set[str]) -> None:
    """Remove the elements with these names, at any depth and in any namespace."""
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag.rpartition("}")[2] not in names]


def _imagej_fields(description: bytes) -> dict[str, str]:
    fields = {}
    for line in description.decode("latin-1").split("\n"):
        name, equals, text = line.partition("=")
        if equals:
            fields[name.strip()] = text.strip()
    return fields
