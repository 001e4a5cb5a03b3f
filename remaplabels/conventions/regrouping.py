"""Legends that are derived from another: by keeping some classes, merging some, or declaring what they mean."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from remaplabels.catalog.legend import BACKGROUND, IGNORE, Label, Legend, as_names, slug, suggest
from remaplabels.catalog.vocabulary import term_of
from remaplabels.conventions.meanings import AtomIndex, Meaning, Reading, Role, fineness, read_alone
from remaplabels.errors import ConventionError
from remaplabels.text import listed

DROPPED = "dropped"  # the name of the labels whose class is not kept, and which are now ignored

AnyLegend = TypeVar("AnyLegend", bound=Legend)  # so that a convention gives a convention


@dataclass
class _NewClass:
    name: str
    members: list[int]  # the indices of the old classes that it is made of
    has_head: bool = True  # whether the first member can stand for all on the way back, as liver can for its tumour


def kept(legend: AnyLegend, names: Sequence[str], rest: str | None) -> AnyLegend:
    """Make the legend that ``Convention.keep`` describes."""
    reading = read_alone(legend)
    background_name = _spelling_of_background([*names, *legend.class_names])
    if not names:
        raise ConventionError("name the classes to keep. If they came from shared_with, the two datasets share none")
    allowed_rests = [None, IGNORE]
    if background_name is not None:
        allowed_rests.append(BACKGROUND)
    if rest not in allowed_rests:
        raise ConventionError('rest may be "ignore", or "background" if the dataset has one or it is among the names')

    names_by_slug = {slug(name): name for name in names if slug(name) != BACKGROUND}
    wanted = {name: _wanted_meaning(reading, name) for name in names_by_slug.values()}
    _refuse_synonyms(wanted)
    classes = _kept_classes(reading, wanted)
    if background_name is not None:
        others = _old_classes_outside(classes, legend)
        members = [index for index in others if reading.classes[index].role is Role.BACKGROUND]
        background = _NewClass(background_name, members, has_head=bool(members))
        if rest != IGNORE:
            background.members += _surely_none_of(list(wanted.values()), others, reading)
        classes.insert(0, background)
    return _regrouped(legend, classes, name=f"{legend.name}.keep")


def merged(legend: AnyLegend, groups: Mapping[str, str | Iterable[str]]) -> AnyLegend:
    """Make the legend that ``Convention.merge`` describes."""
    reading = read_alone(legend)
    members_of = {}
    for name, members in groups.items():
        members_of[name] = [_class_index(reading, member) for member in as_names(members)]
    new_names: dict[int, str] = {}
    for name, indices in members_of.items():
        new_names.update(dict.fromkeys(indices, name))
    has_repeats = len(new_names) != sum(map(len, members_of.values()))
    if has_repeats or not all(members_of.values()):
        raise ConventionError("each group needs a class, and no class may be in two")

    classes: dict[str, _NewClass] = {}
    for index, old_name in enumerate(legend.class_names):
        name = new_names.get(index, old_name)
        if name not in classes:
            classes[name] = _NewClass(name, members=list(members_of.get(name, [])))
        if index not in new_names:
            classes[name].members.append(index)
    return _regrouped(legend, list(classes.values()), name=f"{legend.name}.merge")


def related(legend: AnyLegend, means: Mapping[str, str], part_of: Mapping[str, str]) -> AnyLegend:
    """Make the legend that ``Convention.relate`` describes."""
    new_means = _by_label_slug(means, legend)
    new_part_of = _by_label_slug(part_of, legend)
    labels = []
    for label in legend.labels:
        key = slug(label.name)
        labels.append(
            replace(label, means=new_means.get(key, label.means), part_of=new_part_of.get(key, label.part_of))
        )
    result = replace(legend, labels=tuple(labels))
    read_alone(result)  # This raises if a class would be a part of itself.
    return result


def _by_label_slug(relations: Mapping[str, str], legend: Legend) -> dict[str, str]:
    for name in relations:
        if legend.named(name) is None:
            choices = suggest(name, [label.name for label in legend.labels])
            raise ConventionError(f"{legend.name} has no label {name!r}. {choices}")
    return {slug(name): other for name, other in relations.items()}


def _spelling_of_background(names: Iterable[str]) -> str | None:
    for name in names:
        if slug(name) == BACKGROUND:
            return name
    return None


def _class_index(reading: Reading, name: str) -> int:
    """Find the one class that has this name, in its legend or in the vocabulary."""
    index = reading.class_named(name)
    if index is not None:
        return index
    atoms = reading.vocabulary.atoms(name)
    alike = [index for index in reading.index.owning(atoms) if reading.classes[index].whole == atoms]
    if len(alike) != 1:
        raise _no_such_class(reading.legend, name)
    return alike[0]


def _wanted_meaning(reading: Reading, name: str) -> Meaning:
    """Give the meaning of a name to keep. If it is the vocabulary's, the dataset must label all of it."""
    meaning = reading.meaning_of(name)
    if reading.class_named(name) is not None:
        return meaning
    members = reading.classes_within(meaning)
    if not members:
        raise _no_such_class(reading.legend, name)
    if not reading.labels_all_of(meaning.whole, members):
        parts = listed([reading.classes[index].name for index in members])
        raise ConventionError(f"{reading.legend.name} labels only a part of {name!r}. Name what it has: {parts}")
    return meaning


def _refuse_synonyms(wanted: Mapping[str, Meaning]) -> None:
    """Refuse a name of the vocabulary beside the legend's own name for the same class."""
    own_names = {meaning.whole: name for name, meaning in wanted.items() if meaning.labels}
    for name, meaning in wanted.items():
        if not meaning.labels and meaning.whole in own_names:
            raise ConventionError(f"{name!r} and {own_names[meaning.whole]!r} are the same class: name it once")


def _kept_classes(reading: Reading, wanted: Mapping[str, Meaning]) -> list[_NewClass]:
    members_of: dict[str, list[int]] = {name: [] for name in wanted}
    for index, name in _new_names(reading, wanted).items():
        members_of[name].append(index)

    classes = []
    for name, members in members_of.items():
        if not members:
            raise ConventionError(f"the other names leave nothing of {name!r} in {reading.legend.name}: drop it")
        heads = [index for index in members if reading.classes[index].whole == wanted[name].whole]
        if len(heads) == 1:
            members.remove(heads[0])
            members.insert(0, heads[0])
        classes.append(_NewClass(name, members, has_head=len(heads) == 1 or len(members) == 1))
    return classes


def _new_names(reading: Reading, wanted: Mapping[str, Meaning]) -> dict[int, str]:
    """Send each old class to the wanted name that it has, or else to the finest that takes it in, if any does."""
    new_names: dict[int, str] = {}
    for name in wanted:
        index = reading.class_named(name)
        if index is not None:
            new_names.setdefault(index, name)
    for name in sorted(wanted, key=lambda name: fineness(wanted[name].whole, reading.vocabulary)):
        meaning = wanted[name]
        for index in reading.classes_within(meaning):
            # Two classes of a legend that mean the same are not parts of each other.
            is_twin = bool(meaning.labels) and reading.classes[index].whole == meaning.whole
            if not is_twin:
                new_names.setdefault(index, name)
    return new_names


def _old_classes_outside(classes: Iterable[_NewClass], legend: Legend) -> list[int]:
    left = set(range(legend.num_classes))
    for new_class in classes:
        left.difference_update(new_class.members)
    return sorted(left)


def _surely_none_of(wanted: Sequence[Meaning], indices: Iterable[int], reading: Reading) -> list[int]:
    """List those of these classes that can be called background. One that may be a wanted class is left out."""
    wanted_index = AtomIndex([replace(meaning, own=meaning.whole, maybe=meaning.disputed) for meaning in wanted])
    wanted_wholes = {meaning.whole for meaning in wanted}
    found = []
    for index in indices:
        other = reading.classes[index]
        if other.role is not Role.THING:
            continue
        is_twin = other.whole in wanted_wholes  # It means the same as a wanted class, yet the legend tells them apart.
        may_be_wanted = bool(wanted_index.owning(other.own) or wanted_index.claiming(other.own))
        if is_twin or not may_be_wanted:
            found.append(index)
    return found


def _regrouped(legend: AnyLegend, classes: Sequence[_NewClass], name: str) -> AnyLegend:
    """Make a legend with these classes. The labels of any other old class are ignored."""
    labels: list[Label] = []
    for train_id, new_class in enumerate(classes):
        labels += _labels_of(new_class, train_id, legend)
    dropped = set(_old_classes_outside(classes, legend))
    for label in legend.labels:
        if label.train_id is None:
            labels.append(label)
        elif label.train_id in dropped:
            labels.append(_renamed(label, DROPPED, train_id=None))

    back: tuple[str, ...] = ()
    ignored_label = legend.written_for(None)
    if ignored_label is not None:
        back = (ignored_label.name,)
    regions = _surviving_regions(legend, classes)
    return replace(
        legend,
        name=name,
        aliases=(),
        labels=tuple(labels),
        classes=tuple(new_class.name for new_class in classes),
        back=back,
        orders={},
        regions=regions,
        region_values={region: value for region, value in legend.region_values.items() if region in regions},
    )


def _labels_of(new_class: _NewClass, train_id: int, legend: Legend) -> list[Label]:
    """Give the labels of a new class. If one can be written for all, it comes first, and all take the class's name."""
    labels = []
    for index in new_class.members:
        labels += legend.members(index)
    written = None
    if labels and new_class.has_head:
        written = legend.written_for(new_class.members[0])
    if written is None:
        return [replace(label, train_id=train_id) for label in labels]
    others = [label for label in labels if label is not written]
    return [_renamed(label, new_class.name, train_id) for label in (written, *others)]


def _renamed(label: Label, name: str, train_id: int | None) -> Label:
    """Give a label a new name and class. It keeps its meaning, whatever it is now called."""
    means = label.means
    if slug(name) != slug(label.name):
        means = term_of(label)
    return replace(label, name=name, train_id=train_id, means=means)


def _surviving_regions(legend: Legend, classes: Sequence[_NewClass]) -> dict[str, tuple[int, ...]]:
    """Find the regions that are made of whole new classes, and that have lost none to the background."""
    new_indices: dict[int | None, int] = {}
    for new_index, new_class in enumerate(classes):
        new_indices.update(dict.fromkeys(new_class.members, new_index))

    surviving = {}
    for name, values in legend.regions.items():
        old_indices = {legend.by_value[value].train_id for value in values} - {None}
        if not old_indices or not old_indices <= new_indices.keys():
            continue
        touched_indices = {new_indices[index] for index in old_indices}
        touched = [classes[index] for index in touched_indices]
        is_of_whole_classes = sum(len(new_class.members) for new_class in touched) == len(old_indices)
        if is_of_whole_classes and not any(map(_is_made_up_background, touched)):
            surviving[name] = values
    return surviving


def _is_made_up_background(new_class: _NewClass) -> bool:
    """Tell whether it is a background that the dataset lacked, which ``keep`` made of the classes that were left."""
    return slug(new_class.name) == BACKGROUND and not new_class.has_head


def _no_such_class(legend: Legend, name: str) -> ConventionError:
    choices = suggest(name, legend.class_names)
    if legend.named(name) is None:
        return ConventionError(f"{legend.name} has no class {name!r}. {choices}")
    return ConventionError(f"{name!r} is no class of its own in {legend.name}. {choices}")
