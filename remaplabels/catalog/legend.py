"""What the values in a dataset's label files mean: ``Label``, ``Legend``, and the rules that make them sound."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Literal, TypedDict, get_args

from remaplabels.caching import cached_property
from remaplabels.catalog.saved_json import json_by_lines, require_format, with_tuples
from remaplabels.errors import ConventionError
from remaplabels.text import listed

if TYPE_CHECKING:
    from typing_extensions import Self

Stored = Literal["index", "grey", "red", "rgb", "index_or_rgb"]

FORMAT = 1
BACKGROUND = "background"
IGNORE = "ignore"
BYTE_IGNORE = 255  # It fits uint8, and most datasets use it.
TORCH_IGNORE = -100  # PyTorch's default serves where 255 is a class.
LISTS_OF_TEXT = ("aliases", "patterns", "classes", "back", "sources", "absent", "ignores")
MOST_RANGE_VALUES = 2**17  # in all the ``also`` ranges of one legend, as each value becomes an entry of a dict
BLACK = (0, 0, 0)
BRIGHTEST = 255  # of each channel of a colour
CLOSE_SPELLING = 0.7  # the least likeness, as difflib measures it, at which a name is suggested


def slug(name: str) -> str:
    """Drop the differences of letter case and separators from a name, as people type those in many ways."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def lookup_key(name: str) -> str:
    """Give what all spellings of a convention or a class order have in common, as do "nnU-Net" and "nnunet"."""
    return slug(name).replace("_", "")


def as_names(given: str | Iterable[str]) -> tuple[str, ...]:
    """Take one name or several, and give a tuple."""
    if isinstance(given, str):
        return (given,)
    return tuple(given)


def suggest(name: str, choices: Iterable[str]) -> str:
    """Write the sentence that follows a name which is none of the choices."""
    import difflib

    choices = list(choices)
    close = difflib.get_close_matches(slug(name), choices, n=3, cutoff=CLOSE_SPELLING)
    if close:
        return f"Did you mean {' or '.join(map(repr, close))}?"
    return f"Choose from {listed(choices, most=12)}."


def default_ignore_for(num_classes: int) -> int:
    """Choose the index of ignored pixels, where the user has not."""
    if num_classes <= BYTE_IGNORE:
        return BYTE_IGNORE
    return TORCH_IGNORE


@dataclass(frozen=True)
class Label:
    """One entry of a convention: a stored value or colour, its name, and the class that it is trained as.

    >>> import remaplabels as rl
    >>> labels = [
    ...     rl.Label("background", value=0, train_id=0),
    ...     rl.Label("lesion", value=2, train_id=1, also=((10, 19),)),
    ...     rl.Label("unsure", value=9, train_id=None),
    ... ]
    >>> rl.Convention("mine", labels).to_train()([0, 2, 15, 9]).tolist()
    [0, 1, 1, 255]

    A label is checked when a ``Convention`` is made of it. Of several labels with one name, the first is the one that
    is written to files.

    Args:
        name: What the dataset calls it.
        value: The number in the files, unless they hold only colours.
        train_id: Its class index. If this is left out or None, the label is ignored in training.
        color: Its RGB colour, in the files or for display.
        also: Inclusive ranges of values that mean the same, such as ``((10, 19),)``.
        means: The class of the vocabulary, or of another convention, that it is, if its name does not say. Several
            are joined as in ``"truck + bus"``.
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
        if self.color is not None:
            object.__setattr__(self, "color", tuple(self.color))
        object.__setattr__(self, "may_hold", as_names(self.may_hold))

    @property
    def values(self) -> list[int]:
        """Every stored value that means this label, with ``value`` before those in the ranges of ``also``."""
        values = []
        if self.value is not None:
            values.append(self.value)
        for low, high in self.also:
            values += [value for value in range(low, high + 1) if value != self.value]
        return values


class ClassOrder(TypedDict, total=False):
    """Another numbering of a legend's classes, as the file format stores it under ``orders``."""

    train_ids: Sequence[int | None]  # one for each label
    classes: Sequence[str]  # the name of each class, which may be left out


@dataclass(frozen=True, repr=False)
class Legend:
    """The data of a convention. Its fields are those of the file format, and ``Convention`` explains each."""

    name: str
    labels: Sequence[Label]
    title: str = ""
    aliases: tuple[str, ...] = ()
    family: str | None = None
    dims: int | None = None
    patterns: tuple[str, ...] = ()
    stored: Literal["index", "grey", "red", "rgb", "index_or_rgb"] = "index"
    bits: int | None = None
    jpeg: bool = False
    classes: tuple[str, ...] = ()
    back: tuple[str, ...] = ()
    regions: Mapping[str, tuple[int, ...]] = field(default_factory=dict, hash=False)
    region_values: Mapping[str, int] = field(default_factory=dict, hash=False)
    orders: Mapping[str, ClassOrder] = field(default_factory=dict, hash=False)
    pitfalls: str = ""
    disputed: str = ""
    sources: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    ignores: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", tuple(self.labels))
        for find_problem in _problem_in_fields, _problem_in_labels, _problem_in_classes:
            problem = find_problem(self)
            if problem is not None:
                raise ConventionError(f"convention {self.name!r}: {problem}")

    def __getstate__(self) -> dict[str, object]:
        """Only the fields, so that a pickle, and MONAI's cache key with it, does not depend on what has been cached."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {self.num_classes} classes>"

    @property
    def short_name(self) -> str:
        """The name that people usually type, which is the first alias, or ``name`` if there is none."""
        if self.aliases:
            return self.aliases[0]
        return self.name

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        """The name of each class index."""
        if self.classes:
            return self.classes
        first_names: dict[int, str] = {}
        for label in self.labels:
            if label.train_id is not None:
                first_names.setdefault(label.train_id, label.name)
        return tuple(first_names[index] for index in sorted(first_names))

    @property
    def num_classes(self) -> int:
        """How many classes there are, the background among them. Ignored labels do not count."""
        return len(self.class_names)

    @property
    def ignore_index(self) -> int | None:
        """What ``to_train`` gives ignored labels. It is 255, -100 where 255 is a class, or None if none is ignored."""
        if any(label.train_id is None for label in self.labels):
            return self.default_ignore
        return None

    @property
    def default_ignore(self) -> int:
        """What ``ignore_index`` would be if a label were ignored.

        :meta private:
        """
        return default_ignore_for(self.num_classes)

    @property
    def region_names(self) -> tuple[str, ...]:
        """The name of each channel that ``to_regions`` makes."""
        return tuple(self.regions)

    @cached_property
    def by_value(self) -> dict[int, Label]:
        """The label of each stored value. It is empty if the labels have only colours."""
        by_value = {}
        for label in self.labels:
            for value in label.values:
                by_value[value] = label
        return by_value

    @property
    def has_colors(self) -> bool:
        """Whether the dataset's files may hold colours."""
        return self.stored in ("rgb", "index_or_rgb")

    @property
    def binary(self) -> bool:
        """Whether the masks are black and white, so that 1 and 255 are two spellings of one foreground."""
        return self.by_value.keys() == {0, 1, 255} and self.by_value[1] is self.by_value[255]

    def named(self, name: str) -> Label | None:
        """Find a label by its name.

        >>> import remaplabels as rl
        >>> rl.get_convention("brats2021").named("Enhancing Tumor").value
        4

        Args:
            name: The label's name in any letter case, with space, ``-`` and ``_`` alike.

        Returns:
            The first label of that name, or None if there is none.
        """
        return self._by_name.get(slug(name))

    def members(self, train_id: int | None) -> list[Label]:
        """List the labels of the class ``train_id``, or the ignored labels if that is None.

        :meta private:
        """
        return self._members.get(train_id, [])

    def written_for(self, train_id: int | None) -> Label | None:
        """Find the label to write for the class ``train_id``, or for ignored pixels if that is None.

        It is the member that ``back`` names, or else the one with the name of its class, or else the only one.
        The result is None if that does not settle it.

        :meta private:
        """
        members = self.members(train_id)
        names = list(self.back)
        if train_id is not None:
            names.append(self.class_names[train_id])
            if len(members) == 1:
                names.append(members[0].name)
        for name in names:
            for label in members:
                if slug(label.name) == slug(name):
                    return label
        return None

    def with_class_order(self, class_order: str) -> Self:
        """Number the same labels by ``class_order``, which is a key of ``orders`` in any spelling.

        :meta private:
        """
        names = {lookup_key(name): name for name in self.orders}
        name = names.get(lookup_key(class_order))
        if name is None:
            advice = "It has only one."
            if self.orders:
                advice = suggest(class_order, self.orders)
            raise ConventionError(f"{self.name} has no class order {class_order!r}. {advice}")
        renumbered = zip(self.labels, self.orders[name]["train_ids"], strict=True)
        labels = tuple(replace(label, train_id=train_id) for label, train_id in renumbered)
        classes = tuple(self.orders[name].get("classes", ()))
        return replace(self, name=f"{self.name}:{name}", aliases=(), labels=labels, classes=classes, orders={})

    def to_json(self) -> str:
        """Give the text that ``to_file`` writes.

        >>> import remaplabels as rl
        >>> print(rl.Convention.from_names(["background", "shed"], name="yard").to_json())
        {
          "format": 1,
          "name": "yard",
          "stored": "index",
          "labels": [
            {"name": "background", "value": 0, "train_id": 0},
            {"name": "shed", "value": 1, "train_id": 1}
          ]
        }

        Returns:
            JSON with one line for each field and for each label.
        """
        fields = self.to_dict()
        labels = fields.pop("labels")
        return json_by_lines(fields, "labels", labels)

    def to_dict(self) -> dict[str, Any]:
        """Give the convention as plain data, to keep in a configuration or a checkpoint.

        >>> import remaplabels as rl
        >>> rl.get_convention("lits").to_dict()["labels"][1]
        {'name': 'liver', 'value': 1, 'train_id': 1}

        Returns:
            The fields of the file format, less those that are empty. ``from_dict`` reads them.
        """
        fields = {"format": FORMAT, **_filled_fields(self)}
        fields["labels"] = [_filled_fields(label) for label in self.labels]
        if self.regions:
            # They are saved as a list, because a tool that sorts the keys of a dict would reorder the channels.
            fields["regions"] = list(self.regions.items())
        return fields

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """Make a convention from plain data in the file format.

        >>> import remaplabels as rl
        >>> labels = [{"name": "water", "value": 7, "train_id": 0}, {"name": "cloud", "value": 9, "train_id": None}]
        >>> rl.Convention.from_dict({"format": 1, "name": "lakes", "labels": labels}).to_train()([7, 9]).tolist()
        [0, 255]

        Args:
            document: What ``to_dict`` gave, or the parsed JSON of a convention's file.

        Returns:
            The convention.

        Raises:
            ConventionError: If the format is not 1, a field is missing or unknown, or the labels are not sound.
        """
        fields = dict(document)
        require_format(fields.pop("format", None), FORMAT)
        try:
            fields["labels"] = [_label_from_dict(row) for row in fields["labels"]]
            fields["regions"] = dict(fields.get("regions", ()))
            return cls(**with_tuples(fields))
        except (TypeError, KeyError, AttributeError) as error:
            raise ConventionError(f"a field is missing, unknown or of the wrong type: {error}") from error

    @cached_property
    def _by_name(self) -> dict[str, Label]:
        return {slug(label.name): label for label in reversed(self.labels)}  # The first of each name is set last.

    @cached_property
    def _members(self) -> dict[int | None, list[Label]]:
        members: dict[int | None, list[Label]] = {}
        for label in self.labels:
            members.setdefault(label.train_id, []).append(label)
        return members


def _label_from_dict(row: Mapping[str, Any]) -> Label:
    train_id = row["train_id"]  # A file must state it, so that no class is ignored by an oversight.
    others = {key: with_tuples(value) for key, value in row.items() if key != "train_id"}
    return Label(train_id=train_id, **others)


def _filled_fields(record: Label | Legend) -> dict[str, Any]:
    """Give the fields to save: those that are not empty, and always ``train_id``."""
    filled = {}
    for declared in fields(record):
        value = getattr(record, declared.name)
        is_empty = value is False or value in (None, "", (), {})
        if declared.name == "train_id" or not is_empty:
            filled[declared.name] = value
    return filled


def _problem_in_fields(legend: Legend) -> str | None:
    if legend.stored not in get_args(Stored):
        return f"'stored' is {legend.stored!r}. {suggest(str(legend.stored), get_args(Stored))}"
    if not _is_list_of_text((legend.name, legend.title)):
        return "its name and title must be text"
    for name in LISTS_OF_TEXT:
        if not _is_list_of_text(getattr(legend, name)):
            return f"{name!r} must be a list of text"
    range_values = 0
    for label in legend.labels:
        range_values += sum(high - low for low, high in label.also)
    if range_values > MOST_RANGE_VALUES:
        return f"its ranges hold more than {MOST_RANGE_VALUES:,} values, which is the limit"
    return None


def _problem_in_labels(legend: Legend) -> str | None:
    owners: dict[object, Label] = {}
    for label in legend.labels:
        problem = _problem_in_label(label, legend)
        if problem is not None:
            return f"{label.name!r} {problem}"
        stored_as: list[object] = [*label.values]
        if legend.has_colors:
            stored_as.append(label.color)
        for stored in stored_as:
            owner = owners.setdefault(stored, label)
            if owner is not label:
                return f"{owner.name!r} and {label.name!r} are both stored as {stored}"
    return None


def _problem_in_label(label: Label, legend: Legend) -> str | None:
    """Say what is wrong with one label, in words that follow its name."""
    color = label.color or ()
    numbers = [number for number in (label.value, label.train_id, *color) if number is not None]
    if not isinstance(label.name, str) or any(type(number) is not int for number in numbers):
        return "needs text for its name and whole numbers for the rest"
    if not _is_list_of_text((label.means or "", label.part_of or "", *label.may_hold)):
        return "needs names of classes for means, part_of and may_hold"
    if color and not is_rgb(color):
        return f"has colour {color}, which is not three numbers in 0..255"
    if any(low > high for low, high in label.also):
        return "has a range in 'also' whose first value is above its last"
    lacks_value = label.value is None and legend.stored != "rgb"
    lacks_color = label.color is None and legend.has_colors
    if lacks_value or lacks_color:
        return "has no stored value or colour"
    if label.value is not None and not -(2**63) <= label.value < 2**63:
        return f"has value {label.value}, which does not fit 64 bits"
    return None


def _problem_in_classes(legend: Legend) -> str | None:
    train_ids = {label.train_id for label in legend.labels} - {None}
    if legend.classes and legend.classes[0] == BACKGROUND:
        train_ids.add(0)  # A background may have no label, where it only keeps the numbering of another dataset.
    if not train_ids or train_ids != set(range(legend.num_classes)):
        return f"train ids must run from 0 with no gap, one for each class, not {listed(sorted(map(str, train_ids)))}"
    for class_order in legend.orders.values():
        if len(class_order["train_ids"]) != len(legend.labels):
            return "each order needs one train id for each label"
    in_regions: set[int] = set()
    in_regions.update(*legend.regions.values())
    undeclared = in_regions - legend.by_value.keys()
    if undeclared:
        return f"its regions hold {listed(sorted(undeclared))}, which no label has"
    return None


def is_rgb(parts: Sequence[int]) -> bool:
    """Tell whether these are three numbers that each fit a byte."""
    return len(parts) == 3 and all(0 <= part <= BRIGHTEST for part in parts)


def _is_list_of_text(value: object) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(item, str) for item in value)
