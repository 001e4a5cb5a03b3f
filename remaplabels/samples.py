"""Telling the labels from the images in a sample."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from remaplabels.containers import is_a, is_lone_label

Path = tuple[Any, ...]
LABEL_KEY = re.compile(r"(gt_\w*)?(labels?|masks?|seg|segmentations?|targets?|annotations?)(_?(map|\d+d?))?|gt|y", re.I)

ADAPTERS = """
  MONAI: remaplabels.monai.LabelTransformd("label", transform)
  albumentations, Raster Vision: remaplabels.albumentations.MaskOnly(transform)
  TorchIO: remaplabels.torchio.LabelMapTransform(transform)
  torchvision: mark the label as torchvision.tv_tensors.Mask(label)"""


def is_mask(value: object) -> bool:
    return is_a(value, "torchvision.tv_tensors", "Mask")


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
            changed: Any = copy.copy(node) if isinstance(node, dict) else {}
            changed.update((key, visit(value)) for key, value in node.items())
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
