"""What the classes of one legend mean, as sets of the vocabulary's atoms.

A class takes in its parts, unless its legend names them too: BTCV's liver holds tumours, and LiTS's does not.
A *place* is a position in a list of meanings, and a *term* is the name by which a label is looked up in the vocabulary.
"""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import BACKGROUND, IGNORE, Label, Legend, slug
from remaplabels.catalog.vocabulary import NOTHING, Atoms, Vocabulary, term_of, union_of, vocabulary_for
from remaplabels.errors import ConventionError


class Role(enum.Enum):
    THING = enum.auto()  # an organ, a car, or anything else that has atoms
    BACKGROUND = enum.auto()  # whatever the dataset does not label
    UNKNOWN = enum.auto()  # anything at all


@dataclass(frozen=True, eq=False)
class Meaning:
    """What a class means, or what the labels in a class that share a name do.

    Attributes:
        name: The name of the class or of the labels.
        labels: Its labels. There are none if the meaning comes from the vocabulary and not from a legend.
        role: Only a thing has atoms.
        whole: All that its name covers. For LiTS's liver, that includes the tumour.
        own: ``whole``, less what finer labels of its legend take. For LiTS's liver, that leaves out the tumour.
        disputed: What some published datasets would add to ``whole``, as some count a bike lane as road.
        maybe: What its pixels may be besides ``own``.
        is_open: Whether its pixels may also be whatever the dataset does not label.
    """

    name: str
    labels: tuple[Label, ...] = ()
    role: Role = Role.THING
    whole: Atoms = NOTHING
    own: Atoms = NOTHING
    disputed: Atoms = NOTHING
    maybe: Atoms = NOTHING
    is_open: bool = False

    @property
    def is_ignored(self) -> bool:
        return any(label.train_id is None for label in self.labels)

    def may_cover(self, atoms: Atoms) -> bool:
        """Tell whether its name covers all these atoms, at least as some dataset uses it."""
        return atoms - self.whole <= self.disputed

    def takes_in(self, atoms: Atoms) -> bool:
        """Tell whether its name may cover these atoms, and they are not all left to its finer labels."""
        return not self.own.isdisjoint(atoms) and self.may_cover(atoms)


class AtomIndex:
    """Finds the meanings that touch some atoms, in time that does not grow with the number of meanings."""

    def __init__(self, meanings: Sequence[Meaning]) -> None:
        self.meanings = meanings
        self._owners = _places_by_atom(meaning.own for meaning in meanings)
        self._claimants = _places_by_atom(meaning.maybe for meaning in meanings)

    def owning(self, atoms: Iterable[str]) -> list[int]:
        """List, in order, the places of the meanings that own any of these atoms."""
        places: set[int] = set()
        for atom in atoms:
            places.update(self._owners.get(atom, ()))
        return sorted(places)

    def claiming(self, atoms: Atoms) -> list[int]:
        """List, in order, the places of the meanings that may hold all of these atoms without owning them."""
        if not atoms:
            return []
        places = self._claimants.get(min(atoms), ())  # Any one of the atoms would narrow the search.
        return [place for place in places if atoms <= self.meanings[place].maybe]

    def counterpart(self, atoms: Atoms) -> int | None:
        """Find the place of the one finest meaning that takes these atoms in, unless another has a claim to them."""
        holders = [place for place in self.owning(atoms) if self.meanings[place].takes_in(atoms)]
        if not holders:
            return None
        least_size = min(len(self.meanings[place].whole) for place in holders)
        finest = {place for place in holders if len(self.meanings[place].whole) == least_size}
        if len(finest.union(self.claiming(atoms))) > 1:
            return None
        return finest.pop()


class Reading:
    """A legend, read in a vocabulary.

    Attributes:
        fully_labelled: The atoms of each class in the legend's ``absent``. Nothing of it occurs without a label.
        absent: The atoms of those classes that no label names, which therefore cannot occur.
    """

    def __init__(self, legend: Legend, vocabulary: Vocabulary) -> None:
        self.legend = legend
        self.vocabulary = vocabulary
        terms = dict.fromkeys(map(term_of, legend.labels))
        self._wholes = {term: vocabulary.atoms(term) for term in terms if self._role_of(term) is Role.THING}
        self._own_by_whole = self._shares_of_trained_labels()
        self._named_atoms = union_of(self._wholes.values())
        self.fully_labelled = [vocabulary.atoms(name) for name in legend.absent]
        self.absent = union_of(self.fully_labelled) - self._named_atoms

    @cached_property
    def classes(self) -> list[Meaning]:
        """The meaning of each class index."""
        return [self._meaning(name, self.legend.members(index)) for index, name in enumerate(self.legend.class_names)]

    @cached_property
    def entries(self) -> list[Meaning]:
        """The meaning of each group of labels that have one name, and are of one class or are all ignored."""
        groups: dict[tuple[str, int | None], list[Label]] = {}
        for label in self.legend.labels:
            groups.setdefault((slug(label.name), label.train_id), []).append(label)
        return [self._meaning(labels[0].name, labels) for labels in groups.values()]

    @cached_property
    def index(self) -> AtomIndex:
        """The index of ``classes``, in which a place is a class index."""
        return AtomIndex(self.classes)

    @cached_property
    def ignored_atoms(self) -> Atoms:
        """What the dataset is known to ignore, where another might have a class."""
        ignored_labels = self._wholes_of(self.legend.members(None))
        return self.vocabulary.atoms(*self.legend.ignores).union(*ignored_labels)

    @cached_property
    def accounted_for(self) -> Atoms:
        """What its background cannot be: the things that its classes hold, and those that cannot occur."""
        return self.absent.union(*(meaning.own for meaning in self.classes))

    def class_named(self, name: str) -> int | None:
        """Find the index of the class of this name, or of the class whose only label has it."""
        indices = self._classes_by_name.get(slug(name), [])
        if len(indices) > 1:
            raise ConventionError(f"{self.legend.name} has several classes named {name!r}: rename them in its table")
        if indices:
            return indices[0]
        label = self.legend.named(name)
        if label is None or len(self.legend.members(label.train_id)) > 1:
            return None
        return label.train_id

    def meaning_of(self, name: str) -> Meaning:
        """Give the meaning of its own class of this name, or else the vocabulary's."""
        index = self.class_named(name)
        if index is None:
            return general_meaning(name, self.vocabulary)
        return self.classes[index]

    def classes_within(self, meaning: Meaning) -> list[int]:
        """List the indices of the classes that a meaning takes in."""
        return [index for index in self.index.owning(meaning.whole) if meaning.may_cover(self.classes[index].own)]

    def labels_all_of(self, atoms: Atoms, members: Iterable[int]) -> bool:
        """Tell whether the classes ``members`` hold all these atoms, but for those that are absent or ignored."""
        classes = [self.classes[index] for index in members]
        if not classes:
            return False
        left = atoms - self.absent - self.ignored_atoms
        return not left.difference(*(meaning.own for meaning in classes), *(meaning.maybe for meaning in classes))

    @cached_property
    def _classes_by_name(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.legend.class_names):
            indices.setdefault(slug(name), []).append(index)
        return indices

    def _wholes_of(self, labels: Iterable[Label]) -> list[Atoms]:
        """Give all that each label's term covers, for those of the labels that are things."""
        return [self._wholes[term] for term in map(term_of, labels) if term in self._wholes]

    def _shares_of_trained_labels(self) -> dict[Atoms, Atoms]:
        """For the whole of each label that is trained on, find what is left once the finer labels have taken theirs."""
        trained = [label for label in self.legend.labels if label.train_id is not None]
        distinct_wholes = dict.fromkeys(self._wholes_of(trained))
        finest_first = sorted(distinct_wholes, key=lambda atoms: fineness(atoms, self.vocabulary))
        return dict(zip(finest_first, share_out(finest_first), strict=True))

    def _own_part_of(self, whole: Atoms) -> Atoms:
        """A label that has no share, because it is ignored or finer labels take all of it, keeps its whole."""
        share = self._own_by_whole.get(whole)
        if share:
            return share
        return whole

    def _role_of(self, term: str) -> Role:
        usual_name = self.vocabulary.usual_name(term)
        if usual_name == BACKGROUND:
            return Role.BACKGROUND
        if usual_name == IGNORE:
            return Role.UNKNOWN
        return Role.THING

    def _role_of_group(self, name: str, labels: Sequence[Label]) -> Role:
        """The labels that have the group's name decide. If there are none, the name does, and then all the labels."""
        if slug(name) == BACKGROUND:
            return Role.BACKGROUND
        deciding = [label for label in labels if slug(label.name) == slug(name)]
        if not deciding:
            if self._role_of(name) is not Role.THING:
                return self._role_of(name)
            deciding = list(labels)
        roles = {self._role_of(term_of(label)) for label in deciding}
        if Role.BACKGROUND in roles:
            return Role.BACKGROUND
        if Role.THING in roles:
            return Role.THING
        return Role.UNKNOWN

    def _meaning(self, name: str, labels: Sequence[Label]) -> Meaning:
        role = self._role_of_group(name, labels)
        if role is not Role.THING:
            return Meaning(name, labels=tuple(labels), role=role, is_open=role is Role.BACKGROUND)
        wholes = set(self._wholes_of(labels))
        whole = union_of(wholes)
        own = union_of(map(self._own_part_of, wholes))
        disputed = self.vocabulary.disputed_parts(whole, own)
        declared = union_of(self.vocabulary.atoms(*label.may_hold) for label in labels if label.may_hold)
        # If a dataset splits all buildings by damage, a garage is in one of those classes, and may be in this one.
        unnamed = union_of(atoms & self.absent for atoms in self.fully_labelled if not atoms.isdisjoint(own))
        maybe = ((disputed - self._named_atoms) | declared | unnamed) - own - {BACKGROUND}
        return Meaning(
            name,
            labels=tuple(labels),
            role=role,
            whole=whole,
            own=own,
            disputed=disputed | maybe,
            maybe=maybe,
            is_open=BACKGROUND in declared,
        )


def read_together(*legends: Legend) -> list[Reading]:
    """Read legends in one vocabulary, which has the parts that any of them declares."""
    vocabulary = vocabulary_for(legends)
    return [Reading(legend, vocabulary) for legend in legends]


def read_alone(legend: Legend) -> Reading:
    return Reading(legend, vocabulary_for([legend]))


def general_meaning(name: str, vocabulary: Vocabulary) -> Meaning:
    """Give what a name means where no legend says."""
    atoms = vocabulary.atoms(name)
    disputed = vocabulary.disputed_parts(atoms, atoms) - atoms
    return Meaning(name, whole=atoms, own=atoms, disputed=disputed, maybe=disputed)


def fineness(atoms: Atoms, vocabulary: Vocabulary) -> tuple[bool, int]:
    """Give a key that sorts a part before its whole, and a lesion before the organs that it lies across."""
    return not vocabulary.is_lesion(atoms), len(atoms)


def share_out(claims: Sequence[Atoms]) -> list[Atoms]:
    """Give each atom to the first claim that has it, and return the share of each claim.

    A claim that is left with no share wholly inside it, its own or another's, takes all of its atoms. Otherwise the
    left and right hippocampus would leave no class for the anterior, which lies across both.
    """
    owners: dict[str, int] = {}
    for place, claim in enumerate(claims):
        for atom in claim:
            owners.setdefault(atom, place)

    share_sizes = Counter(owners.values())
    for place, claim in enumerate(claims):
        sizes_inside = Counter(owners[atom] for atom in claim)
        holds_a_whole_share = any(size >= share_sizes[owner] for owner, size in sizes_inside.items())
        if not holds_a_whole_share:
            share_sizes.subtract(sizes_inside)
            share_sizes[place] = len(claim)
            owners.update(dict.fromkeys(claim, place))

    shares = []
    for place, claim in enumerate(claims):
        shares.append(frozenset(atom for atom in claim if owners[atom] == place))
    return shares


def _places_by_atom(groups: Iterable[Atoms]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, atoms in enumerate(groups):
        for atom in atoms:
            places.setdefault(atom, []).append(place)
    return places
