"""Working out a label space: its classes, an id for each set of them, and the way back to each dataset."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from remaplabels.catalog.legend import BACKGROUND, Legend, slug
from remaplabels.conventions import space_classes
from remaplabels.conventions.meanings import Meaning, Reading, Role, read_together
from remaplabels.conventions.space_classes import ANYTHING, OUTSIDE, ChosenClasses, Places
from remaplabels.conventions.space_tables import MAX_CLASSES, ClassIndices, Dataset, SpaceTables
from remaplabels.errors import ConventionError

SHARED = "shared"


def lay_out(legends: Mapping[str, Legend], classes: str | Iterable[str] | None) -> SpaceTables:
    """Work out the space that ``LabelSpace`` describes."""
    readings = dict(zip(legends, read_together(*legends.values()), strict=True))
    for reading in readings.values():
        for name in reading.legend.class_names:
            reading.class_named(name)  # This raises for two classes of one name, which would become one.

    listed_names = []
    if classes is None:
        chosen = space_classes.finest(readings)
    elif not isinstance(classes, str):
        listed_names = list(classes)
        chosen = space_classes.from_names(readings, listed_names)
    elif classes == SHARED:
        chosen = space_classes.shared(readings)
    else:
        raise ConventionError(f'classes must be "shared" or a list of names: for one class, pass [{classes!r}]')

    meanings = list(chosen.classes)
    if _leaves_something_outside(chosen) or BACKGROUND in map(slug, listed_names):
        meanings.insert(0, Meaning(BACKGROUND, role=Role.BACKGROUND))
    if not 2 <= len(meanings) <= MAX_CLASSES:
        raise ConventionError(f"a label space needs 2 to {MAX_CLASSES:,} classes, and this has {len(meanings):,}")
    return _numbered(readings, chosen, meanings)


def _leaves_something_outside(chosen: ChosenClasses) -> bool:
    for sets in chosen.sets.values():
        for places in sets:
            if OUTSIDE in places:
                return True
    return False


def _numbered(readings: Mapping[str, Reading], chosen: ChosenClasses, meanings: Sequence[Meaning]) -> SpaceTables:
    """Give each set an id: first the single classes, then the set of all, then the others as they occur."""
    num_classes = len(meanings)
    all_classes = tuple(range(num_classes))
    shift = num_classes - len(chosen.classes)  # With a background this is 1, which turns OUTSIDE into class 0.

    def as_indices(places: Places) -> ClassIndices:
        if places == ANYTHING:
            return all_classes
        return tuple(sorted(place + shift for place in places))

    ids: dict[ClassIndices, int] = {(index,): index for index in all_classes}
    ids[all_classes] = num_classes
    datasets = {}
    for name, reading in readings.items():
        sets = list(map(as_indices, chosen.sets[name]))
        for classes in sets:
            ids.setdefault(classes, len(ids))
        own_ids = tuple(ids[classes] for classes in sets)
        datasets[name] = Dataset(reading.legend, ids=own_ids, back=_way_back(reading, sets, meanings))
    class_names = tuple(meaning.name for meaning in meanings)
    return SpaceTables(class_names, larger_sets=tuple(ids)[num_classes:], datasets=datasets)


def _way_back(reading: Reading, sets: Sequence[ClassIndices], meanings: Sequence[Meaning]) -> tuple[ClassIndices, ...]:
    """For each class of the space, find the classes of a dataset that it could be written as."""
    holders: list[list[int]] = [[] for _ in meanings]
    for own_index, classes in enumerate(sets):
        if reading.classes[own_index].role is not Role.UNKNOWN:
            for index in classes:
                holders[index].append(own_index)
    return tuple(_narrowed(candidates, meaning, reading) for candidates, meaning in zip(holders, meanings, strict=True))


def _narrowed(candidates: Sequence[int], meaning: Meaning, reading: Reading) -> ClassIndices:
    """Of the dataset's classes that may hold a class of the space, keep only the right one, if that can be told."""
    if meaning.role is Role.BACKGROUND:
        backgrounds = [index for index in candidates if reading.classes[index].role is Role.BACKGROUND]
        return tuple(backgrounds[:1])
    if len(candidates) > 1:
        counterpart = reading.index.counterpart(meaning.own)
        if counterpart is not None:
            return (counterpart,)
    return tuple(candidates)
