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

UNCLAIMED = 0
MOST_SETS = 2**20


class Claims:
    """Each pixel holds the id of a set of claimants, so one small array keeps every overlap, however deep.

    Claimants are numbered from 1. The id of a set of one is that number, and larger sets get theirs as they arise.
    """

    def __init__(self, shape: Shape, order: MemoryOrder, claimants: int) -> None:
        self.sets: list[frozenset[int]] = [frozenset(), *(frozenset([number + 1]) for number in range(claimants))]
        self._id_of = {members: number for number, members in enumerate(self.sets)}
        self._claimants = claimants
        self._order = order
        dtype = np.min_scalar_type(claimants)
        refuse_if_huge(math.prod(shape) * dtype.itemsize)
        self.ids: Array = np.zeros(shape, dtype, order)

    def add(self, start: Sequence[int], where: Array, claimant: int | Array) -> None:
        """Claim the pixels ``where`` in a piece, for one claimant or for those of an array of the piece's shape."""
        region = blocks.region(start, where)
        ones = where.view(np.uint8)  # arithmetic on bytes is several times as fast as indexing by a mask
        claimant = np.asarray(claimant).astype(self.ids.dtype)
        taken = self.ids[region] * ones
        if not taken.max():
            self.ids[region] |= np.multiply(ones, claimant, out=taken)
            return
        claimants = ones * claimant
        shared = self._in_memory_order(taken != UNCLAIMED)
        joined = self._joined(self._in_memory_order(taken)[shared], self._in_memory_order(claimants)[shared])
        self.ids[region] |= claimants
        self._in_memory_order(self.ids[region])[shared] = joined

    def counts(self) -> dict[frozenset[int], int]:
        """The pixels of each set that has any."""
        census = take_census(blocks.pieces(self.ids))
        return {self.sets[number]: int(count) for number, count in zip(census.values, census.counts, strict=True)}

    def _in_memory_order(self, piece: Array) -> Array:
        """NumPy walks a mask in C order, which is many times slower across a Fortran array."""
        return piece.T if self._order == "F" else piece

    def _joined(self, old: Array, claimants: Array) -> Array:
        """The ids of the old sets, each with its claimant added. It widens the array if they need that."""
        base = self._claimants + 1
        pairs, places = np.unique(old.astype(np.int64) * base + claimants, return_inverse=True)
        ids = [self._id(self.sets[pair // base] | {pair % base}) for pair in pairs.tolist()]
        self.ids = self.ids.astype(np.min_scalar_type(len(self.sets) - 1), copy=False)
        return np.array(ids, self.ids.dtype).take(places)

    def _id(self, members: frozenset[int]) -> int:
        if members not in self._id_of:
            if len(self.sets) >= MOST_SETS:
                raise LabelError(f"its classes overlap in over {MOST_SETS:,} different ways, which is the limit")
            self._id_of[members] = len(self.sets)
            self.sets.append(members)
        return self._id_of[members]
