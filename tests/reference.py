"""What the transforms mean, in the plainest terms: one step at a time, one pixel at a time, in Python's integers.

It shares no code with the engine. It covers the steps that ``random_chains`` makes, and says where it assumes their
arguments.
"""

import math
from typing import NamedTuple

import numpy as np

import remaplabels as rl

TOLERANCE = 1e-3
OPAQUE = 255

# Every step that reads or paints colours is given this palette.
PALETTE = [(0, 0, 0), (255, 0, 0), (0, 128, 255), (1, 2, 3), (255, 255, 255), (9, 9, 0), (0, 9, 9), (77, 0, 1)]
# RegionsToLabels is given BraTS's regions: the tumour's core, the whole tumour, and its enhancing part.
BRATS_REGIONS = [[1, 4], [1, 2, 4], [4]]

READS_CHANNELS = (rl.RGBToClassIndex, rl.SqueezeLabelChannel, rl.RegionsToLabels)
WRITES_CHANNELS = (rl.OneHotLabels, rl.LabelsToRegions, rl.ClassIndexToRGB)


class PixelRejected(Exception):
    """A step does not accept a pixel."""


class LabelRejected(Exception):
    """A chain does not accept a label."""

    def __init__(self, step_number):
        super().__init__(step_number)
        self.step_number = step_number  # of the first step that rejects it, counted from 1


class Label(NamedTuple):
    values: np.ndarray  # of Python's own numbers, which neither wrap nor round
    dtype: np.dtype  # that the real label has


# A whole label.


def run_chain(steps, array):
    """The ``Label`` that the steps make of an array. It raises ``LabelRejected`` if they do not accept it."""
    label = Label(array.astype(object), array.dtype)
    for step_number, step in enumerate(steps, start=1):
        try:
            label = run_step(step, label)
        except PixelRejected:
            raise LabelRejected(step_number) from None
    return label


def run_step(step, label):
    if isinstance(step, READS_CHANNELS):
        return run_step_that_reads_channels(step, label)
    if isinstance(step, WRITES_CHANNELS):
        return run_step_that_writes_channels(step, label)
    return run_step_on_values(step, label)


def run_step_on_values(step, label):
    dtype = output_dtype(step, label)
    results = []
    for sample in label.values.flat:
        value = whole_number(sample, label.dtype)
        results.append(new_value(step, value, label.dtype, dtype))
    return Label(np.array(results, object).reshape(label.values.shape), dtype)


def run_step_that_reads_channels(step, label):
    channels_last = np.moveaxis(label.values, channel_axis(step), -1)
    channel_count = channels_last.shape[-1]
    results = []
    for samples in channels_last.reshape(-1, channel_count).tolist():
        channels = [whole_number(sample, label.dtype) for sample in samples]
        results.append(value_of_channels(step, channels))
    return Label(np.array(results, object).reshape(channels_last.shape[:-1]), output_dtype(step, label))


def run_step_that_writes_channels(step, label):
    results = []
    for sample in label.values.flat:
        value = whole_number(sample, label.dtype)
        results.append(channels_of_value(step, value))
    channels_last = np.array(results, object).reshape(*label.values.shape, -1)
    return Label(np.moveaxis(channels_last, -1, channel_axis(step)), output_dtype(step, label))


def channel_axis(step):
    if isinstance(step, rl.RGBToClassIndex | rl.ClassIndexToRGB):
        return step.channel_axis
    return step.axis


def output_dtype(step, label):
    """The dtype that the real step gives a label without pixels. That serves, as the values may never decide it."""
    empty_shape = [0] * label.values.ndim
    if isinstance(step, READS_CHANNELS):
        axis = channel_axis(step)
        empty_shape[axis] = label.values.shape[axis]
    return step(np.empty(empty_shape, label.dtype)).dtype


# One pixel.


def require(condition):
    if not condition:
        raise PixelRejected


def limits(dtype):
    """The lowest and the highest whole number that a dtype tells from all others."""
    if dtype.kind == "b":
        return 0, 1
    if dtype.kind == "f":
        highest = 2 ** (np.finfo(dtype).nmant + 1) - 1
        return -highest, highest
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def whole_number(sample, dtype):
    """The integer that a sample of this dtype stands for."""
    if not isinstance(sample, float):
        return int(sample)
    require(math.isfinite(sample))
    nearest = round(sample)
    require(abs(sample - nearest) <= TOLERANCE)
    if nearest == 0:
        require(sample == 0)  # nothing else is ever rounded to 0
    lowest, highest = limits(dtype)
    require(lowest <= sample <= highest)
    return nearest


def new_value(step, value, old_dtype, new_dtype):
    match step:
        case rl.RemapLabels():
            if value in step.mapping:
                return step.mapping[value]
            if step.unmapped == "keep":
                return cast(value, old_dtype, new_dtype)
            require(step.unmapped != "error")
            return step.unmapped
        case rl.CastLabelDtype():
            return cast(value, old_dtype, new_dtype)
        case rl.AssertLabelRange():
            require_class_or_ignored(step, value)
            return value
        case rl.BinarizeLabels():
            return int(value >= step.threshold)
    raise NotImplementedError(step)


def cast(value, old_dtype, new_dtype):
    """The same value, if the new dtype holds it."""
    both_are_floats = old_dtype.kind == "f" and new_dtype.kind == "f"
    if both_are_floats and new_dtype.itemsize >= old_dtype.itemsize:
        return value
    lowest, highest = limits(new_dtype)
    require(lowest <= value <= highest)
    return value


def require_class_or_ignored(step, value):
    require(0 <= value < step.num_classes or value == step.ignore_index)


def value_of_channels(step, channels):
    match step:
        case rl.SqueezeLabelChannel():
            require(len(set(channels[:3])) == 1)
            return channels[0]
        case rl.RGBToClassIndex():
            return class_of_color(step, channels)
        case rl.RegionsToLabels():
            return brats_value(channels)
    raise NotImplementedError(step)


def class_of_color(step, channels):
    for channel in channels:
        require(0 <= channel <= 255)
    if len(channels) == 4:
        require(channels[3] == OPAQUE)
    color = tuple(channels[:3])
    if step.order == "bgr":
        color = color[::-1]

    if color in PALETTE:
        return PALETTE.index(color)
    if step.unknown == "nearest":
        distances = [math.dist(color, known_color) for known_color in PALETTE]
        return distances.index(min(distances))
    require(step.unknown != "error")
    return step.unknown


def brats_value(channels):
    """The value of the smallest of ``BRATS_REGIONS`` that a pixel is in."""
    for channel in channels:
        require(channel in (0, 1))
    in_core, in_tumour, in_enhancing_part = channels
    if in_enhancing_part:
        return 4
    if in_core:
        return 1
    if in_tumour:
        return 2
    return 0


def channels_of_value(step, value):
    match step:
        case rl.OneHotLabels():  # which is given valid_channel=True
            require_class_or_ignored(step, value)
            class_channels = [int(value == index) for index in range(step.num_classes)]
            valid_channel = int(value != step.ignore_index)
            return [*class_channels, valid_channel]
        case rl.LabelsToRegions():
            return [int(value in region) for region in step.regions.values()]
        case rl.ClassIndexToRGB():
            require(0 <= value < len(PALETTE))
            return list(PALETTE[value])
    raise NotImplementedError(step)
