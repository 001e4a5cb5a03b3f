"""FreeSurfer's MGH, and MGZ, which is that gzipped. nibabel handles the header."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from nibabel.freesurfer.mghformat import DATA_OFFSET, MGHHeader, MGHImage, header_dtype

from remaplabels.dtypes import INT16, INT32, UINT8, holds
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats import raw
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import MAX_HEADER, damaged
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output
from remaplabels.formats.placement import Place

DTYPES = (UINT8, INT16, INT32)
VERSION_BYTES = 4  # of which the last is the version, and those before it say what the volume is for
SCAN_PARAMETER_BYTES = 20  # after the voxels and before any tags
COLOR_TABLE = 1  # a tag that has no length, so that those after it cannot be found
COLOR_TABLE_VERSION = struct.pack(">i", -2)
OLD_TRANSFORM = 30  # a tag whose length has 32 bits, where the others' has 64
MOST_TAG = 255


class _Header(NamedTuple):
    version: bytes
    fields: MGHHeader


class _Tag(NamedTuple):
    code: int
    data: bytes  # all of it, from its code on


@dataclass(frozen=True)
class _Voxels:
    pixels: raw.RawPixels

    def __call__(self, at_once: bool) -> Iterator[Piece]:
        with raw.opened(self.pixels.path, self.pixels.compression) as stream:
            stream.read(DATA_OFFSET)
            yield from self.pixels.pieces_of(stream, at_once)
            list(_tags(stream.read(MAX_HEADER)))

    def footer(self) -> bytes:
        with raw.opened(self.pixels.path, self.pixels.compression) as stream:
            stream.seek(DATA_OFFSET + int(np.prod(self.pixels.shape)) * self.pixels.dtype.itemsize)
            return stream.read(MAX_HEADER)


def read(path: str, key: str | None) -> LabelFile:
    compression = raw.gzip_if_it_is(path)
    with raw.opened(path, compression) as stream:
        block = stream.read(header_dtype.itemsize)
    if len(block) < header_dtype.itemsize:
        raise damaged("its header breaks off")
    header = MGHHeader(bytes(VERSION_BYTES - 1) + block[VERSION_BYTES - 1 :])  # nibabel knows only the version
    shape, dtype = tuple(map(int, header.get_data_shape())), header.get_data_dtype()
    pixels = raw.RawPixels(path, shape[::-1], dtype, tuple(range(len(shape)))[::-1], compression, has_footer=True)
    return LabelFile(
        path,
        "MGZ",
        shape,
        dtype,
        _Voxels(pixels),
        streams=True,
        memory_order="F",
        located=Place(header.get_affine().astype(float)),
        header=_Header(block[:VERSION_BYTES], header),
    )


def _tags(footer: bytes) -> Iterator[_Tag]:
    rest = footer[SCAN_PARAMETER_BYTES:]
    while rest:
        code = int.from_bytes(rest[:4], "big")
        if len(rest) <= DATA_OFFSET and not rest.strip(b"\0"):  # padding
            return
        if code == COLOR_TABLE and rest[4:8] == COLOR_TABLE_VERSION:
            end = len(rest)
        elif code == OLD_TRANSFORM:
            end = 8 + struct.unpack_from(">I", rest, 4)[0]
        else:
            end = 12 + struct.unpack_from(">Q", rest, 4)[0]
        if not 0 < code <= MOST_TAG or end > len(rest):
            raise LabelFileError("after the voxels that its header declares, it holds something that is no tag")
        yield _Tag(code, rest[:end])
        rest = rest[end:]


def contents(file: LabelFile) -> Contents:
    footer = cast(_Voxels, file.decode).footer()
    found = {}
    if footer[:SCAN_PARAMETER_BYTES].strip(b"\0"):
        found["its scan parameters"] = Weight.OTHER
    for tag in _tags(footer):
        found["its colour table" if tag.code == COLOR_TABLE else f"its tag {tag.code}"] = Weight.OTHER
    return found


def write(path: Path, output: Output) -> None:
    dtypes = [dtype for dtype in DTYPES if dtype == output.dtype or holds(dtype, *output.span)]
    if not dtypes or output.channels or len(output.shape) not in (3, 4):
        raise LabelFileError("MGZ holds a volume of integers of at most 32 bits")
    dtype = output.dtype if output.dtype in dtypes else dtypes[0]
    old = output.header("MGZ")
    stand_in = np.broadcast_to(np.zeros((), dtype), output.shape)
    header = MGHImage(stand_in, np.eye(4) if output.affine is None else output.affine, old and old.fields).header
    header.set_data_dtype(dtype)
    block = header.binaryblock[: header_dtype.itemsize]
    footer = bytes(SCAN_PARAMETER_BYTES)
    if old is not None and output.original is not None:
        block = old.version + block[VERSION_BYTES:]
        footer = _footer_after(cast(_Voxels, output.original.decode).footer(), output)

    with path.open("wb") as file, raw.gzipping(file, path.suffix.lower() == ".mgz") as stream:
        stream.write(block.ljust(DATA_OFFSET, b"\0"))
        for part in output.raveled("F"):
            stream.write(part.astype(dtype.newbyteorder(">")).view(UINT8).data)
        stream.write(footer)


def _footer_after(footer: bytes, output: Output) -> bytes:
    kept = [tag.data for tag in _tags(footer) if tag.code != COLOR_TABLE or not output.remapped]
    return footer[:SCAN_PARAMETER_BYTES] + b"".join(kept)
