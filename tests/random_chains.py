"""Random chains with a label for each, and the assertion that one runs as the naive reference says."""

import math
from typing import NamedTuple

import numpy as np
import pytest
import reference
import torch

import remaplabels as rl

INTEGER_DTYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]
DTYPES = [*INTEGER_DTYPES, "bool", "float16", "float32", "float64"]
# Their rows are shorter than a vector, end within one, or are longer than a strip.
SHAPES = [(1,), (31,), (257,), (5, 67), (33, 7), (2, 5, 37), (6, 2, 5, 9), (2, 3, 70), (4200,)]
UNKNOWN_COLOR = (250, 3, 0)
SPOILT_SHARE = 0.25  # of the labels, in which one sample is overwritten
MOST_STEPS_ON_VALUES = 3


class Case(NamedTuple):
    steps: list
    array: np.ndarray


def random_case(seed):
    """A label, and a chain that may read its channels, then change its values, and then write channels.

    Many of the labels are ones that their chain rejects.
    """
    rng = np.random.default_rng(seed)
    dtype = np.dtype(pick(rng, DTYPES))
    values = random_values(rng, dtype)
    shape = pick(rng, SHAPES)
    runs = random_runs(rng, shape)

    steps, array = random_label(rng, values, runs)
    if rng.random() < SPOILT_SHARE:
        spoil_one_sample(rng, array)

    fewest_steps_on_values = 1
    if steps:
        fewest_steps_on_values = 0
    for _ in range(rng.integers(fewest_steps_on_values, MOST_STEPS_ON_VALUES + 1)):
        steps.append(random_step_on_values(rng, dtype))
    steps += random_last_steps(rng, len(shape))
    return Case(steps, array)


def pick(rng, options):
    """Unlike ``rng.choice``, it leaves the options as they are."""
    return options[rng.integers(len(options))]


def random_values(rng, dtype):
    """A few small values, and perhaps some awkward ones."""
    lowest, highest = reference.limits(dtype)
    awkward_values = pick(rng, [[], [255], [-1, 300], [lowest, highest], [70000, 2**40 + 3]])
    return np.array([value for value in [0, 1, 2, 3, 4, 7, *awkward_values] if lowest <= value <= highest], dtype)


def random_runs(rng, shape):
    """An array of random numbers, which are repeated in runs as a mask's values are."""
    size = math.prod(shape)
    numbers = rng.integers(0, 1000, size)
    run_length = pick(rng, [1, 3, 50])
    return np.repeat(numbers, run_length)[:size].reshape(shape)


def random_label(rng, values, runs):
    """A label with these runs. If it has channels, the case's one step is the one that reads them."""
    plain = values[runs % len(values)]
    _, highest = reference.limits(values.dtype)
    axis = int(rng.integers(runs.ndim + 1))
    stored_as = pick(rng, ["values", "values", "values", "colors", "grey", "regions"])
    if stored_as == "colors" and highest >= 255:
        return random_color_label(rng, runs, values.dtype, axis)
    if stored_as == "grey":
        channel_count = pick(rng, [1, 3])
        return Case([rl.SqueezeLabelChannel(axis)], np.stack([plain] * channel_count, axis))
    if stored_as == "regions":
        regions = [(runs >> bit) & 1 for bit in range(len(reference.BRATS_REGIONS))]
        step = rl.RegionsToLabels(reference.BRATS_REGIONS, axis=axis)
        return Case([step], np.stack(regions, axis).astype(values.dtype))
    return Case([], plain)


def random_color_label(rng, runs, dtype, axis):
    rgb_colors = reference.PALETTE + pick(rng, [[], [UNKNOWN_COLOR]])
    channel_count = pick(rng, [3, 4])
    order = pick(rng, ["rgb", "bgr"])
    colors = np.array([(*color, reference.OPAQUE) for color in rgb_colors])
    if order == "bgr":
        colors = colors[:, [2, 1, 0, 3]]
    channels_last = colors[runs % len(colors), :channel_count]
    unknown = pick(rng, ["error", "nearest", 255])
    step = rl.RGBToClassIndex(reference.PALETTE, channel_axis=axis, order=order, unknown=unknown)
    return Case([step], np.moveaxis(channels_last, -1, axis).astype(dtype, order="C"))


def spoil_one_sample(rng, array):
    """Make one sample a float that is hard to judge, or else 1, which may leave a pixel's channels at odds."""
    sample = 1
    if array.dtype.kind == "f":
        _, highest = reference.limits(array.dtype)
        sample = pick(rng, [0.5, 1.0004, np.nan, 1e-4, np.inf, highest + 1])
    array.flat[rng.integers(array.size)] = sample


def random_step_on_values(rng, dtype):
    remap = random_remap(rng, dtype)
    assertion = rl.AssertLabelRange(pick(rng, [4, 8, 255]), ignore_index=pick(rng, [None, 255, -100]))
    cast = rl.CastLabelDtype(pick(rng, DTYPES))
    binarize = rl.BinarizeLabels(pick(rng, [2, 128]))
    return pick(rng, [remap, remap, remap, assertion, cast, binarize])


def random_remap(rng, dtype):
    """Its keys are few or many, close together or far apart, so that it may take any form of table."""
    _, highest = reference.limits(dtype)
    far_apart = [2**power + 3 for power in range(63)]
    keys = pick(rng, [[4], [1, 2], range(1, 40), range(0, 900, 3), [255, -1, 2**40 + 3, highest], far_apart])
    results = pick(rng, [[3, 0, 1], [2, 1, 0, 5, 7, 3, 4], [-100, 1], [300, 2], [2**40, 1], range(39)])
    mapping = {key: results[index % len(results)] for index, key in enumerate(keys)}
    return rl.RemapLabels(mapping, unmapped=pick(rng, ["keep", "keep", "keep", "error", 0, 255]))


def random_last_steps(rng, ndim):
    """One step that writes channels or, more often, none."""
    axis = int(rng.integers(ndim + 1))
    dtype = pick(rng, ["uint8", "float32", "bool"])
    one_hot = rl.OneHotLabels(8, ignore_index=255, axis=axis, dtype=dtype, valid_channel=True)
    more_regions = [[value] for value in range(pick(rng, [0, 9]))]  # with these, their bits no longer fit a byte
    regions = rl.LabelsToRegions([[1, 4], [1, 2, 300], *more_regions], axis=axis, dtype=dtype)
    color_axis = axis
    if axis == 0:
        color_axis = -1
    paint = rl.ClassIndexToRGB(reference.PALETTE, channel_axis=color_axis)
    return pick(rng, [[], [], [], [], [one_hot], [regions], [paint]])


# Each gives an array with the same values, which lie otherwise in memory.
LAYOUTS = {
    "C": lambda array: array,
    "Fortran": np.asfortranarray,
    "permuted": lambda array: np.moveaxis(np.ascontiguousarray(np.moveaxis(array, 0, -1)), -1, 0),
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "read-only": lambda array: np.broadcast_to(array, array.shape),
}


def assert_runs_as_reference(case, *, label=None, run=None):
    """Assert that ``run(label)`` gives the reference's result for a case, or fails at the same step.

    ``label`` holds the case's array in some layout or container, and by default is that array. By default, ``run`` is
    the case's steps as one chain.
    """
    if label is None:
        label = case.array
    if run is None:
        run = rl.Compose(case.steps)
    array_before = case.array.copy()
    try:
        expected = reference.run_chain(case.steps, case.array)
    except reference.LabelRejected as rejection:
        assert_fails_as_its_steps_do(case, label, run, rejection.step_number)
        return

    result = run(label)
    assert type(result) is type(label)
    if torch.is_tensor(result):
        result = result.cpu()
    result = np.asarray(result)
    assert result.dtype == expected.dtype
    assert result.shape == expected.values.shape
    assert result.tolist() == expected.values.tolist()
    np.testing.assert_array_equal(case.array, array_before)


def assert_fails_as_its_steps_do(case, label, run, step_number):
    """The error names the step, and has the type and the first line that it has if the steps run one by one."""
    with pytest.raises(rl.LabelError, match=f"step {step_number} of {len(case.steps)}: ") as fused:
        run(label)
    array = case.array
    with pytest.raises(type(fused.value)) as one_by_one:
        for step in case.steps:
            array = step(array)
    assert str(fused.value).splitlines()[0] == str(one_by_one.value).splitlines()[0]
