"""Telling the labels from the images in a sample, and which dataset it is from."""

from __future__ import annotations

import copy
import os
import re
from collections import UserDict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

from remaplabels.containers import AnyLabel, is_a, is_lone_label, is_mask, is_plain_tensor
from remaplabels.errors import ConventionError
from remaplabels.text import listed

Choice = TypeVar("Choice")
AnySample: TypeAlias = Any  # whatever a dataset gives: a nest of mappings and sequences, with arrays in it
Fields: TypeAlias = Mapping[Any, Any]  # a sample that is a mapping, in which the user chooses keys and values
Path: TypeAlias = tuple[Any, ...]  # the keys and indices that lead to one field of a sample

# Keys such as "label", "masks", "gt_semantic_seg", "label_map", "mask3d" and "y".
LABEL_KEY = re.compile(
    r"(gt_\w*)?(labels?|masks?|seg|segmentations?|targets?|annotations?)(_?(map|\d+d?))?|gt|y", re.IGNORECASE
)
MONAI_RECORD_SUFFIXES = ("_meta_dict", "_transforms")  # of the keys under which MONAI describes another field
MOST_NAMES_SHOWN = 20  # in an error that lists a sample's keys, or the choices of chain

ADAPTERS = """
  MONAI: remaplabels.monai.LabelTransformd("label", transform)
  albumentations, Raster Vision: remaplabels.albumentations.MaskOnly(transform)
  TorchIO: remaplabels.torchio.LabelMapTransform(transform)
  a plain dict: remaplabels.OnKeys("mask", transform)
  torchvision: mark the label as torchvision.tv_tensors.Mask(label)"""


def check_choices(transform: object, by: Hashable | None) -> None:
    """Raise unless a dict of chains and ``by``, the field that picks one, are given together or not at all."""
    if by is None:
        if isinstance(transform, Mapping):
            raise TypeError('a dict of chains needs by=, the field of each sample that picks one, as in by="dataset"')
    elif not isinstance(transform, Mapping) or not transform:
        raise TypeError(f"by={by!r} needs a dict with a chain for each value of that field")


def chosen(choices: Mapping[Hashable, Choice], sample: Fields, by: Hashable) -> Choice:
    """The one of ``choices`` that the sample's field ``by`` names."""
    return choices[chosen_name(choices, sample, by)]


def chosen_name(choices: Collection[Hashable], sample: Fields, by: Hashable) -> Hashable:
    """The sample's field ``by``, which must be one of ``choices``. There is no default, as it would be a guess."""
    if by not in sample:
        known = listed_names(choices)
        raise ConventionError(f"this sample has no field {by!r} to pick its chain by. Give it one of {known}.")
    value = sample[by]
    if hasattr(value, "tolist"):  # a number that a host has made a tensor, or a batch of them
        value = value.tolist()
    if isinstance(value, list) and value:
        if any(item != value[0] for item in value):
            raise ConventionError(f"{by!r} differs within this batch. Transform each sample before they are batched.")
        value = value[0]
    if not isinstance(value, Hashable) or value not in choices:
        known = listed_names(choices)
        raise ConventionError(f"this sample's {by!r} is {value!r}, and there are chains only for {known}.")
    return value


def listed_names(names: Iterable[Hashable]) -> str:
    """Keys or choices, as an error lists them."""
    return listed([repr(name) for name in names], MOST_NAMES_SHOWN)


def is_label(value: object) -> bool:
    """Whether it is one label. What its host marks as an image is not, and a TorchIO image needs its adapter."""
    if is_plain_tensor(value):
        return True
    if is_a(value, "torchvision.tv_tensors", "TVTensor"):
        return is_mask(value)
    return is_lone_label(value) and not is_a(value, "torchio", "Image")


def require_keys(keys: Iterable[Hashable], present: Collection[Hashable]) -> None:
    """Raise for a key that is not present, since a misspelt one would leave its label as it is."""
    for key in keys:
        if key not in present:
            raise KeyError(
                f"this sample has no {key!r}, only {listed_names(present)}. "
                "If some samples lack it, pass allow_missing_keys=True."
            )


def copied(sample: Fields) -> AnySample:
    """A shallow copy whose fields can be set. It has the same type where that is known to be safe, or is a dict."""
    if type(sample) is dict:
        return dict(sample)
    if isinstance(sample, dict | UserDict) or is_a(sample, "xarray", "Dataset"):
        return copy.copy(sample)
    return dict(sample)


def map_masks(function: Callable[[AnyLabel], object], sample: object) -> AnySample:
    """A copy of a torchvision sample, with ``function`` applied to each Mask. The sample must hold at least one."""
    if isinstance(sample, str | os.PathLike):
        raise TypeError("a transform takes labels, not a path: pass remaplabels.read_labels(path)")
    if not any(is_mask(value) for _, value in fields(sample)):
        raise TypeError(
            f"nothing in this {type(sample).__name__} is marked as a label. Use your host's form:{ADAPTERS}"
        )

    def visit(node: object) -> object:
        if isinstance(node, Mapping):
            changed = copied(node)
            changed.update({key: visit(value) for key, value in node.items()})
            return changed
        if isinstance(node, list | tuple):
            from_items = getattr(node, "_make", type(node))  # a named tuple is built from its items by _make
            return from_items(map(visit, node))
        if is_mask(node):
            return function(node)
        return node

    return visit(sample)


def fields(sample: AnySample, path: Path = ()) -> Iterator[tuple[Path, AnyLabel]]:
    """Each array, picture or number in a nest of mappings and sequences, with the keys that lead to it."""
    if is_a(sample, "torchio", "Image"):
        yield path, sample.data
    elif isinstance(sample, Mapping):
        for key, value in sample.items():
            if not str(key).endswith(MONAI_RECORD_SUFFIXES):
                yield from fields(value, (*path, key))
    elif isinstance(sample, list | tuple):
        for index, value in enumerate(sample):
            yield from fields(value, (*path, index))
    elif is_lone_label(sample):
        yield path, sample


def crops(sample: object) -> list[AnySample]:
    """The samples in a list of crops, or else the one sample."""
    if isinstance(sample, list) and all(isinstance(item, Mapping | tuple) for item in sample):
        return sample
    return [sample]


def label_paths(sample: object, keys: Collection[Hashable] | None = None) -> list[Path]:
    """Where the labels are: under ``keys``, or else marked as labels, named like labels, or second in a pair."""
    found = dict(fields(sample))
    if keys is not None:
        return [path for path in found if _is_under(path, keys)]
    marked = _marked_paths(sample, found)
    if marked:
        return marked
    named = [path for path in found if _is_named_like_a_label(path)]
    if named:
        return named
    return [path for path in found if _is_alone_or_second(path)]


def _is_under(path: Path, keys: Collection[Hashable]) -> bool:
    """Whether the path ends at one of ``keys``, or leads through a name that is one."""
    if not path:
        return False
    return path[-1] in keys or any(str(key) in path for key in keys)


def _marked_paths(sample: object, found: Mapping[Path, object]) -> list[Path]:
    """The paths of torchvision's masks and of TorchIO's label maps."""
    label_maps = []
    if isinstance(sample, dict):
        label_maps = [(key,) for key, value in sample.items() if is_a(value, "torchio", "LabelMap")]
    return [path for path, value in found.items() if is_mask(value) or path in label_maps]


def _is_named_like_a_label(path: Path) -> bool:
    return any(isinstance(key, str) and LABEL_KEY.fullmatch(key) for key in path)


def _is_alone_or_second(path: Path) -> bool:
    """Whether the field is the whole sample, or is second in a sequence that has no names, as in ``(image, label)``."""
    if not path:
        return True
    return all(isinstance(key, int) for key in path) and path[-1] == 1
