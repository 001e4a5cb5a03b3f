"""Causes of floats that cannot be taken for whole numbers."""

from __future__ import annotations

from dataclasses import dataclass

from remaplabels.dtypes import DType, bounds
from remaplabels.explain.causes.base import NEAREST, Cause
from remaplabels.explain.options import Options


class NotFinite(Cause):
    """A value is NaN, infinite, or too large for any integer."""

    kind = "fraction"

    def advice(self, options: Options) -> str:
        return "NaN, infinity and numbers past 64 bits often mark no-data: replace them with your ignore value first."


@dataclass(frozen=True, eq=False, repr=False)
class Rounded(Cause):
    """An id is so large that its float dtype may have rounded it."""

    dtype: str
    limit: int  # the first whole number that another is rounded to
    kind = "narrow_dtype"
    forgivable = False

    @classmethod
    def by(cls, dtype: DType) -> Rounded:
        """The cause for labels that are held in this float dtype."""
        _, largest_exact = bounds(dtype)
        return cls(dtype.name, limit=largest_exact + 1)

    @property
    def verdict(self) -> str:
        return f"is too large for {self.dtype} to hold exactly"

    def advice(self, options: Options) -> str:
        return (
            f"From {self.limit:,} on, {self.dtype} rounds neighbouring ids to one number, and no cast undoes that. "
            "Keep the label in integers from its source on: in MONAI, load it with LoadLabeld.\n"
            "If the value marks no-data, replace it with your ignore value first."
        )


class Garbage(Cause):
    """A value is so close to 0 that no arithmetic on labels made it."""

    kind = "fraction"

    def advice(self, options: Options) -> str:
        return (
            "Numbers this close to 0 are no labels. They come from memory that was never filled, "
            "as with np.empty, or from integers whose bytes were read as floats."
        )


@dataclass(frozen=True, eq=False, repr=False)
class Divided(Cause):
    """The label was scaled to 0..1, as an image is."""

    by: int  # the divisor
    kind = "scaled"

    def advice(self, options: Options) -> str:
        return (
            f"The values are multiples of 1/{self.by}: the label was divided by {self.by}, "
            "as ToTensor and ToDtype(scale=True) do. Keep image scaling away from the label."
        )


@dataclass(frozen=True, eq=False, repr=False)
class NearlyWhole(Cause):
    """Every value is close to a whole number, but outside the tolerance."""

    off: float  # the greatest distance from a whole number
    tolerance: float  # a tolerance that would accept them all
    kind = "fraction"

    def advice(self, options: Options) -> str:
        remedy = options.tolerance.format(f"{self.tolerance:g}")
        return f"All are within {self.off:.2g} of a whole number, as after a scaled save. If they are labels, {remedy}."


class Fractions(Cause):
    """A resize or warp has made fractions between two classes."""

    kind = "fraction"

    def advice(self, options: Options) -> str:
        return f"Fractions come from interpolation. {NEAREST}."
