"""What a conversion does to the pixels of each file, and what it holds the files to."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import Label, slug
from remaplabels.catalog.registry import all_legends
from remaplabels.conventions import Convention, as_convention
from remaplabels.dtypes import Array
from remaplabels.engine.plan import TOLERANCE
from remaplabels.explain.levels import MID_GREY, WHITE
from remaplabels.explain.options import IN_CONVERT
from remaplabels.inspection.expectation import Expectation, of_table, with_ignored_value
from remaplabels.inspection.lookup import Lookup
from remaplabels.inspection.record import Record, Variant
from remaplabels.inspection.request import NO_CHANGE, TRAIN, Request
from remaplabels.no_data import Pixel, rule_for_indices, rule_for_mapping, rule_for_threshold
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.channels import SqueezeLabelChannel
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.packed_ids import RGBToIds, SelectLabelChannel
from remaplabels.transforms.values import AssertLabelRange, BinarizeLabels, RemapLabels

ONLY_ZERO: frozenset[Pixel | None] = frozenset({0, (0, 0, 0)})


@dataclass(frozen=True)
class Recipe:
    """A conversion, as the expectation by which its files are inspected. The results of that are their new values."""

    expected: Expectation
    # The values that are background or ignored, by which a mask that comes out empty is noticed.
    blank_before: frozenset[Pixel | None] = ONLY_ZERO
    blank_after: frozenset[Pixel | None] = ONLY_ZERO

    @property
    def lookup(self) -> Lookup:
        """What makes the new pixels."""
        if self.expected.lenient is not None:
            return self.expected.lenient
        return self.expected.lookup

    def for_label(self, record: Record) -> Recipe:
        """The recipe that this label was judged by."""
        variant = record.judgement.variant
        if variant is None:
            return self
        return replace(self, expected=self.expected.variants[variant])

    @cached_property
    def no_data_pixel(self) -> Array | None:
        """What no-data is written as: a value or a colour."""
        result = self.expected.no_data.result
        if result is None:
            return None
        later_steps = Compose(self.lookup.plain.steps[1:])  # the rule gives the result of the first
        pixels: Array = later_steps(np.array([result]))
        return pixels[0, ...]


def recipe_for(request: Request) -> Recipe:
    """The recipe for any request but one from names, whose files are merged and not looked up."""
    if request.from_ is None or request.to is None:
        return _by_mapping(request)
    if request.from_ == TRAIN:
        return _from_indices(as_convention(request.to), request)
    source = with_ignored_value(as_convention(request.from_), request.ignore_index)
    if request.to == TRAIN:
        return _from_table(source, target=None, request=request)
    if has_class_order(source):
        raise ValueError(
            f"{source.name} names a class order, which stored labels do not have. If the files hold class indices "
            "in that order, convert them from train to it. If they hold stored labels, leave the order out"
        )
    return _from_table(source, as_convention(request.to), request)


def _tolerance(request: Request) -> float:
    if request.tolerance is None:
        return TOLERANCE
    return request.tolerance


def _squeeze(request: Request) -> LabelTransform:
    """The step that makes one number of a pixel's channels."""
    if request.channel is not None:
        return SelectLabelChannel(request.channel, channel_axis=-1, tolerance=_tolerance(request))
    if request.rgb_ids is not None:
        return RGBToIds(request.rgb_ids, channel_axis=-1, alpha=request.alpha, tolerance=_tolerance(request))
    return SqueezeLabelChannel(axis=-1, alpha=request.alpha, tolerance=_tolerance(request))


def _by_mapping(request: Request) -> Recipe:
    """The recipe of a request with no conventions."""
    mapping = request.mapping
    if not mapping:
        mapping = NO_CHANGE
    remap = RemapLabels(mapping, tolerance=_tolerance(request))
    steps: list[LabelTransform] = [remap]
    if request.num_classes is not None:
        steps.append(AssertLabelRange(request.num_classes, ignore_index=request.ignore_index))

    if request.threshold is None:
        lookup = Lookup.of_one_channel(Compose(steps), _squeeze(request))
        mapping_of_stored_values = remap.mapping
        no_data = rule_for_mapping(remap.mapping, request.num_classes, request.ignore_index)
    else:
        squeeze = _squeeze(request)
        binarize = BinarizeLabels(request.threshold, tolerance=_tolerance(request))
        binarize_whole = BinarizeLabels(math.ceil(request.threshold))  # the squeeze has made whole numbers
        lookup = Lookup(Compose([binarize, *steps]), Compose([squeeze, binarize_whole, *steps]))
        mapping_of_stored_values = None  # it maps only the 0 and 1 that the threshold leaves
        no_data = rule_for_threshold(request.ignore_index)

    expected = Expectation(
        lookup,
        IN_CONVERT,
        given_ignore=request.ignore_index,
        no_data=no_data,
        ignores_no_data=request.ignore_index is not None,
        takes_lossy=request.threshold is not None,
        takes_equal_channels=True,
        takes_any_value=True,
        mapping=mapping_of_stored_values,
    )
    variants: dict[Variant, Expectation] = {}
    for variant, its_request in _variants_of(request, mapping_of_stored_values).items():
        variants[variant] = replace(_by_mapping(its_request).expected, no_data=no_data)
    return Recipe(replace(expected, variants=variants))


def _variants_of(request: Request, mapping: Mapping[int, int] | None) -> dict[Variant, Request]:
    """The requests for the labels that this mapping of stored values treats apart from the rest."""
    variants: dict[Variant, Request] = {}
    if mapping is None:
        return variants
    if request.denoise:
        dark_and_light = {0: mapping.get(0, 0), 1: mapping.get(WHITE, WHITE)}
        variants["denoised"] = replace(request, denoise=False, threshold=MID_GREY, mapping=dark_and_light)
    if request.ignore_index in mapping:
        other_moves = {old: new for old, new in mapping.items() if old != request.ignore_index}
        variants["keeps_ignore"] = replace(request, denoise=False, mapping=other_moves)
    return variants


def _from_indices(target: Convention, request: Request) -> Recipe:
    """The recipe from class indices to a convention's stored labels."""
    ignore = request.ignore_index
    has_ignored_label = target.written_for(None) is not None
    if ignore is not None and not has_ignored_label:
        raise ValueError(f"{target.name} has no label for ignored pixels")
    if ignore is None and has_ignored_label:
        ignore = target.default_ignore
    rounding = SqueezeLabelChannel(tolerance=_tolerance(request))  # it only rounds, as flat pixels have no axis to lose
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
    return Recipe(expected, blank_before=_blank_classes(target, ignore), blank_after=_blank_values(target))


def _from_table(source: Convention, target: Convention | None, request: Request) -> Recipe:
    """The recipe from a convention's stored labels to another's or, with no ``target``, to class indices."""
    lookup = _table_lookup(source, target, replace(request, unmapped=None))
    if request.unmapped is None:
        expected = of_table(source, lookup, request.ignore_index)
    else:
        # The strict lookup still runs first, as some causes are not forgiven. No-data follows the lenient one.
        lenient = _table_lookup(source, target, request)
        expected = replace(of_table(source, lenient, request.ignore_index), lookup=lookup, lenient=lenient)
    takes_lossy = expected.takes_lossy or request.unmapped == "nearest"
    expected = replace(expected, say=IN_CONVERT, takes_equal_channels=True, takes_lossy=takes_lossy)

    if target is None:
        blank_after = _blank_classes(source, request.ignore_index)
    elif has_class_order(target):
        blank_after = _blank_classes(target, request.ignore_index)
    else:
        blank_after = _blank_values(target)
    return Recipe(expected, blank_before=_blank_values(source), blank_after=blank_after)


def _table_lookup(source: Convention, target: Convention | None, request: Request) -> Lookup:
    makes_numbers = request.channel is not None or request.rgb_ids is not None
    if source.stored == "rgb" and makes_numbers:
        raise ValueError(f"'channel' and 'rgb_ids' give numbers, and {source.name} stores colours")
    if request.color_order != "rgb" and not source.has_colors:
        raise ValueError(f"'order' is for colours, and {source.name} stores none")

    plain = _table_chain(source, target, request, channel_axis=None)
    if source.stored == "index" or makes_numbers:
        return Lookup.of_one_channel(plain, _squeeze(request))
    return Lookup(plain, _table_chain(source, target, request, channel_axis=-1))


def _table_chain(source: Convention, target: Convention | None, request: Request, channel_axis: int | None) -> Compose:
    reading: Any = {
        "tolerance": _tolerance(request),
        "order": request.color_order,
        "alpha": request.alpha,
        "channel_axis": channel_axis,
    }
    if request.unmapped is not None:
        reading["unmapped"] = request.unmapped
    if target is None:
        return source.to_train(ignore_index=request.ignore_index, **reading)

    from remaplabels.conventions.translation import chain_between  # which loads the vocabulary

    to_stored = chain_between(source, target, request.missing, reading, in_a_command=True)
    if has_class_order(target):
        return Compose([to_stored, target.to_train(ignore_index=request.ignore_index)])
    return to_stored


def has_class_order(convention: Convention) -> bool:
    """Whether it was named with one, as in ``brats2023:nnunet``. Only class indices can follow that."""
    base, _, class_order = convention.name.partition(":")
    if not class_order:
        return False
    return any(legend.name == base and class_order in legend.orders for legend in all_legends())


def _blank_labels(convention: Convention) -> list[Label]:
    """The labels that are ignored, and the background."""
    return [label for label in convention.labels if label.train_id is None or slug(label.name) == "background"]


def _blank_values(convention: Convention) -> frozenset[Pixel | None]:
    """Every way in which a file may store those labels."""
    blank: set[Pixel | None] = set()
    for label in _blank_labels(convention):
        blank.update(label.values, [label.color])
        if label.value is not None:
            blank.add((label.value, label.value, label.value))  # as a grey in a picture
    return frozenset(blank)


def _blank_classes(convention: Convention, ignore: int | None) -> frozenset[Pixel | None]:
    """What those labels are among class indices."""
    classes = {label.train_id for label in _blank_labels(convention)}
    return frozenset({*classes, convention.default_ignore, ignore})
