"""Which classes are the same, and which are parts of others. The facts are the files in ``relations``.

A class is a set of atoms: the things that no class divides. A class that is more than its parts has an atom of its own,
so ``liver`` is {liver, liver_tumor, hepatic_vessel}, and ``kidney`` is the atoms of its two sides and no more.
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
from remaplabels.catalog.legend import Legend, slug
from remaplabels.errors import ConventionError
from remaplabels.text import listed

RELATIONS = Path(__file__).parent / "relations"
JOINT = " + "  # between the classes of a term such as "truck + bus"

Atoms = frozenset[str]
NOTHING: Atoms = frozenset()


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """All names in it are slugs. A name that it lacks is a class of one atom, related to no other."""

    synonyms: Mapping[str, str]  # each to the usual name
    parts: Mapping[str, tuple[str, ...]]  # for every class that it has
    sums: frozenset[str]  # the classes that are nothing but their parts
    disputes: Mapping[str, tuple[str, ...]]  # for a class, the parts that only some published tables give it
    lesions: frozenset[str]  # the classes that lie across others, as a tumour may be in either kidney

    def usual_name(self, name: str) -> str:
        name = slug(name)
        return self.synonyms.get(name, name)

    def atoms(self, *terms: str) -> Atoms:
        """The atoms of these classes, each of which may be a sum such as ``"truck + bus"``."""
        usual = [self.usual_name(name) for term in terms for name in term.split(JOINT)]
        names = [name for term in usual for name in term.split(JOINT)]  # a borrowed name may stand for a sum
        return NOTHING.union(*(self._atoms.get(name, (name,)) for name in names))

    def name_of(self, atoms: Atoms) -> str | None:
        """The class that is exactly these atoms, if there is one."""
        return self._names.get(atoms)

    def is_lesion(self, atoms: Atoms) -> bool:
        return atoms <= self._lesion_atoms

    def disputed_parts(self, whole: Atoms, own: Atoms) -> Atoms:
        """What some tables would add to a label that is named for ``whole``, and keeps ``own`` of it."""
        names = {name for atom in own for name in self._disputes_by_atom.get(atom, ())}
        return self.atoms(*(part for name in names if self._atoms[name] <= whole for part in self.disputes[name]))

    def with_borrowed_names(self, legends: Sequence[Legend]) -> Vocabulary:
        """A vocabulary in which a name that one table leaves unexplained means what the others say that it does."""
        unexplained = set()
        explained: dict[str, set[str]] = {}
        for legend in legends:
            terms: dict[str, set[str]] = {}
            for label in legend.labels:
                name = self.usual_name(label.name)
                if label.train_id is None or name in self.parts:
                    continue
                if label.means:
                    terms.setdefault(name, set()).update(map(self.usual_name, label.means.split(JOINT)))
                else:
                    unexplained.add(name)
            for name, parts in terms.items():
                explained.setdefault(name, set()).add(JOINT.join(sorted(parts)))
        borrowed = {name: min(explained[name]) for name in unexplained if len(explained.get(name, ())) == 1}
        return replace(self, synonyms={**self.synonyms, **borrowed}) if borrowed else self

    def with_parts(self, declared: Iterable[tuple[str, str]]) -> Vocabulary:
        """A vocabulary in which the first of each pair is also a part of the second."""
        wholes: dict[str, list[str]] = {}
        for part, whole in declared:
            wholes.setdefault(self.usual_name(part), []).append(self.usual_name(whole))
        if not wholes:
            return self
        parts = {name: list(known) for name, known in self.parts.items()}
        sums, lesions = set(self.sums), set(self.lesions)
        for part in _needed_first(wholes):
            for whole in dict.fromkeys(wholes.get(part, ())):
                if self.atoms(part) < self.atoms(whole):
                    continue
                if whole not in sums or parts.get(part):
                    parts.setdefault(whole, []).append(part)
                    parts.setdefault(part, [])
                    continue
                # A new part of "kidney" may be in either, so each side gets a piece of it.
                for side in _summands(whole, parts, sums):
                    piece = f"{part} in {side}"
                    parts[piece] = []
                    parts[side].append(piece)
                    parts.setdefault(part, []).append(piece)
                sums.add(part)
                lesions.add(part)
        frozen = {name: tuple(known) for name, known in parts.items()}
        return replace(self, parts=frozen, sums=frozenset(sums), lesions=frozenset(lesions))

    @cached_property
    def _atoms(self) -> dict[str, Atoms]:
        atoms: dict[str, Atoms] = {}
        for name in _needed_first(self.parts):
            own = NOTHING if name in self.sums else frozenset([name])
            atoms[name] = own.union(*(atoms[part] for part in self.parts[name]))
        return atoms

    @cached_property
    def _names(self) -> dict[Atoms, str]:
        return {atoms: name for name, atoms in self._atoms.items()}

    @cached_property
    def _lesion_atoms(self) -> Atoms:
        return NOTHING.union(*(self._atoms[name] for name in self.lesions))

    @cached_property
    def _disputes_by_atom(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.disputes:
            for atom in self._atoms[name]:
                found.setdefault(atom, []).append(name)
        return found


def vocabulary_for(legends: Sequence[Legend]) -> Vocabulary:
    """The built-in vocabulary, with what these tables declare."""
    labels = (label for legend in legends for label in legend.labels)
    declared = [(label.means or label.name, label.part_of) for label in labels if label.part_of]
    return built_in().with_borrowed_names(legends).with_parts(declared)


def topics() -> list[dict[str, Any]]:
    """The files of the built-in vocabulary."""
    return [json.loads(path.read_bytes()) for path in sorted(RELATIONS.glob("*.json"))]


@functools.cache
def built_in() -> Vocabulary:
    synonyms: dict[str, str] = {}
    parts: dict[str, tuple[str, ...]] = {}
    disputes: dict[str, tuple[str, ...]] = {}
    sums, lesions = set(), set()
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
    return Vocabulary(synonyms, parts, frozenset(sums), disputes, frozenset(lesions))


def _needed_first(needs: Mapping[str, Iterable[str]]) -> list[str]:
    """All the names, each after those that it needs."""
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        circle = listed(error.args[1][1:])
        raise ConventionError(f"a class would be a part of itself, through {circle}: correct their part_of") from None


def _summands(name: str, parts: Mapping[str, list[str]], sums: set[str]) -> list[str]:
    """The classes that a sum is made of, and that are no sums themselves."""
    found, waiting = {}, [name]
    while waiting:
        name = waiting.pop()
        if name in sums:
            waiting += parts[name]
        else:
            found[name] = True
    return list(found)
