"""Pixels that follow a header as one run of numbers, compressed or not, as in all the formats for volumes."""

from __future__ import annotations

import bz2
import contextlib
import io
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Literal, cast

import numpy as np
from isal import igzip
from zlib_ng import gzip_ng, zlib_ng

from remaplabels.dtypes import UINT8, Array, DType
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import PIECE, Piece, blocks
from remaplabels.errors import LabelFileError
from remaplabels.formats.damage import damaged, refuse_if_huge
from remaplabels.text import printable

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

Compression = Literal["gzip", "zlib", "bzip2"] | None
GZIP_MAGIC = b"\x1f\x8b"
ZLIB_OR_GZIP = 47  # the window bits with which zlib takes either header
READ_BYTES = 2**17  # in one read. An inflater fills a buffer of its own first, which should stay in the cache.
PIECE_BYTES = 2**20
MOST_HEADER_LINES = 2**20
LONGEST_LINE = 2**24  # bytes


@dataclass(frozen=True)
class RawPixels:
    """A LabelFile's ``decode``, for pixels that are one run of numbers."""

    path: str
    shape: Shape  # as it is stored, with the slowest axis first
    dtype: DType
    axes: tuple[int, ...]  # the transposition from the stored axes to the array's
    compression: Compression = None
    start: int = 0  # where the stream starts in the file
    skip: int = 0  # bytes of the stream, once inflated, that come before the pixels
    channels: bool = False  # whether the fastest axis holds channels, which no piece may split
    has_footer: bool = False  # whether more may follow the pixels, which their format then reads

    def __call__(self, at_once: bool) -> Iterator[Piece]:
        with opened(self.path, self.compression, self.start) as stream:
            stream.read(self.skip)
            yield from self.pieces_of(stream, at_once)

    def pieces_of(self, stream: IO[bytes], at_once: bool) -> Iterator[Piece]:
        """Read the pixels from a stream that stands at the first of them."""
        space = self.shape
        if self.channels:
            space = self.shape[:-1]
        if at_once:
            limit = math.prod(space)
        else:
            limit = min(PIECE, PIECE_BYTES // self.dtype.itemsize)
        for block in blocks(space, limit, whole_rows=len(space) > 1):
            lengths = [part.stop - part.start for part in block] + list(self.shape[len(space) :])
            start = [part.start for part in block] + [0]  # The 0 is for any channels.
            piece = read_array(stream, lengths, self.dtype)
            yield tuple(start[axis] for axis in self.axes), piece.transpose(self.axes)
        if not self.has_footer:
            self._check_the_rest(stream)

    def _check_the_rest(self, stream: IO[bytes]) -> None:
        """Allow only padding after the pixels. A header whose shape is too small would put them in the wrong rows."""
        smallest_slice = math.prod(self.shape) // max(self.shape) * self.dtype.itemsize
        rest = stream.read(smallest_slice)
        if len(rest) == smallest_slice or rest.strip(b"\0\r\n"):
            raise LabelFileError("it holds more than the pixels that its header declares")


def read_array(stream: IO[bytes], shape: list[int], dtype: DType) -> Array:
    """The next array in the stream. A small one is the bytes that were read, with no copy, and so is read-only."""
    size = math.prod(shape) * dtype.itemsize
    refuse_if_huge(size)
    if size <= PIECE_BYTES:
        data = np.frombuffer(stream.read(size), UINT8)
        filled = len(data)
    else:
        data = np.empty(size, UINT8)
        reader = cast("io.BufferedIOBase", stream)  # Each of our streams has ``readinto``, which ``IO`` does not list.
        filled = 0
        for start in range(0, size, READ_BYTES):
            filled += reader.readinto(data[start : start + READ_BYTES].data)
    if filled < size:
        raise damaged("it holds fewer pixels than its header declares")
    return data.view(dtype).reshape(shape)


@contextlib.contextmanager
def opened(path: str, compression: Compression, start: int = 0) -> Iterator[IO[bytes]]:
    """The file from byte ``start`` on, inflated."""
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
    """Tell gzip by the content, as files are often unpacked or packed without being renamed."""
    with open(path, "rb") as file:
        if file.read(len(GZIP_MAGIC)) == GZIP_MAGIC:
            return "gzip"
    return None


class _Inflater(io.RawIOBase):
    """A zlib stream as a file. It ends only once its checksum has been verified."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._inflater = zlib_ng.decompressobj(ZLIB_OR_GZIP)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        target = memoryview(buffer)
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail
            if not packed:
                packed = self._file.read(READ_BYTES)
            data = self._inflater.decompress(packed, min(len(target), READ_BYTES))
            if data:
                target[: len(data)] = data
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
    is_list = name.upper().split()[:1] == ["LIST"]
    is_pattern = "%" in name
    if is_list or is_pattern:
        raise LabelFileError("its pixels are spread over several files: save it as one volume")
    if os.path.isabs(name) or os.path.normpath(name).startswith(os.pardir):
        raise LabelFileError(f"its pixels are in {printable(name)}, outside its own folder: move them beside it")
    path = os.path.join(os.path.dirname(header_path), name)
    if not os.path.isfile(path):
        raise LabelFileError(f"its pixels are in {printable(name)}, which is missing")
    return path


def gzipping(file: IO[bytes], *, wanted: bool = True) -> contextlib.AbstractContextManager[IO[bytes]]:
    """A stream that gzips into the file, if that is ``wanted``, and otherwise the file itself.

    It stores no time, so that a rerun writes the same bytes. ISA-L deflates faster than zlib-ng.
    """
    if not wanted:
        return contextlib.nullcontext(file)
    zipped: contextlib.AbstractContextManager[IO[bytes]]
    zipped = igzip.IGzipFile(filename="", mode="wb", compresslevel=1, fileobj=file, mtime=0)
    return zipped
