"""Count the values of a label, piece by piece.

Masks are long runs, so one vectorised comparison finds the runs and all else works on those alone.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine.blocks import Piece, memory_order
from remaplabels.errors import LabelError

MAX_DISTINCT = 2**25
FEWEST_BOUNDARIES = 8
MAX_FRACTIONS = 2**17  # distinct ones, past which the rest are only counted


@dataclass(frozen=True, eq=False)
class Census:
    values: Array  # distinct and sorted: shape (n,), or (n, channels)
    counts: Array
    boundaries: int = 0  # neighbours in a row that differ
    singles: int = 0  # pixels that differ from both neighbours
    steps: int = 0  # singles whose value lies between their neighbours'
    unlisted: int = 0  # pixels of the fractions past MAX_FRACTIONS

    @property
    def pixels(self) -> int:
        return int(np.add.reduce(self.counts)) + self.unlisted

    @property
    def shows_steps(self) -> bool:
        """Whether it has enough boundaries, and is not mere noise, for the share of steps to mean something."""
        return self.boundaries >= FEWEST_BOUNDARIES and self.singles < self.pixels / 2

    @property
    def step_share(self) -> float:
        """Near 0 in a drawn mask, and high once it has been interpolated."""
        return self.steps / max(1, self.boundaries)


def take_census(pieces: Iterable[Piece], channels: bool = False) -> Census:
    values: list[Array] = []
    counts: list[Array] = []
    boundaries = singles = steps = waiting = unlisted = 0
    for _, piece in pieces:
        found, starts, lengths, row = _runs(piece, channels)
        inside = (starts % row).astype(bool)  # False where a run starts a row, and so has no neighbour before it
        boundaries += int(np.count_nonzero(inside))
        single = (lengths[1:-1] == 1) & inside[1:-1] & inside[2:]
        count = int(np.count_nonzero(single))
        singles += count
        if count and not channels:
            rises = found[:-1] < found[1:]
            steps += int(np.count_nonzero(single & (rises[:-1] == rises[1:])))
        values.append(found)
        counts.append(lengths)
        waiting += len(found)
        if waiting > max(2**18, len(values[0])):  # tally ever less often, so that the cost stays n log n
            distinct, totals, dropped = _capped(*tally(_joined(values), _joined(counts)))
            values, counts, waiting, unlisted = [distinct], [totals], 0, unlisted + dropped
    distinct, totals, dropped = _capped(*tally(_joined(values), _joined(counts)))
    return Census(distinct, totals, boundaries, singles, steps, unlisted + dropped)


def tally(values: Array, counts: Array) -> tuple[Array, Array]:
    """Add up the counts of equal values."""
    if not len(values):
        return values, counts
    if values.ndim == 1 and values.dtype.kind == "u" and values.itemsize <= 2:
        totals = np.bincount(values, counts)
        present = totals.nonzero()[0]
        return present.astype(values.dtype), totals[present].astype(np.int64)
    keys = values if values.ndim == 1 else identities(values)
    order = np.argsort(keys)
    keys = keys[order]
    fresh = keys[1:] != keys[:-1]
    if keys.dtype.kind == "f":
        fresh &= ~np.isnan(keys[:-1])  # they sort last, and are one value
    first = np.append(True, fresh).nonzero()[0]
    return values[order[first]], np.add.reduceat(counts[order], first)


def identities(pixels: Array) -> Array:
    """One sortable item for each row of channels."""
    if pixels.dtype.kind == "u" and pixels.itemsize * pixels.shape[1] <= 8:
        packed = np.zeros(len(pixels), np.uint64)
        for channel in pixels.T:
            packed = packed << np.uint64(8 * pixels.itemsize) | channel
        return packed
    return np.ascontiguousarray(pixels).view(f"V{pixels.itemsize * pixels.shape[1]}").ravel()


def matches(pixels: Array, wanted: Array) -> Array:
    """Where ``pixels`` holds one of a census's values."""
    if wanted.ndim == 2:
        rows = pixels.reshape(-1, wanted.shape[1]).astype(wanted.dtype, copy=False)
        return np.isin(identities(rows), identities(wanted)).reshape(pixels.shape[:-1])
    found = pixels == wanted[0] if len(wanted) == 1 else np.isin(pixels, wanted)
    return np.asarray(found | np.isnan(pixels) if np.isnan(wanted).any() else found)


def first_position(pieces: Iterable[Piece], wanted: Array) -> tuple[int, ...]:
    """The first pixel, in C order, that holds one of a census's values."""
    firsts = []
    for offset, piece in pieces:
        found = matches(piece, wanted)
        if found.any():
            within = []
            while found.ndim:  # an axis at a time, as argmax would copy a Fortran-ordered piece
                within.append(int(found.any(axis=tuple(range(1, found.ndim))).argmax()))
                found = found[within[-1]]
            firsts.append(tuple(a + b for a, b in zip(offset, within, strict=True)))
    return min(firsts)


def first_position_outside(pixels: Array, hidden: Array, wanted: Array) -> tuple[int, ...]:
    """The same, among the pixels of a whole label that are not ``hidden``."""
    found = matches(pixels, wanted) & ~hidden
    return tuple(map(int, np.unravel_index(found.argmax(), found.shape)))


def _runs(piece: Array, channels: bool) -> tuple[Array, Array, Array, int]:
    """The value, start and length of each run in memory order, and the length of a row."""
    space = piece.ndim - channels
    if not piece.flags.c_contiguous:
        piece = piece.transpose([*memory_order(piece.strides[:space]), *range(space, piece.ndim)])
    long_axes = [length for length in piece.shape[:space] if length > 1]
    row = long_axes[-1] if long_axes else 1
    flat = piece.ravel()
    if flat.dtype.kind == "b":
        flat = flat.astype(np.uint8)
    elif not flat.dtype.isnative:
        flat = flat.astype(flat.dtype.newbyteorder("="))
    width = piece.shape[-1] if channels else 1
    starts, lengths = _starts_and_lengths(flat, width)
    return (flat.reshape(-1, width) if channels else flat)[starts], starts, lengths, row


def _starts_and_lengths(flat: Array, width: int) -> tuple[Array, Array]:
    """Of each run of equal pixels, in a flat array of ``width`` channels a pixel."""
    changed = np.empty(len(flat) + 1, bool)
    changed[:width] = changed[-1] = True
    np.not_equal(flat[width:], flat[:-width], out=changed[width:-1])
    edges = changed.nonzero()[0]
    if width > 1:
        edges //= width
        edges = edges[np.append(True, edges[1:] != edges[:-1])]
    return edges[:-1], edges[1:] - edges[:-1]


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _capped(values: Array, counts: Array) -> tuple[Array, Array, int]:
    """Bound the memory that a float image uses. The first fractions in sorted order stay, with exact counts."""
    dropped = 0
    if values.dtype.kind == "f" and len(values) > MAX_FRACTIONS:
        rest = np.flatnonzero((values != np.rint(values)).reshape(len(values), -1).any(axis=1))[MAX_FRACTIONS:]
        values, counts, dropped = np.delete(values, rest, axis=0), np.delete(counts, rest), int(counts[rest].sum())
    if len(values) > MAX_DISTINCT:
        raise LabelError(f"more than {MAX_DISTINCT:,} distinct values, which is the limit for labels")
    return values, counts, dropped
