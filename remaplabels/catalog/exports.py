"""A legend's classes in the forms that training frameworks ask for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from remaplabels.catalog.legend import BACKGROUND, IGNORE, Legend
from remaplabels.catalog.name_comparison import is_placeholder, means_nothing
from remaplabels.errors import ConventionError
from remaplabels.text import listed


def id2label(legend: Legend) -> dict[int, str]:
    """Give the name of each class index, as a Hugging Face model's config takes it."""
    return dict(enumerate(legend.class_names))


def label2id(legend: Legend) -> dict[str, int]:
    """Give the index of each class name. Of several classes with one name, that is the first."""
    indices: dict[str, int] = {}
    for index, name in enumerate(legend.class_names):
        indices.setdefault(name, index)
    return indices


def to_nnunet(legend: Legend, values: Mapping[str, int] | None = None) -> dict[str, Any]:
    """Give the entries of a ``dataset.json`` that ``Convention.to_nnunet`` describes."""
    _require_background_first(legend)
    if not legend.regions:
        return {"labels": _nnunet_labels(legend, _foreground_classes(legend))}

    regions = _regions_of_classes(legend)
    chosen_values = dict(legend.region_values)
    if values:
        chosen_values.update(values)
    painted = _painted_classes(legend, regions, chosen_values)
    foreground: list[tuple[str, int | list[int]]] = []
    for name, members in regions.items():
        if len(members) == 1:
            foreground.append((name, members[0]))
        else:
            foreground.append((name, members))
    return {"labels": _nnunet_labels(legend, foreground), "regions_class_order": painted}


def _require_background_first(legend: Legend) -> None:
    first, *others = legend.class_names
    if any(name.lower() == BACKGROUND for name in others):
        fix = "keep(), given all the other classes, puts it first"
    elif means_nothing(first) or is_placeholder(first):
        return
    else:
        fix = f"If that may be left out of its scores, say so with merge({{'background': [{first!r}]}})"
    raise ConventionError(f"nnU-Net needs the background to be class 0, and in {legend.name} that is {first!r}. {fix}")


def _foreground_classes(legend: Legend) -> list[tuple[str, int]]:
    """List the name and the index of each class after the background."""
    return [(name, index) for index, name in enumerate(legend.class_names) if index > 0]


def _nnunet_labels(legend: Legend, foreground: Iterable[tuple[str, int | list[int]]]) -> dict[str, int | list[int]]:
    """Put the background before these classes or regions, and after them the ignored label if there is one."""
    entries = [(BACKGROUND, 0), *foreground]
    if legend.ignore_index is not None:
        entries.append((IGNORE, legend.num_classes))
    labels = {}
    for name, classes in entries:
        if name in labels:
            raise ConventionError(f"{legend.name} has several classes named {name!r}: rename them in its table")
        labels[name] = classes
    return labels


def _regions_of_classes(legend: Legend) -> dict[str, list[int]]:
    """Give the class indices of each region. The largest comes first, as nnU-Net paints each over those before it."""
    regions = {}
    in_some_region = set()
    for name, values in legend.regions.items():
        train_ids = {legend.by_value[value].train_id for value in values}
        regions[name] = sorted(train_id for train_id in train_ids if train_id is not None)
        in_some_region.update(regions[name])
    for name, index in _foreground_classes(legend):
        if index not in in_some_region:
            regions[name] = [index]  # Otherwise nnU-Net would not accept its value in a mask.
    largest_first = sorted(regions, key=lambda name: -len(regions[name]))
    return {name: regions[name] for name in largest_first}


def _painted_classes(legend: Legend, regions: Mapping[str, list[int]], chosen_values: Mapping[str, int]) -> list[int]:
    """Find the class that each region paints: that of its chosen value, or the one that no later region paints over."""
    painted = []
    all_members = list(regions.values())
    for place, (name, members) in enumerate(regions.items()):
        if name in chosen_values:
            chosen = legend.by_value.get(chosen_values[name])
            candidates = [index for index in members if chosen is not None and index == chosen.train_id]
        else:
            later_regions = all_members[place + 1 :]
            candidates = list(set(members).difference(*later_regions))
        if len(candidates) != 1:
            raise ConventionError(
                f"region {name!r} of {legend.name} must paint one of its values, {listed(legend.regions[name])}. "
                f"Say which, as in values={{{name!r}: {legend.regions[name][0]}}}"
            )
        painted.append(candidates[0])
    return painted
