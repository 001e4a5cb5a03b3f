"""The findings about a dataset as a whole, which no single label can show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from remaplabels.caching import cached_property
from remaplabels.dtypes import as_dtype, bounds
from remaplabels.explain.causes import Remedy
from remaplabels.explain.faults import MOST_VALUES
from remaplabels.explain.levels import WHITE
from remaplabels.explain.value_causes import INSTANCE_NAME, USUAL_IGNORES
from remaplabels.inspection import edition_mix
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import ERROR, WARNING, Finding, Severity
from remaplabels.inspection.record import Record
from remaplabels.no_data import Pixel
from remaplabels.text import listed

# A class that no label has is worth a word only among this many labels, and at least LABELS_A_CLASS for each class.
FEWEST_LABELS = 4
LABELS_A_CLASS = 0.25
FEW_ABSENT = 2  # or if at most this many classes are absent, and every label holds the same values
SURELY_SAMPLED = 5  # if even the rarest class is in this many labels, a class that is in none is not just rare


@dataclass(frozen=True)
class Dataset:
    """The records of all labels, what they were held to, and the totals that several checks ask about."""

    name: str
    records: Sequence[Record]
    expected: Expectation

    @cached_property
    def labels(self) -> list[Record]:
        """The records, less those of images and of files that could not be read."""
        return [record for record in self.records if record.is_label]

    @cached_property
    def pixels(self) -> Counter[Pixel | None]:
        """The pixels of each class, or of each value where nothing is expected. None counts the rejected ones."""
        alike: dict[tuple[Pixel | None, ...], list[tuple[int, ...]]] = {}  # labels are summed a group at a time
        for record in self.labels:
            alike.setdefault(record.judgement.results, []).append(record.counts)
        totals: Counter[Pixel | None] = Counter()
        for results, counts in alike.items():
            for result, column in zip(results, zip(*counts, strict=False), strict=False):
                totals[result] += sum(column)
        return totals

    @cached_property
    def has_rejected_pixels(self) -> bool:
        return None in self.pixels

    @cached_property
    def present(self) -> set[Pixel | None]:
        """The classes that some label has."""
        return self.pixels.keys() - {None, self.expected.ignore}

    @cached_property
    def value_sets(self) -> Counter[tuple[Pixel, ...]]:
        """How many labels hold each combination of values."""
        return Counter(record.labels for record in self.labels if record.labels is not None)

    @cached_property
    def values(self) -> set[Pixel]:
        """Every value that some label holds."""
        return set().union(*self.value_sets)

    @cached_property
    def is_whole(self) -> bool:
        """Whether the class of every pixel is known, so that what is absent here is absent."""
        if self.has_rejected_pixels:
            return False
        return all(record.labels is not None and not record.layers for record in self.records)

    @cached_property
    def dims(self) -> int:
        """The number of axes that most labels have."""
        [(dims, _)] = Counter(record.dims for record in self.labels).most_common(1)
        return dims

    def finding(self, severity: Severity, kind: str, detail: str, advice: str, remedy: Remedy | None = None) -> Finding:
        """A finding about the whole dataset."""
        return Finding(self.name, severity, kind, detail, advice, remedy=remedy)


def _one_value(dataset: Dataset) -> Finding | None:
    """Every pixel of every label is the same."""
    if len(dataset.labels) < 2 or len(dataset.values) != 1:
        return None
    has_unknown_values = dataset.value_sets.total() < len(dataset.labels)
    if has_unknown_values or dataset.has_rejected_pixels:
        return None
    (value,) = dataset.values
    detail = f"every pixel of all {len(dataset.labels):,} labels is {value}"
    advice = "There is nothing to learn from them. Check which files, channel or key are read as the labels."
    if value == 0:
        advice = (
            "There is nothing to learn from them. A label that is divided by 255, as ToTensor does, "
            "and then cast to integers, is all 0. So is a mask that was drawn in the alpha channel."
        )
    return dataset.finding(ERROR, "one_value", detail, advice)


def _one_class(dataset: Dataset) -> Finding | None:
    """Several classes are expected, and all pixels but those of one are ignored."""
    ignore = dataset.expected.ignore
    if ignore is None or not dataset.pixels[ignore]:
        return None
    if len(dataset.present) != 1 or dataset.expected.num_classes == 1 or dataset.has_rejected_pixels:
        return None
    (only,) = dataset.present
    remedy = None
    if _white_is_foreground(dataset):
        remedy = Remedy(moves={WHITE: 1})
    advice = (
        f"A model that predicts one class has a perfect loss. If {ignore} is the foreground, it must become a class "
        "and not be ignored. If the labels were shifted down by one, do not shift them."
    )
    return dataset.finding(ERROR, "one_class", f"there is only class {only} and ignore ({ignore})", advice, remedy)


def _white_is_foreground(dataset: Dataset) -> bool:
    """Background that was shifted to 255 would be most of the pixels, and padding would lie around the rest."""
    if dataset.expected.num_classes != 2 or dataset.values != {0, WHITE}:
        return False
    if dataset.pixels[WHITE] >= dataset.pixels[0]:
        return False
    with_white = [record for record in dataset.labels if record.labels and WHITE in record.labels]
    return not all(record.padded for record in with_white)


def _narrow_dtype(dataset: Dataset) -> Finding | None:
    """No label has a dtype that could hold the last class."""
    count = dataset.expected.num_classes
    if count is None or dataset.expected.convention is not None or len(dataset.labels) < 2:
        return None
    dtypes = {record.traits.dtype for record in dataset.labels if record.traits}
    most = max(map(_largest_value, dtypes), default=count)
    if most >= count - 1:
        return None
    detail = f"the labels are {listed(sorted(dtypes))}, which holds no class above {most} of the {count:,}"
    advice = "A cast has wrapped the higher classes onto lower ones. Make the labels again in a wider dtype."
    return dataset.finding(ERROR, "narrow_dtype", detail, advice)


def _largest_value(dtype: str) -> int:
    _, largest = bounds(as_dtype(dtype))
    return largest


def _named_as_instances(dataset: Dataset) -> Finding | None:
    """Instance masks pass for classes if each picture has only a few objects, and then only their names tell."""
    if not dataset.expected.strict or not dataset.is_whole or len(dataset.labels) < FEWEST_LABELS:
        return None
    if not all(INSTANCE_NAME.search(record.name) for record in dataset.labels):
        return None
    numbers = [set(values) - {0} - USUAL_IGNORES for values in dataset.value_sets]
    all_count_from_one = all(held == set(range(1, len(held) + 1)) for held in numbers)
    object_counts = {len(held) for held in numbers if held}
    if not all_count_from_one or len(object_counts) < 2:
        return None
    detail = "the labels are named as instance masks, and each counts up from 1 with no gap"
    advice = "If those numbers are objects, use the class masks, such as SegmentationClass."
    return dataset.finding(WARNING, "instance_ids", detail, advice)


def _applied_twice(dataset: Dataset) -> Finding | None:
    """The classes that occur are those which would be left if class indices went through the table again."""
    table = dataset.expected.table
    if table is None or not dataset.is_whole:
        return None
    classes = range(table.num_classes)
    if any(index not in table.by_value for index in classes):
        return None  # a second use of this table would have raised
    left = {table.by_value[index].train_id for index in classes} - {None}
    lost = sorted(set(classes) - left)
    has_most_that_are_left = len(dataset.present) > len(left) / 2
    if not (lost and dataset.present <= left and has_most_that_are_left):
        return None

    labels_with: Counter[Pixel | None] = Counter()
    for record in dataset.labels:
        labels_with.update(set(record.judgement.results))
    detail = f"no label has class {dataset.expected.named(lost)}, which a second use of the table of {table.name} loses"
    advice = (
        "The labels seem to have been mapped or shifted twice, as by to_train() and then do_reduce_labels, "
        "so that each has the index of another class. Map them once."
    )
    severity = ERROR
    if min(labels_with[index] for index in left) < SURELY_SAMPLED:
        severity = WARNING
        advice += "\nOr these labels are too few to hold every class."
    return dataset.finding(severity, "applied_twice", detail, advice)


def _absent_classes(dataset: Dataset) -> Finding | None:
    """Some class is in no label, and there are enough labels for that to mean something."""
    expected = dataset.expected
    count = dataset.expected.num_classes
    if count is None or count > MOST_VALUES or not dataset.is_whole:
        return None
    absent = [index for index in range(count) if index not in dataset.present and index != expected.ignore]
    if not absent:
        return None
    all_alike = len(dataset.labels) > 1 and len(dataset.value_sets) == 1
    all_lack_the_same_few = all_alike and len(absent) <= FEW_ABSENT
    has_many_labels = len(dataset.labels) >= max(FEWEST_LABELS, LABELS_A_CLASS * count)
    if not (all_lack_the_same_few or has_many_labels):
        return None

    advice = "The model cannot learn it. These labels may just lack it, or the class count may be too high."
    has_ignored_pixels = expected.ignore is not None and dataset.pixels[expected.ignore] > 0
    if absent == [count - 1] and has_ignored_pixels:
        advice += "\nOr a shift down by one was applied twice, which loses the last class."
    return dataset.finding(WARNING, "absent_class", f"no label has class {expected.named(absent)}", advice)


def _mixed_editions(dataset: Dataset) -> Finding | None:
    """Two editions of one family each explain files which the other cannot."""
    all_passed = dataset.expected.strict and not dataset.has_rejected_pixels
    if all_passed or len(dataset.value_sets) < 2:
        return None
    editions = edition_mix.editions_to_try(dataset.expected.convention, dataset.dims)
    mix = edition_mix.find_mix(editions, dataset.value_sets)
    if mix is None:
        return None
    return dataset.finding(WARNING, "mixed_editions", mix.detail, mix.advice)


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


def findings_of(dataset: Dataset) -> list[Finding]:
    """What every check finds in the dataset as a whole."""
    if not dataset.labels:
        return []
    findings = []
    for check in CHECKS:
        finding = check(dataset)
        if finding is not None:
            findings.append(finding)
    return findings
