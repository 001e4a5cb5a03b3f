"""The finest classes that each of several datasets labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from remaplabels.catalog.legend import BACKGROUND, Legend, slug
from remaplabels.catalog.vocabulary import JOINT, Atoms, Vocabulary, built_in, term_of, union_of
from remaplabels.conventions.meanings import Meaning, Reading, Role, read_alone, read_together


@dataclass(frozen=True)
class Overlap:
    """Classes of several datasets that overlap, directly or through others."""

    members: list[list[int]]  # for each dataset, the indices of its classes
    meanings: list[Meaning]  # of all those classes, dataset by dataset
    atoms: Atoms  # all that they hold


@dataclass(frozen=True)
class SharedClass:
    name: str  # Given this name, ``keep`` picks these members in each of the datasets.
    overlap: Overlap


def shared_names(first: Legend, second: Legend) -> list[str]:
    """List the names that ``Convention.shared_with`` describes."""
    readings = read_together(first, second)
    names = [shared.name for shared in shared_classes(readings)]
    if names and any(map(_has_background, readings)):
        return [BACKGROUND, *names]
    return names


def shared_classes(readings: Sequence[Reading]) -> list[SharedClass]:
    """Join the classes that overlap, and keep each group that is the same thing in every dataset."""
    overlaps = [overlap for overlap in _overlaps(readings) if _is_labelled_by_all(overlap, readings)]
    trials = []
    for place, reading in enumerate(readings):
        shared_indices: set[int] = set()
        for overlap in overlaps:
            shared_indices.update(overlap.members[place])
        trials.append(_KeepTrial(reading, shared_indices))
    vocabulary = readings[0].vocabulary
    return [SharedClass(_name_for(overlap, trials, vocabulary), overlap) for overlap in overlaps]


def _has_background(reading: Reading) -> bool:
    return any(meaning.role is Role.BACKGROUND for meaning in reading.classes)


def _is_labelled_by_all(overlap: Overlap, readings: Sequence[Reading]) -> bool:
    per_dataset = zip(readings, overlap.members, strict=True)
    return all(reading.labels_all_of(overlap.atoms, members) for reading, members in per_dataset)


def _overlaps(readings: Sequence[Reading]) -> Iterator[Overlap]:
    """Yield the overlap of each class of the first dataset, unless it is in an earlier one."""
    seen: set[str] = set()
    for meaning in readings[0].classes:
        if meaning.own and seen.isdisjoint(meaning.own):
            overlap = _overlap_around(meaning.own, readings)
            seen |= overlap.atoms
            yield overlap


def _overlap_around(start: Atoms, readings: Sequence[Reading]) -> Overlap:
    """Take in each class that owns one of the atoms, and then its atoms, until nothing new is reached."""
    members: list[set[int]] = [set() for _ in readings]
    atoms = set(start)
    new_atoms = set(start)
    while new_atoms:
        reached: set[str] = set()
        for reading, indices in zip(readings, members, strict=True):
            for index in set(reading.index.owning(new_atoms)) - indices:
                indices.add(index)
                reached |= reading.classes[index].own
            for whole in reading.fully_labelled:
                if _is_split_among(whole, indices, reading):
                    reached |= whole
        new_atoms = reached - atoms
        atoms |= new_atoms

    meanings = []
    for reading, indices in zip(readings, members, strict=True):
        meanings += [reading.classes[index] for index in sorted(indices)]
    return Overlap(members=[sorted(indices) for indices in members], meanings=meanings, atoms=frozenset(atoms))


def _is_split_among(whole: Atoms, indices: set[int], reading: Reading) -> bool:
    """If a dataset splits all buildings by damage, those classes together are every building, houses included."""
    splitting = reading.index.owning(whole)
    return len(splitting) > 1 and indices.issuperset(splitting)


class _KeepTrial:
    """Tells what ``keep`` would make of a name in one dataset, when it is given the other shared names too."""

    def __init__(self, reading: Reading, shared_indices: set[int]) -> None:
        if reading.vocabulary is not built_in():
            reading = read_alone(reading.legend)  # ``keep`` does not know what the other datasets declare.
        self.reading = reading
        self.shared_indices = shared_indices

    def picks(self, name: str, members: Sequence[int]) -> bool:
        """Tell whether the name would be given exactly these classes."""
        reading = self.reading
        meaning = reading.meaning_of(name)
        within = set(reading.classes_within(meaning))
        if not within.issuperset(members) or not reading.labels_all_of(meaning.whole, within):
            return False
        twins = [index for index in within if reading.classes[index].whole == meaning.whole]
        if meaning.labels and len(twins) > 1:
            return False  # It would pick only one of two classes that mean the same.
        # Any other class within it must be taken away by a finer shared name.
        others = within.difference(members)
        return others <= self.shared_indices and all(reading.classes[index].whole < meaning.whole for index in others)


def _name_for(overlap: Overlap, trials: Sequence[_KeepTrial], vocabulary: Vocabulary) -> str:
    def picks_all(name: str) -> bool:
        return all(trial.picks(name, members) for trial, members in zip(trials, overlap.members, strict=True))

    for name in _candidate_names(overlap, vocabulary):
        if name and picks_all(name):
            return name
    sum_of_members = _sum_of_members(overlap, vocabulary)
    if JOINT in sum_of_members or picks_all(sum_of_members):
        return sum_of_members
    # One dataset has two classes that mean the same, and either name would pick only its own.
    return JOINT.join(dict.fromkeys(meaning.name for meaning in overlap.meanings))


def _candidate_names(overlap: Overlap, vocabulary: Vocabulary) -> list[str]:
    """List the best first: a name that the datasets agree on, the vocabulary's usual ones, and any that they have."""
    widest = max(len(meaning.whole) for meaning in overlap.meanings)
    heads = [meaning for meaning in overlap.meanings if meaning.takes_in(overlap.atoms) or len(meaning.whole) == widest]
    head_names = [head.name for head in heads]

    candidates = []
    if len(set(map(slug, head_names))) == 1:
        candidates.append(head_names[0])
    candidates += [name for name in head_names if vocabulary.usual_name(name) == name]
    for atoms in overlap.atoms, union_of(meaning.whole for meaning in overlap.meanings):
        general_name = vocabulary.name_of(atoms)
        if general_name:
            candidates.append(general_name)
    candidates += head_names
    candidates += [term_of(head.labels[0]) for head in heads]
    return list(dict.fromkeys(candidates))


def _sum_of_members(overlap: Overlap, vocabulary: Vocabulary) -> str:
    """Make a name such as "truck + bus", for a shared class that has none."""
    terms = []
    for meaning in overlap.meanings:
        for label in meaning.labels:
            terms += term_of(label).split(JOINT)
        general_name = vocabulary.name_of(meaning.own)
        if general_name:
            terms.append(general_name)
    atoms_of = {vocabulary.usual_name(term): vocabulary.atoms(term) for term in terms}

    def excess_then_largest(name: str) -> tuple[int, int]:
        return len(atoms_of[name] - overlap.atoms), -len(atoms_of[name])

    uncovered = set(overlap.atoms)
    needed = set()
    for name in sorted(atoms_of, key=excess_then_largest):
        if not uncovered.isdisjoint(atoms_of[name]):
            needed.add(name)
            uncovered -= atoms_of[name]
    return JOINT.join(name for name in atoms_of if name in needed)
