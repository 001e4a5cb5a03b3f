"""A whole pass as one kernel: read a vector of pixels, look them up, write them."""

from __future__ import annotations

from remaplabels.engine.cpu.kernel.code import Code
from remaplabels.engine.cpu.kernel.frame import ACCEPTED, Frame
from remaplabels.engine.cpu.kernel.look_up import LOOKUPS
from remaplabels.engine.cpu.kernel.read import Reader
from remaplabels.engine.cpu.kernel.vectors import minimum
from remaplabels.engine.cpu.kernel.write import STRIP_PIXELS, Writer
from remaplabels.engine.cpu.kinds import KernelKind


def write_kernel(code: Code, kind: KernelKind) -> None:
    """Write a kernel, which returns whether it accepted every pixel. If it did not, its output holds anything.

    It cuts each row into *strips* of whole vectors. What would be too slow to do for each vector, such as looking for
    faults, is done once for each strip.
    """
    frame = Frame(code, kind)
    reader = Reader(frame)
    look_up = LOOKUPS[kind.form](frame)
    writer = Writer(frame)
    walk = frame.walk
    row_length = walk["row_length"]

    with code.for_range(0, walk["plane_count"]) as plane, code.for_range(0, walk["row_count"]) as row:
        source_row = frame.source.plus_bytes(plane * walk["source_plane_stride"] + row * walk["source_row_stride"])
        output_row = frame.output.plus_bytes(plane * walk["output_plane_stride"] + row * walk["output_row_stride"])
        pixels_done = code.variable(code.constant(0))
        with code.repeat() as each_strip:
            # A row's last vector overlaps the one before it, so that none reaches past the row's end.
            strip_start = minimum(pixels_done.value, row_length - kind.lanes)
            pixels_in_whole_vectors = (row_length - strip_start) & -kind.lanes  # the lanes are a power of two
            strip_stop = strip_start + minimum(pixels_in_whole_vectors, STRIP_PIXELS)
            with code.for_range(strip_start, strip_stop, kind.lanes) as pixel:
                keys = reader.keys(source_row, pixel)
                results = look_up(keys)
                writer.write(output_row, strip_start, pixel, results)
            look_up.finish_strip()
            frame.stop_at_faults()
            writer.finish_strip(output_row, strip_start, strip_stop)
            pixels_done.value = strip_stop
            each_strip.again = strip_stop < row_length
    code.return_value(ACCEPTED)
