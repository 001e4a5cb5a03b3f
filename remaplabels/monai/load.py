"""From a label's file to a checked MetaTensor."""

from __future__ import annotations

import functools
import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import EnsureChannelFirst
from monai.utils import ImageMetaKey, MetaKeys

from remaplabels import containers, samples
from remaplabels.conventions.convention import Convention, Table, as_convention
from remaplabels.dtypes import INT64, Array, DType
from remaplabels.engine.blocks import Piece
from remaplabels.engine.passes import Fused
from remaplabels.engine.streaming import run_in_pieces
from remaplabels.errors import LabelFileError
from remaplabels.formats.by_name.winners import winners
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.opening import naming_the_file, open_labels
from remaplabels.formats.reading import read_labels
from remaplabels.formats.views import View
from remaplabels.monai.dictionary import LabelTransformd
from remaplabels.monai.readers import as_its_reader_sees, presentation_of
from remaplabels.no_data import WITHOUT_CLASSES
from remaplabels.samples import Fields, listed_names
from remaplabels.text import printable
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.files import check_names, reads_colors, run_around_no_data
from remaplabels.transforms.keyed import Chains
from remaplabels.transforms.running import recover, run_stages
from remaplabels.transforms.values import CastLabelDtype

OWN_STEP = "in LoadLabeld: "  # what an error says of the last cast, in place of a step's number


class LoadLabeld(LabelTransformd):
    """Load a label and run a chain on it, in place of ``LoadImaged(ensure_channel_first=True)`` and the steps after it.

    The result has the axes, affine and file name that ``LoadImaged`` gives, so it lines up with an image that MONAI
    loads. Its values never pass through float32, and a palette gives its indices unless the chain reads colours.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> from remaplabels.monai import LoadLabeld
    >>> np.save("case_1.npy", np.array([[0, 1], [2, 4]], np.uint8))
    >>> load = LoadLabeld("label", rl.get_convention("brats2021").to_train())
    >>> load({"label": "case_1.npy"})["label"].tolist()
    [[[0, 1], [2, 3]]]

    One loader can serve several datasets, of which some have a folder with a file for each class:

    >>> import os
    >>> os.mkdir("s0001")
    >>> np.save("s0001/liver.npy", np.array([[0, 1]], np.uint8))
    >>> np.save("label0001.npy", np.array([[0, 6]], np.uint8))
    >>> chains = {"totalseg": rl.RemapLabels({5: 1}), "btcv": rl.RemapLabels({6: 1})}  # each one's liver
    >>> load = LoadLabeld("label", chains, by="dataset", by_name={"totalseg": "totalsegmentator_v2"})
    >>> load({"dataset": "totalseg", "label": "s0001"})["label"].tolist()
    [[[0, 1]]]
    >>> load({"dataset": "btcv", "label": "label0001.npy"})["label"].tolist()
    [[[0, 1]]]

    Args:
        keys: The keys whose values are paths. A list of paths is stacked as channels.
        transform: A transform, a chain or a list of steps, which is given the label with its channels first. Where it
            does not set a dtype, the result is int64, so that a batch cannot narrow one file's labels to the dtype
            of another's. With ``by``, a dict of those.
        allow_missing_keys: Whether to pass over a key that a sample lacks.
        key: The array to read from ``.npz`` and HDF5 files, as in ``read_labels``.
        by: The field of each sample whose value picks its chain from the dict, such as ``"dataset"``.
        by_name: A convention whose classes are found by name, as in ``read_labels``. A key's value is then a file
            that names its values, or a folder or list with a file for each class. With ``by``, it may be a dict with
            the convention for some keys of ``transform``, and the other datasets are then read as plain files.
        overlap: With ``by_name``, who gets a pixel that several classes claim, as in ``read_labels``. A list must
            name classes that each convention in ``by_name`` has.

    Raises:
        TypeError: If only one of ``by`` and a dict of chains is given, or ``by_name`` is a dict without them.
        ValueError: If ``by_name`` has a key that the chains lack, or ``overlap`` is none of its choices or is given
            without ``by_name``.
    """

    def __init__(
        self,
        keys: KeysCollection,
        transform: Chains | None = None,
        allow_missing_keys: bool = False,
        *,
        key: str | None = None,
        by: Hashable | None = None,
        by_name: Table | Mapping[Any, Table] | None = None,
        overlap: Literal["error", "first", "last", "channels"] | Sequence[str] = "error",
    ) -> None:
        if transform is None:
            transform = []
        super().__init__(keys, transform, allow_missing_keys, by=by)
        self.array_key = key
        self.overlap = overlap

        self.by_name: Convention | dict[Hashable, Convention] | None = None
        conventions = []
        if isinstance(by_name, Mapping):
            _check_datasets(by_name, self.transform)
            self.by_name = {dataset: as_convention(table) for dataset, table in by_name.items()}
            conventions = list(self.by_name.values())
        elif by_name is not None:
            self.by_name = as_convention(by_name)
            conventions = [self.by_name]

        if not conventions and overlap != "error":
            raise ValueError("overlap= is for classes that are found by name: pass by_name= too")
        for convention in conventions:
            winners(overlap, convention)  # a mistake in it should not wait for a worker

    def __call__(self, data: Fields) -> dict[Hashable, Any]:
        """Load the labels of one sample.

        Args:
            data: The sample, with a path or a list of paths under each of ``keys``. It is never changed.

        Returns:
            A shallow copy with a ``MetaTensor`` in place of each path, with its channels first.

        Raises:
            KeyError: If the sample lacks one of ``keys``.
            TypeError: If a key holds something that is not a path.
            ConventionError: If the sample's field ``by`` is missing, or names no chain.
            LabelError: If a file cannot be read, or the chain rejects it. The message names the file.
        """
        sample = dict(data)
        for key in self.key_iterator(sample):
            sample[key] = self._load(_paths(key, sample[key]), sample)
        return sample

    def _load(self, paths: list[str], sample: Fields) -> torch.Tensor:
        """The chain's first transforms run as the pixels are read, and its other stages on the tensor."""
        fused = None
        stages = self.chain_for(sample).stages
        if stages and isinstance(stages[0], Fused):
            fused = stages[0]
            stages = stages[1:]
        first, *others = (_ChannelFirstFile(file, fused) for file in self._files(paths, sample))
        if others:
            array = _stacked(first, others)
            result = _with_dtype(fused, array.shape, first.path).run(array, "first", first.path)
        else:
            result = first.through(_with_dtype(fused, first.shape, first.path))
        label = containers.rewrap_tensor(result, like=first.without_pixels())
        return run_stages(stages, label, "first", first.path)

    def _files(self, paths: list[str], sample: Fields) -> list[LabelFile]:
        """The one label that the paths make by name, or else the file at each."""
        convention = self._convention_for(sample)
        if convention is None:
            return [self._plain_file(path, sample) for path in paths]
        given: str | list[str] = paths
        if len(paths) == 1:
            given = paths[0]  # which may be a folder
        return [read_labels(given, key=self.array_key, by_name=convention, overlap=self.overlap)]

    def _convention_for(self, sample: Fields) -> Convention | None:
        """The convention by whose names this sample is read, if there is one."""
        if isinstance(self.by_name, dict):
            return self.by_name.get(self._dataset_of(sample))
        return self.by_name

    def _dataset_of(self, sample: Fields) -> Hashable:
        """The key of this sample's chain, where there is a dict of them."""
        assert isinstance(self.transform, dict)
        return samples.chosen_name(self.transform, sample, self.by)

    def _plain_file(self, path: str, sample: Fields) -> LabelFile:
        with naming_the_file(path):
            try:
                return open_labels(path, self.array_key)
            except LabelFileError:
                if not os.path.isdir(path):  # asked only now, to spare each good file a look at the disk
                    raise
            advice = "pass by_name="
            if self.by is not None:
                advice += f"{{{self._dataset_of(sample)!r}: convention}}"
            raise LabelFileError(f"it is a folder. If it has a file for each class, {advice}")


class _ChannelFirstFile:
    """A label file, with its axes as MONAI would give them."""

    def __init__(self, file: LabelFile, fused: Fused | None) -> None:
        self.path = file.filename
        with naming_the_file(self.path):
            self.file = as_its_reader_sees(file)
        if fused is None:
            self.view = View(self.file, WITHOUT_CLASSES, by_color=False, as_rgba=False)
        else:
            check_names(fused, file, self.path)
            first = fused.steps[0]
            by_color = reads_colors(fused, self.file.palette, self.path)
            self.view = View(self.file, first.no_data_rule(), by_color, as_rgba=first.reads_shape)
        self.presentation = presentation_of(self.file, in_colors=self.view.palette is not None)
        self._axes = self.presentation.channel_first_axes
        self.shape = self._arranged(self.view.shape, new_axis=1)

    def whole(self) -> Array:
        """All its pixels, to be stacked with those of other files."""
        with naming_the_file(self.path):
            pixels, _ = self.view.whole()
            if self.view.no_data is not None:
                raise LabelFileError("it holds no-data, and so cannot be stacked with other files")
        return self._channel_first(pixels)

    def through(self, fused: Fused) -> Array:
        """What the steps make of its pixels."""
        if self.file.streams and not self.view.may_have_no_data:
            result = self._through_in_pieces(fused)
            if result is not None:
                return result
        with naming_the_file(self.path):  # an error counts a fault's pixels in all of the file
            pixels, missing = self.view.whole()
        pixels = self._channel_first(pixels)
        if self.view.no_data is None:
            return fused.run(pixels, "first", self.path)
        if self.view.channels:
            missing = missing[..., np.newaxis]
        return run_around_no_data(fused, pixels, self._channel_first(missing), self.view.no_data, "first", self.path)

    def _through_in_pieces(self, fused: Fused) -> Array | None:
        """Run the steps on each piece while it is still in cache. None says that they must see the whole file."""
        passes = fused.passes(self.view.dtype, self.shape, "first", self.path)
        miniature = np.empty([2] * len(self.view.shape), order=self.file.memory_order)  # laid out as the file is
        strides = self._channel_first(miniature).strides
        with naming_the_file(self.path):
            return run_in_pieces(passes, self.shape, strides, self._pieces())

    def without_pixels(self) -> torch.Tensor:
        """A tensor of one pixel, which MONAI's own steps have given the file's metadata."""
        meta = {**self.presentation.meta, ImageMetaKey.FILENAME_OR_OBJ: self.path}
        pixel = MetaTensor.ensure_torch_and_prune_meta(torch.zeros([1] * len(self.view.shape)), meta)
        return EnsureChannelFirst()(pixel, meta_dict=meta)

    def _pieces(self) -> Iterator[Piece]:
        for start, piece in self.view.pieces():
            with_channels = (*start, 0)[: piece.ndim]
            pixels = piece.astype(self.view.dtype, copy=False)
            yield self._arranged(with_channels, new_axis=0), self._channel_first(pixels)

    def _channel_first(self, array: Array) -> Array:
        if self._axes is None:
            return array.transpose(self.presentation.axes)[np.newaxis]
        return array.transpose(self._axes)

    def _arranged(self, for_each_axis: Sequence[int], new_axis: int) -> tuple[int, ...]:
        """A shape or a position, ordered as ``_channel_first`` orders axes. An added axis gets ``new_axis``."""
        if self._axes is None:
            return new_axis, *(for_each_axis[axis] for axis in self.presentation.axes)
        return tuple(for_each_axis[axis] for axis in self._axes)


def _check_datasets(by_name: Mapping[Hashable, Table], chains: Compose | dict[Hashable, Compose]) -> None:
    """Raise for a dataset that has no chain, since a misspelt one would be read as plain files."""
    if not isinstance(chains, dict):
        raise TypeError('a dict for by_name= needs a dict of chains and by=, as in by="dataset"')
    for dataset in by_name:
        if dataset not in chains:
            known = listed_names(chains)
            raise ValueError(f"by_name= has the key {dataset!r}, and there are chains only for {known}")


def _paths(key: Hashable, given: object) -> list[str]:
    if isinstance(given, list | tuple):
        paths = list(given)
    else:
        paths = [given]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TypeError(
            f"LoadLabeld takes a path, and {key!r} holds a {type(given).__name__}. "
            "Take the key out of LoadImaged, or use LabelTransformd on a label that is loaded already."
        )
    return [str(Path(path).expanduser()) for path in paths]


def _stacked(first: _ChannelFirstFile, others: list[_ChannelFirstFile]) -> Array:
    for other in others:
        if not _on_one_grid(first, other):
            raise LabelFileError(printable(f"{other.path} and {first.path} lie on different grids, and do not stack"))
    files = first, *others
    if len({file.view.dtype for file in files}) == 1:
        return np.concatenate([file.whole() for file in files])
    cast = CastLabelDtype(INT64)  # or NumPy might join them as floats, and round large ids
    return np.concatenate([cast.apply(file.whole(), name=file.path) for file in files])


def _on_one_grid(first: _ChannelFirstFile, second: _ChannelFirstFile) -> bool:
    if first.shape[1:] != second.shape[1:]:
        return False
    first_affine = first.presentation.meta.get(MetaKeys.AFFINE, np.eye(4))
    second_affine = second.presentation.meta.get(MetaKeys.AFFINE, np.eye(4))
    return first_affine.shape == second_affine.shape and np.allclose(first_affine, second_affine)


def _with_dtype(fused: Fused | None, shape: tuple[int, ...], path: str) -> Fused:
    """The steps, and then a cast to the dtype that they would give had the file held int64."""
    dtype = INT64
    if fused is not None:
        dtype = fused.passes(dtype, shape, "first", path)[-1].plan.dtype
    return _then_cast(fused, dtype)


@functools.lru_cache(maxsize=64)
def _then_cast(fused: Fused | None, dtype: DType) -> Fused:
    """Kept, so that each file does not build its tables again, and kept here, so that it is never pickled."""
    cast = CastLabelDtype(dtype)
    if fused is None:
        return Fused([cast], [OWN_STEP], recover)
    return Fused([*fused.steps, cast], [*fused.numbers, OWN_STEP], recover)
