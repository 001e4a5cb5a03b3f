"""Comparing the names that files give their values with each other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from remaplabels.catalog.name_comparison import is_placeholder, means_nothing, name_key
from remaplabels.explain.causes import Remedy
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import ERROR, Finding
from remaplabels.inspection.record import Record

RENUMBERED = (
    "Tools number the classes of each file anew, as LabelMe does, and as Slicer does for a segment that is made again."
)


def of_names(records: Sequence[Record], expected: Expectation) -> Iterator[Finding]:
    """One name with several numbers, or one number with several names. Under a mapping, as they will be written."""
    named = {record.name: _telling_names(record, expected) for record in records if record.file and record.file.names}
    values_of: dict[str, Counter[int]] = {}
    names_at: dict[int, Counter[str]] = {}
    for names in named.values():
        for name, values in names.items():
            values_of.setdefault(name, Counter()).update(values)
            for value in values:
                names_at.setdefault(value, Counter())[name] += 1

    for file, names in named.items():
        detail = next(_differences(names, values_of, names_at), None)
        if detail is not None:
            advice = f"{RENUMBERED} To number them by their names, {expected.say.by_name}."
            yield Finding(file, ERROR, "segment_names", detail, advice, remedy=Remedy(by_name=True))


def _telling_names(record: Record, expected: Expectation) -> dict[str, set[int]]:
    """The values of each name, less the names that a tool made up, and those on which a convention has ruled."""
    assert record.file is not None
    mapping = expected.mapping or {}
    names: dict[str, set[int]] = {}
    for value, name, _ in record.file.names:
        if not (is_placeholder(name) or means_nothing(name) or name in (expected.finder or ())):
            names.setdefault(name_key(name), set()).add(mapping.get(value, value))
    return names


def _differences(
    own: dict[str, set[int]], values_of: dict[str, Counter[int]], names_at: dict[int, Counter[str]]
) -> Iterator[str]:
    for name, values in own.items():
        usual_value = values_of[name].most_common(1)[0][0]
        if usual_value not in values:
            yield f"{name!r} is {min(values)} here, and {usual_value} elsewhere"
    for name, values in own.items():
        for value in values:
            usual_name = names_at[value].most_common(1)[0][0]
            if value not in own.get(usual_name, ()):
                yield f"{value} is {name!r} here, and {usual_name!r} elsewhere"
