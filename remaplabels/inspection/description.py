"""What a dataset holds, for a report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.name_comparison import means_nothing, name_key
from remaplabels.catalog.named_values import NamedValue
from remaplabels.explain.evidence import fitting
from remaplabels.explain.faults import MOST_VALUES
from remaplabels.explain.levels import WHITE
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.record import CaseFacts, Record
from remaplabels.no_data import Pixel
from remaplabels.text import counted, listed

# How much of each thing a report lists, before it only counts the rest.
MOST_KINDS = 4
MOST_NUMBERS = 24
MOST_COLORS = 8
MOST_FITS = 10
MOST_PAIRS = 20
MOST_ABSENT = 8
MOST_CASES = 3


def class_pixels(dataset: Dataset) -> dict[str, int]:
    """The pixels of each class by name, and then those that are ignored, undeclared or no-data."""
    pixels = dataset.pixels
    expected = dataset.expected
    by_name = {f"{index} {name}": pixels[index] for index, name in enumerate(expected.class_names)}
    unnamed = pixels.keys() - set(range(len(expected.class_names)))
    for result in _in_order(unnamed):
        if result == expected.ignore:
            by_name["ignored"] = pixels[result]
        else:
            by_name[str(result)] = pixels[result]
    if dataset.has_rejected_pixels:
        by_name["undeclared"] = pixels[None]

    no_data = 0
    for record in dataset.labels:
        if record.file is not None and record.file.no_data is not None:
            no_data += record.file.no_data.pixels
    if no_data:
        by_name["no-data"] = no_data
    return by_name


def describe(dataset: Dataset) -> tuple[list[str], list[Legend]]:
    """Some lines on what is there, and the conventions that fit it."""
    kinds = Counter(_kind_of(record) for record in dataset.labels if record.traits)
    if not kinds:
        return [], []
    counted_kinds = [f"{kind} ({count:,})" for kind, count in kinds.most_common()]
    lines = [f"They are {listed(counted_kinds, MOST_KINDS)}."]
    most = max(record.distinct for record in dataset.labels)
    if most > MOST_VALUES:
        return [*lines, f"One has {most:,} distinct values."], []

    values = found_values(dataset)
    if not values:
        return lines, []
    most_listed = MOST_NUMBERS
    if isinstance(values[-1], tuple):  # colours sort last
        most_listed = MOST_COLORS
    lines.append(f"Values: {listed(values, most_listed)}.")

    fits = fitting(_values_without_noise(dataset), dataset.dims)
    if fits:
        names = listed([legend.short_name for legend in fits], MOST_FITS)
        lines.append(f"They fit {names}. Values alone cannot tell which dataset this is: pass --convention.")
    else:
        lines.append("They fit no registered convention: pass --num-classes, or your own table as --convention.")
    return lines, fits


def _values_without_noise(dataset: Dataset) -> set[Pixel]:
    """The greys at the edges of a black and white mask are no sign of a dataset with many classes."""
    values: set[Pixel] = set()
    for record in dataset.labels:
        if record.judgement.smeared:
            values.update([0, WHITE])
        else:
            values.update(result for result in record.judgement.results if result is not None)
    return values


def found_values(dataset: Dataset) -> list[Pixel]:
    """The classes that occur or, where nothing is expected, the values and colours."""
    return _in_order(dataset.pixels)


def found_pixels(dataset: Dataset) -> dict[Pixel, int] | None:
    """The pixels of each value or colour, or None if some label's are not all known."""
    if not all(record.labels is not None for record in dataset.records if not record.judgement.scan):
        return None
    return {value: dataset.pixels[value] for value in found_values(dataset)}


def found_names(dataset: Dataset) -> list[str]:
    """The background, and then the names that the files give their values. Empty unless every file gives some.

    Such files may each number their classes in their own way, so the names say more than the values do.
    """
    named_values: list[NamedValue] = []
    for record in dataset.labels:
        if record.file is None or not record.file.names:
            return []
        named_values += record.file.names
    names = {name_key(named.name): named.name for named in sorted(named_values) if not means_nothing(named.name)}
    if not names:
        return []
    return ["background", *names.values()]


def _kind_of(record: Record) -> str:
    assert record.traits is not None
    kind = f"{record.dims}D {record.traits.dtype}"
    if record.traits.channels > 1:
        kind += f" with {record.traits.channels} channels"
    return kind


def _in_order(results: Iterable[Pixel | None]) -> list[Pixel]:
    """The numbers, and then the colours. None is left out."""
    pixels = [result for result in results if result is not None]
    return sorted(pixels, key=lambda pixel: (isinstance(pixel, tuple), pixel))


def summary_of_cases(records: Iterable[Record]) -> Iterator[str]:
    """Lines on the overlaps of a whole dataset, and on the classes that its cases have no file for."""
    cases = [(record.name, record.case) for record in records if record.case is not None]
    yield from _lines_on_overlaps(facts for _, facts in cases)
    yield from _lines_on_absent_classes(cases)


def _lines_on_overlaps(cases: Iterable[CaseFacts]) -> Iterator[str]:
    pixels: Counter[tuple[str, str]] = Counter()
    cases_with: Counter[tuple[str, str]] = Counter()
    for case in cases:
        for overlap in case.overlaps:
            pixels[overlap.first, overlap.second] += overlap.pixels
            cases_with[overlap.first, overlap.second] += 1

    for (first, second), count in pixels.most_common(MOST_PAIRS):
        how_often = counted(cases_with[first, second], "case")
        yield f"{first!r} and {second!r} overlap on {counted(count, 'pixel')} in {how_often}."
    if len(pixels) > MOST_PAIRS:
        yield f"So do {counted(len(pixels) - MOST_PAIRS, 'more pair')}."


def _lines_on_absent_classes(cases: Iterable[tuple[str, CaseFacts]]) -> Iterator[str]:
    cases_without: dict[str, list[str]] = {}
    for case_name, case in cases:
        for class_name in case.absent:
            cases_without.setdefault(class_name, []).append(case_name)

    rarely_absent_first = sorted(cases_without, key=lambda class_name: len(cases_without[class_name]))
    for class_name in rarely_absent_first[:MOST_ABSENT]:
        names = cases_without[class_name]
        where = f"{counted(len(names), 'case')}: {listed(names, MOST_CASES)}"
        yield f"{class_name!r} has no file or segment, and so no pixel, in {where}."
    if len(cases_without) > MOST_ABSENT:
        yield f"Some cases also lack {listed(rarely_absent_first[MOST_ABSENT:], MOST_PAIRS)}."
