"""What a torch or MONAI dataset knows of where its samples come from.

A dataset, a sample and each value in it may be any object of the user's or a host's, so they are typed ``Any``.
"""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from remaplabels import containers, private_api, samples
from remaplabels.dtypes import Array

Collate = Callable[[list[Any]], object]
STACKING_HOSTS = ("torch.", "monai.", "torchio.")  # Their functions that make batches only stack the samples.
RESAMPLING_TOLERANCE = 1e-4  # Resampled floats may differ in their last bits between machines.


class Origin(NamedTuple):
    """The dataset that makes a sample, and the sample's index there."""

    dataset: Any
    position: int


def origin_of(dataset: Any, index: int) -> Origin:
    """Follow an index through any subsets and concatenations."""
    while True:
        if isinstance(dataset, torch.utils.data.Subset):
            index = int(dataset.indices[index])
            dataset = dataset.dataset
        elif isinstance(dataset, torch.utils.data.ConcatDataset):
            for part in dataset.datasets:
                if index < len(part):
                    dataset = part
                    break
                index -= len(part)
        else:
            return Origin(dataset, index)


def listed_file(origin: Origin, path: samples.Path) -> str | None:
    """The file of a field, from a MONAI dataset's list of files. A cache or a plain tensor forgets it."""
    listing = getattr(origin.dataset, "data", None)
    if not path or not isinstance(listing, list) or origin.position >= len(listing):
        return None
    files = listing[origin.position]
    if not isinstance(files, Mapping):
        return None
    file = files.get(path[0])
    if isinstance(file, list | tuple) and file:  # There is a file for each channel.
        file = file[0]
    if isinstance(file, str | os.PathLike):
        return os.fspath(file)
    return None


def affine_of(value: Any) -> Array | None:
    """The affine of a MetaTensor whose file gave it one. Any other has the identity, which says nothing."""
    meta = getattr(value, "meta", None)
    if not isinstance(meta, Mapping) or "original_affine" not in meta:
        return None
    affine = containers.as_numpy(value.affine)
    if affine.shape != (4, 4):
        return None
    return affine


def stale_fields(origin: Origin) -> set[samples.Path]:
    """The fields in which what a ``PersistentDataset`` has stored is not what its files and transforms give now."""
    dataset = origin.dataset
    if not containers.is_a(dataset, "monai.data", "PersistentDataset") or dataset.cache_dir is None:
        return set()
    item = dataset.data[origin.position]
    fresh = private_api.uncached_sample(dataset, copy.deepcopy(item))
    stale = _differing_fields(private_api.cached_sample(dataset, item), fresh)
    if stale:  # A step that draws random numbers differs even from itself, and is not stale.
        fresh_again = private_api.uncached_sample(dataset, copy.deepcopy(item))
        stale -= _differing_fields(fresh_again, fresh)
    return stale


def _differing_fields(first_sample: object, second_sample: object) -> set[samples.Path]:
    first = dict(samples.fields(first_sample))
    second = dict(samples.fields(second_sample))
    shared = first.keys() & second.keys()
    return {path for path in shared if not _same(containers.as_numpy(first[path]), containers.as_numpy(second[path]))}


def _same(first: Array, second: Array) -> bool:
    if first.shape != second.shape:
        return False
    if first.dtype.kind == "f":
        return bool(np.allclose(first, second, rtol=RESAMPLING_TOLERANCE, atol=RESAMPLING_TOLERANCE, equal_nan=True))
    return bool(np.array_equal(first, second))


def own_collation(loader: torch.utils.data.DataLoader[Any]) -> Collate | None:
    """A DataLoader's function that makes batches, if it may do more than stack the samples."""
    if loader.batch_sampler is None:
        return None
    collate: Collate = loader.collate_fn
    module = getattr(collate, "__module__", None)
    if module is not None and module.startswith(STACKING_HOSTS):
        return None
    return collate
