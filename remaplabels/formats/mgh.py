"""FreeSurfer's MGH, and MGZ, which is that gzipped. nibabel handles the header."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from nibabel.freesurfer.mghformat import DATA_OFFSET, MGHHeader, MGHImage, header_dtype

from remaplabels.dtypes import INT16, INT32, UINT8, DType, holds
from remaplabels.engine.blocks import Piece
from remaplabels.errors import LabelFileError
from remaplabels.formats import raw
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import MAX_HEADER, damaged
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output
from remaplabels.formats.placement import Place

DTYPES = (UINT8, INT16, INT32)
VERSION_BYTES = 4  # The last of these is the version, and those before it say what the volume is for.
SCAN_PARAMETER_BYTES = 20  # They come after the voxels and before any tags.

# A tag starts with its code. Its length follows, in 64 bits, except in these two.
COLOR_TABLE = 1  # It has no length, so the tags after it cannot be found.
OLD_TRANSFORM = 30  # Its length has 32 bits.
COLOR_TABLE_VERSION = struct.pack(">i", -2)
CODE_BYTES = 4
HIGHEST_CODE = 255
LENGTH = struct.Struct(">Q")
OLD_LENGTH = struct.Struct(">I")


class _Header(NamedTuple):
    version: bytes  # the first bytes as they were stored, which nibabel would not keep
    fields: MGHHeader


class _Tag(NamedTuple):
    code: int
    data: bytes  # all of it, from its code on


@dataclass(frozen=True)
class _Voxels:
    """A LabelFile's ``decode``, which also reads the footer."""

    pixels: raw.RawPixels

    def __call__(self, at_once: bool) -> Iterator[Piece]:
        with raw.opened(self.pixels.path, self.pixels.compression) as stream:
            stream.read(DATA_OFFSET)
            yield from self.pixels.pieces_of(stream, at_once)
            _tags(stream.read(MAX_HEADER))  # This raises if the header declares too few voxels.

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
    header = MGHHeader(bytes(VERSION_BYTES - 1) + block[VERSION_BYTES - 1 :])  # nibabel accepts only the version.
    shape = tuple(map(int, header.get_data_shape()))
    dtype = header.get_data_dtype()
    axes = tuple(reversed(range(len(shape))))
    return LabelFile(
        filename=path,
        format="MGZ",
        shape=shape,
        dtype=dtype,
        decode=_Voxels(raw.RawPixels(path, shape[::-1], dtype, axes, compression, has_footer=True)),
        streams=True,
        memory_order="F",
        located=Place(header.get_affine().astype(float)),
        header=_Header(block[:VERSION_BYTES], header),
    )


def _tags(footer: bytes) -> list[_Tag]:
    tags = []
    rest = footer[SCAN_PARAMETER_BYTES:]
    while rest:
        is_padding = len(rest) <= DATA_OFFSET and not rest.strip(b"\0")
        if is_padding:
            break
        code = int.from_bytes(rest[:CODE_BYTES], "big")
        if code == COLOR_TABLE and rest.startswith(COLOR_TABLE_VERSION, CODE_BYTES):
            end = len(rest)
        elif code == OLD_TRANSFORM:
            end = CODE_BYTES + OLD_LENGTH.size + OLD_LENGTH.unpack_from(rest, CODE_BYTES)[0]
        else:
            end = CODE_BYTES + LENGTH.size + LENGTH.unpack_from(rest, CODE_BYTES)[0]
        if not 0 < code <= HIGHEST_CODE or end > len(rest):
            raise LabelFileError("after the voxels that its header declares, it holds something that is no tag")
        tags.append(_Tag(code, rest[:end]))
        rest = rest[end:]
    return tags


def _footer_of(file: LabelFile) -> bytes:
    return cast(_Voxels, file.decode).footer()


def contents(file: LabelFile) -> Contents:
    footer = _footer_of(file)
    found = {}
    if footer[:SCAN_PARAMETER_BYTES].strip(b"\0"):
        found["its scan parameters"] = Weight.OTHER
    for tag in _tags(footer):
        if tag.code == COLOR_TABLE:
            found["its colour table"] = Weight.OTHER
        else:
            found[f"its tag {tag.code}"] = Weight.OTHER
    return found


def write(path: Path, output: Output) -> None:
    dtype = _dtype_for(output)
    if dtype is None or output.channels or len(output.shape) not in (3, 4):
        raise LabelFileError("MGZ holds a volume of integers of at most 32 bits")
    old: _Header | None = output.header("MGZ")
    block = _header_block(output, dtype, old)
    footer = bytes(SCAN_PARAMETER_BYTES)
    if old is not None and output.original is not None:
        block = old.version + block[VERSION_BYTES:]
        footer = _with_true_tags(_footer_of(output.original), output)

    with path.open("wb") as file, raw.gzipping(file, wanted=path.suffix.lower() == ".mgz") as stream:
        stream.write(block.ljust(DATA_OFFSET, b"\0"))
        for part in output.raveled("F"):
            stream.write(part.astype(dtype.newbyteorder(">")).view(UINT8).data)
        stream.write(footer)


def _dtype_for(output: Output) -> DType | None:
    """The output's own dtype if the format has it, or else the narrowest that holds the labels."""
    if output.dtype in DTYPES:
        return output.dtype
    for dtype in DTYPES:
        if holds(dtype, *output.span):
            return dtype
    return None


def _header_block(output: Output, dtype: DType, old: _Header | None) -> bytes:
    """nibabel works out the geometry only for an image, so it is given one that takes no memory."""
    stand_in = np.broadcast_to(np.zeros((), dtype), output.shape)
    affine = output.affine
    if affine is None:
        affine = np.eye(4)
    old_fields = None
    if old is not None:
        old_fields = old.fields
    header = MGHImage(stand_in, affine, old_fields).header
    header.set_data_dtype(dtype)
    return bytes(header.binaryblock[: header_dtype.itemsize])


def _with_true_tags(footer: bytes, output: Output) -> bytes:
    """The footer without its colour table, if a remap has made that false."""
    tags = _tags(footer)
    if output.remapped:
        tags = [tag for tag in tags if tag.code != COLOR_TABLE]
    return footer[:SCAN_PARAMETER_BYTES] + b"".join(tag.data for tag in tags)
