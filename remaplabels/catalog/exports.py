"""A table's classes in the forms that training frameworks ask for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.name_comparison import is_placeholder, means_nothing
from remaplabels.errors import ConventionError
from remaplabels.text import listed


def id2label(legend: Legend) -> dict[int, str]:
    """The name of each class index, as a Hugging Face model's config takes it."""
    return dict(enumerate(legend.class_names))


def label2id(legend: Legend) -> dict[str, int]:
    """The index of each class name. Of several classes with one name, it has the first."""
    ids: dict[str, int] = {}
    for index, name in enumerate(legend.class_names):
        ids.setdefault(name, index)
    return ids


def to_nnunet(legend: Legend, values: Mapping[str, int] | None = None) -> dict[str, Any]:
    """The entries of an nnU-Net v2 ``dataset.json`` that describe labels. Write them without sorting the keys.

    They are for masks of class indices, as nnU-Net needs values without gaps. Their
    ignored pixels must hold ``labels["ignore"]``, which follows the last class. Where the table has regions,
    ``labels`` lists those, the largest first, and ``regions_class_order`` has the class that each one paints.

    Args:
        legend: The table.
        values: The stored value that a region paints, where it has several of its own and the table does not say.

    Raises:
        ConventionError: If class 0 is no background, two classes have one name, or a region could paint several.
    """
    _require_background_first(legend)
    entries: dict[str, Any] = {}
    labels: list[tuple[str, int | list[int]]] = [("background", 0)]
    if legend.regions:
        regions = _regions_of_classes(legend)
        labels += [(name, members[0] if len(members) == 1 else members) for name, members in regions.items()]
        entries["regions_class_order"] = _painted_classes(legend, regions, {**legend.region_values, **(values or {})})
    else:
        labels += [(name, index) for index, name in enumerate(legend.class_names) if index]
    if legend.ignore_index is not None:
        labels.append(("ignore", legend.num_classes))
    _refuse_repeats(legend, [name for name, _ in labels])
    return {"labels": dict(labels), **entries}


def _require_background_first(legend: Legend) -> None:
    first, *others = legend.class_names
    if any(name.lower() == "background" for name in others):
        fix = "keep(), given all the other classes, puts it first"
    elif means_nothing(first) or is_placeholder(first):
        return
    else:
        fix = f"If that may be left out of its scores, say so with merge({{'background': [{first!r}]}})"
    raise ConventionError(f"nnU-Net needs the background to be class 0, and in {legend.name} that is {first!r}. {fix}")


def _regions_of_classes(legend: Legend) -> dict[str, list[int]]:
    """The largest first, as nnU-Net paints each over those before it."""
    regions = {}
    for name, values in legend.regions.items():
        train_ids = {legend.by_value[value].train_id for value in values}
        regions[name] = sorted(train_id for train_id in train_ids if train_id is not None)
    covered = {index for members in regions.values() for index in members}
    for index, name in enumerate(legend.class_names):
        if index and index not in covered:  # nnU-Net would not accept its value in a mask
            regions[name] = [index]
    return dict(sorted(regions.items(), key=lambda region: -len(region[1])))


def _painted_classes(legend: Legend, regions: dict[str, list[int]], values: Mapping[str, int]) -> list[int]:
    """For each region, its class that no later region paints over."""
    painted = []
    names = list(regions)
    for place, name in enumerate(names):
        later = {index for other in names[place + 1 :] for index in regions[other]}
        own = [index for index in regions[name] if index not in later]
        if name in values:
            chosen = legend.by_value.get(values[name])
            own = [index for index in regions[name] if chosen is not None and index == chosen.train_id]
        if len(own) != 1:
            raise ConventionError(
                f"region {name!r} of {legend.name} must paint one of its values, {listed(legend.regions[name])}. "
                f"Say which, as in values={{{name!r}: {legend.regions[name][0]}}}"
            )
        painted.append(own[0])
    return painted


def _refuse_repeats(legend: Legend, names: Sequence[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ConventionError(f"{legend.name} has several classes named {name!r}: rename them in its table")
        seen.add(name)
