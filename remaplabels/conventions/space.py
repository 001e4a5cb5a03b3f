"""One set of classes for several datasets."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import BACKGROUND, Label, Legend, slug, suggest
from remaplabels.catalog.registry import name_key
from remaplabels.conventions import space_display
from remaplabels.conventions.chains import ReadingOptions, Unmapped, encoding, numbering
from remaplabels.conventions.convention import Convention, Table, as_convention
from remaplabels.conventions.meanings import read_together
from remaplabels.conventions.missing import Choices, Missing, advice
from remaplabels.conventions.space_layout import confusable, lay_out
from remaplabels.conventions.space_tables import Dataset, SpaceTables
from remaplabels.dtypes import Array, as_dtype, holds
from remaplabels.errors import ConventionError, LabelDtypeError
from remaplabels.text import listed, printable
from remaplabels.transforms.arguments import classes_and_ignore
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.values import AssertLabelRange

if TYPE_CHECKING:
    import torch
    from typing_extensions import Unpack

    from remaplabels.conventions.chains import LabelDtype
    from remaplabels.conventions.targets import Targets

MOST_CONFUSIONS = 6  # in the warning


class LabelSpace:
    """Classes that never overlap, in which each label of several datasets means a set.

    A label that the space has is that class. A coarser one is any of its parts. Background is background or any class
    that its dataset does not label, and an ignored label is any class at all. Each set has an id, so that a label
    stays one integer channel. An id below ``num_classes`` is that class.

    >>> space = LabelSpace(["lits", "msd_task09_spleen"])
    >>> space.class_names
    ('background', 'liver', 'liver_tumor', 'spleen')
    >>> ids = space.encode("lits")([0, 1])
    >>> space.sets[ids].astype(int).tolist()
    [[1, 0, 0, 1], [0, 1, 0, 0]]

    Args:
        datasets: Conventions, their names or the paths of their tables; or a dict of them under names of your own.
        classes: By default, the finest classes that the datasets name. ``"shared"`` gives the finest that every one
            of them labels. In a list of names, each class takes in its parts unless they are listed too.
            ``background`` is class 0 whenever some label falls outside the others.

    Warns:
        UserWarning: If no label of any dataset tells some class from another, so that a model could not learn to.
    """

    def __init__(
        self, datasets: Iterable[Table] | Mapping[str, Table], classes: Literal["shared"] | Iterable[str] | None = None
    ) -> None:
        self._tables = lay_out(_named_conventions(datasets), classes)
        self._warn_of_confusions()

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> LabelSpace:
        """Read the space that ``to_file`` wrote to ``path``, with the classes, ids and tables that it had then."""
        space = cls.__new__(cls)
        try:
            space._tables = SpaceTables.from_dict(json.loads(Path(path).read_bytes()))
        except OSError as error:
            raise ConventionError(printable(f"{path}: {error.strerror}")) from None
        except (ValueError, RecursionError) as error:
            raise ConventionError(printable(f"{path}: {error}")) from None
        return space

    def to_file(self, path: str | os.PathLike[str]) -> None:
        """Write the space to ``path`` as JSON, with its conventions. Keep it beside the model."""
        Path(path).write_text(self._tables.to_json(), encoding="utf-8")

    @property
    def class_names(self) -> tuple[str, ...]:
        """The name of each class index."""
        return self._tables.class_names

    @property
    def num_classes(self) -> int:
        """How many channels the model needs."""
        return self._tables.num_classes

    @property
    def datasets(self) -> dict[str, Convention]:
        """The convention of each dataset, by its name in this space."""
        return {name: as_convention(dataset.legend) for name, dataset in self._tables.datasets.items()}

    @property
    def unknown_id(self) -> int:
        """The id that may be any class. Pad with it."""
        return self._tables.unknown_id

    @property
    def ignore_index(self) -> int:
        """What ``to_train`` gives a label that could be several classes: 255, or -100 where 255 is a class."""
        return 255 if self.num_classes <= 255 else -100

    @cached_property
    def sets(self) -> Array:
        """Booleans of shape (ids, classes): the classes that each id may be. Each call gives the same array."""
        return _as_booleans(self._tables)

    def encode(
        self,
        dataset: str | Legend,
        dtype: LabelDtype = "int64",
        *,
        unmapped: Unmapped = "error",
        **reading: Unpack[ReadingOptions],
    ) -> Compose:
        """Make the chain from a dataset's stored labels to ids. A file's no-data becomes ``unknown_id``.

        Args:
            dataset: Its name in this space, or its convention.
            dtype: The dtype of the result. "uint8" is an eighth of the size in a cache, if the ids fit it.
            unmapped: What becomes of a value that is not declared: an ``"error"``, ``"ignore"`` for ``unknown_id``,
                the id of the ``"nearest"`` colour, or this id.
            reading: The reading options of ``Convention``.
        """
        found, last_id = self._dataset(dataset), len(self._tables.sets) - 1
        if not holds(as_dtype(dtype), 0, last_id):
            raise LabelDtypeError(
                f"the ids of this space run to {last_id}, which {dtype} cannot hold: use a wider dtype"
            )
        if not isinstance(unmapped, str) and not 0 <= unmapped <= last_id:
            raise ValueError(f'unmapped={unmapped} is none of the ids 0..{last_id}. For the unknown id, pass "ignore"')
        ignore = self.unknown_id
        return numbering(
            found.legend, found.ids, dtype, ignore=ignore, can_ignore=True, unmapped=unmapped, reading=reading
        )

    def to_train(
        self,
        dataset: str | Legend,
        dtype: LabelDtype = "int64",
        *,
        ignore_index: int | None = None,
        unmapped: Unmapped = "error",
        **reading: Unpack[ReadingOptions],
    ) -> Compose:
        """Make the chain from a dataset's stored labels to class indices, or to ignore where they could be several.

        Args:
            dataset: Its name in this space, or its convention.
            dtype: The dtype of the result.
            ignore_index: What ignored pixels become, if not ``self.ignore_index``. Give your loss the same.
            unmapped: As in ``Convention.to_train``.
            reading: The reading options of ``Convention``.
        """
        found, ignore = self._dataset(dataset), self._ignore(ignore_index)
        indices = [id_ if id_ < self.num_classes else ignore for id_ in found.ids]
        return numbering(
            found.legend, indices, dtype, ignore=ignore, can_ignore=True, unmapped=unmapped, reading=reading
        )

    def from_train(self, dataset: str | Legend, *, ignore_index: int | None = None, missing: Missing = None) -> Compose:
        """Make the chain from predicted classes to a dataset's stored labels.

        A part is written as its whole, and a class that the dataset does not label as its background, or else as its
        ignored label. A class that could be several of its labels is an error when it occurs.

        Args:
            dataset: Its name in this space, or its convention.
            ignore_index: The index that becomes the dataset's ignored label, if it has one. As in ``to_train``.
            missing: Where classes of this space go that have no one label, as in ``Convention.to``.
        """
        found = self._dataset(dataset)
        choices = Choices(missing, read_together(found.legend)[0])
        chosen = {self._class_index(name): label for name, label in choices.named.items()}
        targets: dict[int, Label] = {}
        refused: dict[int, str] = {}
        for index, name in enumerate(self.class_names):
            own_classes = found.back[index]
            default = choices.for_unknown() if own_classes else choices.for_unrelated()
            label = chosen.get(index) or _written(found.legend, own_classes) or default
            if label is not None:
                targets[index] = label
                continue
            names = {x.name: None for own_index in own_classes for x in found.legend.members(own_index)}
            candidates = sorted(names, key=lambda candidate: slug(candidate) == BACKGROUND)
            refused[index] = f"Class {index} is {name!r}. {advice(name, candidates, choices)}"
        ignore = None
        if void := found.legend.written_for(None):
            ignore = self._ignore(ignore_index)
            targets[ignore] = void
        check = AssertLabelRange(self.num_classes, ignore_index=ignore)
        return Compose([check, *encoding(found.legend, targets, refused)])

    def soft_targets(self, ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """Make the target for a softmax loss: the softmax of the detached logits over each pixel's set.

        Cross entropy on it has the gradient of the marginal loss, ``logsumexp(all) - logsumexp(set)``, and MONAI's
        ``DiceCELoss(softmax=True)`` takes it as it is. Nothing waits for the device.

        Args:
            ids: From ``encode``, of shape (batch, ...) or (batch, 1, ...), in any dtype that holds them.
            logits: Of shape (batch, classes, ...).

        Returns:
            A tensor shaped like ``logits`` and on its device. It is float32, or float64 if they are.
        """
        return self._targets.soft(ids, logits)

    def binary_targets(self, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Make the target for a sigmoid loss, and the mask to weigh that loss by. Nothing waits for the device.

        Args:
            ids: From ``encode``, of shape (batch, ...) or (batch, 1, ...). Give a volume of one slice its channel axis.

        Returns:
            ``target`` and ``valid``, each float32 (batch, classes, ...) on the device of ``ids``. ``target`` is 1
            where the set is that class alone. ``valid`` is 1 there, and where the set lacks the class.
        """
        return self._targets.binary(ids)

    def __getstate__(self) -> dict[str, str]:
        """As text, so that a hash of the pickle is the same before and after a call."""
        return {"json": self._tables.to_json()}

    def __setstate__(self, state: dict[str, str]) -> None:
        self._tables = SpaceTables.from_dict(json.loads(state["json"]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LabelSpace) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self.class_names)

    def __repr__(self) -> str:
        return space_display.as_text(self._tables)

    def _repr_html_(self) -> str:
        return space_display.as_html(self._tables)

    @cached_property
    def _targets(self) -> Targets:
        from remaplabels.conventions.targets import Targets

        return Targets(_as_booleans(self._tables))

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {slug(name): index for index, name in enumerate(self.class_names)}

    def _ignore(self, ignore_index: int | None) -> int:
        ignore = classes_and_ignore(self.num_classes, ignore_index)[1]
        return self.ignore_index if ignore is None else ignore

    def _class_index(self, name: str) -> int:
        if slug(str(name)) not in self._indices:
            raise ConventionError(f"this space has no class {name!r}. {suggest(str(name), self.class_names)}")
        return self._indices[slug(str(name))]

    def _dataset(self, given: str | Legend) -> Dataset:
        """By its name here, or by any name of its convention that only one dataset answers to."""
        datasets = self._tables.datasets
        if isinstance(given, str) and given in datasets:
            return datasets[given]
        if isinstance(given, Legend):
            name = given.name
            found = [dataset for dataset in datasets.values() if as_convention(dataset.legend) == as_convention(given)]
            found = found[:1]  # equal tables have equal ids
        else:
            name = str(given)
            found = [
                dataset
                for known, dataset in datasets.items()
                if name_key(name) in map(name_key, (known, dataset.legend.name, *dataset.legend.aliases))
            ]
        if len(found) != 1:
            raise ConventionError(f"this space has no dataset {name!r}. Choose from {listed(list(datasets), 20)}.")
        return found[0]

    def _warn_of_confusions(self) -> None:
        names = self.class_names
        pairs = []
        reported: set[tuple[int, int]] = set()
        for index, others in confusable(self._tables).items():
            if not all((other, index) in reported for other in others):
                pairs.append(f"{names[index]} from {listed([names[other] for other in others], 3)}")
                reported.update((index, other) for other in others)
        if pairs:
            rest = f"; and {len(pairs) - MOST_CONFUSIONS} more" if len(pairs) > MOST_CONFUSIONS else ""
            warnings.warn(
                printable(f"these datasets cannot tell apart {'; '.join(pairs[:MOST_CONFUSIONS])}{rest}. ")
                + "Every label that may be the one may be the other, so a model can learn either in its place. "
                + 'Add a dataset that labels them apart, or choose coarser classes, with a list or classes="shared".',
                stacklevel=3,
            )


def _named_conventions(datasets: Iterable[Table] | Mapping[str, Table]) -> dict[str, Convention]:
    if isinstance(datasets, str | os.PathLike | Legend):
        raise TypeError(f"LabelSpace takes a list or a dict of datasets: pass [{datasets!r}]")
    named: dict[str, Convention] = {}
    if isinstance(datasets, Mapping):
        if not all(isinstance(name, str) for name in datasets):
            raise TypeError(f"the names of datasets must be text, not {list(datasets)!r}")
        named = {name: as_convention(table) for name, table in datasets.items()}
    else:
        for table in datasets:
            convention = as_convention(table)
            name = table if isinstance(table, str) and not os.path.isfile(table) else convention.name
            if name in named:
                raise ConventionError(f"two datasets are named {name!r}: pass a dict, with a name of your own for each")
            named[name] = convention
    if not named:
        raise ConventionError("a label space needs at least one dataset")
    return named


def _as_booleans(tables: SpaceTables) -> Array:
    sets = np.zeros((len(tables.sets), tables.num_classes), bool)
    for row, classes in zip(sets, tables.sets, strict=True):
        row[list(classes)] = True
    return sets


def _written(legend: Legend, own_classes: tuple[int, ...]) -> Label | None:
    """The label for a class of the space that is one of these classes of a dataset, or none of them."""
    if len(own_classes) > 1:
        return None
    if not own_classes:
        return legend.written_for(None)
    label = legend.written_for(own_classes[0])
    if label is None and legend.class_names[own_classes[0]] == BACKGROUND:
        return legend.written_for(None)
    return label
