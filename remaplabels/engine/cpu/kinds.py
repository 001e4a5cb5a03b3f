"""All that a kernel's code depends on. A table's numbers are not among it: they are arguments of each call."""

from __future__ import annotations

from typing import Literal, NamedTuple

from remaplabels.dtypes import DType
from remaplabels.engine.plan import Merge

LANES = 32  # pixels that a kernel takes at once
MOST_LANES = 64  # for the cheapest kernels; no row may be shorter
GROUP = 16  # keys that one byte shuffle looks up
CACHE_LINE = 64  # bytes

Form = Literal["limit", "spans", "ranges", "shuffle", "dense", "hashed"]
Rounding = Literal["exact", "nearest", "threshold"]
Writing = Literal["nothing", "values", "nonzero values", "channels", "members", "color planes", "color pixels"]


class Reading(NamedTuple):
    """How a sample becomes a whole number of ``dtype``. A sample that does not is a fault."""

    dtype: DType
    rounding: Rounding


class KernelKind(NamedTuple):
    source: DType
    interleaved: int  # how many channels lie side by side in a pixel; 1 where each has a plane of its own
    reading: Reading
    merge: Merge | None
    bits: int | None
    keys: DType
    form: Form
    size: int  # how many spans, ranges or groups the form has
    results: DType
    writing: Writing
    target: DType
    arguments: tuple[tuple[str, DType], ...]  # the name and dtype of each array that a call passes

    @property
    def lanes(self) -> int:
        """A loop over bytes does so little that counting would slow it, unless each step is long."""
        only_bytes = self.source.itemsize == self.results.itemsize == self.target.itemsize == 1
        if only_bytes and self.merge is None and self.form not in ("dense", "hashed"):
            return MOST_LANES
        return LANES


WALK_FIELDS = (  # of the int64 array that tells a kernel where the pixels lie; strides are in bytes
    "planes",
    "rows",
    "length",
    "source_plane_stride",
    "source_row_stride",
    "source_channel_stride",
    "target_plane_stride",
    "target_row_stride",
    "target_channel_stride",
    "prefetch_distance",
)
