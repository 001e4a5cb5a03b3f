"""Comparing the names that files give their values with each other."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from remaplabels.catalog.name_comparison import is_placeholder, means_nothing, name_key
from remaplabels.catalog.named_values import NamedValue
from remaplabels.explain.causes import Remedy
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import ERROR, Finding
from remaplabels.inspection.record import Record

RENUMBERED = (
    "Tools number the classes of each file anew, as LabelMe does, and as Slicer does for a segment that is made again."
)


ValuesByName = dict[str, set[int]]  # of one file


class _Usage:
    """How many files give each name each value."""

    def __init__(self, files: Iterable[ValuesByName]) -> None:
        self._values_of: dict[str, Counter[int]] = {}
        self._names_at: dict[int, Counter[str]] = {}
        for values_by_name in files:
            for name, values in values_by_name.items():
                self._values_of.setdefault(name, Counter()).update(values)
                for value in values:
                    self._names_at.setdefault(value, Counter())[name] += 1

    def first_difference(self, own: ValuesByName) -> str | None:
        """How one file departs from what is usual, if it does."""
        for name, values in own.items():
            [(usual_value, _)] = self._values_of[name].most_common(1)
            if usual_value not in values:
                return f"{name!r} is {min(values)} here, and {usual_value} elsewhere"
        for name, values in own.items():
            for value in values:
                [(usual_name, _)] = self._names_at[value].most_common(1)
                if value not in own.get(usual_name, ()):
                    return f"{value} is {name!r} here, and {usual_name!r} elsewhere"
        return None


def of_names(records: Sequence[Record], expected: Expectation) -> Iterator[Finding]:
    """One name with several numbers, or one number with several names. Under a mapping, as they will be written."""
    files = {}
    for record in records:
        if record.file is not None and record.file.names:
            files[record.name] = _values_by_name(record.file.names, expected)

    usage = _Usage(files.values())
    for file, own in files.items():
        detail = usage.first_difference(own)
        if detail is not None:
            advice = f"{RENUMBERED} To number them by their names, {expected.say.by_name}."
            yield Finding(file, ERROR, "segment_names", detail, advice, remedy=Remedy(by_name=True))


def _values_by_name(names: Iterable[NamedValue], expected: Expectation) -> ValuesByName:
    values_by_name: ValuesByName = {}
    for named in names:
        is_made_up = is_placeholder(named.name) or means_nothing(named.name)
        if is_made_up:
            continue
        if expected.finder is not None and named.name in expected.finder:
            continue  # it is compared with the convention, not with the other files
        value = named.value
        if expected.mapping is not None:
            value = expected.mapping.get(value, value)
        values_by_name.setdefault(name_key(named.name), set()).add(value)
    return values_by_name
