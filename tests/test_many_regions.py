"""More regions than an int64 has bits, on every engine, against plain NumPy."""

import numpy as np
import pytest
import torch
from test_device import COMPILE, DEVICE, with_real_triton

import remaplabels as rl
from remaplabels.engine.gpu import runner

COUNTS = 62, 63, 64, 118, 300
IGNORE = -1


def random_case(count):
    """``count`` overlapping regions, and a label in runs that also has ignored values and values in no region."""
    rng = np.random.default_rng(count)
    regions = {}
    for index in range(count):
        shared_values = rng.integers(1, count + 1, size=rng.integers(0, 4))
        regions[f"r{index}"] = [index + 1, *shared_values.tolist()]
    values = rng.integers(IGNORE, count + 9, size=400)
    run_lengths = rng.choice([1, 2, 70], size=400)
    return regions, np.repeat(values, run_lengths)[: 3 * 1500].reshape(3, 1500)


def naive_channels(regions, label):
    return np.array([np.isin(label, group) for group in regions.values()])


def naive_painting(regions, channels):
    """Paint each region with its first value, the largest region first."""
    groups = list(regions.values())
    sizes = [len(set(group)) for group in groups]
    painted = np.zeros(channels.shape[1:], int)
    for index in sorted(range(len(groups)), key=sizes.__getitem__, reverse=True):
        painted[channels[index]] = groups[index][0]
    return painted


def check_labels_to_regions(regions, run, label):
    channels = naive_channels(regions, label)

    with_valid_channel = rl.LabelsToRegions(regions, ignore_index=IGNORE, valid_channel=True)
    np.testing.assert_array_equal(run(with_valid_channel, label), [*channels, label != IGNORE])

    channels_last = rl.LabelsToRegions(regions, axis=-1, dtype="float32")
    np.testing.assert_array_equal(run(channels_last, label.astype("float32")), np.moveaxis(channels, 0, -1))

    with pytest.raises(rl.LabelRangeError):  # Whatever is looked up for a rejected pixel, it is not out of bounds.
        run(rl.Compose([rl.AssertLabelRange(2), with_valid_channel]), label * 10**9)


def check_regions_to_labels(regions, run, label):
    values = {name: group[0] for name, group in regions.items()}
    channels = naive_channels(regions, label)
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


def check_both_ways(count, run):
    regions, label = random_case(count)
    check_labels_to_regions(regions, run, label)
    check_regions_to_labels(regions, run, label)


@pytest.mark.parametrize("engine", ["numpy", "compiled", "baseline"], indirect=True)
@pytest.mark.parametrize("count", COUNTS)
def test_on_the_cpu(count, engine):
    check_both_ways(count, lambda step, array: step(array))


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

    check_both_ways(70, run)


def test_a_wrong_number_of_channels_is_refused_after_the_right_one():
    paint = rl.RegionsToLabels([[n + 1] for n in range(100)])
    assert paint(np.eye(100, dtype="uint8")).tolist() == list(range(1, 101))
    for count in 99, 101:
        with pytest.raises(rl.LabelShapeError, match="100 regions"):
            paint(np.zeros((count, 100), "uint8"))


COMPILE_MANY_REGIONS = """
many = [[n + 1, n + 2] for n in range(70)]
paint = rl.RegionsToLabels(many, values=range(1, 71))
for step, shape in (rl.LabelsToRegions(many, valid_channel=True), (99,)), (paint, (70, 99)):
    runner.run_on_device(rl.Compose([step]).stages[0], torch.zeros(shape), None, None)
"""


def test_their_triton_kernels_compile_for_a_real_gpu():
    setup, _, _ = COMPILE.partition("for seed in")

    process = with_real_triton(setup + COMPILE_MANY_REGIONS)

    assert process.stdout.count("True") == 2, process.stderr[-3000:]
    assert "cannot run" not in process.stderr, process.stderr[-3000:]
