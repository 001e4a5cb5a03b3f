"""NRRD, with its pixels attached or in a file of their own, and 3D Slicer's .seg.nrrd. pynrrd parses the header."""

from __future__ import annotations

import functools
import itertools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import nrrd
import numpy as np

from remaplabels.dtypes import UINT8, Array
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats import placement, raw, segments
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import MAX_HEADER, damaged
from remaplabels.formats.labelfile import NOWHERE, LabelFile
from remaplabels.formats.notes import may_describe_values
from remaplabels.formats.output import Output

COMPRESSIONS: dict[str, raw.Compression] = {"raw": None, "gzip": "gzip", "gz": "gzip", "bzip2": "bzip2", "bz2": "bzip2"}
TEXT_ENCODINGS = {"ascii", "text", "txt"}
AT_THE_END = -1  # as a byte skip
COLOR_KINDS = {"RGB-color", "RGBA-color", "3-color", "4-color"}
SPACE_KINDS = {"domain", "space", "time", "???", "none"}
MILLIMETRES_A_UNIT = {"nm": 1e-6, "um": 1e-3, "µm": 1e-3, "micron": 1e-3, "microns": 1e-3, "cm": 10.0, "m": 1000.0}
SIGNS_FROM_RAS = {"rightanteriorsuperior": (1, 1), "leftanteriorsuperior": (-1, 1), "ras": (1, 1), "las": (-1, 1)}

# Fields, less the spaces that they may be spelt with.
STORAGE = {"type", "endian", "encoding", "datafile", "lineskip", "byteskip", "min", "max", "oldmin", "oldmax"}
GRID = {"dimension", "sizes", "kinds", "centers", "centerings", "labels"}
PLACE = {"space", "spacedimension", "spacedirections", "spaceorigin", "spaceunits", "spacings", "units", "axismins"}


class Header(NamedTuple):
    lines: list[str]  # as they stand in the file
    fields: dict[str, Any]


def read(path: str, key: str | None) -> LabelFile:
    with open(path, "rb") as file:
        lines = list(itertools.takewhile(str.strip, raw.header_lines(file)))
        start = file.tell()
    if not lines:
        raise damaged("it has no header")
    fields = nrrd.read_header(lines)
    if not fields.keys() >= {"type", "sizes", "encoding", "dimension"} or fields["dimension"] != len(fields["sizes"]):
        raise damaged("its header lacks a field, or gives two numbers of axes")
    sizes = tuple(map(int, fields["sizes"]))
    first_kind = (fields.get("kinds") or ["domain"])[0]
    colors = first_kind in COLOR_KINDS
    shape = (*sizes[1:], sizes[0]) if colors else sizes

    data_name = _field(fields, "data file")
    data_path = path if data_name is None else raw.data_file(path, data_name)
    pixels = _pixels(fields, data_path, start if data_name is None else 0, sizes, colors)
    is_text = fields["encoding"].lower() in TEXT_ENCODINGS
    named = segments.named_in(fields)
    return LabelFile(
        path,
        "NRRD",
        shape,
        pixels.dtype,
        functools.partial(_decode_text, pixels) if is_text else pixels,
        streams=not is_text,
        memory_order="F",
        channels=colors,
        located=_place(fields),
        names=segments.by_value(named),
        segments=named,
        layers=1 if colors or first_kind in SPACE_KINDS else sizes[0],
        data_file=None if data_name is None else data_path,
        header=Header(lines, fields),
    )


def _field(fields: dict[str, Any], name: str, default: Any = None) -> Any:
    return fields.get(name, fields.get(name.replace(" ", ""), default))


def _pixels(fields: dict[str, Any], path: str, start: int, sizes: tuple[int, ...], colors: bool) -> raw.RawPixels:
    encoding = fields["encoding"].lower()
    if encoding not in COMPRESSIONS and encoding not in TEXT_ENCODINGS:
        raise LabelFileError(f"its encoding, {encoding!r}, is not read: save it as raw or gzip")
    dtype = nrrd.reader._determine_datatype(fields)
    with open(path, "rb") as file:
        file.seek(start)
        list(itertools.islice(raw.header_lines(file), max(0, _field(fields, "line skip", 0))))
        start = file.tell()
    skip = _field(fields, "byte skip", 0)
    if skip == AT_THE_END and encoding == "raw":
        skip = os.path.getsize(path) - start - math.prod(sizes) * dtype.itemsize
    if not 0 <= skip <= MAX_HEADER:
        raise damaged("its pixels do not start where its header says")
    axes = tuple(range(len(sizes)))[::-1]
    if colors:
        axes = (*axes[1:], axes[0])
    return raw.RawPixels(path, sizes[::-1], dtype, axes, COMPRESSIONS.get(encoding), start, skip, colors)


def _decode_text(pixels: raw.RawPixels, at_once: bool) -> Iterator[Piece]:
    with raw.opened(pixels.path, None, pixels.start + pixels.skip) as stream:
        numbers = np.loadtxt(stream.read().replace(b",", b" ").split(), pixels.dtype, ndmin=1)
    if len(numbers) != math.prod(pixels.shape):
        raise damaged(f"it holds {len(numbers):,} numbers, and its header declares {math.prod(pixels.shape):,}")
    yield (0,) * len(pixels.shape), numbers.reshape(pixels.shape).transpose(pixels.axes)


def _place(fields: dict[str, Any]) -> placement.Place:
    """Where the header names no space, it is ITK's."""
    directions = [row for row in fields.get("space directions", []) if row is not None and np.isfinite(row).all()]
    origin, units = fields.get("space origin"), fields.get("space units")
    if not directions:
        spacings = np.array(fields.get("spacings", []), float)
        directions = list(np.diag(spacings[np.isfinite(spacings)]))
        origin, units = _field(fields, "axis mins"), fields.get("units")
        if origin is not None and len(origin) == len(spacings):  # of a cell's edge, unless the samples are nodes
            centerings = fields.get("centers") or fields.get("centerings") or ["cell"]
            if "node" not in centerings:
                origin = origin + spacings / 2
    if not directions:
        return NOWHERE
    origin = np.array([] if origin is None else origin, float)
    affine = placement.affine_of(np.array(directions), origin[np.isfinite(origin)])
    space = re.sub(r"[^a-z]|time$|(?<=as)t$", "", fields.get("space", "").lower())
    to_ras = np.diag([*SIGNS_FROM_RAS.get(space, (-1, -1)), 1, 1])
    unit = next(filter(None, units or ()), "mm")
    return placement.scaled(to_ras @ affine, MILLIMETRES_A_UNIT.get(unit, 1.0))


def contents(file: LabelFile) -> Contents:
    found = {}
    for name in file.header.fields:
        if segments.FIELD.fullmatch(name):
            found["its segments"] = Weight.OTHER
        elif name.replace(" ", "") not in STORAGE | GRID | PLACE:
            found[f"its field {name!r}"] = Weight.OTHER
    return found


def write(path: Path, output: Output) -> None:
    if output.channels and not output.class_channels:
        raise LabelFileError("NRRD labels are written as indices, not colours")
    data_path = path.with_suffix(".raw.gz") if path.suffix.lower() == ".nhdr" else path
    lines = ["NRRD0005", f"type: {output.dtype.name}", *_described(output), "endian: little", "encoding: gzip"]
    if data_path != path:
        lines.append(f"data file: {data_path.name}")
    path.write_bytes(raw.header_bytes([*lines, ""]))
    with data_path.open("ab") as file, raw.gzipping(file) as stream:
        for part in output.raveled("F"):
            stream.write(part.astype(output.dtype.newbyteorder("<"), copy=False).view(UINT8).data)


def _described(output: Output) -> list[str]:
    """The lines of the header that do not say how the pixels are stored."""
    old = output.header("NRRD")
    if old is None or output.like is None or output.like.shape != output.shape or output.channels:
        lines = _grid_lines(output.shape, output.affine)
    else:
        lines = [line for line in old.lines[1:] if _name_in(line) in GRID | PLACE]
    if old is None or not output.is_remap:
        return lines
    for line in old.lines[1:]:
        name = _name_in(line)
        if name in STORAGE | GRID | PLACE or segments.FIELD.fullmatch(name):
            continue
        if name.startswith("#") or not (output.remapped and may_describe_values(name, line.partition(":")[2][1:])):
            lines.append(line)
    return lines + segments.lines_for(old.fields, output)


def _name_in(line: str) -> str:
    return line.partition(":")[0].replace(" ", "")


def _grid_lines(shape: tuple[int, ...], affine: Array | None) -> list[str]:
    lines = [f"dimension: {len(shape)}", f"sizes: {' '.join(map(str, shape))}"]
    if affine is None:
        return lines
    affine = placement.LPS @ affine
    dims = min(len(shape), 3)
    if dims == 2 and not affine[2, [0, 1, 3]].any():
        lines.append("space dimension: 2")
        affine = affine[:2]
    else:
        lines.append("space: left-posterior-superior")
        affine = affine[:3]
    others = len(shape) - dims
    directions = [nrrd.format_vector(affine[:, axis] + 0.0) for axis in range(dims)] + ["none"] * others
    return [
        *lines,
        f"space directions: {' '.join(directions)}",
        f"kinds: {' '.join(['domain'] * dims + ['list'] * others)}",
        f"space origin: {nrrd.format_vector(affine[:, 3] + 0.0)}",
    ]
