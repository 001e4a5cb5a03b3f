"""Comparing the names that a label file gives its values with those of a legend."""

from __future__ import annotations

import enum
import functools
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from remaplabels.catalog.legend import BLACK, IGNORE, Label, Legend, slug
from remaplabels.catalog.named_values import JOINED, NamedValue
from remaplabels.dtypes import Array

# What tools call a class until a person names it.
PLACEHOLDER = re.compile(
    r"(new_)?(segment(ation)?|label|class|category|value|region|roi|object|mask)(_?\d+)*|color_[0-9a-f]{6}|\W*"
)
BACKGROUND_NAMES = {"background", "bg", "clear_label", "none"}
UNKNOWN_NAMES = {"unknown", "unclassified", "unlabeled", "unlabelled", "void", "ignore", "ignored", "nodata", "no_data"}
CATCH_ALL_NAMES = {"foreground", "dropped"}  # A label with such a name stands for whatever was drawn.
TRAINING_SPLIT = "train"  # In a path it names the split, although street scenes have such a class.
FOREGROUND_VALUES = 1, 255  # of a file that holds one class

# For each stored value or colour, the names that it answers to, its own first. It is plain data, which a step can save.
DeclaredNames = Mapping[int, Sequence[str]]
# For the key of each of those names, the values that answer to it.
ValuesByName = Mapping[str, Sequence[int]]


class Verdict(enum.Enum):
    MOVED = enum.auto()  # The legend has that name, at another value.
    DIFFERENT = enum.auto()  # The legend lacks the name, and has an unrelated one at that value.
    UNCONFIRMED = enum.auto()  # The legend lacks the name, but says nothing against it.


class Disagreement(NamedTuple):
    """A name in a file that is not the legend's name for its value."""

    named: NamedValue
    verdict: Verdict
    declared: str | None  # the legend's name for that value, if it has the value
    belongs_at: int | None  # the legend's value for that name, if it has the name

    @property
    def contradicts(self) -> bool:
        return self.verdict is not Verdict.UNCONFIRMED


def name_key(name: str) -> str:
    """Give a key that is equal for class names that match.

    It goes further than ``slug``, as file systems spell accents in two ways, and LabelMe underscores its own names.

    >>> name_key("Hedge-Row"), name_key("_background_")
    ('hedge_row', 'background')
    """
    return slug(unicodedata.normalize("NFC", name)).strip("_")


def is_placeholder(name: str) -> bool:
    """Tell whether a tool made this name up.

    >>> is_placeholder("Segment_1"), is_placeholder("Label 12"), is_placeholder("rib_1")
    (True, True, False)
    """
    return PLACEHOLDER.fullmatch(name_key(name)) is not None


def means_nothing(name: str) -> bool:
    """Tell whether this is a word for where no class was drawn."""
    key = name_key(name)
    return key in BACKGROUND_NAMES or key in UNKNOWN_NAMES


def names_of(label: Label, legend: Legend) -> list[str]:
    """List a label's own name, and then what related datasets call it and what its class is called."""
    names = [label.name]
    if label.means is not None:
        names.append(label.means)
    if label.train_id is not None:
        names.append(legend.class_names[label.train_id])
    return list(dict.fromkeys(names))


def declared_names(legend: Legend) -> dict[int, list[str]]:
    """Give the names of each stored value or, if the legend stores only colours, of each colour's key."""
    if legend.stored == "rgb":
        return {_color_key(label.color or BLACK): names_of(label, legend) for label in legend.labels}
    return {value: names_of(label, legend) for value, label in legend.by_value.items()}


def by_palette_index(by_color: DeclaredNames, palette: Array | None) -> DeclaredNames:
    """Turn the names of colours into those of the indices that one file's palette gives them."""
    if palette is None:
        return {}
    keys = map(_color_key, palette[:, :3].tolist())
    return {index: by_color[key] for index, key in enumerate(keys) if key in by_color}


def _color_key(color: Sequence[int]) -> int:
    return int.from_bytes(bytes(color), "big")


def compare_names(
    named: Iterable[NamedValue], legend: Legend | DeclaredNames, palette: Array | None = None
) -> list[Disagreement]:
    """Find where a file's names do not agree with a legend. A name such as ``Segment_1`` counts only if that has it.

    >>> (found,) = compare_names([NamedValue(1, "Left-Lung")], {1: ["right lung"], 2: ["left lung"]})
    >>> found.verdict.name, found.declared, found.belongs_at
    ('MOVED', 'right lung', 2)

    Args:
        named: The file's ``named_values``.
        legend: A legend, or its names by value.
        palette: The file's palette, through which its values are compared with a legend of colours.
    """
    declared: DeclaredNames
    if not isinstance(legend, Legend):
        declared = legend
    elif legend.stored == "rgb":
        declared = by_palette_index(declared_names(legend), palette)
    else:
        declared = declared_names(legend)
    if not declared:
        return []
    values_by_name: dict[str, list[int]] = {}
    for value, names in declared.items():
        for key in dict.fromkeys(map(name_key, names)):
            values_by_name.setdefault(key, []).append(value)
    disagreements = []
    for named_value in named:
        disagreement = _disagreement(named_value, declared.get(named_value.value, ()), values_by_name)
        if disagreement is not None:
            disagreements.append(disagreement)
    return disagreements


def _disagreement(named: NamedValue, declared: Sequence[str], values_by_name: ValuesByName) -> Disagreement | None:
    """Judge one name in a file. ``declared`` has the legend's names for the same value."""
    keys = [name_key(name) for name in (named.name, *named.name.split(JOINED))]
    if any(name_key(name) in keys for name in declared):
        return None
    own_name = None
    if declared:
        own_name = declared[0]
    if means_nothing(named.name) and (own_name is None or means_nothing(own_name)):
        return None

    belongs_at = _value_with_key(keys, values_by_name)
    if belongs_at is None and not any(_words_of(name) == _words_of(named.name) for name in declared):
        belongs_at = _value_with_words(_words_of(named.name), values_by_name)
    if belongs_at is not None:
        verdict = Verdict.MOVED
    elif is_placeholder(named.name) or named.name.isdecimal():
        return None
    elif _may_be_called(named.name, declared, values_by_name):
        verdict = Verdict.UNCONFIRMED
    else:
        verdict = Verdict.DIFFERENT
    return Disagreement(named, verdict, declared=own_name, belongs_at=belongs_at)


def _value_with_key(keys: Iterable[str], values_by_name: ValuesByName) -> int | None:
    for key in keys:
        if key in values_by_name:
            return values_by_name[key][0]
    return None


def _value_with_words(words: frozenset[str], values_by_name: ValuesByName) -> int | None:
    """Find the value whose name has these words, in any order."""
    for key, values in values_by_name.items():
        if _words_of(key) == words:
            return values[0]
    return None


def _may_be_called(name: str, declared: Sequence[str], values_by_name: ValuesByName) -> bool:
    """Tell whether a value with these declared names could fairly have this other name."""
    if not declared or _takes_any_name(declared[0], values_by_name):
        return True
    return any(_is_wording_of(name, declared_name) for declared_name in declared)


def _takes_any_name(declared_name: str, values_by_name: ValuesByName) -> bool:
    """Tell whether a legend's name says nothing about what was drawn.

    That is also so if several values have it, as ``keep`` or ``merge`` has then taken their own names away.
    """
    key = name_key(declared_name)
    if is_placeholder(declared_name) or key.isdecimal():
        return True
    if key in UNKNOWN_NAMES or key in CATCH_ALL_NAMES:
        return True
    return len(values_by_name[key]) > 1


def _is_wording_of(first: str, second: str) -> bool:
    """Tell whether one has all the words of the other, as "Kidney, left" has those of "left_kidney" and of "kidney"."""
    first_words = _words_of(first)
    second_words = _words_of(second)
    return first_words <= second_words or second_words <= first_words


@functools.lru_cache(maxsize=4096)
def _words_of(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W_]+", name_key(name)))


def names_in_path(path: str) -> list[str]:
    """List what a file may be called after: each ending of its name, the longest first, and then its folder.

    >>> names_in_path("shed/case1_left_lung.nii.gz")
    ['case1_left_lung', 'left_lung', 'lung', 'shed']
    """
    folder, name = os.path.split(path)
    words = name_key(name.partition(".")[0]).split("_")
    endings = ["_".join(words[start:]) for start in range(len(words))]
    endings.append(name_key(os.path.basename(folder)))
    return endings


def named_by_path(path: str, is_class: Callable[[str], bool], values: Callable[[], Array]) -> list[NamedValue]:
    """Name the foreground of a binary file that is called after a class. For any other file the list is empty.

    Args:
        path: The file's path.
        is_class: Tells whether a name is that of a class.
        values: Gives the file's distinct values. That is slow, so it is called only if the path names a class.
    """
    for name in names_in_path(path):
        if name != TRAINING_SPLIT and is_class(name):
            break
    else:
        return []
    if means_nothing(name) or is_placeholder(name) or name.isdecimal():
        return []
    held = values().tolist()
    for foreground in FOREGROUND_VALUES:
        if held == [0, foreground]:
            return [NamedValue(foreground, name)]
    return []


class NameFinder:
    """Finds the label that a name stands for in a legend. Nothing is matched by similar spelling."""

    def __init__(self, legend: Legend) -> None:
        self.legend = legend
        by_own_name: dict[str, list[Label]] = {}
        by_other_name: dict[str, list[Label]] = {}
        for label in legend.labels:
            own_name, *other_names = names_of(label, legend)
            by_own_name.setdefault(name_key(own_name), []).append(label)
            for name in other_names:
                by_other_name.setdefault(name_key(name), []).append(label)
        self._labels = {**by_other_name, **by_own_name}  # If some label has a name as its own, no other answers to it.

    def __contains__(self, name: str) -> bool:
        return bool(self.candidates(name))

    def candidates(self, name: str) -> list[Label]:
        """List one label for each class that has this name. If it can, it is the one that is written for the class."""
        key = name_key(name)
        if key == IGNORE and key not in self._labels:
            ignored_label = self.legend.written_for(None)
            if ignored_label is not None:
                return [ignored_label]
        by_class: dict[int | None, Label] = {}
        for label in self._labels.get(key, ()):
            if label.train_id not in by_class or label is self.legend.written_for(label.train_id):
                by_class[label.train_id] = label
        return list(by_class.values())

    def for_unclaimed(self) -> Label | None:
        """Find the label of a pixel in which no class was drawn: the background or, failing that, an ignored one."""
        for name in sorted(BACKGROUND_NAMES):
            if name in self:
                return self.candidates(name)[0]
        zero = self.legend.by_value.get(0)
        if zero is not None and means_nothing(zero.name):
            return zero
        for label in self.legend.labels:
            if label.color == BLACK and means_nothing(label.name):
                return label
        return self.legend.written_for(None)
