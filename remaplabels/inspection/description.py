"""What a dataset holds, for a report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.name_comparison import means_nothing, name_key
from remaplabels.explain.evidence import fitting
from remaplabels.explain.faults import MOST_VALUES
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.record import Record
from remaplabels.no_data import Pixel
from remaplabels.text import counted, listed

MOST_KINDS, MOST_NUMBERS, MOST_COLORS, MOST_FITS = 4, 24, 8, 10  # that are listed
MOST_PAIRS, MOST_ABSENT = 20, 8


def class_pixels(data: Dataset) -> dict[str, int]:
    """The pixels of each class by name, and then those that are ignored, undeclared or no-data."""
    pixels, expected = data.pixels, data.expected
    by_name = {f"{index} {name}": pixels[index] for index, name in enumerate(expected.class_names)}
    for key in _in_order(pixels.keys() - set(range(len(expected.class_names)))):
        by_name["ignored" if key == expected.ignore else str(key)] = pixels[key]
    if None in pixels:
        by_name["undeclared"] = pixels[None]
    no_data = sum(record.file.no_data.pixels for record in data.labels if record.file and record.file.no_data)
    if no_data:
        by_name["no-data"] = no_data
    return by_name


def describe(data: Dataset) -> tuple[list[str], list[Legend]]:
    """Some lines on what is there, and the conventions that fit it."""
    kinds = Counter(_kind_of(record) for record in data.labels if record.traits).most_common()
    if not kinds:
        return [], []
    lines = [f"They are {listed([f'{kind} ({count:,})' for kind, count in kinds], MOST_KINDS)}."]
    most = max(record.distinct for record in data.labels)
    if most > MOST_VALUES:
        return [*lines, f"One has {most:,} distinct values."], []
    values = found_values(data)
    if not values:
        return lines, []
    lines.append(f"Values: {listed(values, MOST_COLORS if isinstance(values[-1], tuple) else MOST_NUMBERS)}.")
    fits = fitting(set(values), data.dims)
    if fits:
        names = listed([legend.short_name for legend in fits], MOST_FITS)
        lines.append(f"They fit {names}. Values alone cannot tell which dataset this is: pass --convention.")
    else:
        lines.append("They fit no registered convention: pass --num-classes, or your own table as --convention.")
    return lines, fits


def found_values(data: Dataset) -> list[Pixel]:
    return _in_order(data.pixels)


def found_pixels(data: Dataset) -> dict[Pixel, int] | None:
    """The pixels of each value or colour, or None if some label's are not all known."""
    if not all(record.labels is not None for record in data.records if not record.judgement.scan):
        return None
    return {value: data.pixels[value] for value in found_values(data)}


def found_names(data: Dataset) -> list[str]:
    """Where every file names its values, and so its numbers may be its own, the background and then those names."""
    if not all(record.file and record.file.names for record in data.labels):
        return []
    named = sorted(named for record in data.labels if record.file for named in record.file.names)
    names = {name_key(name): name for _, name, _ in named if not means_nothing(name)}
    return ["background", *names.values()] if names else []


def _kind_of(record: Record) -> str:
    assert record.traits is not None
    kind = f"{record.dims}D {record.traits.dtype}"
    if record.traits.channels > 1:
        kind += f" with {record.traits.channels} channels"
    return kind


def _in_order(keys: Iterable[Pixel | None]) -> list[Pixel]:
    """Numbers, and then colours."""
    return sorted((key for key in keys if key is not None), key=lambda key: (isinstance(key, tuple), key))


def summary_of_cases(records: Iterable[Record]) -> Iterator[str]:
    """Lines on the overlaps of a whole dataset, and on the classes that its cases have no file for."""
    pixels: Counter[tuple[str, str]] = Counter()
    cases_with: Counter[tuple[str, str]] = Counter()
    cases_without: dict[str, list[str]] = {}
    for record in records:
        if record.case is None:
            continue
        for first, second, count in record.case.overlaps:
            pixels[first, second] += count
            cases_with[first, second] += 1
        for name in record.case.absent:
            cases_without.setdefault(name, []).append(record.name)

    for (first, second), count in pixels.most_common(MOST_PAIRS):
        cases = counted(cases_with[first, second], "case")
        yield f"{first!r} and {second!r} overlap on {counted(count, 'pixel')} in {cases}."
    if len(pixels) > MOST_PAIRS:
        yield f"So do {counted(len(pixels) - MOST_PAIRS, 'more pair')}."
    rarely_absent_first = sorted(cases_without.items(), key=lambda entry: len(entry[1]))
    for name, names in rarely_absent_first[:MOST_ABSENT]:
        yield f"{name!r} has no file or segment, and so no pixel, in {counted(len(names), 'case')}: {listed(names, 3)}."
    if len(cases_without) > MOST_ABSENT:
        yield f"Some cases also lack {listed([name for name, _ in rarely_absent_first[MOST_ABSENT:]], MOST_PAIRS)}."
