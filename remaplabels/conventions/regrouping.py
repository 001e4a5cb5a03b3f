"""Tables with fewer classes: some of another's, or joined ones."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from remaplabels.catalog.legend import BACKGROUND, IGNORE, L, Label, Legend, as_names, slug, suggest
from remaplabels.catalog.vocabulary import Atoms
from remaplabels.conventions.meanings import Index, Meaning, Reading, Role, fineness, read_together, term_of
from remaplabels.errors import ConventionError
from remaplabels.text import listed

DROPPED = "dropped"


@dataclass
class _Group:
    """The old classes of one new class."""

    name: str
    members: list[int]
    has_head: bool = True  # whether the first can stand for all on the way back, as liver can for its tumour


def kept(legend: L, names: Sequence[str], rest: str | None) -> L:
    """See ``Convention.keep``."""
    (reading,) = read_together(legend)
    wanted = list({slug(name): name for name in names if slug(name) != BACKGROUND}.values())
    background = next((name for name in (*names, *legend.class_names) if slug(name) == BACKGROUND), None)
    if not names:
        raise ConventionError("name the classes to keep. If they came from shared_with, the two datasets share none")
    if rest not in (None, IGNORE) and (rest != BACKGROUND or background is None):
        raise ConventionError('rest may be "ignore", or "background" if the dataset has one or it is among the names')
    meanings = [_wanted_meaning(reading, name) for name in wanted]
    _refuse_synonyms(wanted, meanings)
    groups = _groups_of(reading, wanted, meanings)
    if background is not None:
        taken = {index for group in groups for index in group.members}
        others = [index for index in range(legend.num_classes) if index not in taken]
        members = [index for index in others if reading.classes[index].role is Role.BACKGROUND]
        has_head = bool(members)
        if rest != IGNORE:
            members += _surely_none_of(meanings, others, reading)
        groups.insert(0, _Group(background, members, has_head))
    return _regrouped(legend, groups, "keep")


def merged(legend: L, groups: Mapping[str, str | Iterable[str]]) -> L:
    """See ``Convention.merge``."""
    (reading,) = read_together(legend)
    joined = {name: [class_index(reading, member) for member in as_names(members)] for name, members in groups.items()}
    owners = {index: name for name, members in joined.items() for index in members}
    if len(owners) != sum(map(len, joined.values())) or not all(joined.values()):
        raise ConventionError("each group needs a class, and no class may be in two")
    result: dict[str, _Group] = {}
    for index, old_name in enumerate(legend.class_names):
        name = owners.get(index, old_name)
        if name not in result:
            result[name] = _Group(name, list(joined.get(name, [])))
        if index not in owners:
            result[name].members.append(index)
    return _regrouped(legend, list(result.values()), "merge")


def related(legend: L, means: Mapping[str, str], part_of: Mapping[str, str]) -> L:
    """See ``Convention.relate``."""
    changes: dict[str, dict[str, str]] = {}
    for field, declared in ("means", means), ("part_of", part_of):
        for name, other in declared.items():
            if legend.named(name) is None:
                choices = suggest(name, (label.name for label in legend.labels))
                raise ConventionError(f"{legend.name} has no label {name!r}. {choices}")
            changes.setdefault(slug(name), {})[field] = other
    labels = []
    for label in legend.labels:
        new = changes.get(slug(label.name), {})
        labels.append(replace(label, means=new.get("means", label.means), part_of=new.get("part_of", label.part_of)))
    result = replace(legend, labels=tuple(labels))
    read_together(result)  # which refuses a class that is a part of itself
    return result


def class_index(reading: Reading, name: str) -> int:
    """Of the one class that has this name, in its table or in the vocabulary."""
    index = reading.class_named(name)
    if index is not None:
        return index
    atoms = reading.vocabulary.atoms(name)
    alike = [index for index in reading.index.owning(atoms) if reading.classes[index].whole == atoms]
    if len(alike) != 1:
        raise _no_such_class(reading.legend, name)
    return alike[0]


def covers(reading: Reading, atoms: Atoms, members: Iterable[int]) -> bool:
    """Whether a table has none of these atoms in a class but ``members``, nor in its background."""
    classes = [reading.classes[index] for index in members]
    left = atoms.difference(*(meaning.own for meaning in classes), *(meaning.maybe for meaning in classes))
    return bool(classes) and left - reading.absent <= reading.void


def classes_within(reading: Reading, meaning: Meaning) -> list[int]:
    """The indices of the classes that a meaning takes in."""
    indices = reading.index.owning(meaning.whole)
    return [index for index in indices if reading.classes[index].own - meaning.whole <= meaning.disputed]


def _wanted_meaning(reading: Reading, name: str) -> Meaning:
    meaning = reading.meaning_of(name)
    if reading.class_named(name) is not None:
        return meaning
    members = classes_within(reading, meaning)
    if not members:
        raise _no_such_class(reading.legend, name)
    if not covers(reading, meaning.whole, members):
        parts = listed([reading.classes[index].name for index in members])
        raise ConventionError(f"{reading.legend.name} labels only a part of {name!r}. Name what it has: {parts}")
    return meaning


def _refuse_synonyms(names: Sequence[str], meanings: Sequence[Meaning]) -> None:
    own_names = {meaning.whole: name for name, meaning in zip(names, meanings, strict=True) if meaning.labels}
    for name, meaning in zip(names, meanings, strict=True):
        if not meaning.labels and meaning.whole in own_names:
            raise ConventionError(f"{name!r} and {own_names[meaning.whole]!r} are the same class: name it once")


def _groups_of(reading: Reading, names: Sequence[str], meanings: Sequence[Meaning]) -> list[_Group]:
    """Each class goes to the name that it has, or else to the finest that takes it in."""
    owners: dict[int, int] = {}
    for place, name in enumerate(names):
        index = reading.class_named(name)
        if index is not None:
            owners.setdefault(index, place)
    for place in sorted(range(len(names)), key=lambda place: fineness(meanings[place].whole, reading.vocabulary)):
        meaning = meanings[place]
        for index in classes_within(reading, meaning):
            is_twin = bool(meaning.labels) and reading.classes[index].whole == meaning.whole
            if not is_twin:  # two classes of a table that mean the same are not parts of each other
                owners.setdefault(index, place)

    groups = [_Group(name, []) for name in names]
    for index, place in owners.items():
        groups[place].members.append(index)
    for group, meaning in zip(groups, meanings, strict=True):
        if not group.members:
            raise ConventionError(f"the other names leave nothing of {group.name!r} in {reading.legend.name}: drop it")
        heads = [index for index in group.members if reading.classes[index].whole == meaning.whole]
        if len(heads) == 1:
            group.members.sort(key=lambda index: index not in heads)
        group.has_head = len(heads) == 1 or len(group.members) == 1
    return groups


def _surely_none_of(meanings: Sequence[Meaning], indices: Iterable[int], reading: Reading) -> list[int]:
    """The classes that can be called background. One that may be a kept class is ignored instead."""
    named = Index([replace(meaning, own=meaning.whole, maybe=meaning.disputed) for meaning in meanings])
    twins = {meaning.whole for meaning in meanings}
    found = []
    for index in indices:
        other = reading.classes[index]
        is_related = named.owning(other.own) or named.claiming(other.own)
        if other.role is Role.THING and (other.whole in twins or not is_related):
            found.append(index)
    return found


def _regrouped(legend: L, groups: Sequence[_Group], how: str) -> L:
    """A table whose classes are these groups. Its labels keep their meanings, whatever they are now called."""
    labels: list[Label] = []
    for train_id, group in enumerate(groups):
        rows = [label for index in group.members for label in legend.members(index)]
        written = legend.written_for(group.members[0]) if rows else None
        if group.has_head and written is not None:
            rows.sort(key=lambda label: label is not written)
            labels += [_renamed(label, group.name, train_id) for label in rows]
        else:
            labels += [replace(label, train_id=train_id) for label in rows]
    grouped = {index for group in groups for index in group.members}
    for label in legend.labels:
        if label.train_id is None:
            labels.append(label)
        elif label.train_id not in grouped:
            labels.append(_renamed(label, DROPPED, None))
    regions = _surviving_regions(legend, groups)
    void = legend.written_for(None)
    return replace(
        legend,
        name=f"{legend.name}.{how}",
        aliases=(),
        labels=tuple(labels),
        classes=tuple(group.name for group in groups),
        back=(void.name,) if void else (),
        orders={},
        regions=regions,
        region_values={name: value for name, value in legend.region_values.items() if name in regions},
    )


def _renamed(label: Label, name: str, train_id: int | None) -> Label:
    means = label.means if slug(name) == slug(label.name) else term_of(label)
    return replace(label, name=name, train_id=train_id, means=means)


def _surviving_regions(legend: Legend, groups: Sequence[_Group]) -> dict[str, tuple[int, ...]]:
    """The regions that are made of whole new classes, and have lost none to the background."""
    group_of = {index: place for place, group in enumerate(groups) for index in group.members}
    surviving = {}
    for name, values in legend.regions.items():
        indices = {legend.by_value[value].train_id for value in values} - {None}
        if not indices or not indices <= group_of.keys():
            continue
        touched = [groups[place] for place in {group_of[index] for index in indices if index is not None}]
        is_whole = sum(len(group.members) for group in touched) == len(indices)
        if is_whole and all(group.has_head or slug(group.name) != BACKGROUND for group in touched):
            surviving[name] = values
    return surviving


def _no_such_class(legend: Legend, name: str) -> ConventionError:
    choices = suggest(name, legend.class_names)
    if legend.named(name) is None:
        return ConventionError(f"{legend.name} has no class {name!r}. {choices}")
    return ConventionError(f"{name!r} is no class of its own in {legend.name}. {choices}")
