"""The three ways to choose the classes of a label space, and which of them each class of each dataset then may be.

A *place* is a position among the chosen classes, which do not yet have the background.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from remaplabels.catalog.legend import BACKGROUND, slug, suggest
from remaplabels.catalog.vocabulary import Atoms, Vocabulary, union_of
from remaplabels.conventions.meanings import AtomIndex, Meaning, Reading, Role, fineness, general_meaning, share_out
from remaplabels.conventions.shared_classes import shared_classes
from remaplabels.errors import ConventionError
from remaplabels.text import listed

OUTSIDE = -1  # the place of what none of the chosen classes holds, which becomes the background

Places = frozenset[int]
ANYTHING: Places = frozenset()  # A label that is tied to no place may be any class.


class ChosenClasses(NamedTuple):
    classes: list[Meaning]  # They do not overlap, and the background is not among them.
    sets: dict[str, list[Places]]  # for each class of each dataset, the places that it may be


class _FinestClass(NamedTuple):
    meaning: Meaning
    dataset: str  # that it comes from
    first_mention: int  # where its whole is first named, counting through the classes of all the datasets


def finest(readings: Mapping[str, Reading]) -> ChosenClasses:
    """Choose the finest classes: each atom goes to the finest class, of any dataset, that holds it."""
    found = sorted(_finest_classes(readings), key=lambda finest_class: finest_class.first_mention)
    classes = _with_distinct_names(found)
    index = AtomIndex(classes)
    return ChosenClasses(classes, _sets(readings, index, lambda meaning: index.owning(meaning.own)))


def shared(readings: Mapping[str, Reading]) -> ChosenClasses:
    """Choose the finest classes that every dataset labels, so that each label has one class."""
    classes = []
    for shared_class in shared_classes(list(readings.values())):
        maybe = union_of(meaning.maybe for meaning in shared_class.overlap.meanings)
        classes.append(Meaning(shared_class.name, own=shared_class.overlap.atoms, maybe=maybe))
    if not classes:
        raise ConventionError(f'{listed(list(readings))} share no class. Leave out classes="shared" to use them all')
    index = AtomIndex(classes)

    def places_of(meaning: Meaning) -> Places:
        if meaning.role is Role.UNKNOWN:
            return ANYTHING
        places = index.owning(meaning.own)
        if not places:
            # If some datasets put it in a shared class and none puts it in another, it is in that one.
            places = index.claiming(meaning.own)
        if not places:
            places = [OUTSIDE]
        return frozenset(places)

    return ChosenClasses(classes, {name: list(map(places_of, reading.classes)) for name, reading in readings.items()})


def from_names(readings: Mapping[str, Reading], names: Sequence[str]) -> ChosenClasses:
    """Choose the classes that the user lists. Each takes in its parts, unless they are listed too."""
    _check_names(names)
    wanted = [_listed_meaning(name, readings) for name in names if slug(name) != BACKGROUND]
    shares = _shares(wanted, _vocabulary(readings))
    classes = [replace(meaning, own=share) for meaning, share in zip(wanted, shares, strict=True)]
    empty = [meaning.name for meaning in classes if not meaning.own]
    if empty:
        raise ConventionError(f"the other classes leave nothing of {listed(empty)}: drop it, or drop its parts")
    covered = union_of(shares)
    index = AtomIndex([replace(meaning, maybe=meaning.disputed - covered) for meaning in classes])

    def places_of(meaning: Meaning) -> list[int]:
        places = index.owning(meaning.own)
        uncovered = (meaning.own - covered).difference(*(classes[place].disputed for place in places))
        if uncovered:
            places += [OUTSIDE, *index.claiming(uncovered)]
        return places

    return ChosenClasses(classes, _sets(readings, index, places_of))


def _finest_classes(readings: Mapping[str, Reading]) -> list[_FinestClass]:
    """Share out the atoms among the classes of all the datasets, and make a class of each share."""
    vocabulary = _vocabulary(readings)
    things: list[Meaning] = []
    datasets: list[str] = []  # of each of those
    for dataset, reading in readings.items():
        for meaning in reading.classes:
            if meaning.own:
                things.append(meaning)
                datasets.append(dataset)
    all_things = AtomIndex(things)
    first_with_own: dict[Atoms, int] = {}
    first_with_whole: dict[Atoms, int] = {}
    for position, meaning in enumerate(things):
        first_with_own.setdefault(meaning.own, position)
        first_with_whole.setdefault(meaning.whole, position)

    found = []
    for position, share in enumerate(_shares(things, vocabulary)):
        if not share:
            continue
        if share not in first_with_own and _is_only_a_dispute(share, things[position], all_things):
            continue
        origin = first_with_own.get(share, position)  # A class that is exactly this share describes it best.
        name = _name_for(share, things[origin], all_things, vocabulary)
        first_mention = first_with_whole[things[origin].whole]
        found.append(_FinestClass(Meaning(name, own=share), dataset=datasets[origin], first_mention=first_mention))
    return found


def _sets(
    readings: Mapping[str, Reading], chosen: AtomIndex, places_of: Callable[[Meaning], Iterable[int]]
) -> dict[str, list[Places]]:
    """Find all that each class of each dataset may be.

    ``places_of`` gives the places of its own atoms. To those come the ones that it may be by some dispute, and for a
    background or an open class, the ones that its dataset does not label.
    """
    sets: dict[str, list[Places]] = {}
    for name, reading in readings.items():
        unlabelled = _unlabelled(reading, chosen.meanings)
        sets[name] = []
        for meaning in reading.classes:
            places = set(places_of(meaning))
            for place in chosen.owning(meaning.maybe):
                if _may_be(meaning, chosen.meanings[place].own, reading):
                    places.add(place)
            if meaning.is_open:
                places.update(unlabelled)
            if meaning.role is Role.BACKGROUND:
                places.add(OUTSIDE)
            sets[name].append(frozenset(places))
    return sets


def _may_be(meaning: Meaning, atoms: Atoms, reading: Reading) -> bool:
    """Tell whether a dispute lets a label be the class of these atoms. It does not if its dataset tells them apart."""
    if not atoms <= reading.accounted_for:
        return True
    has_own_class = any(reading.classes[index].own == atoms for index in reading.index.owning(atoms))
    return atoms <= meaning.maybe and not has_own_class


def _unlabelled(reading: Reading, classes: Sequence[Meaning]) -> list[int]:
    """List the places of the classes that a dataset leaves, wholly or partly, in its background."""
    return [place for place, meaning in enumerate(classes) if not meaning.own <= reading.accounted_for]


def _shares(meanings: Sequence[Meaning], vocabulary: Vocabulary) -> list[Atoms]:
    """Find what is left to each meaning, once the finer ones have taken theirs."""
    finest_first = sorted(meanings, key=lambda meaning: (fineness(meaning.whole, vocabulary), len(meaning.own)))
    shares = share_out([meaning.own for meaning in finest_first])
    share_of = dict(zip(finest_first, shares, strict=True))
    return [share_of[meaning] for meaning in meanings]


def _is_only_a_dispute(share: Atoms, meaning: Meaning, all_things: AtomIndex) -> bool:
    """Tell whether the classes that took the rest of a meaning may hold its share as well. That is then no class."""
    rivals = [all_things.meanings[position] for position in all_things.owning(meaning.own - share)]
    return not share.difference(*(rival.maybe for rival in rivals))


def _name_for(share: Atoms, meaning: Meaning, all_things: AtomIndex, vocabulary: Vocabulary) -> str:
    """Name the share of a meaning. The vocabulary's usual name is best, if a dataset uses it or none has a name."""
    if share != meaning.own:
        general_name = vocabulary.name_of(share)
        if general_name:
            return general_name
        return meaning.name
    for position in all_things.owning([min(share)]):  # Any one of the atoms would narrow the search.
        other = all_things.meanings[position]
        if other.own == share and vocabulary.usual_name(other.name) == other.name:
            return other.name
    return meaning.name


def _with_distinct_names(found: Sequence[_FinestClass]) -> list[Meaning]:
    """Where two datasets mean different things by one name, make each class say whose it is."""
    counts = Counter(slug(finest_class.meaning.name) for finest_class in found)
    classes = []
    for finest_class in found:
        meaning = finest_class.meaning
        if counts[slug(meaning.name)] > 1:
            meaning = replace(meaning, name=f"{meaning.name} ({finest_class.dataset})")
        classes.append(meaning)
    return classes


def _check_names(names: Sequence[str]) -> None:
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"classes must be names, not {names!r}")
    repeated = [name for name, count in Counter(map(slug, names)).items() if count > 1]
    if repeated:
        raise ConventionError(f"classes names {listed(repeated)} more than once")


def _listed_meaning(name: str, readings: Mapping[str, Reading]) -> Meaning:
    """Give the narrowest meaning that any dataset has for a name, or else the vocabulary's, which one must touch."""
    namesakes = [reading.meaning_of(name) for reading in readings.values() if reading.class_named(name) is not None]
    things = [meaning for meaning in namesakes if meaning.role is Role.THING]
    if things:
        narrowest = min(things, key=lambda meaning: len(meaning.whole))
        return Meaning(name, whole=narrowest.whole, own=narrowest.whole, disputed=narrowest.disputed)
    general = general_meaning(name, _vocabulary(readings))
    if any(reading.index.owning(general.whole) for reading in readings.values()):
        return general
    known = []
    for reading in readings.values():
        known += [meaning.name for meaning in reading.classes if meaning.role is Role.THING]
    raise ConventionError(f"none of {listed(list(readings))} labels {name!r}. {suggest(name, dict.fromkeys(known))}")


def _vocabulary(readings: Mapping[str, Reading]) -> Vocabulary:
    """Give the one vocabulary in which they were all read."""
    return next(iter(readings.values())).vocabulary
