"""What a conversion does to the pixels of each file, and what it holds the files to."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import Label, slug
from remaplabels.catalog.registry import all_legends
from remaplabels.conventions import Convention, as_convention
from remaplabels.dtypes import Array
from remaplabels.engine.plan import TOLERANCE
from remaplabels.explain.options import IN_CONVERT
from remaplabels.inspection.expectation import Expectation, of_table, with_ignored_value
from remaplabels.inspection.lookup import Lookup
from remaplabels.inspection.request import TRAIN, Request
from remaplabels.no_data import WITHOUT_CLASSES, Pixel, rule_for_indices
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.channels import SqueezeLabelChannel
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.packed_ids import RGBToIds, SelectLabelChannel
from remaplabels.transforms.values import AssertLabelRange, BinarizeLabels, RemapLabels

ONLY_ZERO: frozenset[Pixel | None] = frozenset({0, (0, 0, 0)})


@dataclass(frozen=True)
class Recipe:
    """Files are inspected by ``expected``, whose results are their new values."""

    expected: Expectation
    blank_before: frozenset[Pixel | None] = ONLY_ZERO  # the values that are no label
    blank_after: frozenset[Pixel | None] = ONLY_ZERO

    @property
    def lookup(self) -> Lookup:
        return self.expected.lenient or self.expected.lookup

    @cached_property
    def no_data_pixel(self) -> Array | None:
        """What no-data is written as: a value or a colour."""
        result = self.expected.no_data.result
        if result is None:
            return None
        pixels: Array = Compose(self.lookup.plain.steps[1:])(np.array([result]))
        return pixels[0, ...]


def recipe_for(request: Request) -> Recipe:
    if request.from_ is None or request.to is None:
        return _by_mapping(request)
    if request.from_ == TRAIN:
        return _from_indices(as_convention(request.to), request)
    source = with_ignored_value(as_convention(request.from_), request.ignore_index)
    if request.to == TRAIN:
        return _from_table(source, None, request)
    if has_class_order(source):
        raise ValueError(
            f"{source.name} names a class order, which stored labels do not have. If the files hold class indices "
            "in that order, convert them from train to it. If they hold stored labels, leave the order out"
        )
    return _from_table(source, as_convention(request.to), request)


def _tolerance(request: Request) -> float:
    return TOLERANCE if request.tolerance is None else request.tolerance


def _squeeze(request: Request) -> LabelTransform:
    """The step that makes one number of a pixel's channels."""
    if request.channel is not None:
        return SelectLabelChannel(request.channel, channel_axis=-1, tolerance=_tolerance(request))
    if request.rgb_ids is not None:
        return RGBToIds(request.rgb_ids, channel_axis=-1, alpha=request.alpha, tolerance=_tolerance(request))
    return SqueezeLabelChannel(-1, alpha=request.alpha, tolerance=_tolerance(request))


def _by_mapping(request: Request) -> Recipe:
    remap = RemapLabels(request.mapping or {0: 0}, tolerance=_tolerance(request))
    steps: list[LabelTransform] = [remap]
    if request.num_classes is not None:
        steps.append(AssertLabelRange(request.num_classes, ignore_index=request.ignore_index))
    lookup = Lookup.of_one_channel(Compose(steps), _squeeze(request))
    if request.threshold is not None:
        plain = BinarizeLabels(request.threshold, tolerance=_tolerance(request))
        after_squeeze = BinarizeLabels(math.ceil(request.threshold))  # which has made whole numbers
        lookup = Lookup(Compose([plain, *steps]), Compose([_squeeze(request), after_squeeze, *steps]))
    expected = Expectation(
        lookup,
        IN_CONVERT,
        given_ignore=request.ignore_index,
        no_data=WITHOUT_CLASSES._replace(result=request.ignore_index),
        ignores_no_data=request.ignore_index is not None,
        takes_lossy=request.threshold is not None,
        takes_equal_channels=True,
        takes_any_value=True,
        mapping=remap.mapping if request.threshold is None else None,
    )
    return Recipe(expected)


def _from_indices(target: Convention, request: Request) -> Recipe:
    ignore = request.ignore_index
    if target.written_for(None) is None and ignore is not None:
        raise ValueError(f"{target.name} has no label for ignored pixels")
    if target.written_for(None) is not None and ignore is None:
        ignore = target.default_ignore
    rounding = SqueezeLabelChannel(tolerance=_tolerance(request))  # flat pixels have no axis to lose
    chain = Compose([rounding, target.from_train(ignore_index=ignore)])
    expected = Expectation(
        Lookup.of_one_channel(chain, _squeeze(request)),
        IN_CONVERT,
        num_classes=target.num_classes,
        given_ignore=ignore,
        no_data=rule_for_indices(target.num_classes, ignore),
        ignores_no_data=ignore is not None,
        takes_equal_channels=True,
    )
    return Recipe(expected, _blank_classes(target, ignore), _blank_values(target))


def _from_table(source: Convention, target: Convention | None, request: Request) -> Recipe:
    """With no ``target``, to class indices."""
    lookup = _table_lookup(source, target, request, unmapped=None)
    expected = of_table(source, lookup, request.ignore_index)
    if request.unmapped is not None:
        lenient = _table_lookup(source, target, request, request.unmapped)
        expected = replace(of_table(source, lenient, request.ignore_index), lookup=lookup, lenient=lenient)
    expected = replace(
        expected,
        say=IN_CONVERT,
        takes_equal_channels=True,
        takes_lossy=expected.takes_lossy or request.unmapped == "nearest",
    )
    if target is None or has_class_order(target):
        return Recipe(expected, _blank_values(source), _blank_classes(target or source, request.ignore_index))
    return Recipe(expected, _blank_values(source), _blank_values(target))


def _table_lookup(
    source: Convention, target: Convention | None, request: Request, unmapped: str | int | None
) -> Lookup:
    def chain(channel_axis: int | None) -> Compose:
        reading: Any = {"tolerance": _tolerance(request), "order": request.color_order, "alpha": request.alpha}
        reading["channel_axis"] = channel_axis
        if unmapped is not None:
            reading["unmapped"] = unmapped
        if target is None:
            return source.to_train(ignore_index=request.ignore_index, **reading)
        from remaplabels.conventions.translation import chain_between  # which loads the vocabulary

        stored = chain_between(source, target, request.missing, reading, in_a_command=True)
        if has_class_order(target):
            return Compose([stored, target.to_train(ignore_index=request.ignore_index)])
        return stored

    if source.stored == "rgb" and (request.channel is not None or request.rgb_ids is not None):
        raise ValueError(f"'channel' and 'rgb_ids' give numbers, and {source.name} stores colours")
    if request.color_order != "rgb" and not source.has_colors:
        raise ValueError(f"'order' is for colours, and {source.name} stores none")
    if source.stored == "index" or request.channel is not None or request.rgb_ids is not None:
        return Lookup.of_one_channel(chain(None), _squeeze(request))
    return Lookup(chain(None), chain(-1))


def has_class_order(convention: Convention) -> bool:
    """Whether it was named with one, as in ``brats2023:nnunet``. Only class indices can follow that."""
    base, _, order = convention.name.partition(":")
    return bool(order) and any(legend.name == base and order in legend.orders for legend in all_legends())


def _blank_labels(convention: Convention) -> list[Label]:
    return [label for label in convention.labels if label.train_id is None or slug(label.name) == "background"]


def _blank_values(convention: Convention) -> frozenset[Pixel | None]:
    blank: set[Pixel | None] = set()
    for label in _blank_labels(convention):
        blank.update(label.values, [label.color])
        if label.value is not None:
            blank.add((label.value,) * 3)
    return frozenset(blank)


def _blank_classes(convention: Convention, ignore: int | None) -> frozenset[Pixel | None]:
    return frozenset({*(label.train_id for label in _blank_labels(convention)), convention.default_ignore, ignore})
