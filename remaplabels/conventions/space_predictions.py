"""The way back from the classes of a label space to what one of its datasets stores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from remaplabels.catalog.legend import BACKGROUND, Label, Legend, slug, suggest
from remaplabels.conventions.chains import chain_from_indices, label_for_class
from remaplabels.conventions.meanings import read_alone
from remaplabels.conventions.missing import Destinations, Missing
from remaplabels.conventions.space_tables import Dataset, SpaceTables
from remaplabels.errors import ConventionError
from remaplabels.transforms.compose import Compose


def chain_from_predictions(
    tables: SpaceTables, dataset: Dataset, ignore_index: int | None, missing: Missing
) -> Compose:
    """Make the chain that ``LabelSpace.from_train`` describes."""
    legend = dataset.legend
    destinations = Destinations(missing, read_alone(legend))
    chosen = _by_class_index(destinations.named, tables.class_names)
    written: dict[int, Label] = {}
    refused: dict[int, str] = {}
    for index, name in enumerate(tables.class_names):
        own_classes = dataset.back[index]
        label = chosen.get(index)
        if label is None:
            label = _settled_label(legend, own_classes)
        if label is None:
            label = destinations.default_for(may_be_a_class=bool(own_classes))
        if label is None:
            advice = destinations.advice(name, _label_names(legend, own_classes))
            refused[index] = f"Class {index} is {name!r}. {advice}"
        else:
            written[index] = label
    return chain_from_indices(legend, written, refused, num_classes=tables.num_classes, ignore_index=ignore_index)


def _by_class_index(by_name: Mapping[str, Label], class_names: Sequence[str]) -> dict[int, Label]:
    indices = {slug(name): index for index, name in enumerate(class_names)}
    by_index = {}
    for name, label in by_name.items():
        index = indices.get(slug(str(name)))
        if index is None:
            raise ConventionError(f"this space has no class {name!r}. {suggest(str(name), class_names)}")
        by_index[index] = label
    return by_index


def _settled_label(legend: Legend, own_classes: Sequence[int]) -> Label | None:
    """Find the label for a class of the space that could be these classes of a dataset, unless that is in doubt."""
    if len(own_classes) > 1:
        return None
    if not own_classes:
        return legend.written_for(None)
    return label_for_class(legend, own_classes[0])


def _label_names(legend: Legend, classes: Sequence[int]) -> list[str]:
    """List the distinct names of the labels of these classes, with the background last."""
    names = []
    for index in classes:
        names += [label.name for label in legend.members(index)]
    return sorted(dict.fromkeys(names), key=lambda name: slug(name) == BACKGROUND)
