"""The lookup tables that a label space is, once its meanings have been worked out, and the JSON that stores them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import Legend
from remaplabels.catalog.saved_json import json_by_lines, require_format
from remaplabels.errors import ConventionError

FORMAT = 1
KIND = "label space"
MAX_CLASSES = 2**13  # The booleans of the sets have a row and a column for each class, so they grow as its square.

ClassIndices = tuple[int, ...]


@dataclass(frozen=True)
class Dataset:
    """How one dataset lies in a space."""

    legend: Legend
    ids: tuple[int, ...]  # the id of each of its classes
    back: tuple[ClassIndices, ...]  # for each class of the space, the classes of its own that it could be written as


@dataclass(frozen=True)
class SpaceTables:
    """All that a ``LabelSpace`` keeps or saves."""

    class_names: tuple[str, ...]
    larger_sets: tuple[ClassIndices, ...]  # the classes of each id from ``num_classes`` on. The first has them all.
    datasets: Mapping[str, Dataset]

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def unknown_id(self) -> int:
        return self.num_classes

    @cached_property
    def sets(self) -> list[ClassIndices]:
        """The classes of every id."""
        single_classes = [(index,) for index in range(self.num_classes)]
        return [*single_classes, *self.larger_sets]

    def to_json(self) -> str:
        """Write each dataset on one line, with its whole convention."""
        heading = {"format": FORMAT, "kind": KIND, "classes": self.class_names, "sets": self.larger_sets}
        rows = [
            {"name": name, "ids": dataset.ids, "back": dataset.back, "convention": dataset.legend.to_dict()}
            for name, dataset in self.datasets.items()
        ]
        return json_by_lines(heading, "datasets", rows)

    @classmethod
    def from_dict(cls, document: object) -> SpaceTables:
        """Read parsed JSON, and raise unless it is a sound space."""
        if not isinstance(document, dict) or document.get("kind") != KIND:
            raise ConventionError("it is not a label space, as LabelSpace.to_file writes one")
        require_format(document.get("format"), FORMAT)
        try:
            datasets = {}
            for row in document["datasets"]:
                name = row["name"]
                legend = Legend.from_dict(row["convention"])
                datasets[name] = Dataset(legend, ids=tuple(row["ids"]), back=_as_tuples(row["back"]))
            tables = cls(tuple(document["classes"]), larger_sets=_as_tuples(document["sets"]), datasets=datasets)
        except (TypeError, KeyError, ValueError) as error:
            raise ConventionError(f"a field is missing or of the wrong type: {error}") from error
        _require_sound_classes(tables)
        _require_sound_datasets(tables)
        return tables


def _require_sound_classes(tables: SpaceTables) -> None:
    names_are_text = all(isinstance(name, str) for name in (*tables.class_names, *tables.datasets))
    if not 2 <= tables.num_classes <= MAX_CLASSES or not names_are_text:
        raise ConventionError(f"it needs 2 to {MAX_CLASSES:,} classes, and text for the names of classes and datasets")
    for classes in tables.larger_sets:
        if not _are_indices(classes, below=tables.num_classes) or len(set(classes)) < 2:
            raise ConventionError("each of its sets needs several of its classes")
    if not tables.larger_sets or tables.larger_sets[0] != tuple(range(tables.num_classes)):
        raise ConventionError("its first set must hold all of its classes")


def _require_sound_datasets(tables: SpaceTables) -> None:
    for name, dataset in tables.datasets.items():
        own_count = dataset.legend.num_classes
        if len(dataset.ids) != own_count or not _are_indices(dataset.ids, below=len(tables.sets)):
            raise ConventionError(f"{name!r} needs one of the space's ids for each of its classes")
        leads_to_own_classes = all(_are_indices(classes, below=own_count) for classes in dataset.back)
        if len(dataset.back) != tables.num_classes or not leads_to_own_classes:
            raise ConventionError(f"{name!r} needs a list of its own classes for each class of the space")


def _as_tuples(rows: Iterable[Iterable[int]]) -> tuple[ClassIndices, ...]:
    return tuple(map(tuple, rows))


def _are_indices(numbers: Sequence[object], below: int) -> bool:
    return all(type(number) is int and 0 <= number < below for number in numbers)
