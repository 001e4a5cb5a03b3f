"""MetaImage. Its arrays run z, y, x, as SimpleITK's do.

ITK's own reader does not verify the checksum of the pixels, and ends the process on some file names.
"""

from __future__ import annotations

import math
import os
from pathlib import Path

import numpy as np
from isal import isal_zlib

from remaplabels.dtypes import UINT8, Array
from remaplabels.errors import LabelFileError
from remaplabels.formats import placement, raw
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import MAX_HEADER, damaged, numbers_in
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
AT_THE_END = -1  # as a HeaderSize
LAST_FIELD = "ElementDataFile"

# The spellings of one field.
ORIGIN = ("Offset", "Origin", "Position")
DIRECTIONS = ("TransformMatrix", "Rotation", "Orientation")
SPACING = ("ElementSpacing", "ElementSize")
BIG_ENDIAN = ("BinaryDataByteOrderMSB", "ElementByteOrderMSB")

PLACE = {*ORIGIN, *DIRECTIONS, *SPACING, "CenterOfRotation", "AnatomicalOrientation"}
STORAGE = {
    *("ObjectType", "NDims", "DimSize", "BinaryData", "CompressedData", "CompressedDataSize", "HeaderSize"),
    *("ElementType", "ElementNumberOfChannels", "ElementMin", "ElementMax", LAST_FIELD, *BIG_ENDIAN),
}
NEUTRAL_SCALE = {"ElementToIntensityFunctionSlope": 1, "ElementToIntensityFunctionOffset": 0}


def read(path: str, key: str | None) -> LabelFile:
    fields, start = _read_header(path)
    dims = _whole(fields, "NDims")
    sizes = [int(size) for size in numbers_in(fields.get("DimSize", ""), int, "DimSize", dims)]
    samples = _whole(fields, "ElementNumberOfChannels", default=1)
    shape = (*sizes[::-1], samples) if samples > 1 else tuple(sizes[::-1])
    element_type = fields.get("ElementType", "").removesuffix("_ARRAY")
    if element_type not in TYPES or not _is_true(fields.get("BinaryData", "True")):
        raise LabelFileError(f"its pixels are text, or of a type that is not read ({element_type!r})")
    dtype = np.dtype(TYPES[element_type]).newbyteorder(">" if _is_true(_first_of(fields, BIG_ENDIAN)) else "<")

    data_path = path
    if fields[LAST_FIELD].upper() != "LOCAL":
        data_path, start = raw.data_file(path, fields[LAST_FIELD]), 0
    header_size = _whole(fields, "HeaderSize", default=0)
    if header_size == AT_THE_END:
        start = os.path.getsize(data_path) - math.prod(shape) * dtype.itemsize
    elif header_size:
        start = header_size
    if not 0 <= start <= MAX_HEADER:
        raise damaged("its pixels do not start where its header says")
    compression: raw.Compression = "zlib" if _is_true(fields.get("CompressedData")) else None
    return LabelFile(
        path,
        "MetaImage",
        shape,
        dtype,
        raw.RawPixels(data_path, shape, dtype, tuple(range(len(shape))), compression, start, channels=samples > 1),
        streams=True,
        channels=samples > 1,
        located=placement.Place(_affine(fields, dims)),
        data_file=None if data_path == path else data_path,
        header=fields,
    )


def _read_header(path: str) -> tuple[Fields, int]:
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


def _first_of(fields: Fields, names: tuple[str, ...]) -> str | None:
    return next((fields[name] for name in names if name in fields), None)


def _is_true(text: str | None) -> bool:
    return (text or "")[:1] in ("T", "t", "1")


def _whole(fields: Fields, name: str, default: int | None = None) -> int:
    if name not in fields and default is not None:
        return default
    return int(numbers_in(fields.get(name, ""), int, name, 1)[0])


def _affine(fields: Fields, dims: int) -> Array:
    def numbers(names: tuple[str, ...], default: Array) -> Array:
        text = _first_of(fields, names)
        if text is None:
            return default
        return np.reshape(numbers_in(text, float, names[0], default.size), default.shape)

    directions = numbers(DIRECTIONS, np.eye(dims)) * numbers(SPACING, np.ones(dims))[:, np.newaxis]
    return placement.LPS @ placement.affine_of(directions, numbers(ORIGIN, np.zeros(dims)))


def contents(file: LabelFile) -> Contents:
    found = {}
    for name, text in file.header.items():
        if name in NEUTRAL_SCALE:
            if numbers_in(text, float, name, 1) != [NEUTRAL_SCALE[name]]:
                found["the scale of its values"] = Weight.MEANING
        elif name not in STORAGE | PLACE and not name.startswith("ITK_"):  # those say how ITK last read it
            found[f"its field {name!r}"] = Weight.OTHER
    return found


def write(path: Path, output: Output) -> None:
    dims = len(output.space)
    if dims < 2:
        raise LabelFileError(f"MetaImage cannot hold shape {output.shape}")
    compressor = isal_zlib.compressobj(1)
    dtype = output.dtype.newbyteorder("<")
    parts = [compressor.compress(part.astype(dtype, copy=False).view(UINT8).data) for part in output.raveled("C")]
    parts.append(compressor.flush())

    fields = {
        "ObjectType": "Image",
        "NDims": dims,
        "BinaryData": True,
        "BinaryDataByteOrderMSB": False,
        "CompressedData": True,
        "CompressedDataSize": sum(map(len, parts)),
        **_described(output),
        "DimSize": " ".join(map(str, output.space[::-1])),
        "ElementNumberOfChannels": output.shape[-1] if output.channels else 1,
        "ElementType": next(name for name, code in TYPES.items() if code == dtype.str[1:]),
        LAST_FIELD: "LOCAL",
    }
    with path.open("wb") as file:
        file.write(raw.header_bytes([f"{name} = {text}" for name, text in fields.items()]))
        file.writelines(parts)


def _described(output: Output) -> Fields:
    """The fields that do not say how the pixels are stored."""
    old, dims = output.header("MetaImage"), len(output.space)
    if old is not None and _whole(old, "NDims") == dims:
        kept = {name: text for name, text in old.items() if name not in STORAGE}
        if not output.is_remap:
            return {name: text for name, text in kept.items() if name in PLACE}
        stale = {name for name, text in kept.items() if name in NEUTRAL_SCALE or may_describe_values(name, text)}
        return {name: text for name, text in kept.items() if name not in stale or not output.remapped}
    if output.affine is None:
        return {}
    affine, shown = placement.LPS @ output.affine, min(dims, 3)
    directions, origin = np.eye(dims), np.zeros(dims)
    directions[:shown, :shown], origin[:shown] = affine[:shown, :shown].T, affine[:shown, 3]
    spacing = np.linalg.norm(directions, axis=1)
    if not spacing.all():  # a slice that stands on edge, which two dimensions cannot describe
        return {}
    numbers = {"TransformMatrix": directions / spacing[:, np.newaxis], "Offset": origin, "ElementSpacing": spacing}
    return {name: " ".join(map(repr, (values + 0.0).ravel().tolist())) for name, values in numbers.items()}
