"""What the classes of one table mean, in the vocabulary's atoms.

A class takes in its parts, unless its table names them too: BTCV's liver holds tumours, and LiTS's does not.
"""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import BACKGROUND, IGNORE, Label, Legend, slug
from remaplabels.catalog.vocabulary import NOTHING, Atoms, Vocabulary, vocabulary_for
from remaplabels.errors import ConventionError


class Role(enum.Enum):
    THING = enum.auto()
    BACKGROUND = enum.auto()  # whatever the table does not label
    UNKNOWN = enum.auto()  # anything at all


@dataclass(frozen=True, eq=False)
class Meaning:
    """Of a class, or of the labels in a class that share a name."""

    name: str
    labels: tuple[Label, ...] = ()
    role: Role = Role.THING
    whole: Atoms = NOTHING  # all that its name covers
    own: Atoms = NOTHING  # that, less what finer labels of its table take
    disputed: Atoms = NOTHING  # what some published tables would add to ``whole``
    maybe: Atoms = NOTHING  # what its pixels may be besides ``own``
    is_open: bool = False  # whether they may also be whatever the table does not label

    @property
    def is_ignored(self) -> bool:
        return any(label.train_id is None for label in self.labels)

    def takes_in(self, atoms: Atoms) -> bool:
        """Whether its name covers them, by some table's reading, and they are not all left to its finer labels."""
        return not self.own.isdisjoint(atoms) and atoms - self.whole <= self.disputed


class Index:
    """Finds the meanings that touch some atoms, in time that does not grow with the number of meanings."""

    def __init__(self, meanings: Sequence[Meaning]) -> None:
        self.meanings = meanings
        self._owners = _places_by_atom(meaning.own for meaning in meanings)
        self._claimants = _places_by_atom(meaning.maybe for meaning in meanings)

    def owning(self, atoms: Iterable[str]) -> list[int]:
        """The places of the meanings that own any of these atoms, in order."""
        return sorted({place for atom in atoms for place in self._owners.get(atom, ())})

    def claiming(self, atoms: Atoms) -> list[int]:
        """The places of the meanings that may hold all of these atoms without owning them, in order."""
        places = self._claimants.get(min(atoms), ()) if atoms else ()
        return [place for place in places if atoms <= self.meanings[place].maybe]

    def counterpart(self, atoms: Atoms) -> int | None:
        """The place of the one finest meaning that takes these atoms in, unless another has a claim to them."""
        wholes = [place for place in self.owning(atoms) if self.meanings[place].takes_in(atoms)]
        if not wholes:
            return None
        least = min(len(self.meanings[place].whole) for place in wholes)
        finest = {place for place in wholes if len(self.meanings[place].whole) == least}
        if len(finest.union(self.claiming(atoms))) > 1:
            return None
        return finest.pop()


class Reading:
    """A table, read in a vocabulary."""

    def __init__(self, legend: Legend, vocabulary: Vocabulary) -> None:
        self.legend = legend
        self.vocabulary = vocabulary
        terms = dict.fromkeys(map(term_of, legend.labels))
        self._wholes = {term: vocabulary.atoms(term) for term in terms if self._role_of(term) is Role.THING}
        trained = (term_of(label) for label in legend.labels if label.train_id is not None)
        claims = dict.fromkeys(self._wholes[term] for term in trained if term in self._wholes)
        distinct = sorted(claims, key=lambda atoms: fineness(atoms, vocabulary))
        self._own = dict(zip(distinct, share_out(distinct), strict=True))
        self._named = NOTHING.union(*self._wholes.values())
        self.fully_labelled = [vocabulary.atoms(name) for name in legend.absent]
        self.absent = vocabulary.atoms(*legend.absent) - self._named

    @cached_property
    def classes(self) -> list[Meaning]:
        """The meaning of each class index."""
        return [self._meaning(name, self.legend.members(index)) for index, name in enumerate(self.legend.class_names)]

    @cached_property
    def entries(self) -> list[Meaning]:
        """The meaning of the labels of each name, in each class and among the ignored."""
        groups: dict[tuple[str, int | None], list[Label]] = {}
        for label in self.legend.labels:
            groups.setdefault((slug(label.name), label.train_id), []).append(label)
        return [self._meaning(labels[0].name, labels) for labels in groups.values()]

    @cached_property
    def index(self) -> Index:
        """Of ``classes``."""
        return Index(self.classes)

    @cached_property
    def void(self) -> Atoms:
        """What it is known to ignore, where another dataset might have a class."""
        ignored = [self._wholes.get(term_of(label), NOTHING) for label in self.legend.members(None)]
        return self.vocabulary.atoms(*self.legend.ignores).union(*ignored)

    @cached_property
    def accounted_for(self) -> Atoms:
        """What its background cannot be: the things that its classes hold, and those that cannot occur."""
        return self.absent.union(*(meaning.own for meaning in self.classes))

    def class_named(self, name: str) -> int | None:
        """The index of the class of this name, or of the class whose only label has it."""
        indices = self._classes_by_name.get(slug(name), [])
        if len(indices) > 1:
            raise ConventionError(f"{self.legend.name} has several classes named {name!r}: rename them in its table")
        if indices:
            return indices[0]
        label = self.legend.named(name)
        if label is not None and label.train_id is not None and len(self.legend.members(label.train_id)) == 1:
            return label.train_id
        return None

    def meaning_of(self, name: str) -> Meaning:
        """That of its own class of this name, or else the vocabulary's."""
        index = self.class_named(name)
        return general_meaning(name, self.vocabulary) if index is None else self.classes[index]

    @cached_property
    def _classes_by_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, name in enumerate(self.legend.class_names):
            found.setdefault(slug(name), []).append(index)
        return found

    def _role_of(self, term: str) -> Role:
        return {BACKGROUND: Role.BACKGROUND, IGNORE: Role.UNKNOWN}.get(self.vocabulary.usual_name(term), Role.THING)

    def _role_of_group(self, name: str, labels: Sequence[Label]) -> Role:
        """A class is a thing if one of its labels is, but not if the label that it is named after says otherwise."""
        if slug(name) == BACKGROUND:
            return Role.BACKGROUND
        namesakes = [label for label in labels if slug(label.name) == slug(name)]
        if not namesakes and self._role_of(name) is not Role.THING:
            return self._role_of(name)
        roles = {self._role_of(term_of(label)) for label in namesakes or labels}
        return next(role for role in (Role.BACKGROUND, Role.THING, Role.UNKNOWN) if role in roles)

    def _meaning(self, name: str, labels: Sequence[Label]) -> Meaning:
        role = self._role_of_group(name, labels)
        if role is not Role.THING:
            return Meaning(name, tuple(labels), role, is_open=role is Role.BACKGROUND)
        wholes = {self._wholes[term] for term in map(term_of, labels) if term in self._wholes}
        whole = NOTHING.union(*wholes)
        own = NOTHING.union(*(self._own.get(part) or part for part in wholes))
        disputed = self.vocabulary.disputed_parts(whole, own)
        declared = self.vocabulary.atoms(*(name for label in labels for name in label.may_hold))
        # If its table splits all buildings by damage, a garage is in one of those classes, and may be in this one.
        unnamed = NOTHING.union(*(part & self.absent for part in self.fully_labelled if not part.isdisjoint(own)))
        maybe = ((disputed - self._named) | declared | unnamed) - own - {BACKGROUND}
        return Meaning(name, tuple(labels), role, whole, own, disputed | maybe, maybe, BACKGROUND in declared)


def read_together(*legends: Legend) -> list[Reading]:
    """Read tables in one vocabulary, which has the parts that any of them declares."""
    vocabulary = vocabulary_for(legends)
    return [Reading(legend, vocabulary) for legend in legends]


def term_of(label: Label) -> str:
    return label.means or label.name


def general_meaning(name: str, vocabulary: Vocabulary) -> Meaning:
    """What a name means where no table says."""
    atoms = vocabulary.atoms(name)
    disputed = vocabulary.disputed_parts(atoms, atoms) - atoms
    return Meaning(name, whole=atoms, own=atoms, disputed=disputed, maybe=disputed)


def fineness(atoms: Atoms, vocabulary: Vocabulary) -> tuple[bool, int]:
    """Sorts a part before its whole, and a lesion before the organs that it lies across."""
    return not vocabulary.is_lesion(atoms), len(atoms)


def share_out(claims: Sequence[Atoms]) -> list[Atoms]:
    """Give each atom to the first claim that has it.

    A claim that is left with no share wholly inside it, its own or another's, takes all of its atoms. Otherwise the
    left and right hippocampus would leave no class for the anterior, which lies across both.
    """
    owners: dict[str, int] = {}
    for place, claim in enumerate(claims):
        for atom in claim:
            owners.setdefault(atom, place)
    sizes = Counter(owners.values())
    for place, claim in enumerate(claims):
        inside = Counter(owners[atom] for atom in claim)
        if all(count < sizes[owner] for owner, count in inside.items()):
            sizes.subtract(inside)
            sizes[place] = len(claim)
            owners.update(dict.fromkeys(claim, place))
    return [frozenset(atom for atom in claim if owners[atom] == place) for place, claim in enumerate(claims)]


def _places_by_atom(groups: Iterable[Atoms]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, atoms in enumerate(groups):
        for atom in atoms:
            places.setdefault(atom, []).append(place)
    return places
