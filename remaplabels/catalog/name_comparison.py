"""Comparing the names that a file gives its values with those of a table."""

from __future__ import annotations

import enum
import functools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from remaplabels.catalog.legend import Label, Legend, slug
from remaplabels.catalog.named_values import JOINED, NamedValue
from remaplabels.dtypes import Array

# What tools call a class until a person names it.
PLACEHOLDER = re.compile(
    r"(new_)?(segment(ation)?|label|class|category|value|region|roi|object|mask)(_?\d+)*|color_[0-9a-f]{6}|\W*"
)
BACKGROUND_NAMES = {"background", "bg", "clear_label", "none"}
UNKNOWN_NAMES = {"unknown", "unclassified", "unlabeled", "unlabelled", "void", "ignore", "ignored", "nodata", "no_data"}
SPLIT = "train"  # in a path, which is also a class of street scenes
FOREGROUNDS = 1, 255  # of a file for one class
CATCH_ALL_NAMES = {"foreground", "dropped"}  # of a table's label that stands for whatever was drawn

# For each stored value or colour, the names that it answers to, its own first. It is plain data, which a step can save.
DeclaredNames = Mapping[int, Sequence[str]]


class Verdict(enum.Enum):
    MOVED = enum.auto()  # the table has that name, at another value
    DIFFERENT = enum.auto()  # the table lacks the name, and has an unrelated one at that value
    UNCONFIRMED = enum.auto()  # the table lacks the name, but says nothing against it


class Disagreement(NamedTuple):
    named: NamedValue
    verdict: Verdict
    declared: str | None  # the table's name for that value, if it has the value
    belongs_at: int | None  # the table's value for that name, if it has the name

    @property
    def contradicts(self) -> bool:
        return self.verdict is not Verdict.UNCONFIRMED


def name_key(name: str) -> str:
    """Equal for names that match. File systems spell accents in two ways, and LabelMe underscores its own names.

    >>> name_key("Hedge-Row"), name_key("_background_")
    ('hedge_row', 'background')
    """
    return slug(unicodedata.normalize("NFC", name)).strip("_")


def is_placeholder(name: str) -> bool:
    """
    >>> is_placeholder("Segment_1"), is_placeholder("Label 12"), is_placeholder("rib_1")
    (True, True, False)
    """
    return PLACEHOLDER.fullmatch(name_key(name)) is not None


def means_nothing(name: str) -> bool:
    """Whether it is a word for where no class was drawn."""
    return name_key(name) in BACKGROUND_NAMES or name_key(name) in UNKNOWN_NAMES


def names_of(label: Label, legend: Legend) -> list[str]:
    """Its own name, and then what related datasets call it and what its class is called."""
    class_name = None if label.train_id is None else legend.class_names[label.train_id]
    return list(dict.fromkeys(name for name in (label.name, label.means, class_name) if name is not None))


def declared_names(legend: Legend) -> dict[int, list[str]]:
    if legend.stored == "rgb":
        return {_color_key(label.color or ()): names_of(label, legend) for label in legend.labels}
    return {value: names_of(label, legend) for value, label in legend.by_value.items()}


def by_palette_index(by_color: DeclaredNames, palette: Array | None) -> DeclaredNames:
    """The names of a table of colours, for the indices of one file."""
    keys = [] if palette is None else [_color_key(color) for color in palette[:, :3].tolist()]
    return {index: by_color[key] for index, key in enumerate(keys) if key in by_color}


def _color_key(color: Sequence[int]) -> int:
    return int.from_bytes(bytes(color), "big")


def compare_names(
    named: Iterable[NamedValue], table: Legend | DeclaredNames, palette: Array | None = None
) -> list[Disagreement]:
    """Where a file's names do not agree with a table. One such as ``Segment_1`` counts only if the table has it.

    >>> (found,) = compare_names([NamedValue(1, "Left-Lung")], {1: ["right lung"], 2: ["left lung"]})
    >>> found.verdict.name, found.declared, found.belongs_at
    ('MOVED', 'right lung', 2)

    Args:
        named: The file's ``named_values``.
        table: A convention, or its names by value.
        palette: The file's, through which its values are compared with a convention of colours.
    """
    declared = declared_names(table) if isinstance(table, Legend) else table
    if isinstance(table, Legend) and table.stored == "rgb":
        declared = by_palette_index(declared, palette)
    if not declared:
        return []
    values_of: dict[str, list[int]] = {}
    for value, names in declared.items():
        for key in dict.fromkeys(map(name_key, names)):
            values_of.setdefault(key, []).append(value)
    found = (_disagreement(one, declared, values_of) for one in named)
    return [disagreement for disagreement in found if disagreement is not None]


def _disagreement(named: NamedValue, declared: DeclaredNames, values_of: dict[str, list[int]]) -> Disagreement | None:
    keys = [name_key(name) for name in (named.name, *named.name.split(JOINED))]
    names = declared.get(named.value, ())
    if any(name_key(name) in keys for name in names):
        return None
    own = names[0] if names else None
    if means_nothing(named.name) and (own is None or means_nothing(own)):
        return None

    belongs_at = next((values_of[key][0] for key in keys if key in values_of), None)
    if belongs_at is None and not any(_words_of(name) == _words_of(named.name) for name in names):
        belongs_at = next(
            (values[0] for key, values in values_of.items() if _words_of(key) == _words_of(named.name)), None
        )
    if belongs_at is not None:
        verdict = Verdict.MOVED
    elif is_placeholder(named.name) or named.name.isdecimal():
        return None
    elif own is None or _takes_any_name(own, values_of) or any(_is_wording_of(named.name, name) for name in names):
        verdict = Verdict.UNCONFIRMED
    else:
        verdict = Verdict.DIFFERENT
    return Disagreement(named, verdict, own, belongs_at)


def _takes_any_name(name: str, values_of: dict[str, list[int]]) -> bool:
    """Whether a table's name is none, or is that of several values, whose own names ``keep`` or ``merge`` took away."""
    key = name_key(name)
    if is_placeholder(name) or key.isdecimal() or key in UNKNOWN_NAMES or key in CATCH_ALL_NAMES:
        return True
    return len(values_of[key]) > 1


def _is_wording_of(first: str, second: str) -> bool:
    """Whether one has all the words of the other, as "Kidney, left" has those of "left_kidney" and of "kidney"."""
    one, other = _words_of(first), _words_of(second)
    return one <= other or other <= one


@functools.lru_cache(maxsize=4096)
def _words_of(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", name_key(name)))


def names_in_path(path: str) -> list[str]:
    """What a file may be called after: each ending of its name, the longest first, and then its folder.

    >>> names_in_path("shed/case1_left_lung.nii.gz")
    ['case1_left_lung', 'left_lung', 'lung', 'shed']
    """
    folder, name = os.path.split(path)
    words = name_key(name.partition(".")[0]).split("_")
    return [*("_".join(words[start:]) for start in range(len(words))), name_key(os.path.basename(folder))]


def named_by_path(path: str, is_class: Callable[[str], bool], values: Callable[[], Array]) -> list[NamedValue]:
    """A binary file that is called after a class says that its foreground is that class.

    ``values`` gives its distinct values, and is called only for such a name.
    """
    name = next((name for name in names_in_path(path) if name != SPLIT and is_class(name)), None)
    if name is None or means_nothing(name) or is_placeholder(name) or name.isdecimal():
        return []
    held = values().tolist()
    return [NamedValue(foreground, name) for foreground in FOREGROUNDS if held == [0, foreground]]


class NameFinder:
    """Finds the label that a name stands for in a table. Nothing is matched by similar spelling."""

    def __init__(self, legend: Legend) -> None:
        self.legend = legend
        own: dict[str, list[Label]] = {}
        other: dict[str, list[Label]] = {}
        for label in legend.labels:
            own.setdefault(name_key(label.name), []).append(label)
            for name in names_of(label, legend)[1:]:
                other.setdefault(name_key(name), []).append(label)
        self._labels = other | own

    def __contains__(self, name: str) -> bool:
        return bool(self.candidates(name))

    def candidates(self, name: str) -> list[Label]:
        """One label for each class that has this name: the one that is written for it."""
        labels = self._labels.get(name_key(name), [])
        if not labels and name_key(name) == "ignore":
            return list(filter(None, [self.legend.written_for(None)]))
        by_class: dict[int | None, Label] = {}
        for label in labels:
            if label.train_id not in by_class or label is self.legend.written_for(label.train_id):
                by_class[label.train_id] = label
        return list(by_class.values())

    def for_unclaimed(self) -> Label | None:
        """The label of a pixel in which no class was drawn: the background or, failing that, an ignored one."""
        for name in sorted(BACKGROUND_NAMES):
            if name in self:
                return self.candidates(name)[0]
        zero = self.legend.by_value.get(0)
        if zero is not None and means_nothing(zero.name):
            return zero
        black = (label for label in self.legend.labels if label.color == (0, 0, 0) and means_nothing(label.name))
        return next(black, self.legend.written_for(None))
