"""What the values of all labels together show. A lone array is a dataset of one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import Legend
from remaplabels.catalog.registry import all_legends
from remaplabels.engine.plan import Rule
from remaplabels.no_data import Pixel

FEW_PIXELS = 10  # a value that no label has this much of is a slip
MOST_FITS = 4  # conventions that advice names
FEWEST_TELLING_VALUES = 4  # fewer fit too many conventions by chance


class LabelValues(NamedTuple):
    """The whole numbers of one label."""

    name: str
    values: tuple[int, ...]  # sorted
    counts: tuple[int, ...]
    strays: frozenset[int]  # those that were rejected
    dims: int
    interpolated: bool = False
    padded: bool = False  # whether its highest value lies around the rest, as padding does


@dataclass(frozen=True)
class Evidence:
    labels: Sequence[LabelValues]
    rule: Rule
    ignore: int | None = None  # the ignore value that the user gave
    legend: Legend | None = None  # the table that the labels are held to

    @property
    def num_classes(self) -> int:
        assert self.rule.num_classes is not None
        return self.rule.num_classes

    @property
    def is_lone(self) -> bool:
        return len(self.labels) == 1

    @cached_property
    def expects_indices(self) -> bool:
        """Whether each class is stored as its own index."""
        if self.legend is None:
            return self.rule.convention is None
        return all(label.train_id in (None, value) for value, label in self.legend.by_value.items())

    @cached_property
    def files(self) -> Counter[int]:
        """How many labels hold each value."""
        return Counter(value for label in self.labels for value in label.values)

    @cached_property
    def pixels(self) -> Counter[int]:
        totals: Counter[int] = Counter()
        for label in self.labels:
            totals.update(dict(zip(label.values, label.counts, strict=True)))
        return totals

    @cached_property
    def substantial(self) -> set[int]:
        """The values of which some label has more than a few pixels."""
        return {
            value
            for label in self.labels
            for value, count in zip(label.values, label.counts, strict=True)
            if count >= FEW_PIXELS
        }

    @cached_property
    def sets(self) -> set[frozenset[int]]:
        """Each combination of values that some label holds."""
        return {frozenset(self.classes_in(label)) for label in self.labels}

    def classes_in(self, label: LabelValues) -> tuple[int, ...]:
        """Its values, less any that is accepted as the ignore value."""
        if not self.expects_indices:
            return label.values
        return tuple(value for value in label.values if value in label.strays or 0 <= value < self.num_classes)

    def holds_together(self, *values: int) -> bool:
        return any(held.issuperset(values) for held in self.sets)

    def holds_much_of(self, *values: int) -> bool:
        """Whether some label has more than a few pixels of each."""
        for label in self.labels:
            counts = dict(zip(label.values, label.counts, strict=True))
            if all(counts.get(value, 0) >= FEW_PIXELS for value in values):
                return True
        return False

    @cached_property
    def fits(self) -> tuple[Legend, ...]:
        """The few other conventions that the values point to."""
        values, dims = set(self.files), Counter(label.dims for label in self.labels).most_common(1)[0][0]
        fits = [legend for legend in fitting(values, dims) if legend.name != self.rule.convention]
        likely = [legend for legend in fits if legend.num_classes == self.num_classes]
        if not likely:
            likely = [legend for legend in fits if len(values) >= max(FEWEST_TELLING_VALUES, len(legend.labels) / 2)]
        return tuple(likely) if len(likely) <= MOST_FITS else ()


def fitting(values: set[Pixel] | set[int], dims: int | None) -> list[Legend]:
    """The conventions that declare all of these values or colours, the tightest first."""
    candidates = [legend for legend in all_legends() if legend.dims in (dims, None) and not legend.jpeg]
    fits = [legend for legend in candidates if values <= _declared(legend)]
    return sorted(fits, key=lambda legend: (len(_declared(legend)), legend.dims is not None))


def _declared(legend: Legend) -> set[Pixel]:
    declared: set[Pixel] = set(legend.by_value)
    if legend.has_colors:
        declared.update(label.color for label in legend.labels if label.color)
    return declared
