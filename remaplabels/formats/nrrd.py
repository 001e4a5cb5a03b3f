"""NRRD, and 3D Slicer's .seg.nrrd, through pynrrd."""

from __future__ import annotations

import bz2
import io
import math
import re
from typing import Any, BinaryIO

import nrrd
import numpy as np
from isal import igzip

from remaplabels.dtypes import Array
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output

SEGMENT_FIELD = re.compile(r"Segment(\d+)_(.+)")
SKIPS = {"line skip", "lineskip", "byte skip", "byteskip"}
STORAGE = {"type", "endian", "encoding", "min", "max", *SKIPS}
INFLATERS: dict[str, Any] = {"gzip": igzip.open, "gz": igzip.open, "bzip2": bz2.open, "bz2": bz2.open}
COLOR_KINDS = {"RGB-color", "RGBA-color", "3-color", "4-color"}


def read(path: str) -> LabelFile:
    with open(path, "rb") as file:
        header, start = nrrd.read_header(file), file.tell()
    if header.keys() & {"data file", "datafile"} or any(header.get(key) for key in SKIPS):
        raise LabelFileError("its pixels are in another file, or behind a gap: save it as one plain .nrrd")
    shape, kinds = tuple(map(int, header["sizes"])), header.get("kinds", [""])
    colors, dtype = kinds[0] in COLOR_KINDS, nrrd.reader._determine_datatype(header)

    def decode() -> list[Piece]:
        if inflate := INFLATERS.get(header["encoding"]):  # pynrrd would inflate all that follows, however much
            with open(path, "rb") as file:
                file.seek(start)
                data = inflate(file).read(math.prod(shape) * dtype.itemsize + 1)
            array = np.frombuffer(data, dtype).reshape(shape, order="F")
        else:
            array = nrrd.read(path)[0]
        return [((0,) * len(shape), np.moveaxis(array, 0, -1) if colors else array)]

    segments = _segments(header)
    return LabelFile(
        path,
        "NRRD",
        (*shape[1:], shape[0]) if colors else shape,
        dtype,
        decode,
        order="F",
        channels=colors,
        affine=_affine(header),
        names={
            int(s["LabelValue"]): s.get("Name", "")
            for s in segments
            if "LabelValue" in s and s.get("Layer", "0") == "0"
        },
        layers=shape[0] if kinds[0] == "list" else 1,
        header=header,
    )


def _segments(header: dict[str, Any]) -> list[dict[str, str]]:
    segments: dict[int, dict[str, str]] = {}
    for key, value in header.items():
        if found := SEGMENT_FIELD.fullmatch(key):
            segments.setdefault(int(found[1]), {})[found[2]] = value
    return [segments[number] for number in sorted(segments)]


def _affine(header: dict[str, Any]) -> Array | None:
    directions = [row for row in header.get("space directions", []) if row is not None and np.isfinite(row).all()]
    if not directions:
        return None
    affine, size = np.eye(4), len(directions[0])
    affine[:size, : len(directions)] = np.transpose(directions)
    affine[:size, 3] = header.get("space origin", 0)
    space = header.get("space", "LPS")
    letters = "".join(word[0] for word in space.split("-")).upper() if "-" in space else space.upper()
    return np.diag([1 if letters[:1] == "R" else -1, 1 if letters[1:2] == "A" else -1, 1, 1]) @ affine


def write(file: BinaryIO, output: Output, name: str) -> None:
    if output.channels or (output.like and output.like.channels and output.header("NRRD")):
        raise LabelFileError("NRRD labels are read and written as indices, not colours")
    header: dict[str, Any] = {}
    if original := output.header("NRRD"):
        header = {k: v for k, v in original.items() if k not in STORAGE and not SEGMENT_FIELD.fullmatch(k)}
        for number, segment in enumerate(_moved_segments(_segments(original), output)):
            header.update({f"Segment{number}_{key}": value for key, value in segment.items()})
    elif output.affine is not None and len(output.shape) <= 3:
        directions = output.affine[:3, : len(output.shape)].T
        header = {
            "space": "right-anterior-superior",
            "space directions": directions,
            "space origin": output.affine[:3, 3],
        }
    buffer = io.BytesIO()
    nrrd.write(buffer, output.array, {**header, "encoding": "gzip"}, compression_level=3)
    text, gap, data = buffer.getvalue().partition(b"\n\n")
    file.write(re.sub(rb"\n#[^\n]*", b"", text) + gap + data)  # less its timestamp, so that a rerun is the same


def _moved_segments(segments: list[dict[str, str]], output: Output) -> list[dict[str, str]]:
    moved: dict[tuple[str, int], dict[str, str]] = {}
    for segment in segments:
        if "LabelValue" not in segment:  # an old file, with a layer of 0 and 1 for each segment
            return [] if output.remapped else segments
        if value := output.new_value(int(segment["LabelValue"])):
            place = segment.get("Layer", "0"), value
            if first := moved.get(place):  # merged: the first one's terminology and extent no longer hold
                segment = {key: text for key, text in first.items() if key not in ("Tags", "Extent")} | {
                    "Name": f"{first.get('Name', '')} + {segment.get('Name', '')}"
                }
            moved[place] = segment | {"LabelValue": str(value)}
    return list(moved.values())
