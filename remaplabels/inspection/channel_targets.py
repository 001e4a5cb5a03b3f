"""Targets with a channel for each class or region, as Dice losses take them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.inspection.dataset_checks import FEWEST_LABELS
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import ERROR, WARNING, Finding
from remaplabels.text import counted, listed

SUM_ERROR = 1e-2  # by which the channels of a soft target may miss 1, as in half precision


class ChannelTarget(NamedTuple):
    space: Shape
    pixels: tuple[int, ...]  # that are set in each channel
    overlaps: bool  # whether some pixel is set in two


def as_channel_target(label: Array, image: Shape | None, expected: Expectation) -> ChannelTarget | None:
    """None if it is to be judged as class indices. ``image`` is the shape of its image, if it has one."""
    if label.ndim < 3:
        return None
    for axis in 0, label.ndim - 1:
        space = label.shape[:axis] + label.shape[axis + 1 :]
        if label.shape[axis] not in _channel_counts(expected) or _is_space(label.shape, image):
            continue
        channels = np.moveaxis(label, axis, 0)
        if not (channels.min() >= 0 and channels.max() <= 1):
            return None
        totals = channels.sum(axis=0, dtype=np.float32)
        is_hard = bool(((channels == 0) | (channels == 1)).all())
        if is_hard or np.allclose(totals, 1, atol=SUM_ERROR):
            pixels = tuple(int(np.count_nonzero(channel)) for channel in channels)
            return ChannelTarget(space, pixels, overlaps=bool(totals.max() > 1 + SUM_ERROR))
    return None


def _channel_counts(expected: Expectation) -> set[int]:
    """One for each class or region, without the background, or with one more that marks ignored pixels."""
    if expected.num_classes is None:
        return set()
    counts = {expected.num_classes - 1, expected.num_classes, expected.num_classes + 1}
    if expected.made_by is not None and expected.made_by.regions:
        counts |= {len(expected.made_by.regions), len(expected.made_by.regions) + 1}
    return {count for count in counts if count > 1}


def _is_space(label: Shape, image: Shape | None) -> bool:
    """Whether every axis of the label is one of the image's, which has its channels on one more."""
    return image is not None and label in (image[1:], image[:-1])


def channel_names(targets: Sequence[ChannelTarget], expected: Expectation) -> list[str]:
    """Of each channel but one that marks ignored pixels."""
    count, table = len(targets[0].pixels), expected.made_by
    classes = list(expected.class_names) or [str(index) for index in range(expected.num_classes or 0)]
    if table is not None and table.regions:
        regions = list(table.region_names)
        is_one_hot = count == len(classes) and not any(target.overlaps for target in targets)
        if count in (len(regions), len(regions) + 1) and not is_one_hot:
            return regions
    return classes[1:] if count < len(classes) else classes


def channel_pixels(targets: Sequence[ChannelTarget], expected: Expectation) -> dict[str, int]:
    """Over the targets that have as many channels as the first."""
    alike = [target.pixels for target in targets if len(target.pixels) == len(targets[0].pixels)]
    totals = map(sum, zip(*alike, strict=True))
    return dict(zip(channel_names(targets, expected), totals, strict=False))


def empty_channels(where: str, targets: Sequence[ChannelTarget], expected: Expectation) -> Iterator[Finding]:
    pixels = channel_pixels(targets, expected)
    empty = [name for name, count in pixels.items() if not count]
    all_empty = len(empty) == len(pixels)
    if not empty or len(targets) < 2 or (len(targets) < len(pixels) / 4 and not all_empty):
        return
    severity = ERROR if all_empty or len(targets) >= max(FEWEST_LABELS, len(pixels)) else WARNING
    detail = f"channel {listed(empty)} is empty in all {counted(len(targets), 'target')}"
    advice = (
        "The model learns never to predict it. The step that makes the channels may look for a value that these "
        "labels do not use, as a BraTS converter that looks for 4 does in BraTS 2023. Make them with the "
        "convention's to_regions() or with OneHotLabels."
    )
    yield Finding(where, severity, "empty_channel", detail, advice)
