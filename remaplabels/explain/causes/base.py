"""What every cause has: a kind, some advice, and sometimes a remedy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar, Literal

from remaplabels.explain.options import Options

NEAREST = "Resize and warp labels with nearest-neighbour interpolation"


@dataclass(frozen=True)
class Remedy:
    """What undoes a fault."""

    # Where the labels are wrong, these say how to convert them.
    moves: Mapping[int, int] = field(default_factory=dict, hash=False)  # the new value of each old one
    tolerance: float | None = None  # round floats that lie this close to a whole number
    threshold: int | None = None  # make 1 of the values from this one up, and 0 of the rest
    nearest: bool = False  # give each unknown colour the nearest one of the table
    bgr: bool = False  # swap red and blue
    drop_alpha: bool = False
    channel: Literal["red", "green", "blue", "alpha"] | None = None  # take the classes from this channel
    rgb_ids: Literal["red", "blue"] | None = None  # read the channels as the digits of an id, with this one lowest
    by_name: bool = False  # number the classes by the names that the files give them

    # Where the labels are right, these say what to expect of them instead.
    num_classes: int | None = None
    ignore_index: int | None = None
    convention: str | None = None

    @property
    def keeps_the_labels(self) -> bool:
        """Whether it changes what is expected of the labels, and not the labels themselves."""
        return self.num_classes is not None or self.ignore_index is not None or self.convention is not None


WRITE_AGAIN = Remedy()  # for a fault that any conversion mends, such as channels that are equal


@dataclass(frozen=True, eq=False, repr=False)
class Cause:
    """Why a label was rejected."""

    _: KW_ONLY
    remedy: Remedy | None = None  # given only where the evidence allows one reading
    everywhere: bool = False  # whether the labels that pass the check share the fault
    kind: ClassVar[str] = "undeclared"  # the word that groups like faults in a report
    forgivable: ClassVar[bool] = True  # whether the option "unmapped" may let it through

    def advice(self, options: Options) -> str:
        """The cause and what to do about it, with a sentence or two on each line."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class Stated(Cause):
    """The rejecting step knows why, and says so itself."""

    reason: str

    def advice(self, options: Options) -> str:
        return self.reason
