"""More regions than an int64 has bits, on every engine, against plain NumPy."""

import numpy as np
import pytest
import torch
from test_device import COMPILE, DEVICE, with_real_triton

import remaplabels as rl
from remaplabels.engine.gpu import runner

COUNTS = 62, 63, 64, 118, 300


def random_case(count):
    rng = np.random.default_rng(count)
    regions = {f"r{n}": [n + 1, *rng.integers(1, count + 1, rng.integers(0, 4)).tolist()] for n in range(count)}
    runs = np.repeat(rng.integers(-1, count + 9, 400), rng.choice([1, 2, 70], 400))
    return regions, runs[: 3 * 1500].reshape(3, 1500)


def naive_channels(regions, label):
    return np.array([*(np.isin(label, group) for group in regions.values()), label != -1])


def naive_painting(regions, channels):
    painted = np.zeros(channels.shape[1:], int)
    for index, group in sorted(enumerate(regions.values()), key=lambda pair: -len(set(pair[1]))):
        painted[channels[index] > 0.5] = group[0]
    return painted


def both_ways(regions, run, label):
    split = rl.LabelsToRegions(regions, ignore_index=-1, valid_channel=True)
    expected = naive_channels(regions, label)
    np.testing.assert_array_equal(run(split, label), expected)
    last = rl.LabelsToRegions(regions, axis=-1, dtype="float32")
    np.testing.assert_array_equal(run(last, label.astype("float32")), np.moveaxis(expected[:-1], 0, -1))

    values = {name: group[0] for name, group in regions.items()}
    channels = expected[:-1]
    painted = naive_painting(regions, channels)
    for dtype in "bool", "uint8", "int64", "float32":
        np.testing.assert_array_equal(run(rl.RegionsToLabels(regions, values=values), channels.astype(dtype)), painted)
    scores = np.ascontiguousarray(np.moveaxis(channels * 0.8 + 0.1, 0, -1))
    from_scores = rl.RegionsToLabels(regions, values=values, axis=-1, threshold=0.5)
    np.testing.assert_array_equal(run(from_scores, scores), painted)

    broken = channels.astype("uint8")
    broken[-1, 2, 1400] = 2
    with pytest.raises(rl.LabelShapeError, match=r"outside 0\.\.1 \(1 pixel, first at \(2, 1400\)\)"):
        run(rl.RegionsToLabels(regions, values=values), broken)
    with pytest.raises(rl.LabelRangeError):  # whatever is looked up for a rejected pixel, it is not out of bounds
        run(rl.Compose([rl.AssertLabelRange(2), split]), label * 10**9)


@pytest.mark.parametrize("engine", ["numpy", "compiled", "baseline"], indirect=True)
@pytest.mark.parametrize("count", COUNTS)
def test_on_the_cpu(count, engine):
    regions, label = random_case(count)
    both_ways(regions, lambda step, array: step(array), label)


@pytest.mark.gpu
@pytest.mark.filterwarnings("error:Triton cannot run")
@pytest.mark.parametrize("triton", [False, True], ids=["torch", "triton"])
def test_on_a_device(triton, monkeypatch):
    if triton:
        pytest.importorskip("triton", minversion="3.3")
    monkeypatch.setattr(runner, "_triton_runs_on", {})
    monkeypatch.setattr(runner, "triton_supports", lambda device: triton)

    def run(step, array):
        (fused,) = rl.Compose([step]).stages
        on_the_cpu = fused.run

        def only_to_explain(*arguments):
            on_the_cpu(*arguments)
            pytest.fail("the CPU did the device's work")

        fused.run = only_to_explain
        return runner.run_on_device(fused, torch.from_numpy(array).to(DEVICE), None, None).cpu().numpy()

    regions, label = random_case(70)
    both_ways(regions, run, label)


def test_a_wrong_number_of_channels_is_refused_after_the_right_one():
    paint = rl.RegionsToLabels([[n + 1] for n in range(100)])
    assert paint(np.eye(100, dtype="uint8")).tolist() == list(range(1, 101))
    for count in 99, 101:
        with pytest.raises(rl.LabelShapeError, match="100 regions"):
            paint(np.zeros((count, 100), "uint8"))


MANY = """
many = [[n + 1, n + 2] for n in range(70)]
paint = rl.RegionsToLabels(many, values=range(1, 71))
for step, shape in (rl.LabelsToRegions(many, valid_channel=True), (99,)), (paint, (70, 99)):
    runner.run_on_device(rl.Compose([step]).stages[0], torch.zeros(shape), None, None)
"""


def test_their_triton_kernels_compile_for_a_real_gpu():
    done = with_real_triton(COMPILE.partition("for seed in")[0] + MANY)
    assert done.stdout.count("True") == 2 and "cannot run" not in done.stderr, done.stderr[-3000:]
