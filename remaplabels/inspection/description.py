"""What a dataset holds, for a report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from remaplabels.catalog.legend import Legend
from remaplabels.explain.evidence import fitting
from remaplabels.explain.faults import MOST_VALUES
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.record import Record
from remaplabels.no_data import Pixel
from remaplabels.text import listed

MOST_KINDS, MOST_NUMBERS, MOST_COLORS, MOST_FITS = 4, 24, 8, 10  # that are listed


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
    if not data.labels:
        return [], []
    kinds = Counter(map(_kind_of, data.labels)).most_common()
    lines = [f"They are {listed([f'{kind} ({count:,})' for kind, count in kinds], MOST_KINDS)}."]
    most = max(record.distinct for record in data.labels)
    if most > MOST_VALUES:
        return [*lines, f"One has {most:,} distinct values."], []
    values = _in_order(data.pixels)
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


def _kind_of(record: Record) -> str:
    assert record.traits is not None
    kind = f"{record.dims}D {record.traits.dtype}"
    if record.traits.channels > 1:
        kind += f" with {record.traits.channels} channels"
    return kind


def _in_order(keys: Iterable[Pixel | None]) -> list[Pixel]:
    """Numbers, and then colours."""
    return sorted((key for key in keys if key is not None), key=lambda key: (isinstance(key, tuple), key))
