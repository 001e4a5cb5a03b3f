"""A PNG as a list of chunks. We parse them, as no library gives or verifies them all, and libpng decodes the pixels."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

import imagecodecs
from zlib_ng import zlib_ng

from remaplabels.engine.blocks import Piece
from remaplabels.formats.damage import damaged

SIGNATURE = b"\x89PNG\r\n\x1a\n"

# The colour types.
GREY = 0
RGB = 2
INDEXED = 3
GREY_AND_ALPHA = 4
RGBA = 6

SAMPLES = {GREY: 1, RGB: 3, INDEXED: 1, GREY_AND_ALPHA: 2, RGBA: 4}
DEPTHS = (1, 2, 4, 8, 16)  # bits a sample
BYTE_DEPTH = 8
LAYOUT_FIELDS = ">IIBBBBB"
WORD = 4  # bytes in each of a chunk's length, its kind and its checksum


class Chunk(NamedTuple):
    kind: bytes  # four letters, whose case says how a program that does not know the chunk must treat it
    data: bytes

    def packed(self) -> bytes:
        checksum = zlib_ng.crc32(self.data, zlib_ng.crc32(self.kind))
        return b"".join([struct.pack(">I", len(self.data)), self.kind, self.data, struct.pack(">I", checksum)])

    @property
    def is_ancillary(self) -> bool:
        """Whether the pixels can be read without it."""
        return self.kind[:1].islower()

    @property
    def is_safe_to_copy(self) -> bool:
        """Whether the standard says that it stays true when the pixels change."""
        return self.kind[3:].islower()


class Layout(NamedTuple):
    """The IHDR chunk."""

    width: int
    height: int
    depth: int
    color_type: int
    compression: int
    filtering: int
    interlacing: int

    def chunk(self) -> Chunk:
        return Chunk(b"IHDR", struct.pack(LAYOUT_FIELDS, *self))


class Png(NamedTuple):
    layout: Layout
    chunks: list[Chunk]
    has_trailer: bool  # whether there are bytes after its end
    bare: bytes | None  # the whole file, if it has no chunks but its header, its pixels and its end

    def find(self, kind: bytes) -> bytes | None:
        """The data of the first chunk of this kind."""
        for chunk in self.chunks:
            if chunk.kind == kind:
                return chunk.data
        return None

    def decode(self, at_once: bool) -> Iterator[Piece]:
        """libpng is given the bare samples. It would turn a palette into colours, and transparency into a channel."""
        bare = self.bare
        if bare is None:
            bare = self._as_bare()
        array = imagecodecs.png_decode(bare)
        depth = self.layout.depth
        if depth < BYTE_DEPTH:
            array //= 255 // (2**depth - 1)  # libpng stretches such samples to fill a byte.
        yield (0,) * array.ndim, array

    def _as_bare(self) -> bytes:
        layout = self.layout
        if layout.color_type == INDEXED:
            layout = layout._replace(color_type=GREY)
        pixels = Chunk(b"IDAT", b"".join(chunk.data for chunk in self.chunks if chunk.kind == b"IDAT"))
        return joined([layout.chunk(), pixels, Chunk(b"IEND", b"")])


def parse(data: bytes) -> Png:
    """Split a file into its chunks, and verify the checksum of each."""
    chunks: list[Chunk] = []
    position = len(SIGNATURE)
    while not chunks or chunks[-1].kind != b"IEND":
        kind_at = position + WORD
        data_at = kind_at + WORD
        checksum_at = data_at + int.from_bytes(data[position:kind_at], "big")
        position = checksum_at + WORD
        if position > len(data):
            raise damaged("it ends before its last chunk")
        chunk = Chunk(data[kind_at:data_at], data[data_at:checksum_at])
        checksum = zlib_ng.crc32(chunk.data, zlib_ng.crc32(chunk.kind))
        if checksum != int.from_bytes(data[checksum_at:position], "big"):
            raise damaged(f"the checksum of its {chunk.kind.decode('latin-1')} chunk is wrong")
        chunks.append(chunk)
    if chunks[0].kind != b"IHDR":
        raise damaged("it does not start with its header")
    layout = Layout(*struct.unpack(LAYOUT_FIELDS, chunks[0].data))
    if layout.color_type not in SAMPLES or layout.depth not in DEPTHS:
        raise damaged("its header has no valid colour type or depth")
    bare = None
    if {chunk.kind for chunk in chunks[1:-1]} == {b"IDAT"} and not chunks[-1].data:
        bare = data
    has_trailer = position < len(data)
    return Png(layout, chunks, has_trailer, bare)


def joined(chunks: list[Chunk]) -> bytes:
    """The file that has these chunks."""
    return b"".join([SIGNATURE, *(chunk.packed() for chunk in chunks)])
