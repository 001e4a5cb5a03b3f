"""Which classes are the same, and which are parts of others. The facts are the files in ``relations``.

A class is a set of atoms: the things that no class divides. A class that is more than its parts has an atom of its own,
so ``liver`` is {liver, liver_tumor, hepatic_vessel}. A *sum* is nothing but its parts, so ``kidney`` is the atoms of
its two sides and no more. A *term* is the name of a class, or several names joined as in "truck + bus".
"""

from __future__ import annotations

import functools
import graphlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import Label, Legend, slug
from remaplabels.errors import ConventionError
from remaplabels.text import listed

RELATIONS = Path(__file__).parent / "relations"
JOINT = " + "  # between the names in a term

Atoms = frozenset[str]
NOTHING: Atoms = frozenset()


def union_of(groups: Iterable[Iterable[str]]) -> Atoms:
    return NOTHING.union(*groups)


def term_of(label: Label) -> str:
    """Give the term by which a label is looked up in a vocabulary."""
    if label.means:
        return label.means
    return label.name


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Classes and their relations. All its names are slugs, and one that it lacks is a class of one unrelated atom."""

    synonyms: Mapping[str, str]  # the usual name for each of the others
    parts: Mapping[str, tuple[str, ...]]  # the direct parts of every class that it has
    sums: frozenset[str]  # the classes that are nothing but their parts
    disputes: Mapping[str, tuple[str, ...]]  # for a class, the parts that only some published datasets give it
    lesions: frozenset[str]  # the classes that lie across others, as a tumour may be in either kidney

    def usual_name(self, name: str) -> str:
        name = slug(name)
        return self.synonyms.get(name, name)

    def usual_names(self, term: str) -> list[str]:
        """Give the usual name of each class in a term."""
        return [self.usual_name(name) for name in term.split(JOINT)]

    def atoms(self, *terms: str) -> Atoms:
        """Give all the atoms of these terms."""
        names = []
        for term in terms:
            for usual_name in self.usual_names(term):
                names += usual_name.split(JOINT)  # A borrowed name may itself stand for several classes.
        return union_of(self._atoms.get(name, (name,)) for name in names)

    def name_of(self, atoms: Atoms) -> str | None:
        """Find the class that is exactly these atoms, if there is one."""
        return self._names.get(atoms)

    def is_lesion(self, atoms: Atoms) -> bool:
        return atoms <= self._lesion_atoms

    def disputed_parts(self, whole: Atoms, own: Atoms) -> Atoms:
        """Give what some datasets would add to a label that is named for ``whole``, and keeps ``own`` of it."""
        touched: set[str] = set()
        for atom in own:
            touched.update(self._disputed_classes_by_atom.get(atom, ()))
        return union_of(self.atoms(*self.disputes[name]) for name in touched if self._atoms[name] <= whole)

    def with_borrowed_names(self, legends: Sequence[Legend]) -> Vocabulary:
        """Let a name that one legend leaves unexplained mean what the others say, if they all say the same."""
        unexplained = set()
        explanations: dict[str, set[str]] = {}
        for legend in legends:
            meant: dict[str, set[str]] = {}
            for label in legend.labels:
                name = self.usual_name(label.name)
                if label.train_id is None or name in self.parts:
                    continue
                if label.means:
                    meant.setdefault(name, set()).update(self.usual_names(label.means))
                else:
                    unexplained.add(name)
            for name, classes in meant.items():
                explanations.setdefault(name, set()).add(JOINT.join(sorted(classes)))

        borrowed = {}
        for name, terms in explanations.items():
            if name in unexplained and len(terms) == 1:
                borrowed[name] = terms.pop()
        if not borrowed:
            return self
        return replace(self, synonyms={**self.synonyms, **borrowed})

    def with_declared_parts(self, legends: Sequence[Legend]) -> Vocabulary:
        """Add what the labels of these legends say that they are ``part_of``."""
        wholes_of = self._declared_wholes(legends)
        if not wholes_of:
            return self
        parts = {name: list(known) for name, known in self.parts.items()}
        sums = set(self.sums)
        lesions = set(self.lesions)
        for part in _needed_first(wholes_of):
            for whole in dict.fromkeys(wholes_of.get(part, ())):
                if self.atoms(part) < self.atoms(whole):
                    continue  # The vocabulary knows this already.
                if whole in sums and not parts.get(part):
                    _spread_over_summands(part, whole, parts, sums)
                    sums.add(part)
                    lesions.add(part)
                else:
                    parts.setdefault(whole, []).append(part)
                    parts.setdefault(part, [])
        frozen_parts = {name: tuple(known) for name, known in parts.items()}
        return replace(self, parts=frozen_parts, sums=frozenset(sums), lesions=frozenset(lesions))

    def _declared_wholes(self, legends: Sequence[Legend]) -> dict[str, list[str]]:
        wholes_of: dict[str, list[str]] = {}
        for legend in legends:
            for label in legend.labels:
                if label.part_of:
                    part = self.usual_name(term_of(label))
                    wholes_of.setdefault(part, []).append(self.usual_name(label.part_of))
        return wholes_of

    @cached_property
    def _atoms(self) -> dict[str, Atoms]:
        atoms: dict[str, Atoms] = {}
        for name in _needed_first(self.parts):
            atoms[name] = union_of(atoms[part] for part in self.parts[name])
            if name not in self.sums:
                atoms[name] |= {name}
        return atoms

    @cached_property
    def _names(self) -> dict[Atoms, str]:
        return {atoms: name for name, atoms in self._atoms.items()}

    @cached_property
    def _lesion_atoms(self) -> Atoms:
        return union_of(self._atoms[name] for name in self.lesions)

    @cached_property
    def _disputed_classes_by_atom(self) -> dict[str, list[str]]:
        classes: dict[str, list[str]] = {}
        for name in self.disputes:
            for atom in self._atoms[name]:
                classes.setdefault(atom, []).append(name)
        return classes


def vocabulary_for(legends: Sequence[Legend]) -> Vocabulary:
    """Give the built-in vocabulary, with what these legends declare."""
    return built_in().with_borrowed_names(legends).with_declared_parts(legends)


def topics() -> list[dict[str, Any]]:
    """Parse the files of the built-in vocabulary."""
    return [json.loads(path.read_bytes()) for path in sorted(RELATIONS.glob("*.json"))]


@functools.cache
def built_in() -> Vocabulary:
    synonyms: dict[str, str] = {}
    parts: dict[str, tuple[str, ...]] = {}
    disputes: dict[str, tuple[str, ...]] = {}
    sums = set()
    lesions = set()
    for topic in topics():
        lesions.update(topic["lesions"])
        mentioned = list(topic["unrelated"])
        for relation in topic["relations"]:
            name = relation["class"]
            new_parts = [*relation.get("is", ()), *relation.get("has", ())]
            parts[name] = (*parts.get(name, ()), *new_parts)
            synonyms.update(dict.fromkeys(relation.get("also_called", ()), name))
            if "is" in relation:
                sums.add(name)
            if "may_have" in relation:
                disputes[name] = (*disputes.get(name, ()), *relation["may_have"])
            mentioned += [*new_parts, *relation.get("may_have", ())]
        for name in mentioned:
            parts.setdefault(name, ())
    return Vocabulary(synonyms, parts, sums=frozenset(sums), disputes=disputes, lesions=frozenset(lesions))


def _needed_first(needs: Mapping[str, Iterable[str]]) -> list[str]:
    """List all the names, each after those that it needs."""
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        circle = error.args[1][1:]  # graphlib lists its first name again at the end.
        raise ConventionError(
            f"a class would be a part of itself, through {listed(circle)}: correct their part_of"
        ) from None


def _spread_over_summands(part: str, whole: str, parts: dict[str, list[str]], sums: set[str]) -> None:
    """Add a new part of a sum to ``parts``. A stone in "kidney" may be in either, so each side gets a piece of it."""
    for side in _summands(whole, parts, sums):
        piece = f"{part} in {side}"
        parts[piece] = []
        parts[side].append(piece)
        parts.setdefault(part, []).append(piece)


def _summands(whole: str, parts: Mapping[str, list[str]], sums: set[str]) -> list[str]:
    """List the classes that a sum is made of, and that are no sums themselves."""
    found = []
    waiting = [whole]
    while waiting:
        name = waiting.pop()
        if name in sums:
            waiting += parts[name]
        else:
            found.append(name)
    return list(dict.fromkeys(found))
