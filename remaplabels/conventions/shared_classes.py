"""The finest classes that each of several tables labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from remaplabels.catalog.legend import BACKGROUND, Legend, slug
from remaplabels.catalog.vocabulary import JOINT, NOTHING, Atoms, built_in
from remaplabels.conventions.meanings import Reading, Role, read_together, term_of
from remaplabels.conventions.regrouping import classes_within, covers


@dataclass(frozen=True)
class SharedClass:
    name: str  # which ``keep`` takes for these members, in each of the tables
    members: list[list[int]]  # the indices of its classes in each table
    atoms: Atoms


def shared_names(first: Legend, second: Legend) -> list[str]:
    """See ``Convention.shared_with``."""
    readings = read_together(first, second)
    names = [shared.name for shared in shared_classes(readings)]
    has_background = any(meaning.role is Role.BACKGROUND for reading in readings for meaning in reading.classes)
    return [BACKGROUND, *names] if names and has_background else names


def shared_classes(readings: Sequence[Reading]) -> list[SharedClass]:
    """Join the classes that overlap, and keep each group that is the same thing in every table."""
    groups = []
    for members, atoms in _overlapping_groups(readings):
        if all(covers(reading, atoms, indices) for reading, indices in zip(readings, members, strict=True)):
            groups.append((members, atoms))
    all_shared = [{index for members, _ in groups for index in members[table]} for table in range(len(readings))]
    # ``keep`` reads a table alone, without what the others declare, so names are tried that way.
    alone = [x if x.vocabulary is built_in() else read_together(x.legend)[0] for x in readings]
    shared = []
    for members, atoms in groups:
        names = _candidate_names(readings, members, atoms)
        fitting = (name for name in names if all(map(_picks, alone, [name] * len(readings), members, all_shared)))
        shared.append(SharedClass(next(fitting, None) or _sum_of_members(readings, members, atoms), members, atoms))
    return shared


def _overlapping_groups(readings: Sequence[Reading]) -> Iterator[tuple[list[list[int]], Atoms]]:
    """For each class of the first table, all the classes that it overlaps, directly or through others."""
    seen: set[str] = set()
    for meaning in readings[0].classes:
        if not meaning.own or not seen.isdisjoint(meaning.own):
            continue
        members: list[set[int]] = [set() for _ in readings]
        atoms, fresh = set(meaning.own), set(meaning.own)
        while fresh:
            reached: set[str] = set()
            for reading, indices in zip(readings, members, strict=True):
                new = set(reading.index.owning(fresh)) - indices
                reached.update(*(reading.classes[index].own for index in new))
                indices |= new
                reached.update(*(part for part in reading.fully_labelled if _is_all_in(reading, part, indices)))
            fresh = reached - atoms
            atoms |= fresh
        seen |= atoms
        yield [sorted(indices) for indices in members], frozenset(atoms)


def _is_all_in(reading: Reading, part: Atoms, indices: set[int]) -> bool:
    """If a table splits all buildings by damage, its classes together are every building, houses included."""
    splitting = reading.index.owning(part)
    return len(splitting) > 1 and indices.issuperset(splitting)


def _candidate_names(readings: Sequence[Reading], members: list[list[int]], atoms: Atoms) -> list[str]:
    """The best first: a name that the tables agree on, then the vocabulary's usual ones, then any that they have."""
    vocabulary = readings[0].vocabulary
    meanings = [reading.classes[index] for reading, indices in zip(readings, members, strict=True) for index in indices]
    widest = max(len(meaning.whole) for meaning in meanings)
    heads = [meaning for meaning in meanings if meaning.takes_in(atoms) or len(meaning.whole) == widest]
    names = [head.name for head in heads]
    agreed = names[:1] if len(set(map(slug, names))) == 1 else []
    usual = [name for name in names if vocabulary.usual_name(name) == name]
    general = [vocabulary.name_of(atoms), vocabulary.name_of(NOTHING.union(*(meaning.whole for meaning in meanings)))]
    terms = [term_of(head.labels[0]) for head in heads]
    return list(dict.fromkeys([*agreed, *usual, *filter(None, general), *names, *terms]))


def _picks(reading: Reading, name: str, members: Sequence[int], all_shared: set[int]) -> bool:
    """Whether ``keep`` would give this name just these classes, when it is given the other shared names too."""
    meaning = reading.meaning_of(name)
    within = set(classes_within(reading, meaning))
    if not within.issuperset(members) or not covers(reading, meaning.whole, within):
        return False
    others = within.difference(members)
    if meaning.labels and sum(reading.classes[index].whole == meaning.whole for index in within) > 1:
        return False  # it would pick one of two classes that mean the same
    return others <= all_shared and all(reading.classes[index].whole < meaning.whole for index in others)


def _sum_of_members(readings: Sequence[Reading], members: list[list[int]], atoms: Atoms) -> str:
    """A name such as "truck + bus", for a group that has none."""
    vocabulary = readings[0].vocabulary
    terms = []
    for reading, indices in zip(readings, members, strict=True):
        for meaning in (reading.classes[index] for index in indices):
            terms += [name for label in meaning.labels for name in term_of(label).split(JOINT)]
            terms += filter(None, [vocabulary.name_of(meaning.own)])
    parts = {vocabulary.usual_name(term): vocabulary.atoms(term) for term in terms}
    left, needed = set(atoms), set()
    for name in sorted(parts, key=lambda name: (len(parts[name] - atoms), -len(parts[name]))):
        if not left.isdisjoint(parts[name]):
            needed.add(name)
            left -= parts[name]
    return JOINT.join(name for name in parts if name in needed)
