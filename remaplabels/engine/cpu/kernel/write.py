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
        if self.kind.writing == "channels":
            self.waiting = frame.code.scratch(self.kind.results, STRIP)

    def write(self, row: Memory, strip_start: Value, pixel: Value, results: Value) -> None:
        match self.kind.writing:
            case "values":
                row[pixel] = results
            case "nonzero values":
                with self.frame.code.when(results.any()):
                    row[pixel] = results
            case "channels":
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
        if self.kind.writing != "channels":
            return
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
