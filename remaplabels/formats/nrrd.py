"""NRRD, with its pixels attached or in a file of their own, and 3D Slicer's .seg.nrrd. pynrrd parses the header."""

from __future__ import annotations

import functools
import itertools
import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import nrrd
import numpy as np

from remaplabels import private_api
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
AT_THE_END = -1  # a byte skip which says that the pixels are the last bytes of their file
REQUIRED_FIELDS = {"type", "sizes", "encoding", "dimension"}
COLOR_KINDS = {"RGB-color", "RGBA-color", "3-color", "4-color"}
SPACE_KINDS = {"domain", "space", "time", "???", "none"}
MILLIMETRES_A_UNIT = {"nm": 1e-6, "um": 1e-3, "µm": 1e-3, "micron": 1e-3, "microns": 1e-3, "cm": 10.0, "m": 1000.0}
# The signs that turn x and y into RAS, by the name of the space. Any other space is taken for ITK's, which is LPS.
LPS_SIGNS = (-1, -1)
SIGNS_TO_RAS = {"rightanteriorsuperior": (1, 1), "leftanteriorsuperior": (-1, 1), "ras": (1, 1), "las": (-1, 1)}

# The names of fields by what they are about, without the spaces that they may be spelt with.
STORAGE = {"type", "endian", "encoding", "datafile", "lineskip", "byteskip", "min", "max", "oldmin", "oldmax"}
GRID = {"dimension", "sizes", "kinds", "centers", "centerings", "labels"}
PLACE = {"space", "spacedimension", "spacedirections", "spaceorigin", "spaceunits", "spacings", "units", "axismins"}


Fields = dict[str, Any]  # as pynrrd parses them: text, numbers, lists and arrays


class Header(NamedTuple):
    lines: list[str]  # as they stand in the file
    fields: Fields


def read(path: str, key: str | None) -> LabelFile:
    header, header_end = _read_header(path)
    fields = header.fields
    sizes = tuple(map(int, fields["sizes"]))
    first_kind = "domain"
    if fields.get("kinds"):
        first_kind = fields["kinds"][0]
    has_colors = first_kind in COLOR_KINDS
    shape = sizes
    layers = 1
    if has_colors:
        shape = (*sizes[1:], sizes[0])
    elif first_kind not in SPACE_KINDS:
        layers = sizes[0]

    data_file = None
    data_name = _field(fields, "data file")
    if data_name is None:
        pixels = _pixels(fields, path, sizes, start=header_end, has_colors=has_colors)
    else:
        data_file = raw.data_file(path, data_name)
        pixels = _pixels(fields, data_file, sizes, start=0, has_colors=has_colors)
    decode: Callable[[bool], Iterator[Piece]] = pixels
    is_text = fields["encoding"].lower() in TEXT_ENCODINGS
    if is_text:
        decode = functools.partial(_decode_text, pixels)
    named = segments.named_in(fields)
    return LabelFile(
        filename=path,
        format="NRRD",
        shape=shape,
        dtype=pixels.dtype,
        decode=decode,
        streams=not is_text,
        memory_order="F",
        channels=has_colors,
        located=_place(fields),
        names=segments.by_value(named),
        segments=named,
        layers=layers,
        data_file=data_file,
        header=header,
    )


def _read_header(path: str) -> tuple[Header, int]:
    """The header, and where it ends."""
    with open(path, "rb") as file:
        lines = list(itertools.takewhile(str.strip, raw.header_lines(file)))
        end = file.tell()
    if not lines:
        raise damaged("it has no header")
    fields = nrrd.read_header(lines)
    if not REQUIRED_FIELDS.issubset(fields) or fields["dimension"] != len(fields["sizes"]):
        raise damaged("its header lacks a field, or gives two numbers of axes")
    return Header(lines, fields), end


def _field(fields: Fields, name: str, default: int | None = None) -> Any:
    """The parsed field, whether its name is spelt with its space or without."""
    if name in fields:
        return fields[name]
    return fields.get(name.replace(" ", ""), default)


def _pixels(fields: Fields, path: str, sizes: tuple[int, ...], *, start: int, has_colors: bool) -> raw.RawPixels:
    encoding = fields["encoding"].lower()
    if encoding not in COMPRESSIONS and encoding not in TEXT_ENCODINGS:
        raise LabelFileError(f"its encoding, {encoding!r}, is not read: save it as raw or gzip")
    dtype = private_api.nrrd_dtype(fields)
    with open(path, "rb") as file:
        file.seek(start)
        lines_to_skip = max(0, _field(fields, "line skip", default=0))
        for _ in itertools.islice(raw.header_lines(file), lines_to_skip):
            pass
        start = file.tell()
    skip = _field(fields, "byte skip", default=0)
    if skip == AT_THE_END and encoding == "raw":
        skip = os.path.getsize(path) - start - math.prod(sizes) * dtype.itemsize
    if not 0 <= skip <= MAX_HEADER:
        raise damaged("its pixels do not start where its header says")
    axes = tuple(reversed(range(len(sizes))))
    if has_colors:  # They are the file's first axis, and the array's last.
        axes = (*axes[1:], axes[0])
    compression = COMPRESSIONS.get(encoding)
    return raw.RawPixels(path, sizes[::-1], dtype, axes, compression, start=start, skip=skip, channels=has_colors)


def _decode_text(pixels: raw.RawPixels, at_once: bool) -> Iterator[Piece]:
    with raw.opened(pixels.path, compression=None, start=pixels.start + pixels.skip) as stream:
        numbers = np.loadtxt(stream.read().replace(b",", b" ").split(), pixels.dtype, ndmin=1)
    if len(numbers) != math.prod(pixels.shape):
        raise damaged(f"it holds {len(numbers):,} numbers, and its header declares {math.prod(pixels.shape):,}")
    yield (0,) * len(pixels.shape), numbers.reshape(pixels.shape).transpose(pixels.axes)


def _place(fields: Fields) -> placement.Place:
    """A header gives its grid by the directions of its axes, or else by their spacings alone."""
    directions = [row for row in fields.get("space directions", []) if _is_axis_of_space(row)]
    origin = fields.get("space origin")
    units = fields.get("space units")
    if not directions:
        spacings = np.array(fields.get("spacings", []), float)
        directions = list(np.diag(spacings[np.isfinite(spacings)]))
        origin = _origin_by_axis_mins(fields, spacings)
        units = fields.get("units")
    if not directions:
        return NOWHERE
    if origin is None:
        origin = []
    origin = np.array(origin, float)
    affine = placement.affine_of(np.array(directions), origin[np.isfinite(origin)])
    return placement.scaled(_to_ras(fields.get("space", "")) @ affine, _millimetres_a_unit(units or []))


def _is_axis_of_space(direction: Array | None) -> bool:
    """pynrrd gives the "none" of any other axis as None or as NaN."""
    return direction is not None and bool(np.isfinite(direction).all())


def _origin_by_axis_mins(fields: Fields, spacings: Array) -> Array | None:
    """The centre of the first voxel. The axis mins give its edge, unless the samples are nodes."""
    mins: Array | None = _field(fields, "axis mins")
    if mins is None or len(mins) != len(spacings):
        return mins
    centerings = fields.get("centers")
    if not centerings:
        centerings = fields.get("centerings", [])
    if "node" in centerings:
        return mins
    return np.asarray(mins + spacings / 2)


def _to_ras(space: str) -> Array:
    """The affine from the named space to RAS. A time axis, as in "RAST", makes no difference."""
    name = re.sub(r"[^a-z]|time$|(?<=as)t$", "", space.lower())
    return np.diag([*SIGNS_TO_RAS.get(name, LPS_SIGNS), 1, 1])


def _millimetres_a_unit(units: list[str]) -> float:
    """The first axis that has a unit speaks for all."""
    for unit in units:
        if unit:
            return MILLIMETRES_A_UNIT.get(unit, 1.0)
    return 1.0


def contents(file: LabelFile) -> Contents:
    found = {}
    for name in file.header.fields:
        if segments.FIELD.fullmatch(name):
            found["its segments"] = Weight.OTHER
        elif name.replace(" ", "") not in STORAGE | GRID | PLACE:
            found[f"its field {name!r}"] = Weight.OTHER
    if any(map(_is_comment_on_values, file.header.lines)):
        found["its comment on its values"] = Weight.OTHER
    return found


def write(path: Path, output: Output) -> None:
    if output.channels and not output.class_channels:
        raise LabelFileError("NRRD labels are written as indices, not colours")
    lines = ["NRRD0005", f"type: {output.dtype.name}", *_descriptive_lines(output), "endian: little", "encoding: gzip"]
    data_path = path
    if path.suffix.lower() == ".nhdr":
        data_path = path.with_suffix(".raw.gz")
        lines.append(f"data file: {data_path.name}")
    path.write_bytes(raw.header_bytes([*lines, ""]))
    with data_path.open("ab") as file, raw.gzipping(file) as stream:
        for part in output.raveled("F"):
            stream.write(part.astype(output.dtype.newbyteorder("<"), copy=False).view(UINT8).data)


def _descriptive_lines(output: Output) -> list[str]:
    """The lines of the header that do not say how the pixels are stored."""
    old: Header | None = output.header("NRRD")
    if old is None:
        return _grid_lines(output.shape, output.affine)
    old_lines = old.lines[1:]  # The first gives the version of the format.
    has_same_shape = output.like is not None and output.like.shape == output.shape
    if has_same_shape and not output.channels:
        lines = [line for line in old_lines if _name_in(line) in GRID | PLACE]
    else:
        lines = _grid_lines(output.shape, output.affine)
    if output.is_remap:
        lines += [line for line in old_lines if _is_true_note(line, output)]
        lines += segments.lines_for(old.fields, output)
    return lines


def _is_true_note(line: str, output: Output) -> bool:
    """Whether the line is a comment, or another field that is copied as it is and is still true."""
    name = _name_in(line)
    if name in STORAGE | GRID | PLACE or segments.FIELD.fullmatch(name):
        return False
    if not output.remapped:
        return True
    if name.startswith("#"):
        return not _is_comment_on_values(line)
    text = line.partition(":")[2][1:]  # After the colon comes "=" or a space.
    return not may_describe_values(name, text)


def _is_comment_on_values(line: str) -> bool:
    return line.startswith("#") and may_describe_values("", line.removeprefix("#"))


def _name_in(line: str) -> str:
    return line.partition(":")[0].replace(" ", "")


def _grid_lines(shape: tuple[int, ...], affine: Array | None) -> list[str]:
    lines = [f"dimension: {len(shape)}", f"sizes: {' '.join(map(str, shape))}"]
    if affine is None:
        return lines
    affine = placement.LPS @ affine + 0.0  # Adding 0 turns -0 into 0.
    dims = min(len(shape), 3)
    lies_flat = dims == 2 and not affine[2, [0, 1, 3]].any()
    if lies_flat:
        lines.append("space dimension: 2")
        affine = affine[:2]
    else:
        lines.append("space: left-posterior-superior")
        affine = affine[:3]
    other_axes = len(shape) - dims
    directions = [nrrd.format_vector(affine[:, axis]) for axis in range(dims)] + ["none"] * other_axes
    kinds = ["domain"] * dims + ["list"] * other_axes
    return [
        *lines,
        f"space directions: {' '.join(directions)}",
        f"kinds: {' '.join(kinds)}",
        f"space origin: {nrrd.format_vector(affine[:, 3])}",
    ]
