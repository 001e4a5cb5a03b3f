"""The third stage: from results to the output."""

from __future__ import annotations

from remaplabels.dtypes import UINT8, UINT32
from remaplabels.engine.axes import RGB
from remaplabels.engine.cpu.kernel.frame import Frame
from remaplabels.engine.cpu.kernel.memory import Memory
from remaplabels.engine.cpu.kernel.vectors import Value
from remaplabels.engine.plan import COLOR_SHIFTS

STRIP_PIXELS = 4096  # the most in a strip, so that their results fit the first-level cache


class Writer:
    """Writes the code that stores results, in the way that the kind's ``writing`` names.

    Values and colours are stored a vector at a time. For other channels, the results of a whole strip wait on the
    stack, and then each channel is written in turn. Storing to all of them for each vector would be more streams than
    the processor can follow.
    """

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.code = frame.code
        self.kind = frame.kind
        self.channel_stride = frame.walk["output_channel_stride"]
        if self.kind.writing in ("channels", "members"):
            self.strip_results = self.code.scratch(self.kind.result_dtype, STRIP_PIXELS)
        if self.kind.writing == "members":
            self.strip_member_bits = self.code.scratch(UINT8, STRIP_PIXELS)

    def write(self, row: Memory, strip_start: Value, pixel: Value, results: Value) -> None:
        """Take the results of the vector of pixels that starts at index ``pixel`` of a row."""
        match self.kind.writing:
            case "values":
                row[pixel] = results
            case "nonzero values":
                with self.code.when(results.any()):
                    row[pixel] = results
            case "channels" | "members":
                self.strip_results[pixel - strip_start] = results
            case "color planes":
                for channel, shift in enumerate(COLOR_SHIFTS):
                    row.plus_bytes(self.channel_stride * channel)[pixel] = results.astype(UINT32) >> shift
            case "color pixels":
                row[pixel * RGB] = self._rgb_bytes(results)

    def finish_strip(self, row: Memory, start: Value, stop: Value) -> None:
        """Write the channels of the results that have been waiting, which are those of pixels ``start`` to ``stop``."""
        if self.kind.writing == "channels":
            self._write_tested_channels(row, start, stop)
        elif self.kind.writing == "members":
            self._write_member_channels(row, start, stop)

    def _rgb_bytes(self, packed_colors: Value) -> Value:
        """The first three of the four bytes of each colour."""
        byte_indices = []
        for lane in range(self.kind.lanes):
            red = lane * UINT32.itemsize
            byte_indices += [red, red + 1, red + 2]
        return packed_colors.astype(UINT32).view(UINT8).take(byte_indices)

    def _write_tested_channels(self, row: Memory, start: Value, stop: Value) -> None:
        """A channel is 1 where ``result & mask == match`` or, if it is inverted, where that is false."""
        frame = self.frame
        with self.code.for_range(0, frame.arguments["channel_count"][0]) as channel:
            mask = frame.in_every_lane("channel_masks", channel)
            match = frame.in_every_lane("channel_matches", channel)
            inverted = frame.in_every_lane("channel_inverted", channel)
            plane = row.plus_bytes(self.channel_stride * channel)
            with self.code.for_range(start, stop, self.kind.lanes) as pixel:
                results = self.strip_results.load(pixel - start, self.kind.lanes)
                passes_test = ((results & mask) == match).astype(UINT8) & 1
                plane[pixel] = passes_test ^ inverted

    def _write_member_channels(self, row: Memory, start: Value, stop: Value) -> None:
        """One look-up serves eight channels, each of which is a bit of the byte that it gives."""
        code = self.code
        arguments = self.frame.arguments
        lanes = self.kind.lanes
        with code.for_range(0, arguments["channel_count"][0]) as channel:
            bit = channel & 7  # channel % 8
            with code.when(bit == 0):
                group = channel >> 3  # channel // 8
                byte_of_each_result = arguments["member_bits"].at(group * arguments["result_count"][0])
                self._look_up_member_bits(byte_of_each_result, pixel_count=stop - start)
            mask = (code.constant(1) << bit).astype(UINT8).broadcast(lanes)
            plane = row.plus_bytes(self.channel_stride * channel)
            with code.for_range(start, stop, lanes) as pixel:
                member_bits = self.strip_member_bits.load(pixel - start, lanes)
                plane[pixel] = ((member_bits & mask) != 0).astype(UINT8) & 1

    def _look_up_member_bits(self, byte_of_each_result: Memory, pixel_count: Value) -> None:
        """Give each vector the byte of its first result. Only if its results differ is each of them looked up."""
        code = self.code
        lanes = self.kind.lanes
        with code.for_range(0, pixel_count, lanes) as first_pixel:
            first_result = self.strip_results[first_pixel]
            self.strip_member_bits[first_pixel] = byte_of_each_result[first_result].broadcast(lanes)
            results_differ = (self.strip_results.load(first_pixel, lanes) ^ first_result).any()
            with code.when(results_differ), code.for_range(first_pixel, first_pixel + lanes) as pixel:
                self.strip_member_bits[pixel] = byte_of_each_result[self.strip_results[pixel]]
