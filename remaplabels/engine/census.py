"""Counting the values of a label, piece by piece.

A mask is mostly long runs of one value. So one vectorised comparison finds the runs, and all else works on those alone.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from remaplabels.dtypes import UINT64, Array
from remaplabels.engine.blocks import Piece, memory_order
from remaplabels.errors import LabelError

MOST_DISTINCT_VALUES = 2**25  # a label with more is refused, which bounds the memory
MOST_LISTED_FRACTIONS = 2**17  # distinct ones; the pixels of any others are only counted
FEWEST_BOUNDARIES = 8  # with fewer, the share of steps is mere chance
FEWEST_RUNS_TO_TALLY = 2**18  # fewer are left to wait for the next piece
MOST_BINCOUNT_BYTES = 2  # unsigned values this narrow are counted in a bin each, which is faster than sorting them


@dataclass(frozen=True, eq=False)
class Census:
    """The values of a label, and how they lie along its rows. A row is a line along the axis with the least stride."""

    values: Array  # distinct and sorted, with shape (n,) or (n, channels)
    counts: Array  # how many pixels hold each
    boundaries: int = 0  # pairs of neighbours in a row that differ
    singles: int = 0  # pixels that differ from both their neighbours
    steps: int = 0  # singles whose value lies between those of their neighbours
    unlisted: int = 0  # pixels whose fractions were too many to list in ``values``

    @property
    def pixels(self) -> int:
        """How many pixels the label has."""
        return int(np.add.reduce(self.counts)) + self.unlisted

    @property
    def shows_steps(self) -> bool:
        """Whether ``step_share`` means something: the label has enough boundaries, and is not mere noise."""
        return self.boundaries >= FEWEST_BOUNDARIES and self.singles < self.pixels / 2

    @property
    def step_share(self) -> float:
        """Steps for each boundary. It is near 0 in a drawn mask, and high once the mask has been interpolated."""
        return self.steps / max(1, self.boundaries)


def take_census(pieces: Iterable[Piece], channels: bool = False) -> Census:
    """Count a label, of which there must be at least one piece. With ``channels``, a value is a row of them.

    >>> census = take_census([((0,), np.array([0, 0, 1, 2, 2, 2]))])
    >>> census.values.tolist(), census.counts.tolist(), census.boundaries, census.steps
    ([0, 1, 2], [2, 1, 3], 2, 1)
    """
    counter = _Counter()
    for _, piece in pieces:
        counter.add(piece, channels)
    counter.tally_runs()
    return Census(
        values=counter.values[0],
        counts=counter.counts[0],
        boundaries=counter.boundaries,
        singles=counter.singles,
        steps=counter.steps,
        unlisted=counter.unlisted,
    )


class _Counter:
    """A census that is still being taken."""

    def __init__(self) -> None:
        # The last tally, if there has been one, and then the values and lengths of the runs of each piece since.
        self.values: list[Array] = []
        self.counts: list[Array] = []
        self.untallied_runs = 0
        self.boundaries = 0
        self.singles = 0
        self.steps = 0
        self.unlisted = 0

    def add(self, piece: Array, channels: bool) -> None:
        samples, row_length = _flattened(piece, channels)
        if channels:
            channel_count = piece.shape[-1]
            run_starts, run_lengths = _find_runs(samples, channel_count)
            run_values = samples.reshape(-1, channel_count)[run_starts]
        else:
            run_starts, run_lengths = _find_runs(samples, channel_count=1)
            run_values = samples[run_starts]

        # A run that starts a row has no neighbour before it. The first and the last run cannot be singles.
        has_left_neighbour = (run_starts % row_length).astype(bool)
        is_single = (run_lengths[1:-1] == 1) & has_left_neighbour[1:-1] & has_left_neighbour[2:]
        singles = int(np.count_nonzero(is_single))
        self.boundaries += int(np.count_nonzero(has_left_neighbour))
        self.singles += singles
        if singles and not channels:
            rises = run_values[:-1] < run_values[1:]
            keeps_direction = rises[:-1] == rises[1:]
            self.steps += int(np.count_nonzero(is_single & keeps_direction))

        self.values.append(run_values)
        self.counts.append(run_lengths)
        self.untallied_runs += len(run_values)
        # The longer the tally is, the longer the next one waits, so that the whole cost stays n log n.
        if self.untallied_runs > max(FEWEST_RUNS_TO_TALLY, len(self.values[0])):
            self.tally_runs()

    def tally_runs(self) -> None:
        """Leave one array of distinct values, and one of their counts."""
        if len(self.values) == 1:
            values, counts = tally(self.values[0], self.counts[0])
        else:
            values, counts = tally(np.concatenate(self.values), np.concatenate(self.counts))

        # This bounds the memory that a float image takes. The lowest fractions stay, so their counts stay exact.
        if values.dtype.kind == "f" and len(values) > MOST_LISTED_FRACTIONS:
            is_fraction = (values != np.rint(values)).reshape(len(values), -1).any(axis=1)
            surplus = np.flatnonzero(is_fraction)[MOST_LISTED_FRACTIONS:]
            self.unlisted += int(counts[surplus].sum())
            values = np.delete(values, surplus, axis=0)
            counts = np.delete(counts, surplus)
        if len(values) > MOST_DISTINCT_VALUES:
            raise LabelError(f"more than {MOST_DISTINCT_VALUES:,} distinct values, which is the limit for labels")

        self.values = [values]
        self.counts = [counts]
        self.untallied_runs = 0


def _flattened(piece: Array, channels: bool) -> tuple[Array, int]:
    """The samples of a piece in memory order, with a pixel's channels side by side, and the length of its rows."""
    space_ndim = piece.ndim
    if channels:
        space_ndim -= 1
    if not piece.flags.c_contiguous:
        piece = piece.transpose([*memory_order(piece.strides[:space_ndim]), *range(space_ndim, piece.ndim)])

    row_length = 1
    for length in piece.shape[:space_ndim]:  # the last axis that is longer than 1 decides
        if length > 1:
            row_length = length

    samples = piece.ravel()
    if samples.dtype.kind == "b":
        samples = samples.astype(np.uint8)
    elif not samples.dtype.isnative:
        samples = samples.astype(samples.dtype.newbyteorder("="))
    return samples, row_length


def _find_runs(samples: Array, channel_count: int) -> tuple[Array, Array]:
    """The first pixel and the length of each run of equal pixels, in a flat array of their samples."""
    # Whether each sample differs from the same channel of the pixel before. One more item marks the end.
    is_edge = np.empty(len(samples) + 1, bool)
    is_edge[:channel_count] = True
    is_edge[-1] = True
    np.not_equal(samples[channel_count:], samples[:-channel_count], out=is_edge[channel_count:-1])
    edges = is_edge.nonzero()[0]
    if channel_count > 1:
        edges //= channel_count  # from samples to pixels, each of which may now be there several times
        edges = edges[np.append(True, edges[1:] != edges[:-1])]
    return edges[:-1], edges[1:] - edges[:-1]


def tally(values: Array, counts: Array) -> tuple[Array, Array]:
    """The distinct values in sorted order, and the sum of the counts of each."""
    if not len(values):
        return values, counts
    is_narrow_unsigned = values.dtype.kind == "u" and values.itemsize <= MOST_BINCOUNT_BYTES
    if values.ndim == 1 and is_narrow_unsigned:
        totals = np.bincount(values, counts)
        present = totals.nonzero()[0]
        return present.astype(values.dtype), totals[present].astype(np.int64)

    sort_keys = values
    if values.ndim > 1:
        sort_keys = _one_item_each(values)
    by_value = np.argsort(sort_keys)
    sort_keys = sort_keys[by_value]
    differs_from_previous = sort_keys[1:] != sort_keys[:-1]
    if sort_keys.dtype.kind == "f":
        differs_from_previous &= ~np.isnan(sort_keys[:-1])  # NaNs sort last, and count as one value
    group_starts = np.append(True, differs_from_previous).nonzero()[0]
    return values[by_value[group_starts]], np.add.reduceat(counts[by_value], group_starts)


def _one_item_each(pixels: Array) -> Array:
    """Each row of channels as one item that can be sorted and compared: a number if it fits one, or else its bytes."""
    pixel_bytes = pixels.itemsize * pixels.shape[1]
    if pixels.dtype.kind == "u" and pixel_bytes <= UINT64.itemsize:
        channel_bits = np.uint64(8 * pixels.itemsize)
        packed = np.zeros(len(pixels), UINT64)
        for channel in pixels.T:
            packed = (packed << channel_bits) | channel
        return packed
    return np.ascontiguousarray(pixels).view(f"V{pixel_bytes}").ravel()


def matches(pixels: Array, wanted: Array) -> Array:
    """Where ``pixels`` holds one of the ``wanted`` values, which are some of a census's. NaN matches NaN."""
    has_channels = wanted.ndim == 2
    if has_channels:
        rows = pixels.reshape(-1, wanted.shape[1]).astype(wanted.dtype, copy=False)
        return np.isin(_one_item_each(rows), _one_item_each(wanted)).reshape(pixels.shape[:-1])
    if len(wanted) == 1:
        found = pixels == wanted[0]
    else:
        found = np.isin(pixels, wanted)
    if np.isnan(wanted).any():
        found = found | np.isnan(pixels)
    return np.asarray(found)


def first_position(pieces: Iterable[Piece], wanted: Array) -> tuple[int, ...]:
    """The first pixel, in C order, that holds one of the ``wanted`` values. There must be one."""
    first_of_each_piece = []
    for start, piece in pieces:
        found = matches(piece, wanted)
        if not found.any():
            continue
        position_in_piece = []
        while found.ndim:  # an axis at a time, as argmax would copy a piece that is in Fortran order
            later_axes = tuple(range(1, found.ndim))
            index = int(found.any(axis=later_axes).argmax())
            position_in_piece.append(index)
            found = found[index]
        position = tuple(offset + index for offset, index in zip(start, position_in_piece, strict=True))
        first_of_each_piece.append(position)
    return min(first_of_each_piece)


def first_position_outside(pixels: Array, hidden: Array, wanted: Array) -> tuple[int, ...]:
    """The first pixel of a whole label, in C order, that holds one of the ``wanted`` values and is not ``hidden``."""
    found = matches(pixels, wanted) & ~hidden
    return tuple(map(int, np.unravel_index(found.argmax(), found.shape)))
