"""Targets with a channel for each class or region, as Dice losses take them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.inspection.counts import Counts, Row
from remaplabels.inspection.dataset_checks import FEWEST_LABELS, LABELS_A_CLASS
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import ERROR, WARNING, Finding
from remaplabels.text import counted, listed

SUM_ERROR = 1e-2  # the channels of a soft target may miss a sum of 1 by this much, as in half precision


class ChannelTarget(NamedTuple):
    """All that is kept of one such target."""

    name: str
    space: Shape  # its shape without the channels
    pixels: tuple[int, ...]  # how many are set in each channel
    overlaps: bool  # whether some pixel is set in two


def as_channel_target(name: str, label: Array, image: Shape | None, expected: Expectation) -> ChannelTarget | None:
    """The label as a target with channels, or None if it is to be judged as class indices.

    ``image`` is the shape of its image, if it has one.
    """
    if label.ndim < 3 or _is_all_space(label.shape, image):
        return None
    for axis in 0, label.ndim - 1:
        if label.shape[axis] not in _channel_counts(expected):
            continue
        channels = np.moveaxis(label, axis, 0)
        is_between_0_and_1 = channels.min() >= 0 and channels.max() <= 1
        if not is_between_0_and_1:
            return None
        totals = channels.sum(axis=0, dtype=np.float32)
        is_hard = bool(((channels == 0) | (channels == 1)).all())
        if is_hard or np.allclose(totals, 1, atol=SUM_ERROR):
            pixels = tuple(int(np.count_nonzero(channel)) for channel in channels)
            return ChannelTarget(name, channels.shape[1:], pixels, overlaps=bool(totals.max() > 1 + SUM_ERROR))
    return None


def _channel_counts(expected: Expectation) -> set[int]:
    """How many channels a target may have.

    That is one for each class or region, perhaps without the background, or with one more that marks ignored pixels.
    """
    if expected.num_classes is None:
        return set()
    counts = {expected.num_classes - 1, expected.num_classes, expected.num_classes + 1}
    if expected.made_by is not None and expected.made_by.regions:
        counts |= {len(expected.made_by.regions), len(expected.made_by.regions) + 1}
    return {count for count in counts if count > 1}


def _is_all_space(label: Shape, image: Shape | None) -> bool:
    """Whether every axis of the label is one of the image's, which has its channels on one more."""
    return image is not None and label in (image[1:], image[:-1])


def channel_names(targets: Sequence[ChannelTarget], expected: Expectation) -> list[str]:
    """The name of each channel, except one that marks ignored pixels."""
    channels = len(targets[0].pixels)
    classes = list(expected.class_names)
    if not classes and expected.num_classes is not None:
        classes = [str(index) for index in range(expected.num_classes)]

    table = expected.made_by
    if table is not None and table.regions:
        regions = list(table.region_names)
        is_one_hot = channels == len(classes) and not any(target.overlaps for target in targets)
        if channels in (len(regions), len(regions) + 1) and not is_one_hot:
            return regions
    if channels < len(classes):
        return classes[1:]  # the background has no channel
    return classes


def channel_pixels(targets: Sequence[ChannelTarget], expected: Expectation) -> dict[str, int]:
    """The pixels that are set in each channel, over the targets that have as many channels as the first."""
    alike = [target.pixels for target in targets if len(target.pixels) == len(targets[0].pixels)]
    totals = map(sum, zip(*alike, strict=True))
    return dict(zip(channel_names(targets, expected), totals, strict=False))


def channel_counts(targets: Sequence[ChannelTarget], expected: Expectation) -> Counts:
    """The counts of a report, with each channel as a class."""
    names = channel_names(targets, expected)
    classes = range(len(names))
    rows = []
    for target in targets:
        pixels = target.pixels[: len(names)]
        is_one_hot = len(names) == expected.num_classes and not target.overlaps
        if is_one_hot:
            labelled = sum(pixels)  # a pixel that is in no channel is ignored
        else:
            labelled = math.prod(target.space)
        rows.append(Row(target.name, classes[: len(pixels)], pixels, labelled))
    return Counts(classes, names, rows)


def empty_channels(where: str, targets: Sequence[ChannelTarget], expected: Expectation) -> Iterator[Finding]:
    """A finding if some channel is set in no target, and there are enough targets for that to mean something."""
    pixels = channel_pixels(targets, expected)
    empty = [name for name, count in pixels.items() if not count]
    if not empty or len(targets) < 2:
        return
    all_empty = len(empty) == len(pixels)
    if len(targets) < LABELS_A_CLASS * len(pixels) and not all_empty:
        return

    severity = WARNING
    if all_empty or len(targets) >= max(FEWEST_LABELS, len(pixels)):
        severity = ERROR
    detail = f"channel {listed(empty)} is empty in all {counted(len(targets), 'target')}"
    advice = (
        "The model learns never to predict it. The step that makes the channels may look for a value that these "
        "labels do not use, as a BraTS converter that looks for 4 does in BraTS 2023. Make them with the "
        "convention's to_regions() or with OneHotLabels."
    )
    yield Finding(where, severity, "empty_channel", detail, advice)
