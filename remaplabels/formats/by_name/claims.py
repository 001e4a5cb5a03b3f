"""Which classes claim each pixel."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine import blocks
from remaplabels.engine.axes import Shape
from remaplabels.engine.census import take_census
from remaplabels.errors import LabelError
from remaplabels.formats.assembly import MemoryOrder
from remaplabels.formats.damage import refuse_if_huge

UNCLAIMED = 0  # This is the id of the empty set.
MOST_SETS = 2**20  # This bounds the memory that the sets take.


class Claims:
    """Each pixel holds the id of a set of claimants, so one small array keeps every overlap, however deep.

    Claimants are numbered from 1. The id of a set of one is that number, and larger sets get theirs as they arise.

    Attributes:
        ids: The id of each pixel's set.
        sets: The claimants of each id.
    """

    def __init__(self, shape: Shape, memory_order: MemoryOrder, claimant_count: int) -> None:
        self.sets: list[frozenset[int]] = [frozenset()]
        self.sets += [frozenset([claimant]) for claimant in range(1, claimant_count + 1)]
        self._id_of = {members: set_id for set_id, members in enumerate(self.sets)}
        self._claimant_count = claimant_count
        self._memory_order = memory_order
        dtype = np.min_scalar_type(claimant_count)
        refuse_if_huge(math.prod(shape) * dtype.itemsize)
        self.ids: Array = np.zeros(shape, dtype, memory_order)

    def add(self, start: Sequence[int], where: Array, claimant: int | Array) -> None:
        """Claim some pixels of one piece.

        Args:
            start: Where the piece begins.
            where: True at the pixels that are claimed.
            claimant: Who claims them: one number, or an array of the piece's shape with a number for each pixel.
        """
        region = blocks.region(start, where)
        ones = where.view(np.uint8)  # Arithmetic on bytes is several times as fast as indexing by a mask.
        claimant = np.asarray(claimant).astype(self.ids.dtype)
        old_ids = self.ids[region] * ones
        if not old_ids.max():  # None of the pixels was claimed before, and the array of zeros can be used again.
            self.ids[region] |= np.multiply(ones, claimant, out=old_ids)
            return
        claimants = ones * claimant
        shared = self._in_memory_order(old_ids != UNCLAIMED)
        joined_ids = self._joined(self._in_memory_order(old_ids)[shared], self._in_memory_order(claimants)[shared])
        self.ids[region] |= claimants  # This is right for all but the shared pixels, which are set next.
        self._in_memory_order(self.ids[region])[shared] = joined_ids

    def counts(self) -> dict[frozenset[int], int]:
        """The pixels of each set that has any."""
        census = take_census(blocks.pieces(self.ids))
        return {self.sets[set_id]: int(count) for set_id, count in zip(census.values, census.counts, strict=True)}

    def _in_memory_order(self, piece: Array) -> Array:
        """Transpose a Fortran array, as NumPy walks a mask in C order, which is many times slower across one."""
        if self._memory_order == "F":
            return piece.T
        return piece

    def _joined(self, old_ids: Array, claimants: Array) -> Array:
        """The ids of the old sets, each with its claimant added. ``ids`` is widened if they need that."""
        base = self._claimant_count + 1  # A pair is packed into one number, to find the distinct pairs at once.
        pairs, pair_of_pixel = np.unique(old_ids.astype(np.int64) * base + claimants, return_inverse=True)
        new_ids = []
        for pair in pairs.tolist():
            old_id, claimant = divmod(pair, base)
            new_ids.append(self._id_for(self.sets[old_id] | {claimant}))
        self.ids = self.ids.astype(np.min_scalar_type(len(self.sets) - 1), copy=False)
        return np.array(new_ids, self.ids.dtype).take(pair_of_pixel)

    def _id_for(self, members: frozenset[int]) -> int:
        if members not in self._id_of:
            if len(self.sets) >= MOST_SETS:
                raise LabelError(f"its classes overlap in over {MOST_SETS:,} different ways, which is the limit")
            self._id_of[members] = len(self.sets)
            self.sets.append(members)
        return self._id_of[members]
