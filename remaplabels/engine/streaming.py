"""Running passes on a label that arrives in pieces, so that only its result is ever whole in memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.engine.cpu.layouts import Layout
from remaplabels.engine.passes import Pass


def run_in_pieces(
    passes: Sequence[Pass], shape: Shape, strides: Sequence[int], pieces: Iterable[Piece]
) -> Array | None:
    """The result, laid out as it would be for an array of these strides. The first pass must write an output.

    None means that the label is needed whole: a pixel was rejected, or its channels are in different pieces.
    """
    first_pass, *later_passes = passes
    plan = first_pass.plan
    layout = Layout(plan, shape, strides)
    output = layout.allocate()
    for start, piece in pieces:
        if plan.merge and piece.shape[plan.merge.axis] != shape[plan.merge.axis]:
            return None
        output_region = []
        for axis in plan.axes:
            if axis >= 0:
                output_region.append(slice(start[axis], start[axis] + piece.shape[axis]))
            else:
                output_region.append(slice(None))
        if not first_pass.cpu.fill(layout, piece, output[tuple(output_region)]):
            return None

    for later_pass in later_passes:
        result = later_pass.cpu.run(output)
        if result is None:
            return None
        output = result
    return output
