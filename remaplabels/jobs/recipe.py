"""What a conversion does to the pixels of each file."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from remaplabels.catalog.legend import Label, slug
from remaplabels.conventions import Convention, as_convention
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
            return cls(None, _plain_or_grey(RemapLabels(mapping)), ({0}, {0}), lenient=True)
        if from_ == "train":
            target = as_convention(to)
            return cls(None, _plain_or_grey(target.from_train()), (_blank_classes(target), _blank(target)))
        source = as_convention(from_)
        if to == "train":
            build, blank = functools.partial(source.to_train, **options), _blank_classes(source)
        else:
            build, blank = functools.partial(source.to, target := as_convention(to), **options), _blank(target)
        chains = _plain_or_grey(build()) if source.stored == "index" else (build(), build(channel_axis=-1))
        return cls(source, chains, (_blank(source), blank), lenient="unmapped" in options)


def _plain_or_grey(step: Any) -> tuple[Compose, Compose]:
    return Compose([step]), Compose([SqueezeLabelChannel(-1), step])


def _blank_labels(convention: Convention) -> list[Label]:
    return [label for label in convention.labels if label.train_id is None or slug(label.name) == "background"]


def _blank(convention: Convention) -> set[Any]:
    return {value for label in _blank_labels(convention) for value in (*label.values, label.color, (label.value,) * 3)}


def _blank_classes(convention: Convention) -> set[Any]:
    return {label.train_id for label in _blank_labels(convention)} | {convention.default_ignore}
