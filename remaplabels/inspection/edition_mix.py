"""Finding out whether the labels of one folder come from two editions of a dataset."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.registry import all_legends
from remaplabels.no_data import Pixel
from remaplabels.text import counted

ValueSets = Mapping[tuple[Pixel, ...], int]  # how many labels hold each combination of values


class Mix(NamedTuple):
    """Two editions that explain every label between them, though neither does alone."""

    first: Legend
    second: Legend
    only_first: int  # how many labels fit the first and not the second
    only_second: int
    both: int
    fit_all: tuple[str, ...] = ()  # the other editions that declare every value

    @property
    def detail(self) -> str:
        detail = (
            f"{counted(self.only_first, 'file')} fit {self.first.short_name} and not {self.second.short_name}, "
            f"and {self.only_second:,} the reverse"
        )
        if self.both:
            detail += f"; {self.both:,} fit both, and we cannot tell their edition"
        return detail

    @property
    def advice(self) -> str:
        if not self.fit_all:
            return ""
        return (
            f"The files may instead all be {' or '.join(self.fit_all)}, with some classes absent from each file. "
            "The values fit either way, so check which edition you downloaded."
        )


def editions_to_try(expected: Legend | None, dims: int) -> list[Legend]:
    """The expected convention and then its other editions, the tightest first. With none, all that have these axes."""
    editions = [legend for legend in all_legends() if legend.family]
    editions.sort(key=lambda legend: len(legend.labels))
    if expected is None:
        return [legend for legend in editions if legend.dims == dims]
    family = [legend for legend in editions if legend.family == expected.family]
    return sorted(family, key=lambda legend: legend.name != expected.name)


def find_mix(editions: Sequence[Legend], value_sets: ValueSets) -> Mix | None:
    """The first pair of editions of one family between which the labels are split."""
    for first, second in itertools.combinations(editions, 2):
        if first.family != second.family:
            continue
        mix = _split_between(first, second, value_sets)
        if mix is not None:
            fit_all = [legend.short_name for legend in editions if _fits_all(value_sets, legend)]
            return mix._replace(fit_all=tuple(fit_all))
    return None


def _split_between(first: Legend, second: Legend, value_sets: ValueSets) -> Mix | None:
    only_first = only_second = both = 0
    for values, count in value_sets.items():
        fits_first = _fits(values, first)
        fits_second = _fits(values, second)
        if fits_first and fits_second:
            both += count
        elif fits_first:
            only_first += count
        elif fits_second:
            only_second += count
        else:
            return None
    if not (only_first and only_second):
        return None
    return Mix(first, second, only_first, only_second, both)


def _fits(values: tuple[Pixel, ...], legend: Legend) -> bool:
    return all(value in legend.by_value for value in values)


def _fits_all(value_sets: ValueSets, legend: Legend) -> bool:
    return all(_fits(values, legend) for values in value_sets)
