"""The first stage: from the samples of a vector of pixels to one key each, as ``engine.numpy_pass`` does."""

from __future__ import annotations

import sys

import numpy as np

from remaplabels.dtypes import FLOAT64, INT32, INT64, UINT8, UINT32, bounds
from remaplabels.engine.cpu.kernel.frame import Frame
from remaplabels.engine.cpu.kernel.memory import Memory
from remaplabels.engine.cpu.kernel.vectors import Value, maximum
from remaplabels.engine.plan import COLOR_SHIFTS, Merge

RANKED_PREFETCH_DISTANCE = 256  # bytes; it is short, as that much of every channel must stay in the cache

# The parts of an RGBA pixel that is read as one little-endian uint32.
RGB_BITS = 0xFFFFFF
ALPHA_SHIFT = 24


class Reader:
    """Writes the code that reads keys. Whatever cannot be read is noted as a fault, and gives any key at all."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.kind = frame.kind
        # These are loaded here so that it happens once, before the loops.
        if self.kind.reading.rounding == "threshold":
            self.threshold = frame.in_every_lane("threshold")
        if self.kind.reading.rounding == "nearest":
            self.tolerance = frame.in_every_lane("tolerance")
            self.float_limit = frame.in_every_lane("float_limit")

    def keys(self, row: Memory, pixel: Value) -> Value:
        """The keys of the vector of pixels that starts at index ``pixel`` of a row."""
        kind = self.kind
        samples = row.at(pixel * kind.interleaved_channels)
        if kind.merge is None:
            keys = self._whole_numbers(self._load(samples))
        elif kind.merge.ranked:
            keys = self._highest_rank(samples)
        elif self._is_packed_already(kind.merge):
            keys = self._packed_colors(self._load(samples), kind.merge)
        else:
            channels = self._load_channels(samples, kind.merge.channels_read)
            keys = self._merged([self._whole_numbers(channel) for channel in channels], kind.merge)
        keys = keys.astype(kind.key_dtype)
        if kind.key_mask is not None:
            keys &= kind.key_mask
        return keys

    def _load(self, samples: Memory) -> Value:
        """The samples of a vector of pixels, with any interleaved channels as they lie."""
        count = self.kind.lanes * self.kind.interleaved_channels
        if self.kind.writing != "nothing":  # with only one stream to follow, the processor does better by itself
            samples.plus_bytes(self.frame.walk["prefetch_distance"]).prefetch(count)
        return samples.load(0, count)

    def _load_channels(self, samples: Memory, count: int) -> list[Value]:
        """A vector for each of the first ``count`` channels."""
        interleaved = self.kind.interleaved_channels
        if interleaved > 1:
            pixels = self._load(samples)
            return [pixels.take(range(channel, interleaved * self.kind.lanes, interleaved)) for channel in range(count)]
        channel_stride = self.frame.walk["source_channel_stride"]
        return [self._load(samples.plus_bytes(channel_stride * channel)) for channel in range(count)]

    def _highest_rank(self, samples: Memory) -> Value:
        """For each pixel, the highest rank among its channels that are 1. The others must be 0.

        Ranked channels are many, so they never lie side by side, and the kernel loops over them as it runs.
        """
        frame = self.frame
        kind = self.kind
        highest = frame.code.variable(frame.code.constant(0, kind.key_dtype, kind.lanes))
        with frame.code.for_range(0, frame.arguments["rank_count"][0]) as channel:
            plane = samples.plus_bytes(frame.walk["source_channel_stride"] * channel)
            plane.plus_bytes(RANKED_PREFETCH_DISTANCE).prefetch(kind.lanes)
            is_on = self._whole_numbers(plane.load(0, kind.lanes))
            frame.note_faults(is_on & ~1)
            ranks = is_on.astype(kind.key_dtype) * frame.in_every_lane("ranks", channel)
            highest.value = maximum(highest.value, ranks)
        return highest.value

    def _is_packed_already(self, merge: Merge) -> bool:
        """Whether the bytes of a pixel, as they lie in memory, are its key."""
        is_interleaved_bytes = self.kind.source_dtype == UINT8 and self.kind.interleaved_channels > 1
        return is_interleaved_bytes and merge.shifts == COLOR_SHIFTS and sys.byteorder == "little"

    def _packed_colors(self, samples: Value, merge: Merge) -> Value:
        """Take four bytes of each pixel as one number. In RGB, blue is taken again in the place of alpha."""
        interleaved = self.kind.interleaved_channels
        byte_indices = []
        for red in range(0, interleaved * self.kind.lanes, interleaved):
            last_channel = red + interleaved - 1
            byte_indices += [red, red + 1, red + 2, last_channel]
        pixels = samples.take(byte_indices).view(UINT32)
        if merge.opaque:
            self._require_opaque(pixels >> ALPHA_SHIFT, merge.opaque)
        return pixels & RGB_BITS

    def _merged(self, channels: list[Value], merge: Merge) -> Value:
        """The keys of channels that must be equal, or that are packed."""
        if merge.opaque:
            self._require_opaque(channels[merge.used], merge.opaque)
        first_channel = channels[0]
        if merge.shifts is None:
            for channel in channels[1 : merge.used]:
                self.frame.note_faults(channel ^ first_channel)
            return first_channel

        allowed_bits = min(merge.limit, bounds(first_channel.dtype).highest)  # so the sign bit is never among them
        keys = self.frame.code.constant(0, self.kind.key_dtype, self.kind.lanes)
        for channel, shift in zip(channels, merge.shifts, strict=False):  # alpha has no shift
            self.frame.note_faults(channel & ~allowed_bits)
            keys |= channel.astype(keys.dtype) << shift
        return keys

    def _require_opaque(self, alpha: Value, opaque_values: tuple[int, int]) -> None:
        is_transparent = alpha.coerce(-1)
        for value in opaque_values:
            if value <= bounds(alpha.dtype).highest:  # a larger one would wrap round, and match the wrong alpha
                is_transparent &= (alpha != value).astype(alpha.dtype)
        self.frame.note_faults(is_transparent)

    def _whole_numbers(self, samples: Value) -> Value:
        """The samples as integers of the reading's dtype."""
        reading = self.kind.reading
        if reading.rounding == "threshold":
            self.frame.note_faults(samples - samples)  # which is 0, except for NaN and the infinities
            return (samples >= self.threshold).astype(reading.dtype) & 1
        if reading.rounding == "nearest":
            return self._nearest_integers(samples.astype(FLOAT64))
        if samples.dtype == reading.dtype:
            return samples
        if samples.dtype.kind == "f":
            samples = self._exact_integers(samples)
        narrowed = self.frame.code.machine.narrowed(samples, reading.dtype)
        self.frame.note_faults(narrowed.excess)
        return narrowed.numbers

    def _exact_integers(self, samples: Value) -> Value:
        """Floats as int32. One that does not come back from that unchanged is a fault."""
        numbers = samples.astype(INT32)
        differs = numbers.astype(samples.dtype) != samples
        integer_of_same_width = np.dtype(f"i{samples.dtype.itemsize}")
        self.frame.note_faults(differs.astype(integer_of_same_width))
        return numbers

    def _nearest_integers(self, samples: Value) -> Value:
        """Floats rounded to int64, by the rules of ``numpy_pass.whole_numbers``."""
        nearest = samples.rint()
        is_close = abs(samples - nearest) <= self.tolerance
        is_small_enough = abs(nearest) < self.float_limit
        vanishes = (nearest == 0) & (samples != 0)
        is_fault = ~(is_close & is_small_enough) | vanishes
        self.frame.note_faults(is_fault.astype(INT64))
        return nearest.astype(INT64)
