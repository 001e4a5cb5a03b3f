"""A whole pass as one kernel: read a vector of pixels, look them up, write them."""

from __future__ import annotations

from remaplabels.engine.cpu.kernel.code import Code
from remaplabels.engine.cpu.kernel.frame import ACCEPTED, Frame
from remaplabels.engine.cpu.kernel.look_up import LOOKUPS
from remaplabels.engine.cpu.kernel.read import Reader
from remaplabels.engine.cpu.kernel.vectors import minimum
from remaplabels.engine.cpu.kernel.write import STRIP, Writer
from remaplabels.engine.cpu.kinds import KernelKind


def write_kernel(code: Code, kind: KernelKind) -> None:
    """The kernel returns whether it accepted every pixel. If it did not, the output holds anything."""
    frame = Frame(code, kind)
    reader = Reader(frame)
    look_up = LOOKUPS[kind.form](frame)
    writer = Writer(frame)
    walk = frame.walk
    length = walk["length"]

    with code.count(0, walk["planes"]) as plane, code.count(0, walk["rows"]) as row:
        source = frame.source.plus_bytes(plane * walk["source_plane_stride"] + row * walk["source_row_stride"])
        target = frame.target.plus_bytes(plane * walk["target_plane_stride"] + row * walk["target_row_stride"])
        done = code.variable(code.constant(0))
        with code.repeat() as each_strip:
            # A row's last vector overlaps the one before it, so that none reaches past the row's end.
            start = minimum(done.value, length - kind.lanes)
            in_whole_vectors = (length - start) & -kind.lanes
            stop = start + minimum(in_whole_vectors, STRIP)
            with code.count(start, stop, kind.lanes) as pixel:
                results = look_up(reader.keys(source, pixel))
                writer.write(target, start, pixel, results)
            look_up.finish_strip()
            frame.stop_at_faults()
            writer.finish_strip(target, start, stop)
            done.value = stop
            each_strip.again = stop < length
    code.give(ACCEPTED)
