"""A naive model of the transforms, a pixel and a step at a time in Python integers, and random cases for it."""

import math

import numpy as np
import pytest
import torch

import remaplabels as rl

INTEGERS = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]
DTYPES = [*INTEGERS, "bool", "float16", "float32", "float64"]
PALETTE = [(0, 0, 0), (255, 0, 0), (0, 128, 255), (1, 2, 3), (255, 255, 255), (9, 9, 0), (0, 9, 9), (77, 0, 1)]


class Rejected(Exception):
    """Holds the number of the step."""


def limits(dtype):
    if dtype.kind == "f":
        return 1 - 2 ** (np.finfo(dtype).nmant + 1), 2 ** (np.finfo(dtype).nmant + 1) - 1
    return (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def need(condition):
    if not condition:
        raise Rejected


def number(value, dtype):
    if isinstance(value, float):
        need(math.isfinite(value) and abs(value - round(value)) <= 1e-3 and (round(value) != 0 or value == 0))
        need(abs(value) <= limits(dtype)[1])
    return round(value)


def pixel(step, value, source, target):
    """One step on one pixel. ``value`` is a list where the step reads channels."""
    value = [number(v, source) for v in value] if isinstance(value, list) else number(value, source)
    kept_float = source.kind == target.kind == "f" and target.itemsize >= source.itemsize
    match step:
        case rl.RemapLabels() if value in step.mapping:
            return step.mapping[value]
        case rl.RemapLabels() if step.unmapped != "keep":
            need(step.unmapped != "error")
            return step.unmapped
        case rl.RemapLabels() | rl.CastLabelDtype():
            need(kept_float or limits(target)[0] <= value <= limits(target)[1])
            return value
        case rl.AssertLabelRange():
            need(0 <= value < step.num_classes or value == step.ignore_index)
            return value
        case rl.BinarizeLabels():
            return int(value >= step.threshold)
        case rl.SqueezeLabelChannel():
            need(len(set(value[:3])) == 1)
            return value[0]
        case rl.RGBToClassIndex():
            need(all(0 <= v <= 255 for v in value) and value[3:] in ([], [255]))
            color = tuple(value[:3] if step.order == "rgb" else value[2::-1])
            if color in PALETTE or step.unknown == "nearest":
                return min(range(len(PALETTE)), key=lambda i: math.dist(PALETTE[i], color))
            need(step.unknown != "error")
            return step.unknown
        case rl.RegionsToLabels():
            need(set(value) <= {0, 1})
            return 4 if value[2] else 1 if value[0] else 2 if value[1] else 0
        case rl.OneHotLabels():
            need(0 <= value < step.num_classes or value == step.ignore_index)
            return [int(value == k) for k in range(step.num_classes)] + [int(value != step.ignore_index)]
        case rl.LabelsToRegions():
            return [int(value in group) for group in step.regions.values()]
        case rl.ClassIndexToRGB():
            need(0 <= value < len(PALETTE))
            return list(PALETTE[value])


def run_naively(steps, array):
    """The values as an object array, or Rejected. Dtypes come from an empty label, as values may not decide them."""
    values, dtype = array.astype(object), array.dtype
    for index, step in enumerate(steps, 1):
        reads = isinstance(step, rl.RGBToClassIndex | rl.SqueezeLabelChannel | rl.RegionsToLabels)
        axis = getattr(step, "axis", None) or getattr(step, "channel_axis", None) or 0
        target = step(
            np.empty([n * (reads and a == axis % values.ndim) for a, n in enumerate(values.shape)], dtype)
        ).dtype
        rows = np.moveaxis(values, axis, -1) if reads else values[..., None]
        try:
            out = [
                pixel(step, row if reads else row[0], dtype, target)
                for row in rows.reshape(-1, rows.shape[-1]).tolist()
            ]
        except Rejected:
            raise Rejected(index) from None
        writes = isinstance(out[0], list)
        values = np.array(out, object).reshape(rows.shape[:-1] + (-1,) * writes)
        values, dtype = np.moveaxis(values, -1, axis) if writes else values, target
    return values, dtype


def check(steps, array, label, run):
    """Assert that ``run`` does to ``label``, which holds ``array``, what the model does."""
    before = array.copy()
    try:
        expected, dtype = run_naively(steps, array)
    except Rejected as rejected:
        with pytest.raises(rl.LabelError, match=f"step {rejected.args[0]} of {len(steps)}: ") as fused:
            run(label)
        with pytest.raises(type(fused.value)) as alone:
            for step in steps:
                array = step(array)
        assert str(fused.value).splitlines()[0] == str(alone.value).splitlines()[0]
        return
    result = run(label)
    assert type(result) is type(label)
    result = np.asarray(result.cpu() if torch.is_tensor(result) else result)
    assert (result.dtype, result.shape) == (dtype, expected.shape)
    assert result.tolist() == expected.tolist()
    np.testing.assert_array_equal(array, before)


def random_case(seed, dtypes=DTYPES):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    dtype = np.dtype(pick(*dtypes))
    low, high = limits(dtype)
    pool = [
        v for v in [0, 1, 2, 3, 4, 7, *pick([], [255], [-1, 300], [low, high], [70000, 2**40 + 3])] if low <= v <= high
    ]
    shape = pick((1,), (31,), (257,), (5, 67), (33, 7), (2, 5, 37), (6, 2, 5, 9), (2, 3, 70), (4200,))
    runs = np.repeat(rng.integers(0, 1000, math.prod(shape)), pick(1, 3, 50))[: math.prod(shape)].reshape(shape)
    axis = int(rng.integers(len(shape) + 1))
    steps, array = [], np.array(pool, dtype)[runs % len(pool)]
    front = pick(None, None, None, "colors", "grey", "regions")
    if front == "colors" and high >= 255:
        colors = np.array([(*color, 255) for color in PALETTE + pick([], [(250, 3, 0)])])[:, : pick(3, 4)]
        order = pick("rgb", "bgr")
        colors[:, :3] = colors[:, :3] if order == "rgb" else colors[:, 2::-1]
        array = np.moveaxis(colors[runs % len(colors)], -1, axis).astype(dtype, order="C")
        steps = [rl.RGBToClassIndex(PALETTE, channel_axis=axis, order=order, unknown=pick("error", "nearest", 255))]
    elif front == "grey":
        array, steps = np.stack([array] * pick(1, 3), axis), [rl.SqueezeLabelChannel(axis)]
    elif front == "regions":
        array = np.stack([runs >> bit & 1 for bit in range(3)], axis).astype(dtype)
        steps = [rl.RegionsToLabels([[1, 4], [1, 2, 4], [4]], axis=axis)]
    if rng.random() < 0.25:
        array.flat[rng.integers(array.size)] = (
            pick(0.5, 1.0004, np.nan, 1e-4, np.inf, high + 1) if dtype.kind == "f" else 1
        )

    for _ in range(rng.integers(not steps, 4)):
        keys = pick(
            [4], [1, 2], range(1, 40), range(0, 900, 3), [255, -1, 2**40 + 3, high], [2**k + 3 for k in range(63)]
        )
        targets = pick([3, 0, 1], [2, 1, 0, 5, 7, 3, 4], [-100, 1], [300, 2], [2**40, 1], range(39))
        mapping = {key: targets[i % len(targets)] for i, key in enumerate(keys)}
        remap = rl.RemapLabels(mapping, unmapped=pick("keep", "keep", "keep", "error", 0, 255))
        check = rl.AssertLabelRange(pick(4, 8, 255), ignore_index=pick(None, 255, -100))
        steps.append(
            pick(remap, remap, remap, check, rl.CastLabelDtype(pick(*dtypes)), rl.BinarizeLabels(pick(2, 128)))
        )
    axis, out = int(rng.integers(len(shape) + 1)), pick("uint8", "float32", "bool")
    onehot = rl.OneHotLabels(8, ignore_index=255, axis=axis, dtype=out, valid_channel=True)
    regions = rl.LabelsToRegions([[1, 4], [1, 2, 300], *[[k] for k in range(pick(0, 9))]], axis=axis, dtype=out)
    steps += pick([], [], [], [], [onehot], [regions], [rl.ClassIndexToRGB(PALETTE, channel_axis=axis or -1)])
    return steps, array


LAYOUTS = {
    "C": lambda a: a,
    "Fortran": np.asfortranarray,
    "permuted": lambda a: np.moveaxis(np.ascontiguousarray(np.moveaxis(a, 0, -1)), -1, 0),
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "read-only": lambda a: np.broadcast_to(a, a.shape),
}
