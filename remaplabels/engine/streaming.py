"""Running passes on a label that arrives in pieces, so that it is never whole in memory before its result is."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.engine.cpu.layouts import Layout
from remaplabels.engine.passes import Pass


def run_in_pieces(
    passes: Sequence[Pass], shape: Shape, strides: Sequence[int], pieces: Iterable[Piece]
) -> Array | None:
    """The result, laid out as it would be for an array of these strides. The first pass must write.

    None means that the label is needed whole: a pixel was rejected, or its channels are in different pieces.
    """
    first, *later = passes
    plan = first.plan
    layout = Layout(plan, shape, strides)
    out = layout.allocate()
    for start, piece in pieces:
        if plan.merge and piece.shape[plan.merge.axis] != shape[plan.merge.axis]:
            return None
        block: list[Any] = []
        for axis in plan.axes:
            if axis < 0:
                block.append(slice(None))
            else:
                block.append(slice(start[axis], start[axis] + piece.shape[axis]))
        if not first.cpu.fill(layout, piece, out[tuple(block)]):
            return None
    for one in later:
        result = one.cpu.run(out)
        if result is None:
            return None
        out = result
    return out
