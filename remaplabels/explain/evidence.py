"""What the values of all labels together show. A lone array is a dataset of one."""

from __future__ import annotations

import itertools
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
MOST_FITS = 4  # if more conventions than this fit the values, advice names none
FEWEST_TELLING_VALUES = 4  # fewer values than this fit too many conventions by chance


class LabelValues(NamedTuple):
    """The whole numbers of one label."""

    name: str
    values: tuple[int, ...]  # sorted
    counts: tuple[int, ...]  # the pixels of each value
    strays: frozenset[int]  # the values that were rejected
    dims: int  # how many of its axes are longer than 1
    interpolated: bool = False  # whether its boundaries show the steps that interpolation leaves
    padded: bool = False  # whether its highest value lies around the rest, as padding does


@dataclass(frozen=True)
class Evidence:
    """The values of some labels, what they were held to, and the facts that several causes ask about."""

    labels: Sequence[LabelValues]
    rule: Rule  # of the step that rejected some of them
    ignore: int | None = None  # the ignore value that the user gave
    legend: Legend | None = None  # the table that the labels are held to

    @property
    def num_classes(self) -> int:
        assert self.rule.num_classes is not None
        return self.rule.num_classes

    @property
    def is_lone(self) -> bool:
        """Whether there is no other label to compare with."""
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
        return Counter(itertools.chain.from_iterable(label.values for label in self.labels))

    @cached_property
    def pixels(self) -> Counter[int]:
        """How many pixels hold each value, in all labels together."""
        totals: Counter[int] = Counter()
        for label in self.labels:
            totals.update(dict(zip(label.values, label.counts, strict=True)))
        return totals

    @cached_property
    def substantial(self) -> set[int]:
        """The values of which some label has more than a few pixels."""
        values = set()
        for label in self.labels:
            for value, count in zip(label.values, label.counts, strict=True):
                if count >= FEW_PIXELS:
                    values.add(value)
        return values

    @cached_property
    def value_sets(self) -> set[frozenset[int]]:
        """Each combination of values that some label holds."""
        return {frozenset(self.classes_in(label)) for label in self.labels}

    def classes_in(self, label: LabelValues) -> tuple[int, ...]:
        """Its values, less any that is accepted as the ignore value."""
        if not self.expects_indices:
            return label.values
        return tuple(value for value in label.values if value in label.strays or 0 <= value < self.num_classes)

    def holds_together(self, *values: int) -> bool:
        """Whether some label holds all of these values."""
        return any(held.issuperset(values) for held in self.value_sets)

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
        values = set(self.files)
        [(dims, _)] = Counter(label.dims for label in self.labels).most_common(1)
        others = [legend for legend in fitting(values, dims) if legend.name != self.rule.convention]
        likely = [legend for legend in others if legend.num_classes == self.num_classes]
        if not likely and len(values) >= FEWEST_TELLING_VALUES:
            likely = [legend for legend in others if len(values) >= len(legend.labels) / 2]
        if len(likely) > MOST_FITS:
            return ()
        return tuple(likely)


def fitting(values: set[Pixel] | set[int], dims: int | None) -> list[Legend]:
    """The conventions that declare all of these values or colours, the tightest first."""
    candidates = [legend for legend in all_legends() if legend.dims in (dims, None) and not legend.jpeg]
    fits = [legend for legend in candidates if values <= _declared(legend)]
    return sorted(fits, key=lambda legend: (len(_declared(legend)), legend.dims is not None))


def _declared(legend: Legend) -> set[Pixel]:
    """Every value and colour that the table has a label for."""
    declared: set[Pixel] = set(legend.by_value)
    if legend.has_colors:
        declared.update(label.color for label in legend.labels if label.color)
    return declared
