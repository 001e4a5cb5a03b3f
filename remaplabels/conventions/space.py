"""``LabelSpace``, the public face of one set of classes for several datasets."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

import numpy as np

from remaplabels import containers
from remaplabels.caching import cached_property
from remaplabels.catalog.legend import BACKGROUND, Legend, default_ignore_for, lookup_key
from remaplabels.catalog.registry import lookup_keys
from remaplabels.conventions import chains, space_display
from remaplabels.conventions.chains import ReadingOptions
from remaplabels.conventions.convention import Convention, Table, as_convention
from remaplabels.conventions.missing import Missing
from remaplabels.conventions.space_confusions import warning_of_confusions
from remaplabels.conventions.space_layout import lay_out
from remaplabels.conventions.space_predictions import WayBack
from remaplabels.conventions.space_tables import SpaceTables
from remaplabels.dtypes import Array, as_dtype, holds
from remaplabels.engine.plan import TOLERANCE
from remaplabels.errors import ConventionError, LabelDtypeError
from remaplabels.text import listed, printable
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.values import CastLabelDtype, RemapLabels

if TYPE_CHECKING:
    import torch
    from numpy.typing import DTypeLike, NDArray

    from remaplabels.conventions.targets import Targets


class LabelSpace:
    """One set of classes on which to train a model with datasets that label different things.

    The classes never overlap, and each label of each dataset means a set of them. A label that the space has is that
    class. A coarser one is any of its parts. Background is background or any class that its dataset does not label,
    and an ignored label is any class at all. Each set has an id, so that a mask stays one integer channel. An id below
    ``num_classes`` is that class.

    >>> import remaplabels as rl
    >>> space = rl.LabelSpace(["lits", "msd_task09_spleen"])
    >>> space.class_names
    ('background', 'liver', 'liver_tumor', 'spleen')

    LiTS does not label the spleen, so its background may be one:

    >>> ids = space.encode("lits")([0, 1])
    >>> space.sets[ids].astype(int).tolist()
    [[1, 0, 0, 1], [0, 1, 0, 0]]

    Load masks with ``encode``, and make what a loss takes with ``soft_targets`` or ``binary_targets``.

    Args:
        datasets: Conventions, their names or the paths of their tables; or a dict of those under names of your own.
        classes: By default, the finest classes that the datasets name. ``"shared"`` gives the finest that every one
            of them labels. In a list of names, each class takes in its parts unless they are listed too.
            ``background`` is class 0 whenever some label falls outside the others.

    Attributes:
        sets: Booleans of shape (ids, classes), which say what each id may be.

    Raises:
        ConventionError: If a dataset or a class is unknown, two datasets have one name, or the space would have fewer
            than 2 classes or more than 8,192.
        TypeError: If ``datasets`` is one dataset, and not a list or a dict.

    Warns:
        UserWarning: If no label of any dataset tells some class from another, so that a model could not learn to.
    """

    def __init__(
        self,
        datasets: Iterable[Convention | str | os.PathLike[str]] | Mapping[str, Convention | str | os.PathLike[str]],
        classes: Literal["shared"] | Iterable[str] | None = None,
    ) -> None:
        self._tables = lay_out(_named_conventions(datasets), classes)
        warning = warning_of_confusions(self._tables)
        if warning is not None:
            warnings.warn(warning, stacklevel=2)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> LabelSpace:
        """Read a saved space. It has the classes and ids that it had, whatever later releases add to the vocabulary.

        >>> import remaplabels as rl
        >>> rl.LabelSpace(["lits", "msd_task09_spleen"]).to_file("space.json")
        >>> rl.LabelSpace.from_file("space.json").class_names
        ('background', 'liver', 'liver_tumor', 'spleen')

        Args:
            path: A file that ``to_file`` wrote.

        Returns:
            The space.

        Raises:
            ConventionError: If the file cannot be read, is no label space, or is damaged.
        """
        space = cls.__new__(cls)
        try:
            space._tables = SpaceTables.from_dict(json.loads(Path(path).read_bytes()))
        except OSError as error:
            raise ConventionError(printable(f"{path}: {error.strerror}")) from None
        except (ValueError, RecursionError) as error:
            raise ConventionError(printable(f"{path}: {error}")) from None
        return space

    def to_file(self, path: str | os.PathLike[str]) -> None:
        """Save the space as JSON, with its conventions. Keep it beside the model.

        >>> import remaplabels as rl
        >>> space = rl.LabelSpace(["lits", "msd_task09_spleen"])
        >>> space.to_file("space.json")
        >>> rl.LabelSpace.from_file("space.json") == space
        True

        Args:
            path: The file to write. One that exists is replaced.
        """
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
        """The id that may be any class. Pad with it, as padding with 0 says that a pixel is surely background."""
        return self._tables.unknown_id

    @property
    def ignore_index(self) -> int:
        """What ``to_train`` gives a label that could be several classes. It is 255, or -100 where 255 is a class."""
        return default_ignore_for(self.num_classes)

    @cached_property
    def sets(self) -> NDArray[np.bool_]:
        """Booleans of shape (ids, classes), which say what each id may be. It is the same array each time."""
        return _as_booleans(self._tables)

    def encode(
        self,
        dataset: str | Convention,
        dtype: DTypeLike | torch.dtype = "int64",
        *,
        unmapped: Literal["error", "ignore", "nearest"] | int = "error",
        tolerance: float = TOLERANCE,
        channel_axis: int | Literal["none"] | None = None,
        order: Literal["rgb", "bgr"] = "rgb",
        alpha: Literal["error", "ignore"] = "error",
    ) -> Compose:
        """Make the transform that turns one dataset's masks into the ids of this space.

        >>> import remaplabels as rl
        >>> space = rl.LabelSpace(["lits", "msd_task09_spleen"])
        >>> space.encode("lits")([0, 1, 2]).tolist()
        [5, 1, 2]

        The space has 4 classes, so 5 is the id of a set: background or spleen. Ids are not for a loss. Give them to
        ``soft_targets`` or ``binary_targets``.

        Args:
            dataset: Its name in this space, or its convention.
            dtype: The dtype of the result. ``"uint8"`` is an eighth of the size in a cache, if the ids fit it.
            unmapped: What to do with a value that the dataset does not declare: raise an ``"error"``, ``"ignore"`` it
                by giving it ``unknown_id``, take the id of the ``"nearest"`` colour, or give it this id.
            tolerance: How far a float may lie from a whole number.
            channel_axis: Where a colour mask keeps its channels, if its shape does not tell, or ``"none"``.
            order: Pass ``"bgr"`` for colour masks that OpenCV has read.
            alpha: Pass ``"ignore"`` to accept a mask with transparent pixels.

        Returns:
            A transform whose result has ``dtype`` and the mask's shape, less any axis of colours. Ignored labels and a
            file's no-data become ``unknown_id``. It raises ``UnknownLabelError`` on a value that is not declared.

        Raises:
            ConventionError: If the space has no such dataset.
            LabelDtypeError: If ``dtype`` cannot hold every id.
            ValueError: If ``unmapped`` is a number that is no id.
        """
        found = self._tables.datasets[self._name_of(dataset)]
        last_id = len(self._tables.sets) - 1
        if not holds(as_dtype(dtype), 0, last_id):
            raise LabelDtypeError(
                f"the ids of this space run to {last_id}, which {dtype} cannot hold: use a wider dtype"
            )
        if not isinstance(unmapped, str) and not 0 <= unmapped <= last_id:
            raise ValueError(f'unmapped={unmapped} is none of the ids 0..{last_id}. For the unknown id, pass "ignore"')
        options = ReadingOptions(tolerance=tolerance, channel_axis=channel_axis, order=order, alpha=alpha)
        return chains.chain_to_numbers(
            found.legend, found.ids, dtype, options, unmapped=unmapped, ignore=self.unknown_id, expects_ignored=True
        )

    def to_train(
        self,
        dataset: str | Convention,
        dtype: DTypeLike | torch.dtype = "int64",
        *,
        ignore_index: int | None = None,
        unmapped: Literal["error", "ignore", "nearest"] | int = "error",
        tolerance: float = TOLERANCE,
        channel_axis: int | Literal["none"] | None = None,
        order: Literal["rgb", "bgr"] = "rgb",
        alpha: Literal["error", "ignore"] = "error",
    ) -> Compose:
        """Make the transform that turns one dataset's masks into class indices, for a loss that takes only those.

        A label that could be several classes is ignored. Here that is LiTS's background, which may be a spleen. If no
        dataset labels every class, nothing then teaches the background, so prefer ``encode``.

        >>> import remaplabels as rl
        >>> space = rl.LabelSpace(["lits", "msd_task09_spleen"])
        >>> space.to_train("lits")([0, 1, 2]).tolist()
        [255, 1, 2]

        Args:
            dataset: Its name in this space, or its convention.
            dtype: The dtype of the result. PyTorch's cross entropy needs int64.
            ignore_index: What ignored pixels become; give your loss the same value. The default is the space's
                ``ignore_index``.
            unmapped: What to do with a value that the dataset does not declare: raise an ``"error"``, ``"ignore"``
                the pixel, take the class of the ``"nearest"`` colour, or give it this class index.
            tolerance: How far a float may lie from a whole number.
            channel_axis: Where a colour mask keeps its channels, if its shape does not tell, or ``"none"``.
            order: Pass ``"bgr"`` for colour masks that OpenCV has read.
            alpha: Pass ``"ignore"`` to accept a mask with transparent pixels.

        Returns:
            A transform whose result has ``dtype`` and the mask's shape, less any axis of colours. It ignores a file's
            no-data, and raises ``UnknownLabelError`` on a value that is not declared.

        Raises:
            ConventionError: If the space has no such dataset.
            ValueError: If ``ignore_index`` is one of the classes, or ``dtype`` cannot hold it.
        """
        found = self._tables.datasets[self._name_of(dataset)]
        ignore = chains.checked_ignore(ignore_index, self.num_classes)
        indices = []
        for set_id in found.ids:
            if set_id < self.num_classes:
                indices.append(set_id)
            else:
                indices.append(ignore)
        options = ReadingOptions(tolerance=tolerance, channel_axis=channel_axis, order=order, alpha=alpha)
        return chains.chain_to_numbers(
            found.legend, indices, dtype, options, unmapped=unmapped, ignore=ignore, expects_ignored=True
        )

    def from_train(
        self,
        dataset: str | Convention,
        *,
        ignore_index: int | None = None,
        missing: Mapping[str, str | int] | str | int | None = None,
    ) -> Compose:
        """Make the transform that turns predicted classes into what one dataset stores.

        A part is written as its whole. A class that the dataset does not label is written as its background, or else
        as its ignored label. Here the liver and its tumour become background:

        >>> import remaplabels as rl
        >>> space = rl.LabelSpace(["lits", "msd_task09_spleen"])
        >>> space.from_train("msd_task09_spleen")([0, 1, 2, 3]).tolist()
        [0, 0, 0, 1]

        A class that could be several of the dataset's labels is an error when it occurs. KiTS's tumour could be either
        of BTCV's kidneys. ``predict`` chooses by the model's scores, and ``missing`` can mark it as unknown instead:

        >>> space = rl.LabelSpace(["btcv", "kits19"])
        >>> tumor = space.class_names.index("kidney_tumor")
        >>> space.from_train("btcv", missing={"kidney_tumor": "ignore"})([6, tumor]).tolist()
        [6, 255]

        Args:
            dataset: Its name in this space, or its convention.
            ignore_index: The index that becomes the dataset's ignored label, if it has one. The default is the space's
                ``ignore_index``.
            missing: A dict from names of this space's classes to a label of the dataset, by name or value, or to
                ``"ignore"``. The key ``"*"`` gives a default for the classes that have no one label, as in
                ``Convention.to``.

        Returns:
            A transform whose result has the narrowest integer dtype that holds the dataset's values, or is uint8 with
            an axis of 3 colours. It raises ``UnknownLabelError`` on a class that could be several of the dataset's
            labels, and ``LabelRangeError`` on an index that is no class.

        Raises:
            ConventionError: If the space has no such dataset, or ``missing`` names a class that does not exist.
        """
        return WayBack(self._tables, self._name_of(dataset), missing).chain(ignore_index)

    @overload
    def predict(self, dataset: str | Convention, logits: Array, *, missing: Missing = None) -> Array: ...

    @overload
    def predict(self, dataset: str | Convention, logits: torch.Tensor, *, missing: Missing = None) -> torch.Tensor: ...

    def predict(
        self,
        dataset: str | Convention,
        logits: Array | torch.Tensor,
        *,
        missing: Mapping[str, str | int] | str | int | None = None,
    ) -> Array | torch.Tensor:
        """Turn a model's scores into what one dataset stores: at each pixel, the most probable of its labels.

        A label's probability is the softmax summed over the classes that ``from_train`` writes as it. A class that
        could be several labels counts for each, so their other classes decide. Here both pixels are most likely tumour,
        which BTCV labels as its kidney, and the scores of the kidneys give the side:

        >>> import numpy as np
        >>> import remaplabels as rl
        >>> space = rl.LabelSpace(["btcv", "kits19"], classes=["left_kidney", "right_kidney", "kidney_tumor"])
        >>> space.class_names
        ('background', 'left_kidney', 'right_kidney', 'kidney_tumor')
        >>> space.predict("kits19", np.array([[0.0, 2.0, 1.0, 9.0], [0.0, 1.0, 2.0, 9.0]])).tolist()
        [2, 2]
        >>> space.predict("btcv", np.array([[0.0, 2.0, 1.0, 9.0], [0.0, 1.0, 2.0, 9.0]])).tolist()
        [3, 2]

        Args:
            dataset: Its name in this space, or its convention.
            logits: The output of a softmax model before its softmax, of shape (batch, classes, ...), as a NumPy array
                or a tensor. If you have probabilities, pass their logarithm.
            missing: As in ``from_train``. A class that it sends to a label counts for that label alone.

        Returns:
            Stored labels of shape (batch, ...), as an array, or as a tensor on the device of ``logits``. A MetaTensor
            gives one with the same affine. Their dtype, and any axis of colours, are those of ``from_train``.

        Raises:
            UnknownLabelError: If the most probable at some pixel is a class for which scores cannot choose a label, as
                when the space has one ``kidney`` and the dataset has two.
            LabelShapeError: If the logits do not have the space's classes on axis 1.
            LabelDtypeError: If they are neither an array nor a tensor.
            LabelError: If the highest score of some pixel is NaN or infinite.
            ConventionError: If the space has no such dataset, or ``missing`` names a class that does not exist.
        """
        way_back = WayBack(self._tables, self._name_of(dataset), missing)
        stored: Array | torch.Tensor = way_back.chain()(way_back.most_probable(logits))
        if containers.is_meta_tensor(logits):  # Without its affine, a reoriented prediction could be written mirrored.
            stored = containers.rewrap_tensor(stored, like=logits[:, 0])
        return stored

    def to_foreground(self) -> Compose:
        """Make the transform that marks the ids which are surely not background, for a crop that looks for organs.

        A dataset's background is a set with an id above 0, so a step that takes all but 0 for foreground is misled.

        >>> import remaplabels as rl
        >>> space = rl.LabelSpace(["lits", "msd_task09_spleen"])
        >>> ids = space.encode("lits")([0, 1, 2])
        >>> ids.tolist()
        [5, 1, 2]
        >>> space.to_foreground()(ids).tolist()
        [0, 1, 1]

        Returns:
            A transform from ids to uint8. It gives 0 for each id that may be background, as ``unknown_id`` may, and
            raises ``UnknownLabelError`` on a value that is no id.

        Raises:
            ConventionError: If the space has no background.
        """
        if self.class_names[0] != BACKGROUND:
            raise ConventionError("this space has no background, so every pixel is foreground")
        may_be_background = self.sets[:, 0].tolist()
        is_foreground = {number: int(not may_be) for number, may_be in enumerate(may_be_background)}
        return Compose([RemapLabels(is_foreground, unmapped="error"), CastLabelDtype("uint8")])

    def soft_targets(self, ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """Make the target for a softmax loss: the softmax of the detached logits over each pixel's set.

        >>> import torch
        >>> import remaplabels as rl
        >>> space = rl.LabelSpace(["lits", "msd_task09_spleen"])
        >>> ids = space.encode("lits")(torch.tensor([0, 1]))
        >>> logits = torch.zeros(2, space.num_classes)
        >>> space.soft_targets(ids, logits).tolist()
        [[0.5, 0.0, 0.0, 0.5], [0.0, 1.0, 0.0, 0.0]]

        Cross entropy on it has the gradient of the marginal loss, ``logsumexp(all) - logsumexp(set)``, and MONAI's
        ``DiceCELoss(softmax=True)`` takes it as it is. Nothing waits for the device.

        Args:
            ids: What ``encode`` gave, of shape (batch, ...) or (batch, 1, ...), in any dtype that holds them.
            logits: The model's output, of shape (batch, classes, ...).

        Returns:
            A tensor shaped like ``logits`` and on its device. It is float32, or float64 if they are.

        Raises:
            LabelShapeError: If the logits do not have the space's classes on axis 1, or the ids do not fit them.
            LabelRangeError: If a value is no id. On CUDA that is a device-side assertion instead.
            LabelFractionError: If a value is not a whole number. On CUDA that is an assertion too.
        """
        return self._targets.soft(ids, logits)

    def binary_targets(self, ids: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Make the target for a sigmoid loss, and the mask to weigh that loss by.

        >>> import torch
        >>> import remaplabels as rl
        >>> space = rl.LabelSpace(["lits", "msd_task09_spleen"])
        >>> target, valid = space.binary_targets(space.encode("lits")(torch.tensor([0, 1])))
        >>> target.tolist()
        [[0.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]]
        >>> valid.tolist()
        [[0.0, 1.0, 1.0, 0.0], [1.0, 1.0, 1.0, 1.0]]

        Use them as in ``binary_cross_entropy_with_logits(logits, target, weight=valid)``. Nothing waits for the device.

        Args:
            ids: What ``encode`` gave, of shape (batch, ...) or (batch, 1, ...). Give a volume of one slice its channel
                axis.

        Returns:
            ``target`` and ``valid``, each float32 (batch, classes, ...) on the device of ``ids``. ``target`` is 1
            where the set is that class alone. ``valid`` is 1 there, and where the set lacks the class.

        Raises:
            LabelShapeError: If the ids have no batch axis.
            LabelRangeError: If a value is no id. On CUDA that is a device-side assertion instead.
            LabelFractionError: If a value is not a whole number. On CUDA that is an assertion too.
        """
        return self._targets.binary(ids)

    def __getstate__(self) -> dict[str, str]:
        """The state is text, so that a hash of the pickle is the same before and after a call."""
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

    def _name_of(self, given: str | Legend) -> str:
        """Find a dataset's name here from its convention, that name, or any other name that it alone answers to."""
        datasets = self._tables.datasets
        if isinstance(given, Legend):
            for name, dataset in datasets.items():
                if as_convention(dataset.legend) == as_convention(given):
                    return name  # The first will do, because equal conventions have equal ids.
            raise self._no_such_dataset(given.name)
        if isinstance(given, str) and given in datasets:
            return given
        key = lookup_key(str(given))
        matches = []
        for name, dataset in datasets.items():
            if key == lookup_key(name) or key in lookup_keys(dataset.legend):
                matches.append(name)
        if len(matches) != 1:
            raise self._no_such_dataset(str(given))
        return matches[0]

    def _no_such_dataset(self, name: str) -> ConventionError:
        choices = listed(list(self._tables.datasets), most=20)
        return ConventionError(f"this space has no dataset {name!r}. Choose from {choices}.")


def _named_conventions(datasets: Iterable[Table] | Mapping[str, Table]) -> dict[str, Convention]:
    """Check the ``datasets`` argument, and give each convention under its name in the space."""
    if isinstance(datasets, str | os.PathLike | Legend):
        raise TypeError(f"LabelSpace takes a list or a dict of datasets: pass [{datasets!r}]")
    if isinstance(datasets, Mapping):
        if not all(isinstance(name, str) for name in datasets):
            raise TypeError(f"the names of datasets must be text, not {list(datasets)!r}")
        named = {name: as_convention(given) for name, given in datasets.items()}
    else:
        named = _by_own_names(datasets)
    if not named:
        raise ConventionError("a label space needs at least one dataset")
    return named


def _by_own_names(datasets: Iterable[Table]) -> dict[str, Convention]:
    """A dataset that was given by name keeps that spelling. Any other takes the name of its convention."""
    named = {}
    for given in datasets:
        convention = as_convention(given)
        name = convention.name
        if isinstance(given, str) and not os.path.isfile(given):
            name = given
        if name in named:
            raise ConventionError(f"two datasets are named {name!r}: pass a dict, with a name of your own for each")
        named[name] = convention
    return named


def _as_booleans(tables: SpaceTables) -> NDArray[np.bool_]:
    sets = np.zeros((len(tables.sets), tables.num_classes), bool)
    for row, classes in zip(sets, tables.sets, strict=True):
        row[list(classes)] = True
    return sets
