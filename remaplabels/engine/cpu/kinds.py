"""All that a kernel's code depends on. A table's numbers are not among it: they are arguments of each call."""

from __future__ import annotations

from typing import Literal, NamedTuple

from remaplabels.dtypes import DType
from remaplabels.engine.plan import Merge

LANES = 32  # the pixels that a kernel takes at once, as one vector
MOST_LANES = 64  # those that the cheapest kernels take, and so the shortest row that a kernel may be given
SHUFFLE_GROUP = 16  # the keys that one byte shuffle can look up
CACHE_LINE = 64  # bytes

# How a float sample becomes a whole number. An integer sample is always "exact".
Rounding = Literal[
    "exact",  # it must be one already
    "nearest",  # it must lie within the plan's tolerance of one
    "threshold",  # it becomes 1 if it reaches the plan's threshold, and otherwise 0
]

# How a table is laid out. ``table_forms`` chooses the form, and ``kernel.look_up`` reads it.
Form = Literal[
    "limit",  # keys from 0 up to a limit are kept, and others are rejected
    "spans",  # keys in a few spans are kept, and others are rejected
    "ranges",  # a few ranges of keys have results of their own
    "shuffle",  # bytes are looked up in groups of 16, by an instruction that shuffles bytes
    "dense",  # an array has an entry for each key
    "hashed",  # a hash table has an entry for each key that is a segment by itself
]

# How results are stored.
Writing = Literal[
    "nothing",  # the pass only checks
    "values",  # one value for each pixel
    "nonzero values",  # the same, but into an output of zeros, so a vector of zeros need not be stored
    "channels",  # a plane for each channel, which is on where the result passes a test
    "members",  # a plane for each channel, which is looked up in ``Split.members``
    "color planes",  # a plane each for red, green and blue
    "color pixels",  # red, green and blue side by side
]


class Reading(NamedTuple):
    """How a sample becomes a whole number of ``dtype``. A sample that does not become one is a fault."""

    dtype: DType
    rounding: Rounding


class KernelKind(NamedTuple):
    """Plans of one kind share a kernel. The fields follow a pixel from the input to the output."""

    source_dtype: DType
    interleaved_channels: int  # how many lie side by side in a pixel; 1 where each has a plane of its own
    reading: Reading
    merge: Merge | None  # the plan's, less what a call tells the kernel
    key_mask: int | None  # the plan's ``bits``
    key_dtype: DType
    form: Form
    form_size: int  # how many spans, ranges or groups the form has
    result_dtype: DType
    writing: Writing
    output_dtype: DType
    arguments: tuple[tuple[str, DType], ...]  # the name and dtype of each array that a call passes

    @property
    def lanes(self) -> int:
        """How many pixels the kernel takes at once.

        A loop over bytes does so little for each vector that its counting would slow it, unless the vectors are long.
        """
        only_bytes = self.source_dtype.itemsize == self.result_dtype.itemsize == self.output_dtype.itemsize == 1
        looks_up_by_runs = self.form in ("dense", "hashed")
        if only_bytes and self.merge is None and not looks_up_by_runs:
            return MOST_LANES
        return LANES


class WalkFields(NamedTuple):
    """Where the pixels of one call lie: in planes of rows without gaps. A kernel is given these as an array of int64.

    The strides and the distance are in bytes.
    """

    plane_count: int
    row_count: int  # in each plane
    row_length: int  # in pixels
    source_plane_stride: int
    source_row_stride: int
    source_channel_stride: int
    output_plane_stride: int
    output_row_stride: int
    output_channel_stride: int
    prefetch_distance: int  # how far ahead of its reading the kernel asks for the source to be cached
