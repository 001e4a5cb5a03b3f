"""Telling the labels from the images in a sample, and which dataset it is from."""

from __future__ import annotations

import copy
import os
import re
from collections import UserDict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from remaplabels.containers import is_a, is_lone_label, is_plain_tensor
from remaplabels.errors import ConventionError
from remaplabels.text import listed

T = TypeVar("T")
Path = tuple[Any, ...]
LABEL_KEY = re.compile(r"(gt_\w*)?(labels?|masks?|seg|segmentations?|targets?|annotations?)(_?(map|\d+d?))?|gt|y", re.I)

ADAPTERS = """
  MONAI: remaplabels.monai.LabelTransformd("label", transform)
  albumentations, Raster Vision: remaplabels.albumentations.MaskOnly(transform)
  TorchIO: remaplabels.torchio.LabelMapTransform(transform)
  a plain dict: remaplabels.OnKeys("mask", transform)
  torchvision: mark the label as torchvision.tv_tensors.Mask(label)"""


def check_choices(transform: object, by: Hashable | None) -> None:
    """A dict of chains needs the field that picks one, and that field needs a dict."""
    if isinstance(transform, Mapping) and by is None:
        raise TypeError('a dict of chains needs by=, the field of each sample that picks one, as in by="dataset"')
    if by is not None and not (isinstance(transform, Mapping) and transform):
        raise TypeError(f"by={by!r} needs a dict with a chain for each value of that field")


def chosen(choices: Mapping[Any, T], sample: Mapping[Any, Any], by: Hashable) -> T:
    """The one of ``choices`` that the sample's field ``by`` names. There is no default, as it would be a guess."""
    known = listed([repr(name) for name in choices], 20)
    if by not in sample:
        raise ConventionError(f"this sample has no field {by!r} to pick its chain by. Give it one of {known}.")
    value = sample[by]
    if hasattr(value, "tolist"):  # a number that a host has made a tensor, or a batch of them
        value = value.tolist()
    if isinstance(value, list) and value:
        if any(item != value[0] for item in value):
            raise ConventionError(f"{by!r} differs within this batch. Transform each sample before they are batched.")
        value = value[0]
    if not isinstance(value, Hashable) or value not in choices:
        raise ConventionError(f"this sample's {by!r} is {value!r}, and there are chains only for {known}.")
    return choices[value]


def is_mask(value: object) -> bool:
    return is_a(value, "torchvision.tv_tensors", "Mask")


def is_label(value: object) -> bool:
    """Whether it is one label. What its host marks as an image is not, and a TorchIO image needs its adapter."""
    if is_plain_tensor(value):
        return True
    if is_a(value, "torchvision.tv_tensors", "TVTensor"):
        return is_mask(value)
    return is_lone_label(value) and not is_a(value, "torchio", "Image")


def require_keys(keys: Iterable[Hashable], present: Collection[Hashable]) -> None:
    """A misspelt key would leave its label as it is."""
    for key in keys:
        if key not in present:
            raise KeyError(
                f"this sample has no {key!r}, only {listed([repr(name) for name in present], 20)}. "
                "If some samples lack it, pass allow_missing_keys=True."
            )


def copied(sample: Mapping[Any, Any]) -> Any:
    """A shallow copy whose fields can be set, of the same type where that is known to be safe."""
    if type(sample) is not dict and (isinstance(sample, dict | UserDict) or is_a(sample, "xarray", "Dataset")):
        return copy.copy(sample)
    return dict(sample)


def map_masks(function: Callable[[Any], Any], sample: Any) -> Any:
    """A copy of a torchvision sample with ``function`` applied to each Mask. It must hold one."""
    if isinstance(sample, str | os.PathLike):
        raise TypeError("a transform takes labels, not a path: pass remaplabels.read_labels(path)")
    if not any(is_mask(value) for _, value in fields(sample)):
        raise TypeError(
            f"nothing in this {type(sample).__name__} is marked as a label. Use your host's form:{ADAPTERS}"
        )

    def visit(node: Any) -> Any:
        if isinstance(node, Mapping):
            changed = copied(node)
            changed.update({key: visit(value) for key, value in node.items()})
            return changed
        if isinstance(node, list | tuple):
            return getattr(node, "_make", type(node))(map(visit, node))
        return function(node) if is_mask(node) else node

    return visit(sample)


def fields(sample: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each array, picture or number in a nest of mappings and sequences, with the keys that lead to it."""
    if is_a(sample, "torchio", "Image"):
        yield path, sample.data
    elif isinstance(sample, Mapping):
        for key, value in sample.items():
            if not str(key).endswith(("_meta_dict", "_transforms")):
                yield from fields(value, (*path, key))
    elif isinstance(sample, list | tuple):
        for index, value in enumerate(sample):
            yield from fields(value, (*path, index))
    elif is_lone_label(sample):
        yield path, sample


def crops(sample: Any) -> list[Any]:
    """The samples in a list of crops, or else the one sample."""
    many = isinstance(sample, list) and all(isinstance(item, Mapping | tuple) for item in sample)
    return sample if many else [sample]


def label_paths(sample: Any, keys: Collection[Any] | None = None) -> list[Path]:
    """Where the labels are: under ``keys``, or else marked as masks, named like labels, or second in a pair."""
    found = list(fields(sample))
    if keys is not None:
        return [path for path, _ in found if path and (path[-1] in keys or set(map(str, keys)) & set(path))]
    maps = (
        [key for key, value in sample.items() if is_a(value, "torchio", "LabelMap")] if isinstance(sample, dict) else []
    )
    return (
        [path for path, value in found if is_mask(value) or (path and path[0] in maps)]
        or [path for path, _ in found if any(isinstance(key, str) and LABEL_KEY.fullmatch(key) for key in path)]
        or [path for path, _ in found if all(isinstance(key, int) for key in path) and path[-1:] in ((), (1,))]
    )
