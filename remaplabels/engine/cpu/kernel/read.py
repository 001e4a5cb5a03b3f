"""The first stage: from the samples of a vector of pixels to one key each, as ``engine.numpy_pass`` does."""

from __future__ import annotations

import sys

import numpy as np

from remaplabels.dtypes import FLOAT64, INT32, INT64, UINT8, UINT32, bounds
from remaplabels.engine.cpu.kernel.frame import Frame
from remaplabels.engine.cpu.kernel.memory import Memory
from remaplabels.engine.cpu.kernel.vectors import Value, maximum
from remaplabels.engine.plan import COLOR_SHIFTS, Merge

RANKED_PREFETCH_DISTANCE = 256  # bytes; short, as that much of every channel must stay in the cache


class Reader:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.kind = frame.kind
        if self.kind.reading.rounding == "threshold":
            self.threshold = frame.vector("threshold")
        if self.kind.reading.rounding == "nearest":
            self.tolerance = frame.vector("tolerance")
            self.float_limit = frame.vector("float_limit")

    def keys(self, row: Memory, pixel: Value) -> Value:
        kind = self.kind
        samples = row.at(pixel * kind.interleaved)
        if kind.merge is None:
            keys = self._whole(self._load(samples))
        elif kind.merge.ranked:
            keys = self._highest_rank(samples)
        elif self._is_packed_already(kind.merge):
            keys = self._colors(self._load(samples), kind.merge)
        else:
            channels = [self._whole(channel) for channel in self._channels(samples, kind.merge.read)]
            keys = self._merged(channels, kind.merge)
        keys = keys.astype(kind.keys)
        if kind.bits is not None:
            keys &= kind.bits
        return keys

    def _load(self, samples: Memory) -> Value:
        count = self.kind.lanes * self.kind.interleaved
        if self.kind.writing != "nothing":  # the processor follows a single stream better by itself
            samples.plus_bytes(self.frame.walk["prefetch_distance"]).prefetch(count)
        return samples.load(0, count)

    def _channels(self, samples: Memory, count: int) -> list[Value]:
        stored = self.kind.interleaved
        if stored > 1:
            pixels = self._load(samples)
            return [pixels.take(range(channel, stored * self.kind.lanes, stored)) for channel in range(count)]
        stride = self.frame.walk["source_channel_stride"]
        return [self._load(samples.plus_bytes(stride * channel)) for channel in range(count)]

    def _highest_rank(self, samples: Memory) -> Value:
        """Of channels that are 0 or 1. They are too many to lie side by side, or to unroll the loop over them."""
        frame, kind = self.frame, self.kind
        highest = frame.code.variable(frame.code.constant(0, kind.keys, kind.lanes))
        with frame.code.count(0, frame.arguments["rank_count"][0]) as channel:
            plane = samples.plus_bytes(frame.walk["source_channel_stride"] * channel)
            plane.plus_bytes(RANKED_PREFETCH_DISTANCE).prefetch(kind.lanes)
            numbers = self._whole(plane.load(0, kind.lanes))
            frame.note_faults(numbers & ~1)
            highest.value = maximum(highest.value, numbers.astype(kind.keys) * frame.vector("ranks", channel))
        return highest.value

    def _is_packed_already(self, merge: Merge) -> bool:
        """Whether the bytes of a pixel, as they lie in memory, are its key."""
        side_by_side = self.kind.source == UINT8 and self.kind.interleaved > 1
        return side_by_side and merge.shifts == COLOR_SHIFTS and sys.byteorder == "little"

    def _colors(self, samples: Value, merge: Merge) -> Value:
        stored = self.kind.interleaved
        places = []
        for start in range(0, stored * self.kind.lanes, stored):
            places += [start, start + 1, start + 2, start + stored - 1]
        pixels = samples.take(places).view(UINT32)
        if merge.opaque:
            self._require_opaque(pixels >> 24, merge.opaque)
        return pixels & 0xFFFFFF

    def _merged(self, channels: list[Value], merge: Merge) -> Value:
        if merge.opaque:
            self._require_opaque(channels[merge.used], merge.opaque)
        first = channels[0]
        if merge.shifts is None:
            for channel in channels[1 : merge.used]:
                self.frame.note_faults(channel ^ first)
            return first
        limit = min(merge.limit, bounds(first.dtype)[1])
        keys = self.frame.code.constant(0, self.kind.keys, self.kind.lanes)
        for channel, shift in zip(channels, merge.shifts, strict=False):
            self.frame.note_faults(channel & ~limit)
            keys |= channel.astype(keys.dtype) << shift
        return keys

    def _require_opaque(self, alpha: Value, opaque: tuple[int, int]) -> None:
        faults = alpha.like(-1)
        for value in opaque:
            if value <= bounds(alpha.dtype)[1]:  # a larger one would wrap
                faults &= (alpha != value).astype(alpha.dtype)
        self.frame.note_faults(faults)

    def _whole(self, samples: Value) -> Value:
        dtype, rounding = self.kind.reading
        if rounding == "threshold":
            self.frame.note_faults(samples - samples)  # which is 0 but for NaN and infinity
            return (samples >= self.threshold).astype(dtype) & 1
        if rounding == "nearest":
            return self._nearest(samples.astype(FLOAT64))
        if samples.dtype == dtype:
            return samples
        if samples.dtype.kind == "f":
            samples = self._exact(samples)
        numbers, excess = self.frame.code.machine.narrowed(samples, dtype)
        self.frame.note_faults(excess)
        return numbers

    def _exact(self, samples: Value) -> Value:
        numbers = samples.astype(INT32)
        differs = numbers.astype(samples.dtype) != samples
        self.frame.note_faults(differs.astype(np.dtype(f"i{samples.dtype.itemsize}")))
        return numbers

    def _nearest(self, samples: Value) -> Value:
        nearest = samples.rint()
        close = abs(samples - nearest) <= self.tolerance
        fits = abs(nearest) < self.float_limit
        vanishes = (nearest == 0) & (samples != 0)
        self.frame.note_faults((~(close & fits) | vanishes).astype(INT64))
        return nearest.astype(INT64)
