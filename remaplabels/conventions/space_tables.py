"""All that a label space is, once its meanings have been worked out, and the JSON format that stores it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import Legend
from remaplabels.errors import ConventionError

FORMAT = 1
KIND = "label space"
MAX_CLASSES = 2**13  # the table of sets has a row and a column for each


@dataclass(frozen=True)
class Dataset:
    """How one dataset lies in a space."""

    legend: Legend
    ids: tuple[int, ...]  # for each of its classes
    back: tuple[tuple[int, ...], ...]  # for each class of the space, the classes of its own that it could be written as


@dataclass(frozen=True)
class SpaceTables:
    class_names: tuple[str, ...]
    several: tuple[tuple[int, ...], ...]  # the classes of each id from ``num_classes`` on. The first has them all.
    datasets: Mapping[str, Dataset]

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def unknown_id(self) -> int:
        return self.num_classes

    @cached_property
    def sets(self) -> list[tuple[int, ...]]:
        """The classes of every id."""
        return [*((index,) for index in range(self.num_classes)), *self.several]

    def to_json(self) -> str:
        """Each dataset is one line, with its whole convention."""
        heading = {"format": FORMAT, "kind": KIND, "classes": self.class_names, "sets": self.several}
        lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in heading.items()]
        rows = [
            {"name": name, "ids": dataset.ids, "back": dataset.back, "convention": dataset.legend.to_dict()}
            for name, dataset in self.datasets.items()
        ]
        datasets = ",\n".join(f"    {json.dumps(row)}" for row in rows)
        return "{\n" + ",\n".join([*lines, f'  "datasets": [\n{datasets}\n  ]']) + "\n}\n"

    @classmethod
    def from_dict(cls, document: Any) -> SpaceTables:
        if not isinstance(document, dict) or document.get("kind") != KIND:
            raise ConventionError("it is not a label space, as LabelSpace.to_file writes one")
        if document.get("format") != FORMAT:
            version = document.get("format")
            raise ConventionError(f"it has format {version!r}, and this release reads {FORMAT}: upgrade remaplabels")
        try:
            datasets = {
                row["name"]: Dataset(Legend.from_dict(row["convention"]), tuple(row["ids"]), _rows(row["back"]))
                for row in document["datasets"]
            }
            tables = cls(tuple(document["classes"]), _rows(document["sets"]), datasets)
        except (TypeError, KeyError, ValueError) as error:
            raise ConventionError(f"a field is missing or of the wrong type: {error}") from error
        if problem := tables._problem():
            raise ConventionError(problem)
        return tables

    def _problem(self) -> str | None:
        count = self.num_classes
        if not 2 <= count <= MAX_CLASSES or not all(isinstance(x, str) for x in (*self.class_names, *self.datasets)):
            return f"it needs 2 to {MAX_CLASSES:,} classes, and text for the names of classes and datasets"
        if not all(_are_below(count, classes) and len(set(classes)) > 1 for classes in self.several):
            return "each of its sets needs several of its classes"
        if self.several[:1] != (tuple(range(count)),):
            return "its first set must hold all of its classes"
        for name, dataset in self.datasets.items():
            own_count = dataset.legend.num_classes
            if len(dataset.ids) != own_count or not _are_below(len(self.sets), dataset.ids):
                return f"{name!r} needs one of the space's ids for each of its classes"
            if len(dataset.back) != count or not all(_are_below(own_count, row) for row in dataset.back):
                return f"{name!r} needs a list of its own classes for each class of the space"
        return None


def _rows(rows: Iterable[Iterable[int]]) -> tuple[tuple[int, ...], ...]:
    return tuple(map(tuple, rows))


def _are_below(limit: int, numbers: Sequence[object]) -> bool:
    return all(type(number) is int and 0 <= number < limit for number in numbers)
