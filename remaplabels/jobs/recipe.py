"""What a conversion does to the pixels of each file."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import Label, slug
from remaplabels.conventions import Convention, as_convention
from remaplabels.dtypes import Array
from remaplabels.no_data import WITHOUT_CLASSES, NoDataRule, rule_for_indices
from remaplabels.transforms.channels import SqueezeLabelChannel
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.values import RemapLabels


@dataclass(frozen=True)
class Recipe:
    """The chains for flat pixels without channels and with them, and which values are no label before and after."""

    source: Convention | None
    chains: tuple[Compose, Compose]
    blank: tuple[set[Any], set[Any]]
    lenient: bool = False  # undeclared values pass, so a scan would too
    mapping: Mapping[int, int] | None = None  # if it is a plain one
    no_data: NoDataRule = WITHOUT_CLASSES

    @cached_property
    def no_data_pixel(self) -> Array | None:
        """What no-data is written as: a value or a colour."""
        if self.no_data.result is None:
            return None
        pixels: Array = Compose(self.chains[False].steps[1:])(np.array([self.no_data.result]))
        return pixels[0, ...]

    @classmethod
    def make(cls, from_: Any, to: Any, mapping: Mapping[Any, int] | None, options: Mapping[str, Any]) -> Recipe:
        if (from_ is None) != (to is None) or (from_ is None) == (mapping is None) or from_ == to == "train":
            raise ValueError("give either a convention to convert from and one to convert to, or a mapping")
        allowed = "unmapped" if to == "train" else None if mapping is not None or from_ == "train" else "missing"
        if options.keys() - {allowed}:
            raise ValueError(
                "'missing' is for converting between two conventions, and 'unmapped' for converting to train"
            )
        if mapping is not None:
            remap = RemapLabels(mapping)
            return cls(None, _plain_or_grey(remap), ({0}, {0}), lenient=True, mapping=remap.mapping)
        if from_ == "train":
            target = as_convention(to)
            ignore = target.default_ignore if target.written_for(None) else None
            rule = rule_for_indices(target.num_classes, ignore)
            return cls(
                None, _plain_or_grey(target.from_train()), (_blank_classes(target), _blank(target)), no_data=rule
            )
        source = as_convention(from_)
        if to == "train":
            build, blank = functools.partial(source.to_train, **options), _blank_classes(source)
        else:
            build, blank = functools.partial(source.to, target := as_convention(to), **options), _blank(target)
        chains = _plain_or_grey(build()) if source.stored == "index" else (build(), build(channel_axis=-1))
        rule = chains[False].steps[0].no_data_rule()
        return cls(source, chains, (_blank(source), blank), lenient="unmapped" in options, no_data=rule)


def _plain_or_grey(step: Any) -> tuple[Compose, Compose]:
    return Compose([step]), Compose([SqueezeLabelChannel(-1), step])


def _blank_labels(convention: Convention) -> list[Label]:
    return [label for label in convention.labels if label.train_id is None or slug(label.name) == "background"]


def _blank(convention: Convention) -> set[Any]:
    return {value for label in _blank_labels(convention) for value in (*label.values, label.color, (label.value,) * 3)}


def _blank_classes(convention: Convention) -> set[Any]:
    return {label.train_id for label in _blank_labels(convention)} | {convention.default_ignore}
