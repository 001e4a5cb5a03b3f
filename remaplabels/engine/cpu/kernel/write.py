"""The third stage: from results to the output."""

from __future__ import annotations

from remaplabels.dtypes import UINT8, UINT32
from remaplabels.engine.cpu.kernel.frame import Frame
from remaplabels.engine.cpu.kernel.memory import Memory
from remaplabels.engine.cpu.kernel.vectors import Value
from remaplabels.engine.plan import COLOR_SHIFTS

STRIP = 4096  # pixels, whose results fit the first-level cache


class Writer:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.kind = frame.kind
        self.channel_stride = frame.walk["target_channel_stride"]
        if self.kind.writing in ("channels", "members"):
            self.waiting = frame.code.scratch(self.kind.results, STRIP)
        if self.kind.writing == "members":
            self.bits = frame.code.scratch(UINT8, STRIP)

    def write(self, row: Memory, strip_start: Value, pixel: Value, results: Value) -> None:
        match self.kind.writing:
            case "values":
                row[pixel] = results
            case "nonzero values":
                with self.frame.code.when(results.any()):
                    row[pixel] = results
            case "channels" | "members":
                self.waiting[pixel - strip_start] = results
            case "color planes":
                for channel, shift in enumerate(COLOR_SHIFTS):
                    row.plus_bytes(self.channel_stride * channel)[pixel] = results.astype(UINT32) >> shift
            case "color pixels":
                four_bytes_each = results.astype(UINT32).view(UINT8)
                places = (4 * lane + channel for lane in range(self.kind.lanes) for channel in range(3))
                row[pixel * 3] = four_bytes_each.take(places)

    def finish_strip(self, row: Memory, start: Value, stop: Value) -> None:
        """Write the channels one after another, as a store to each in turn would keep too many streams open."""
        if self.kind.writing == "channels":
            self._write_tested(row, start, stop)
        elif self.kind.writing == "members":
            self._write_members(row, start, stop)

    def _write_tested(self, row: Memory, start: Value, stop: Value) -> None:
        code, frame = self.frame.code, self.frame
        with code.count(0, frame.arguments["channel_count"][0]) as channel:
            mask = frame.vector("channel_masks", channel)
            match = frame.vector("channel_matches", channel)
            inverted = frame.vector("channel_inverted", channel)
            plane = row.plus_bytes(self.channel_stride * channel)
            with code.count(start, stop, self.kind.lanes) as pixel:
                results = self.waiting.load(pixel - start, self.kind.lanes)
                hits = ((results & mask) == match).astype(UINT8)
                plane[pixel] = (hits & 1) ^ inverted

    def _write_members(self, row: Memory, start: Value, stop: Value) -> None:
        """One look-up serves eight channels, each of which is a bit of the byte that it gives."""
        code, arguments, lanes = self.frame.code, self.frame.arguments, self.kind.lanes
        with code.count(0, arguments["channel_count"][0]) as channel:
            bit = channel & 7
            with code.when(bit == 0):
                self._look_up_bits(
                    arguments["member_bits"].at((channel >> 3) * arguments["result_count"][0]), stop - start
                )
            mask = (code.constant(1) << bit).astype(UINT8).broadcast(lanes)
            plane = row.plus_bytes(self.channel_stride * channel)
            with code.count(start, stop, lanes) as pixel:
                plane[pixel] = ((self.bits.load(pixel - start, lanes) & mask) != 0).astype(UINT8) & 1

    def _look_up_bits(self, table: Memory, count: Value) -> None:
        code, lanes = self.frame.code, self.kind.lanes
        with code.count(0, count, lanes) as first:
            result = self.waiting[first]
            self.bits[first] = table[result].broadcast(lanes)
            is_mixed = (self.waiting.load(first, lanes) ^ result).any()
            with code.when(is_mixed), code.count(first, first + lanes) as pixel:
                self.bits[pixel] = table[self.waiting[pixel]]
