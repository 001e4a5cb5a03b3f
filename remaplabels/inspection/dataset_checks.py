"""The findings about a dataset as a whole, which no single label can show."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import Legend
from remaplabels.catalog.registry import all_legends
from remaplabels.dtypes import as_dtype, bounds
from remaplabels.explain.causes import Remedy
from remaplabels.explain.faults import MOST_VALUES
from remaplabels.explain.value_causes import INSTANCE_NAME, USUAL_IGNORES
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import ERROR, WARNING, Finding
from remaplabels.inspection.record import Record
from remaplabels.no_data import Pixel
from remaplabels.text import counted, listed

FEWEST_LABELS = 4  # from which a class that none of them has is worth a word
LABELS_A_CLASS = 0.25  # and as many for each class
SURELY_SAMPLED = 5  # labels that hold even the rarest class, so that one with none is not just rare


@dataclass(frozen=True)
class Dataset:
    name: str
    records: Sequence[Record]
    expected: Expectation

    @cached_property
    def labels(self) -> list[Record]:
        return [record for record in self.records if record.is_label]

    @cached_property
    def pixels(self) -> Counter[Pixel | None]:
        """Of each class index, or of each value where nothing is expected. None counts the rejected ones."""
        alike: dict[tuple[Pixel | None, ...], list[tuple[int, ...]]] = {}
        for record in self.labels:
            alike.setdefault(record.judgement.results, []).append(record.counts)
        totals: Counter[Pixel | None] = Counter()
        for results, counts in alike.items():
            for result, column in zip(results, zip(*counts, strict=False), strict=False):
                totals[result] += sum(column)
        return totals

    @cached_property
    def present(self) -> set[Pixel | None]:
        return self.pixels.keys() - {None, self.expected.ignore}

    @cached_property
    def value_sets(self) -> Counter[tuple[Pixel, ...]]:
        return Counter(record.labels for record in self.labels if record.labels is not None)

    @cached_property
    def is_whole(self) -> bool:
        """Whether the class of every pixel is known, so that what is absent here is absent."""
        return None not in self.pixels and all(
            record.labels is not None and not record.layers for record in self.records
        )

    @cached_property
    def dims(self) -> int:
        return Counter(record.dims for record in self.labels).most_common(1)[0][0]

    def finding(self, severity: str, kind: str, detail: str, advice: str, remedy: Remedy | None = None) -> Finding:
        return Finding(self.name, severity, kind, detail, advice, remedy=remedy)


def _one_value(data: Dataset) -> Finding | None:
    values = set().union(*data.value_sets)
    if len(data.labels) < 2 or len(values) != 1 or None in data.pixels or data.value_sets.total() < len(data.labels):
        return None
    (value,) = values
    advice = "There is nothing to learn from them. Check which files, channel or key are read as the labels."
    if value == 0:
        advice = (
            "There is nothing to learn from them. A label that is divided by 255, as ToTensor does, "
            "and then cast to integers, is all 0. So is a mask that was drawn in the alpha channel."
        )
    return data.finding(ERROR, "one_value", f"every pixel of all {len(data.labels):,} labels is {value}", advice)


def _one_class(data: Dataset) -> Finding | None:
    expected, ignore = data.expected, data.expected.ignore
    if len(data.present) != 1 or ignore is None or not data.pixels[ignore] or expected.num_classes == 1:
        return None
    if None in data.pixels:
        return None
    (only,) = data.present
    remedy = Remedy(moves={255: 1}) if _white_is_foreground(data) else None
    advice = (
        f"A model that predicts one class has a perfect loss. If {ignore} is the foreground, it must become a class "
        "and not be ignored. If the labels were shifted down by one, do not shift them."
    )
    return data.finding(ERROR, "one_class", f"there is only class {only} and ignore ({ignore})", advice, remedy)


def _white_is_foreground(data: Dataset) -> bool:
    """Background that was shifted to 255 would be most of the pixels, and padding would lie around the rest."""
    if data.expected.num_classes != 2 or set().union(*data.value_sets) != {0, 255}:
        return False
    all_padding = all(record.padded for record in data.labels if 255 in (record.labels or ()))
    return data.pixels[255] < data.pixels[0] and not all_padding


def _narrow_dtype(data: Dataset) -> Finding | None:
    count = data.expected.num_classes
    if count is None or data.expected.convention is not None or len(data.labels) < 2:
        return None
    dtypes = {record.traits.dtype for record in data.labels if record.traits}
    most = max((bounds(as_dtype(dtype))[1] for dtype in dtypes), default=count)
    if most >= count - 1:
        return None
    detail = f"the labels are {listed(sorted(dtypes))}, which holds no class above {most} of the {count:,}"
    advice = "A cast has wrapped the higher classes onto lower ones. Make the labels again in a wider dtype."
    return data.finding(ERROR, "narrow_dtype", detail, advice)


def _named_as_instances(data: Dataset) -> Finding | None:
    """A few objects in each picture pass for classes."""
    if not data.expected.strict or not data.is_whole or len(data.labels) < FEWEST_LABELS:
        return None
    if not all(INSTANCE_NAME.search(record.name) for record in data.labels):
        return None
    numbers = [set(values) - {0} - USUAL_IGNORES for values in data.value_sets]
    if any(held != set(range(1, len(held) + 1)) for held in numbers) or len(set(map(len, numbers)) - {0}) < 2:
        return None
    detail = "the labels are named as instance masks, and each counts up from 1 with no gap"
    advice = "If those numbers are objects, use the class masks, such as SegmentationClass."
    return data.finding(WARNING, "instance_ids", detail, advice)


def _applied_twice(data: Dataset) -> Finding | None:
    table = data.expected.convention or data.expected.made_by
    if table is None or not data.is_whole or any(index not in table.by_value for index in range(table.num_classes)):
        return None
    left = {table.by_value[index].train_id for index in range(table.num_classes)} - {None}
    lost = sorted(set(range(table.num_classes)) - left)
    if not lost or not data.present <= left or len(data.present) <= len(left) / 2:
        return None
    labels_with = Counter(result for record in data.labels for result in set(record.judgement.results))
    is_sure = min(labels_with[index] for index in left) >= SURELY_SAMPLED
    detail = f"no label has class {data.expected.named(lost)}, which a second use of the table of {table.name} loses"
    advice = (
        "The labels seem to have been mapped or shifted twice, as by to_train() and then do_reduce_labels, "
        "so that each has the index of another class. Map them once."
    )
    if not is_sure:
        advice += "\nOr these labels are too few to hold every class."
    return data.finding(ERROR if is_sure else WARNING, "applied_twice", detail, advice)


def _absent_classes(data: Dataset) -> Finding | None:
    expected, count = data.expected, data.expected.num_classes
    if count is None or count > MOST_VALUES or not data.is_whole:
        return None
    absent = [index for index in range(count) if index not in data.present and index != expected.ignore]
    all_alike = len(data.labels) > 1 and len(data.value_sets) == 1 and len(absent) <= 2
    many = len(data.labels) >= max(FEWEST_LABELS, LABELS_A_CLASS * count)
    if not absent or not (all_alike or many):
        return None
    advice = "The model cannot learn it. These labels may just lack it, or the class count may be too high."
    if absent == [count - 1] and expected.ignore is not None and data.pixels[expected.ignore]:
        advice += "\nOr a shift down by one was applied twice, which loses the last class."
    return data.finding(WARNING, "absent_class", f"no label has class {expected.named(absent)}", advice)


def _mixed_editions(data: Dataset) -> Finding | None:
    """Two editions of one family that each explain files which the other cannot."""
    named = data.expected.convention
    if len(data.value_sets) < 2 or (data.expected.strict and None not in data.pixels):
        return None
    if named is None:
        family = [legend for legend in all_legends() if legend.family and legend.dims == data.dims]
    else:
        family = [legend for legend in all_legends() if legend.family and legend.family == named.family]
    family.sort(key=lambda legend: (named is None or legend.name != named.name, len(legend.labels)))
    for first, second in itertools.combinations(family, 2):
        detail = _split_between(first, second, data) if first.family == second.family else None
        if detail is None:
            continue
        fit_all = [legend.short_name for legend in family if all(_fits(held, legend) for held in data.value_sets)]
        advice = ""
        if fit_all:
            advice = f"Values cannot tell that from {' or '.join(fit_all)} with classes missing: check the source."
        return data.finding(WARNING, "mixed_editions", detail, advice)
    return None


def _split_between(first: Legend, second: Legend, data: Dataset) -> str | None:
    files: Counter[tuple[bool, bool]] = Counter()
    for values, count in data.value_sets.items():
        fits = _fits(values, first), _fits(values, second)
        if not any(fits):
            return None
        files[fits] += count
    only_first, only_second, both = files[True, False], files[False, True], files[True, True]
    if not (only_first and only_second):
        return None
    detail = (
        f"{counted(only_first, 'file')} fit {first.short_name} and not {second.short_name}, "
        f"and {only_second:,} the reverse"
    )
    if both:
        detail += f"; {both:,} fit both, and we cannot tell their edition"
    return detail


def _fits(values: tuple[Pixel, ...], legend: Legend) -> bool:
    return all(value in legend.by_value for value in values)


# A cause comes before its symptoms, as only the first error is reported.
CHECKS: list[Callable[[Dataset], Finding | None]] = [
    _one_value,
    _one_class,
    _narrow_dtype,
    _applied_twice,
    _named_as_instances,
    _mixed_editions,
    _absent_classes,
]


def findings_of(data: Dataset) -> list[Finding]:
    if not data.labels:
        return []
    return [finding for check in CHECKS if (finding := check(data)) is not None]
