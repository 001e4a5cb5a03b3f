"""MetaImage. Its arrays run z, y, x, as SimpleITK's do.

ITK's own reader does not verify the checksum of the pixels, and ends the process on some file names.
"""

from __future__ import annotations

import math
import os
from pathlib import Path

import numpy as np
from isal import isal_zlib

from remaplabels.dtypes import UINT8, Array, DType
from remaplabels.errors import LabelFileError
from remaplabels.formats import placement, raw
from remaplabels.formats.contents import VALUE_SCALE, Contents, Weight
from remaplabels.formats.damage import MAX_HEADER, damaged, number_in, numbers_in
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.notes import may_describe_values
from remaplabels.formats.output import Output

Fields = dict[str, str]

TYPES = {
    "MET_UCHAR": "u1",
    "MET_CHAR": "i1",
    "MET_USHORT": "u2",
    "MET_SHORT": "i2",
    "MET_UINT": "u4",
    "MET_INT": "i4",
    "MET_ULONG": "u4",
    "MET_LONG": "i4",
    "MET_ULONG_LONG": "u8",
    "MET_LONG_LONG": "i8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
AT_THE_END = -1  # a HeaderSize which says that the pixels are the last bytes of their file
LAST_FIELD = "ElementDataFile"

# Each of these lists the spellings of one field.
ORIGIN = ("Offset", "Origin", "Position")
DIRECTIONS = ("TransformMatrix", "Rotation", "Orientation")
SPACING = ("ElementSpacing", "ElementSize")
BIG_ENDIAN = ("BinaryDataByteOrderMSB", "ElementByteOrderMSB")

PLACE = {*ORIGIN, *DIRECTIONS, *SPACING, "CenterOfRotation", "AnatomicalOrientation"}
# These say how the pixels are stored, so the writer makes its own.
STORAGE = {
    *("ObjectType", "NDims", "DimSize", "BinaryData", "CompressedData", "CompressedDataSize", "HeaderSize"),
    *("ElementType", "ElementNumberOfChannels", "ElementMin", "ElementMax", LAST_FIELD, *BIG_ENDIAN),
}
NEUTRAL_SCALE = {"ElementToIntensityFunctionSlope": 1, "ElementToIntensityFunctionOffset": 0}


def read(path: str, key: str | None) -> LabelFile:
    fields, header_end = _read_header(path)
    dims = _integer(fields, "NDims")
    sizes = numbers_in(fields.get("DimSize", ""), int, "DimSize", count=dims)
    shape = tuple(reversed(sizes))
    samples = _integer(fields, "ElementNumberOfChannels", default=1)
    channels = samples > 1
    if channels:
        shape = (*shape, samples)
    dtype = _dtype(fields)

    data_path = path
    start = header_end
    if fields[LAST_FIELD].upper() != "LOCAL":
        data_path = raw.data_file(path, fields[LAST_FIELD])
        start = 0
    header_size = _integer(fields, "HeaderSize", default=0)
    if header_size == AT_THE_END:
        start = os.path.getsize(data_path) - math.prod(shape) * dtype.itemsize
    elif header_size:
        start = header_size
    if not 0 <= start <= MAX_HEADER:
        raise damaged("its pixels do not start where its header says")
    data_file = None
    if data_path != path:
        data_file = data_path
    compression: raw.Compression = None
    if _is_true(fields.get("CompressedData", "")):
        compression = "zlib"
    axes = tuple(range(len(shape)))
    return LabelFile(
        filename=path,
        format="MetaImage",
        shape=shape,
        dtype=dtype,
        decode=raw.RawPixels(data_path, shape, dtype, axes, compression, start=start, channels=channels),
        streams=True,
        channels=channels,
        located=placement.Place(_affine(fields, dims)),
        data_file=data_file,
        header=fields,
    )


def _dtype(fields: Fields) -> DType:
    element_type = fields.get("ElementType", "").removesuffix("_ARRAY")
    if element_type not in TYPES or not _is_true(fields.get("BinaryData", "True")):
        raise LabelFileError(f"its pixels are text, or of a type that is not read ({element_type!r})")
    dtype = np.dtype(TYPES[element_type])
    if _is_true(_first_of(fields, BIG_ENDIAN) or ""):
        return dtype.newbyteorder(">")
    return dtype.newbyteorder("<")


def _read_header(path: str) -> tuple[Fields, int]:
    """The fields, and where the header ends."""
    fields = {}
    with open(path, "rb") as file:
        for line in filter(str.strip, raw.header_lines(file)):
            name, equals, text = line.partition("=")
            if not equals:
                break
            fields[name.strip()] = text.strip()
            if name.strip() == LAST_FIELD:
                return fields, file.tell()
    raise damaged("its header breaks off")


def _first_of(fields: Fields, spellings: tuple[str, ...]) -> str | None:
    for name in spellings:
        if name in fields:
            return fields[name]
    return None


def _is_true(text: str) -> bool:
    return text.startswith(("T", "t", "1"))


def _integer(fields: Fields, name: str, default: int | None = None) -> int:
    if name not in fields and default is not None:
        return default
    return number_in(fields.get(name, ""), int, name)


def _array(fields: Fields, spellings: tuple[str, ...], default: Array) -> Array:
    """The numbers of a field, in the shape of its default."""
    text = _first_of(fields, spellings)
    if text is None:
        return default
    return np.reshape(numbers_in(text, float, spellings[0], count=default.size), default.shape)


def _affine(fields: Fields, dims: int) -> Array:
    directions = _array(fields, DIRECTIONS, default=np.eye(dims))
    spacing = _array(fields, SPACING, default=np.ones(dims))
    origin = _array(fields, ORIGIN, default=np.zeros(dims))
    return placement.LPS @ placement.affine_of(directions * spacing[:, np.newaxis], origin)


def contents(file: LabelFile) -> Contents:
    found = {}
    for name, text in file.header.items():
        if name in NEUTRAL_SCALE:
            if number_in(text, float, name) != NEUTRAL_SCALE[name]:
                found[VALUE_SCALE] = Weight.MEANING
        elif name not in STORAGE | PLACE and not name.startswith("ITK_"):  # Those say only how ITK last read it.
            found[f"its field {name!r}"] = Weight.OTHER
    return found


def write(path: Path, output: Output) -> None:
    dims = len(output.space)
    if dims < 2:
        raise LabelFileError(f"MetaImage cannot hold shape {output.shape}")
    compressor = isal_zlib.compressobj(level=1)
    dtype = output.dtype.newbyteorder("<")
    parts = [compressor.compress(part.astype(dtype, copy=False).view(UINT8).data) for part in output.raveled("C")]
    parts.append(compressor.flush())

    element_types = [name for name, code in TYPES.items() if code == dtype.str[1:]]
    fields = {
        "ObjectType": "Image",
        "NDims": dims,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": True,
        "CompressedDataSize": sum(map(len, parts)),
        **_descriptive_fields(output),
        "DimSize": " ".join(map(str, output.space[::-1])),
        "ElementNumberOfChannels": output.samples,
        "ElementType": element_types[0],
        LAST_FIELD: "LOCAL",
    }
    with path.open("wb") as file:
        file.write(raw.header_bytes([f"{name} = {text}" for name, text in fields.items()]))
        file.writelines(parts)


def _descriptive_fields(output: Output) -> Fields:
    """The fields that do not say how the pixels are stored."""
    old: Fields | None = output.header("MetaImage")
    dims = len(output.space)
    if old is not None and _integer(old, "NDims") == dims:
        return {name: text for name, text in old.items() if _is_still_true(name, text, output)}
    if output.affine is None:
        return {}
    return _place_fields(output.affine, dims)


def _is_still_true(name: str, text: str, output: Output) -> bool:
    if name in STORAGE:
        return False
    if not output.is_remap:
        return name in PLACE
    if not output.remapped:
        return True
    return name not in NEUTRAL_SCALE and not may_describe_values(name, text)


def _place_fields(affine: Array, dims: int) -> Fields:
    affine = placement.LPS @ affine
    placed = min(dims, 3)
    directions = np.eye(dims)
    directions[:placed, :placed] = affine[:placed, :placed].T
    origin = np.zeros(dims)
    origin[:placed] = affine[:placed, 3]
    spacing = np.linalg.norm(directions, axis=1)
    if not spacing.all():  # It is a slice that stands on edge, which two dimensions cannot describe.
        return {}
    return {
        "TransformMatrix": _text_of(directions / spacing[:, np.newaxis]),
        "Offset": _text_of(origin),
        "ElementSpacing": _text_of(spacing),
    }


def _text_of(numbers: Array) -> str:
    return " ".join(map(repr, (numbers + 0.0).ravel().tolist()))  # Adding 0 turns -0 into 0.
