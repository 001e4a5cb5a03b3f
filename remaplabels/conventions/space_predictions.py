"""The way back from the classes of a label space, or a model's scores for them, to what one of its datasets stores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from remaplabels import containers
from remaplabels.catalog.legend import BACKGROUND, Label, Legend, slug, suggest
from remaplabels.conventions.chains import chain_from_indices, code_of, label_for_class
from remaplabels.conventions.logits import least_probable_in_numpy, require_class_axis
from remaplabels.conventions.meanings import read_alone
from remaplabels.conventions.missing import DEFAULT_KEY, Destination, Destinations, Missing
from remaplabels.conventions.space_tables import SpaceTables
from remaplabels.dtypes import Array
from remaplabels.errors import ConventionError, LabelDtypeError
from remaplabels.text import listed, printable
from remaplabels.transforms.compose import Compose

if TYPE_CHECKING:
    import torch

MOST_NAMED_IN_ADVICE = 8  # For more refused classes than this, the advice gives a default instead of naming each.


class WayBack:
    """What each class of a space is written as in one of its datasets, once ``missing`` has had its say."""

    def __init__(self, tables: SpaceTables, dataset_name: str, missing: Missing) -> None:
        self._class_names = tables.class_names
        self._dataset_name = dataset_name
        self._legend = tables.datasets[dataset_name].legend
        self._back = tables.datasets[dataset_name].back
        self._destinations = Destinations(missing, read_alone(self._legend))

        chosen = _by_class_index(self._destinations.named, self._class_names)
        self._written: dict[int, Label] = {}
        self._refused: list[int] = []
        self._first_written_as: dict[int, int] = {}  # for the code of a label, the first class that is written as it
        for index, own_classes in enumerate(self._back):
            label = chosen.get(index)
            if label is None:
                label = _settled_label(self._legend, own_classes)
            if label is None:
                label = self._destinations.default_for(may_be_a_class=bool(own_classes))
            if label is None:
                self._refused.append(index)
            else:
                self._written[index] = label
                self._first_written_as.setdefault(code_of(label), index)

    def chain(self, ignore_index: int | None = None) -> Compose:
        """Make the chain that ``LabelSpace.from_train`` describes."""
        reasons = {index: self._reason(index) for index in self._refused}
        return chain_from_indices(
            self._legend, self._written, reasons, num_classes=len(self._class_names), ignore_index=ignore_index
        )

    def most_probable(self, logits: Array | torch.Tensor) -> Array | torch.Tensor:
        """For each pixel, give a class that ``chain`` writes as the label whose classes are the most probable.

        That label has the least probability outside its classes. A sum inside them would lose to rounding the small
        scores that tell two kidneys apart, beside a near-certain tumour that counts for both.
        """
        groups = self._groups()
        leaders = np.array(list(groups), np.int64)
        outside = np.ones((len(groups), len(self._class_names)), bool)
        for row, classes in zip(outside, groups.values(), strict=True):
            row[classes] = False

        if not containers.is_tensor(logits) and not isinstance(logits, np.ndarray):
            raise LabelDtypeError(f"logits must be a NumPy array or a tensor, not {type(logits).__name__}")
        require_class_axis(logits.shape, len(self._class_names))
        if isinstance(logits, np.ndarray):
            return least_probable_in_numpy(logits, outside, leaders)
        from remaplabels.conventions.targets import least_probable_in_torch

        return least_probable_in_torch(logits, outside, leaders)

    def _groups(self) -> dict[int, list[int]]:
        """List the classes that count for each label, under the first class that is written as it.

        A refused class counts for every label that it may be. If scores cannot choose among those, it counts for
        itself, and so is still refused where it wins.
        """
        groups: dict[int, list[int]] = {}
        for index, label in self._written.items():
            groups.setdefault(self._first_written_as[code_of(label)], []).append(index)
        for index in self._refused:
            for leader in self._deciders(index) or [index]:
                groups.setdefault(leader, []).append(index)
        return groups

    def _deciders(self, index: int) -> list[int]:
        """Give a class that is surely each label that a refused class may be, or none if some label has none."""
        deciders = []
        for own_class in self._back[index]:
            label = label_for_class(self._legend, own_class)
            if label is None or code_of(label) not in self._first_written_as:
                return []
            deciders.append(self._first_written_as[code_of(label)])
        return deciders

    def _reason(self, index: int) -> str:
        """Say why a class is refused, then each way forward and what it does to the pixels."""
        name = self._class_names[index]
        target = printable(self._legend.name)
        candidates = _label_names(self._legend, self._back[index])
        problem = f"{target} has no label for it."
        if candidates:
            problem = f"In {target} it may be any of {listed(candidates)}, and values cannot tell which."
        lines = [f"Class {index} is {name!r}. {problem}"]

        if self._deciders(index):
            call = f"space.predict({self._dataset_name!r}, logits)"
            lines.append(f"To choose among those at each pixel by the model's scores, call {call}.")
        unknown = self._destinations.way_to_ignore()
        if unknown is not None:
            stored = self._destinations.stored_as(unknown)
            argument = self._sending_all_refused_to(unknown)
            lines.append(f"To write such pixels as {stored}, which is no class of {target}, pass missing={argument!r}.")
        lines.append(
            f"With missing={{{name!r}: <a label of {target}>}}, every pixel of it is written as that one label, "
            "which is right only if you know that they all are."
        )
        return "\n".join(lines)

    def _sending_all_refused_to(self, destination: Destination) -> dict[str, Destination]:
        """Give the ``missing`` that keeps what the user has said, and leaves no class refused."""
        argument = dict(self._destinations.given)
        if len(self._refused) > MOST_NAMED_IN_ADVICE and DEFAULT_KEY not in argument:
            argument[DEFAULT_KEY] = destination
            return argument
        for index in self._refused:
            argument[self._class_names[index]] = destination
        return argument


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
