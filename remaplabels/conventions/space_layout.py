"""Working out the tables of a label space: its classes, an id for each set of them, and the way back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from remaplabels.catalog.legend import BACKGROUND, Legend, slug
from remaplabels.conventions import space_classes
from remaplabels.conventions.meanings import Meaning, Reading, Role, read_together
from remaplabels.conventions.space_classes import OUTSIDE, Choice, Places
from remaplabels.conventions.space_tables import MAX_CLASSES, Dataset, SpaceTables
from remaplabels.errors import ConventionError

SHARED = "shared"


def lay_out(legends: Mapping[str, Legend], classes: str | Iterable[str] | None) -> SpaceTables:
    """See ``LabelSpace``."""
    readings = dict(zip(legends, read_together(*legends.values()), strict=True))
    for reading in readings.values():
        for name in reading.legend.class_names:
            reading.class_named(name)  # which refuses two classes of one name, as they would become one
    if isinstance(classes, str) and classes != SHARED:
        raise ConventionError(f'classes must be "shared" or a list of names: for one class, pass [{classes!r}]')
    names = [] if classes is None or isinstance(classes, str) else list(classes)
    if classes is None:
        choice = space_classes.finest(readings)
    elif isinstance(classes, str):
        choice = space_classes.shared(readings)
    else:
        choice = space_classes.from_names(readings, names)

    falls_outside = any(OUTSIDE in (places or ()) for sets in choice.sets.values() for places in sets)
    meanings = list(choice.classes)
    if falls_outside or BACKGROUND in map(slug, names):
        meanings.insert(0, Meaning(BACKGROUND, role=Role.BACKGROUND))
    if not 2 <= len(meanings) <= MAX_CLASSES:
        raise ConventionError(f"a label space needs 2 to {MAX_CLASSES:,} classes, and this has {len(meanings):,}")
    return _numbered(readings, choice, meanings)


def _numbered(readings: Mapping[str, Reading], choice: Choice, meanings: Sequence[Meaning]) -> SpaceTables:
    count = len(meanings)
    first = count - len(choice.classes)  # the index of the first class after any background
    everything = tuple(range(count))

    def indices(places: Places | None) -> tuple[int, ...]:
        return everything if places is None else tuple(sorted(place + first for place in places))

    ids: dict[tuple[int, ...], int] = {(index,): index for index in everything}
    ids[everything] = count
    datasets = {}
    for name, reading in readings.items():
        sets = list(map(indices, choice.sets[name]))
        own_ids = tuple(ids.setdefault(classes, len(ids)) for classes in sets)
        datasets[name] = Dataset(reading.legend, own_ids, _way_back(reading, sets, meanings))
    return SpaceTables(tuple(meaning.name for meaning in meanings), tuple(ids)[count:], datasets)


def _way_back(
    reading: Reading, sets: Sequence[tuple[int, ...]], meanings: Sequence[Meaning]
) -> tuple[tuple[int, ...], ...]:
    """For each class of the space, the classes of a dataset that it could be written as: one, if that can be told."""
    holders: list[list[int]] = [[] for _ in meanings]
    for own_index, classes in enumerate(sets):
        if reading.classes[own_index].role is not Role.UNKNOWN:
            for index in classes:
                holders[index].append(own_index)
    back = []
    for meaning, candidates in zip(meanings, holders, strict=True):
        if meaning.role is Role.BACKGROUND:
            candidates = [index for index in candidates if reading.classes[index].role is Role.BACKGROUND][:1]
        elif len(candidates) > 1:
            counterpart = reading.index.counterpart(meaning.own)
            candidates = candidates if counterpart is None else [counterpart]
        back.append(tuple(candidates))
    return tuple(back)


def confusable(tables: SpaceTables) -> dict[int, list[int]]:
    """For each class that no label can teach, the classes that every label which may be it may be as well."""
    companions: dict[int, set[int]] = {}
    used = {id_ for dataset in tables.datasets.values() for id_ in dataset.ids}
    for id_ in sorted(used, key=lambda id_: len(tables.sets[id_])):  # the smallest first, so that little is copied
        classes = set(tables.sets[id_])
        for index in classes:
            companions[index] = companions[index] & classes if index in companions else classes
    return {index: sorted(others - {index}) for index, others in sorted(companions.items()) if len(others) > 1}
