"""The three ways to choose the classes of a label space, and what each class of each dataset then may be."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from remaplabels.catalog.legend import BACKGROUND, slug, suggest
from remaplabels.catalog.vocabulary import NOTHING, Atoms, Vocabulary
from remaplabels.conventions.meanings import Index, Meaning, Reading, Role, fineness, general_meaning, share_out
from remaplabels.conventions.shared_classes import shared_classes
from remaplabels.errors import ConventionError
from remaplabels.text import listed

OUTSIDE = -1  # in a set: what none of the chosen classes holds, which becomes the background

Places = frozenset[int]  # among the chosen classes


class Choice(NamedTuple):
    """Classes that do not overlap, less the background."""

    classes: list[Meaning]
    sets: dict[str, list[Places | None]]  # for each class of each dataset. None is anything at all.


def finest(readings: Mapping[str, Reading]) -> Choice:
    """Each atom goes to the finest class, of any dataset, that holds it."""
    vocabulary = _vocabulary(readings)
    named = [(dataset, meaning) for dataset, reading in readings.items() for meaning in reading.classes if meaning.own]
    everyone = Index([meaning for _, meaning in named])
    first_with_own: dict[Atoms, int] = {}
    first_with_whole: dict[Atoms, int] = {}
    for place, meaning in enumerate(everyone.meanings):
        first_with_own.setdefault(meaning.own, place)
        first_with_whole.setdefault(meaning.whole, place)

    found = []
    shares = _shares(everyone.meanings, vocabulary)
    for place, atoms in enumerate(shares):
        if not atoms or (atoms not in first_with_own and _is_only_a_dispute(atoms, named[place][1], everyone)):
            continue
        dataset, meaning = named[first_with_own.get(atoms, place)]
        first_mention = first_with_whole[meaning.whole]
        found.append((first_mention, dataset, Meaning(_name_for(atoms, meaning, everyone, vocabulary), own=atoms)))
    found.sort(key=lambda row: row[0])
    classes = _with_distinct_names([(dataset, meaning) for _, dataset, meaning in found])

    index = Index(classes)
    return Choice(classes, _sets(readings, index, lambda meaning: index.owning(meaning.own)))


def shared(readings: Mapping[str, Reading]) -> Choice:
    """Each label has one class. If some tables put it in a shared class and none in another, it is in that one."""
    groups = shared_classes(list(readings.values()))
    if not groups:
        raise ConventionError(f'{listed(list(readings))} share no class. Leave out classes="shared" to use them all')
    classes = []
    for group in groups:
        pairs = zip(readings.values(), group.members, strict=True)
        maybe = NOTHING.union(*(reading.classes[index].maybe for reading, members in pairs for index in members))
        classes.append(Meaning(group.name, own=group.atoms, maybe=maybe))
    index = Index(classes)

    def places(meaning: Meaning) -> Places | None:
        if meaning.role is Role.UNKNOWN:
            return None
        return frozenset(index.owning(meaning.own) or index.claiming(meaning.own) or [OUTSIDE])

    return Choice(classes, {name: list(map(places, reading.classes)) for name, reading in readings.items()})


def from_names(readings: Mapping[str, Reading], names: Sequence[str]) -> Choice:
    """A listed class takes in its parts, unless they are listed too."""
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"classes must be names, not {names!r}")
    if repeated := [name for name, count in Counter(map(slug, names)).items() if count > 1]:
        raise ConventionError(f"classes names {listed(repeated)} more than once")
    vocabulary = _vocabulary(readings)
    wanted = [_listed_meaning(name, readings) for name in names if slug(name) != BACKGROUND]
    shares = _shares(wanted, vocabulary)
    classes = [replace(meaning, own=atoms) for meaning, atoms in zip(wanted, shares, strict=True)]
    if empty := [meaning.name for meaning in classes if not meaning.own]:
        raise ConventionError(f"the other classes leave nothing of {listed(empty)}: drop it, or drop its parts")
    covered = NOTHING.union(*shares)
    index = Index([replace(meaning, maybe=meaning.disputed - covered) for meaning in classes])

    def places(meaning: Meaning) -> Iterable[int]:
        sure = index.owning(meaning.own)
        left = (meaning.own - covered).difference(*(classes[place].disputed for place in sure))
        outside = [OUTSIDE, *index.claiming(left)] if left else []
        return [*sure, *outside]

    return Choice(classes, _sets(readings, index, places))


def _sets(
    readings: Mapping[str, Reading], index: Index, places_of: Callable[[Meaning], Iterable[int]]
) -> dict[str, list[Places | None]]:
    """Add to the places of each label those that it may be by some reading, or for want of a label of their own."""
    sets: dict[str, list[Places | None]] = {}
    for name, reading in readings.items():
        unlabelled = _unlabelled(reading, index.meanings)
        sets[name] = []
        for meaning in reading.classes:
            places = set(places_of(meaning))
            places.update(x for x in index.owning(meaning.maybe) if _may_be(meaning, index.meanings[x].own, reading))
            if meaning.is_open:
                places.update(unlabelled)
            if meaning.role is Role.BACKGROUND:
                places.add(OUTSIDE)
            sets[name].append(frozenset(places) or None)
    return sets


def _may_be(meaning: Meaning, atoms: Atoms, reading: Reading) -> bool:
    """Whether a dispute lets a label be this class. It does not where its own dataset tells the two apart."""
    if not atoms <= reading.accounted_for:
        return True
    siblings = [reading.classes[index] for index in reading.index.owning(atoms)]
    return atoms <= meaning.maybe and all(sibling.own != atoms for sibling in siblings)


def _unlabelled(reading: Reading, classes: Sequence[Meaning]) -> list[int]:
    return [place for place, meaning in enumerate(classes) if not meaning.own <= reading.accounted_for]


def _shares(meanings: Sequence[Meaning], vocabulary: Vocabulary) -> list[Atoms]:
    """What is left to each meaning, once the finer ones have taken theirs."""

    def rank(place: int) -> tuple[tuple[bool, int], int]:
        return fineness(meanings[place].whole, vocabulary), len(meanings[place].own)

    order = sorted(range(len(meanings)), key=rank)
    shares = dict(zip(order, share_out([meanings[place].own for place in order]), strict=True))
    return [shares[place] for place in range(len(meanings))]


def _is_only_a_dispute(left: Atoms, meaning: Meaning, everyone: Index) -> bool:
    """Whether another dataset's classes for the same thing may hold what is left of this one. It is then no class."""
    rivals = [everyone.meanings[place] for place in everyone.owning(meaning.own - left)]
    return not left.difference(*(rival.maybe for rival in rivals))


def _name_for(atoms: Atoms, meaning: Meaning, everyone: Index, vocabulary: Vocabulary) -> str:
    """A dataset's own name for just these atoms, and the vocabulary's usual one if any dataset uses that."""
    if atoms != meaning.own:
        return vocabulary.name_of(atoms) or meaning.name
    alike = [everyone.meanings[place] for place in everyone.owning([min(atoms)])]
    names = [other.name for other in alike if other.own == atoms]
    return next((name for name in names if vocabulary.usual_name(name) == name), meaning.name)


def _with_distinct_names(found: Sequence[tuple[str, Meaning]]) -> list[Meaning]:
    """Where two datasets mean different things by one name, each class says whose it is."""
    counts = Counter(slug(meaning.name) for _, meaning in found)
    return [
        meaning if counts[slug(meaning.name)] == 1 else replace(meaning, name=f"{meaning.name} ({dataset})")
        for dataset, meaning in found
    ]


def _listed_meaning(name: str, readings: Mapping[str, Reading]) -> Meaning:
    """The narrowest that any dataset gives the name, or else the vocabulary's, which some dataset must touch."""
    namesakes = [reading.meaning_of(name) for reading in readings.values() if reading.class_named(name) is not None]
    things = [meaning for meaning in namesakes if meaning.role is Role.THING]
    if things:
        narrowest = min(things, key=lambda meaning: len(meaning.whole))
        return Meaning(name, whole=narrowest.whole, own=narrowest.whole, disputed=narrowest.disputed)
    meaning = general_meaning(name, _vocabulary(readings))
    if any(reading.index.owning(meaning.whole) for reading in readings.values()):
        return meaning
    known = {x.name: None for reading in readings.values() for x in reading.classes if x.role is Role.THING}
    raise ConventionError(f"none of {listed(list(readings))} labels {name!r}. {suggest(name, known)}")


def _vocabulary(readings: Mapping[str, Reading]) -> Vocabulary:
    return next(iter(readings.values())).vocabulary
