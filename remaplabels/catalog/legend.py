"""What the values in a dataset's label files mean, and the JSON format that stores it."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from remaplabels.caching import cached_property
from remaplabels.errors import ConventionError
from remaplabels.text import listed

FORMAT = 1
STORED = ("index", "grey", "red", "rgb", "index_or_rgb")
LISTS_OF_TEXT = ("aliases", "patterns", "classes", "back", "sources", "absent", "ignores")
BACKGROUND, IGNORE = "background", "ignore"
MAX_ALIASES = 2**17  # values in all the ``also`` ranges of one table
L = TypeVar("L", bound="Legend")


def slug(name: str) -> str:
    """A name less its letter case and separators, which people type in many ways."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def as_names(given: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    return (given,) if isinstance(given, str) else tuple(given)


def suggest(name: str, choices: Iterable[str]) -> str:
    import difflib

    choices = list(choices)
    close = difflib.get_close_matches(slug(name), choices, n=3, cutoff=0.7)
    return f"Did you mean {' or '.join(map(repr, close))}?" if close else f"Choose from {listed(choices, 12)}."


@dataclass(frozen=True)
class Label:
    """One stored value or colour. Of several labels with one name, the first is the one that is written.

    Args:
        name: What the dataset calls it.
        value: The number in the files, unless they hold only colours.
        train_id: Its class index, or None if it is ignored in training.
        color: Its RGB colour, in the files or for display.
        also: Inclusive ranges of values that mean the same.
        means: The class of the vocabulary, or of another table, that it is, if its name does not say. Several are
            joined as in ``"truck + bus"``.
        part_of: The class of which it is a part or a kind.
        may_hold: Classes that its pixels may be as well. ``"background"`` stands for all that the dataset does not
            label.
    """

    name: str
    value: int | None = None
    train_id: int | None = None
    color: tuple[int, int, int] | None = None
    also: tuple[tuple[int, int], ...] = ()
    means: str | None = None
    part_of: str | None = None
    may_hold: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "color", None if self.color is None else tuple(self.color))
        object.__setattr__(self, "may_hold", as_names(self.may_hold))

    @property
    def values(self) -> list[int]:
        others = [value for low, high in self.also for value in range(low, high + 1) if value != self.value]
        return others if self.value is None else [self.value, *others]


@dataclass(frozen=True, repr=False)
class Legend:
    """The fields are those of the file format, which docs/conventions.md describes."""

    name: str
    labels: tuple[Label, ...]
    title: str = ""
    aliases: tuple[str, ...] = ()
    family: str | None = None
    dims: int | None = None
    patterns: tuple[str, ...] = ()
    stored: str = "index"
    bits: int | None = None
    jpeg: bool = False
    classes: tuple[str, ...] = ()
    back: tuple[str, ...] = ()
    regions: Mapping[str, tuple[int, ...]] = field(default_factory=dict, hash=False)
    region_values: Mapping[str, int] = field(default_factory=dict, hash=False)
    orders: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, hash=False)
    pitfalls: str = ""
    disputed: str = ""
    sources: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    ignores: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", tuple(self.labels))
        if problem := self._problem():
            raise ConventionError(f"convention {self.name!r}: {problem}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {self.num_classes} classes>"

    @property
    def short_name(self) -> str:
        return self.aliases[0] if self.aliases else self.name

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        """The name of each class index."""
        names = {label.train_id: label.name for label in reversed(self.labels) if label.train_id is not None}
        return self.classes or tuple(names[index] for index in sorted(names))

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def ignore_index(self) -> int | None:
        """255, or -100 where 255 is a class. None if no label is ignored."""
        return self.default_ignore if any(label.train_id is None for label in self.labels) else None

    @property
    def default_ignore(self) -> int:
        return 255 if self.num_classes <= 255 else -100

    @property
    def region_names(self) -> tuple[str, ...]:
        return tuple(self.regions)

    @cached_property
    def by_value(self) -> dict[int, Label]:
        return {value: label for label in self.labels for value in label.values}

    @property
    def has_colors(self) -> bool:
        """Whether its files may hold colours."""
        return self.stored.endswith("rgb")

    @property
    def binary(self) -> bool:
        """Whether 1 and 255 are two spellings of one foreground."""
        return self.by_value.keys() == {0, 1, 255} and self.by_value[1] is self.by_value[255]

    def named(self, name: str) -> Label | None:
        return self._by_name.get(slug(name))

    def meaning(self, name: str) -> Label | None:
        """The one label whose ``means`` is this name."""
        alike = self._by_meaning.get(slug(name), [])
        return alike[0] if len({label.name for label in alike}) == 1 else None

    @cached_property
    def _by_meaning(self) -> dict[str | None, list[Label]]:
        return _grouped(self.labels, lambda label: label.means)

    @cached_property
    def _by_name(self) -> dict[str, Label]:
        return {slug(label.name): label for label in reversed(self.labels)}

    def written_for(self, train_id: int | None) -> Label | None:
        """The label declared to stand for a class, or for ignore, on the way back."""
        members = self.members(train_id)
        names = list(self.back)
        if train_id is not None:
            names += [self.class_names[train_id]] + [label.name for label in members if len(members) == 1]
        return next((label for name in names for label in members if slug(label.name) == slug(name)), None)

    def members(self, train_id: int | None) -> list[Label]:
        """The labels of a class, or the ignored ones."""
        return self._members.get(train_id, [])

    @cached_property
    def _members(self) -> dict[int | None, list[Label]]:
        return _grouped(self.labels, lambda label: label.train_id)

    def with_class_order(self: L, order: str) -> L:
        """The same labels under a rival class order."""
        orders = {slug(name).replace("_", ""): name for name in self.orders}
        if (name := orders.get(slug(order).replace("_", ""))) is None:
            choices = suggest(order, self.orders) if self.orders else "It has only one."
            raise ConventionError(f"{self.name} has no class order {order!r}. {choices}")
        train_ids, classes = self.orders[name]["train_ids"], tuple(self.orders[name].get("classes", ()))
        labels = tuple(replace(label, train_id=i) for label, i in zip(self.labels, train_ids, strict=True))
        return replace(self, name=f"{self.name}:{name}", aliases=(), labels=labels, classes=classes, orders={})

    def to_json(self) -> str:
        """One line for each field and for each label."""
        fields = self.to_dict()
        rows = ",\n".join(f"    {json.dumps(label)}" for label in fields.pop("labels"))
        lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items()]
        return "{\n" + ",\n".join([*lines, f'  "labels": [\n{rows}\n  ]']) + "\n}\n"

    def to_dict(self) -> dict[str, Any]:
        """The fields of the file format, less those that have their default."""
        fields = {"format": FORMAT, **_changed_fields(self)}
        fields["labels"] = [_changed_fields(label) for label in self.labels]
        if self.regions:  # a list, as tools that sort keys would reorder the channels
            fields["regions"] = list(self.regions.items())
        return fields

    @classmethod
    def from_dict(cls: type[L], document: Mapping[str, Any]) -> L:
        fields = dict(document)
        if (version := fields.pop("format", None)) != FORMAT:
            raise ConventionError(f"it has format {version!r}, and this release reads {FORMAT}: upgrade remaplabels")
        try:
            fields["labels"] = [Label(**_tuples(row) | {"train_id": row["train_id"]}) for row in fields["labels"]]
            fields["regions"] = dict(fields.get("regions", ()))
            return cls(**_tuples(fields))
        except (TypeError, KeyError, AttributeError) as error:
            raise ConventionError(f"a field is missing, unknown or of the wrong type: {error}") from error

    def _problem(self) -> str | None:
        if self.stored not in STORED:
            return f"'stored' is {self.stored!r}. {suggest(str(self.stored), STORED)}"
        if not _is_list_of_text((self.name, self.title)):
            return "its name and title must be text"
        for name in LISTS_OF_TEXT:
            if not _is_list_of_text(getattr(self, name)):
                return f"{name!r} must be a list of text"
        if sum(high - low for label in self.labels for low, high in label.also) > MAX_ALIASES:
            return f"its ranges hold more than {MAX_ALIASES:,} values, which is the limit"
        owners: dict[object, Label] = {}
        for label in self.labels:
            numbers = [label.value, label.train_id, *(label.color or ())]
            if not isinstance(label.name, str) or any(type(n) is not int for n in numbers if n is not None):
                return f"{label.name!r} needs text for its name and whole numbers for the rest"
            if not _is_list_of_text((label.means or "", label.part_of or "", *label.may_hold)):
                return f"{label.name!r} needs names of classes for means, part_of and may_hold"
            if label.color and (len(label.color) != 3 or not all(0 <= part <= 255 for part in label.color)):
                return f"{label.name!r} has colour {label.color}, which is not three numbers in 0..255"
            if (label.value is None and self.stored != "rgb") or (label.color is None and self.has_colors):
                return f"{label.name!r} has no stored value or colour"
            if label.value is not None and not -(2**63) <= label.value < 2**63:
                return f"{label.name!r} has value {label.value}, which does not fit 64 bits"
            for key in [*label.values, *([tuple(label.color or ())] if self.has_colors else [])]:
                if owners.setdefault(key, label) is not label:
                    return f"{owners[key].name!r} and {label.name!r} are both stored as {key}"
        used = {label.train_id for label in self.labels} - {None}
        if self.classes and self.classes[0] == BACKGROUND:
            used.add(0)  # it may have no label, where it only keeps the numbering of another dataset
        if not used or used != set(range(self.num_classes)):
            return f"train ids must run from 0 with no gap, one for each class, not {listed(sorted(map(str, used)))}"
        if any(len(order["train_ids"]) != len(self.labels) for order in self.orders.values()):
            return "each order needs one train id for each label"
        if strays := {value for region in self.regions.values() for value in region} - self.by_value.keys():
            return f"its regions hold {listed(sorted(strays))}, which no label has"
        return None


def _is_list_of_text(value: object) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(item, str) for item in value)


def _grouped(labels: Iterable[Label], key: Callable[[Label], Any]) -> dict[Any, list[Label]]:
    groups: dict[Any, list[Label]] = {}
    for label in labels:
        groups.setdefault(key(label), []).append(label)
    return groups


def _changed_fields(item: Any) -> dict[str, Any]:
    values = {f.name: getattr(item, f.name) for f in dataclasses.fields(item)}
    return {k: v for k, v in values.items() if k == "train_id" or not (v is False or v in (None, "", (), {}))}


def _tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tuples(item) for key, item in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
