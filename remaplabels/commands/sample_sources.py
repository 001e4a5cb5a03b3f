"""What a torch or MONAI dataset knows of where its samples come from."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from remaplabels import containers, samples
from remaplabels.dtypes import Array


def origin(dataset: Any, index: int) -> tuple[Any, int]:
    """The dataset that makes a sample, and its index there, through any subsets and concatenations."""
    while True:
        if isinstance(dataset, torch.utils.data.Subset):
            dataset, index = dataset.dataset, int(dataset.indices[index])
        elif isinstance(dataset, torch.utils.data.ConcatDataset):
            for part in dataset.datasets:
                if index < len(part):
                    dataset = part
                    break
                index -= len(part)
        else:
            return dataset, index


def listed_file(dataset: Any, index: int, path: samples.Path) -> str | None:
    """A MONAI dataset lists its files, which a cache or a plain tensor forgets."""
    listing = getattr(dataset, "data", None)
    if not path or not isinstance(listing, list) or index >= len(listing) or not isinstance(listing[index], Mapping):
        return None
    file = listing[index].get(path[0])
    if isinstance(file, list | tuple) and file:  # one for each channel
        file = file[0]
    return os.fspath(file) if isinstance(file, str | os.PathLike) else None


def affine_of(value: Any) -> Array | None:
    """That of a MetaTensor whose file gave it one. Any other has the identity, which says nothing."""
    meta = getattr(value, "meta", None)
    if not isinstance(meta, Mapping) or "original_affine" not in meta:
        return None
    affine = containers.as_numpy(value.affine)
    return affine if affine.shape == (4, 4) else None


def stale_fields(dataset: Any, index: int) -> set[samples.Path]:
    """Those in which what a ``PersistentDataset`` has stored is not what its files and transforms give now.

    MONAI has no public way to ask, so this calls the two methods that its own subclasses override.
    """
    if not containers.is_a(dataset, "monai.data", "PersistentDataset") or dataset.cache_dir is None:
        return set()
    item = dataset.data[index]
    fresh = dataset._pre_transform(copy.deepcopy(item))
    stale = _differences(dataset._cachecheck(item), fresh)
    if stale:  # a step that draws random numbers differs from itself
        stale -= _differences(dataset._pre_transform(copy.deepcopy(item)), fresh)
    return stale


def _differences(first: Any, second: Any) -> set[samples.Path]:
    ours, theirs = dict(samples.fields(first)), dict(samples.fields(second))
    return {path for path in ours.keys() & theirs.keys() if not _same(ours[path], theirs[path])}


def _same(first: Any, second: Any) -> bool:
    ours, theirs = containers.as_numpy(first), containers.as_numpy(second)
    if ours.shape != theirs.shape:
        return False
    if ours.dtype.kind == "f":  # resampling may differ in its last bits between machines
        return bool(np.allclose(ours, theirs, rtol=1e-4, atol=1e-4, equal_nan=True))
    return bool(np.array_equal(ours, theirs))


def own_collation(loader: Any) -> Callable[[list[Any]], Any] | None:
    """A DataLoader's function that makes batches, if it may do more than stack the samples."""
    module = getattr(loader.collate_fn, "__module__", None) or ""
    if loader.batch_sampler is None or module.startswith(("torch.", "monai.", "torchio.")):
        return None
    collate: Callable[[list[Any]], Any] = loader.collate_fn
    return collate
