"""Pixels that follow a header as one run of numbers, compressed or not, as in all the formats for volumes."""

from __future__ import annotations

import bz2
import contextlib
import io
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, Literal

import numpy as np
from isal import igzip
from zlib_ng import gzip_ng, zlib_ng

from remaplabels.dtypes import UINT8, Array, DType
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import PIECE, Piece, blocks
from remaplabels.errors import LabelFileError
from remaplabels.formats.damage import damaged, refuse_if_huge
from remaplabels.text import printable

Compression = Literal["gzip", "zlib", "bzip2"] | None
GZIP_MAGIC = b"\x1f\x8b"
ZLIB_OR_GZIP = 47  # as zlib's window bits
READ_BYTES = 2**17  # at a time, as inflaters fill a buffer of their own first, which should stay in cache
PIECE_BYTES = 2**20
MOST_HEADER_LINES = 2**20
LONGEST_LINE = 2**24


@dataclass(frozen=True)
class RawPixels:
    """A LabelFile's ``decode``. ``shape`` has the slowest axis first, and ``axes`` put those in the array's order."""

    path: str
    shape: Shape
    dtype: DType
    axes: tuple[int, ...]
    compression: Compression = None
    start: int = 0  # in the file
    skip: int = 0  # bytes after that, once inflated
    channels: bool = False  # whether the fastest axis holds them, so that no piece may part it from its row
    has_footer: bool = False  # which its format reads

    def __call__(self, at_once: bool) -> Iterator[Piece]:
        with opened(self.path, self.compression, self.start) as stream:
            stream.read(self.skip)
            yield from self.pieces_of(stream, at_once)

    def pieces_of(self, stream: IO[bytes], at_once: bool) -> Iterator[Piece]:
        space = self.shape[:-1] if self.channels else self.shape
        limit = math.prod(space) if at_once else min(PIECE, PIECE_BYTES // self.dtype.itemsize)
        for block in blocks(space, limit, whole_rows=len(space) > 1):
            lengths = [part.stop - part.start for part in block] + list(self.shape[len(space) :])
            start = [part.start for part in block] + [0]
            piece = read_array(stream, lengths, self.dtype)
            yield tuple(start[axis] for axis in self.axes), piece.transpose(self.axes)
        if not self.has_footer:
            self._check_the_rest(stream)

    def _check_the_rest(self, stream: IO[bytes]) -> None:
        """A header whose shape is too small would else give the pixels in the wrong rows."""
        smallest_slice = math.prod(self.shape) // max(self.shape) * self.dtype.itemsize
        rest = stream.read(smallest_slice)
        if len(rest) == smallest_slice or rest.strip(b"\0\r\n"):
            raise LabelFileError("it holds more than the pixels that its header declares")


def read_array(stream: Any, shape: list[int], dtype: DType) -> Array:
    """A small one is the stream's own bytes, with no copy, and so cannot be written to."""
    size = math.prod(shape) * dtype.itemsize
    refuse_if_huge(size)
    if size <= PIECE_BYTES:
        data = np.frombuffer(stream.read(size), UINT8)
        filled = len(data)
    else:
        data = np.empty(size, UINT8)
        filled = sum(stream.readinto(data[start : start + READ_BYTES]) for start in range(0, size, READ_BYTES))
    if filled < size:
        raise damaged("it holds fewer pixels than its header declares")
    return data.view(dtype).reshape(shape)


@contextlib.contextmanager
def opened(path: str, compression: Compression, start: int = 0) -> Iterator[IO[bytes]]:
    with open(path, "rb") as file:
        file.seek(start)
        if compression == "gzip":
            yield gzip_ng.open(file)
        elif compression == "bzip2":
            yield bz2.BZ2File(file)
        elif compression == "zlib":
            yield io.BufferedReader(_Inflater(file))
        else:
            yield file


def gzip_if_it_is(path: str) -> Compression:
    """By content, as files are often unpacked or packed without being renamed."""
    with open(path, "rb") as file:
        return "gzip" if file.read(len(GZIP_MAGIC)) == GZIP_MAGIC else None


class _Inflater(io.RawIOBase):
    """A zlib stream as a file. It ends only once its checksum has been verified."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._inflater = zlib_ng.decompressobj(ZLIB_OR_GZIP)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(READ_BYTES)
            data = self._inflater.decompress(packed, min(len(buffer), READ_BYTES))
            if data:
                buffer[: len(data)] = data
                return len(data)
            if not packed:
                raise damaged("its compressed pixels break off")
        return 0


def header_lines(file: IO[bytes]) -> Iterator[str]:
    """The lines of a header of text. Bytes that are not UTF-8 survive being written again."""
    for _ in range(MOST_HEADER_LINES):
        line = file.readline(LONGEST_LINE)
        if not line:
            return
        yield line.decode("utf-8", "surrogateescape").rstrip("\r\n")
    raise LabelFileError(f"its header has over {MOST_HEADER_LINES:,} lines, which is the limit")


def header_bytes(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode("utf-8", "surrogateescape")


def data_file(header_path: str, name: str) -> str:
    """The file that a header says its pixels are in. A header must not make us copy any file on the machine."""
    if name.upper().split()[:1] == ["LIST"] or "%" in name:
        raise LabelFileError("its pixels are spread over several files: save it as one volume")
    if os.path.isabs(name) or os.path.normpath(name).startswith(os.pardir):
        raise LabelFileError(f"its pixels are in {printable(name)}, outside its own folder: move them beside it")
    path = os.path.join(os.path.dirname(header_path), name)
    if not os.path.isfile(path):
        raise LabelFileError(f"its pixels are in {printable(name)}, which is missing")
    return path


def gzipping(file: IO[bytes], wanted: bool = True) -> contextlib.AbstractContextManager[Any]:
    """With no time in it, so that a rerun writes the same bytes. ISA-L deflates faster than zlib-ng."""
    if not wanted:
        return contextlib.nullcontext(file)
    zipped: contextlib.AbstractContextManager[Any] = igzip.IGzipFile("", "wb", 1, file, mtime=0)
    return zipped
