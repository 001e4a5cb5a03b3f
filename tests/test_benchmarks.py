"""The benchmarks' inputs, verdicts and tables. Nothing is timed here."""

import os
import sys
from types import ModuleType
from unittest import mock

import cv2
import numpy as np
import pytest

import remaplabels as rl

with mock.patch.dict(os.environ):  # The package asks for one thread, which the other tests must not inherit.
    from benchmarks.publish import table
    from benchmarks.results import Comparison, Footprint


@pytest.fixture
def format_samples(monkeypatch):
    monkeypatch.setitem(sys.modules, "fastremap", ModuleType("fastremap"))  # It is imported but never called.
    monkeypatch.setattr(cv2, "setNumThreads", lambda count: None)
    from benchmarks import format_samples

    return format_samples


def test_every_cityscapes_id_can_be_written_in_each_picture_format(format_samples, tmp_path, monkeypatch):
    every_id = np.arange(34, dtype=np.uint8).repeat(8).reshape(17, 16)
    monkeypatch.setattr(format_samples, "full_size", lambda kind: every_id)

    paths = {sample.title: sample.path for sample in format_samples.write_pictures(tmp_path)}

    assert np.asarray(rl.read_labels(paths["PNG in colour"])).shape == (17, 16, 3)
    assert np.array_equal(rl.read_labels(paths["PNG with a palette"]), every_id)
    assert np.array_equal(rl.read_labels(paths["GIF"]), every_id)


def test_we_are_compared_with_the_fastest_peer_and_not_with_the_floor():
    times = {"ours": 2.0, "slow": 9.0, "fast": 6.0, "floor": 1.0}

    result = Comparison.against_fastest(times, work="remap", needed_speedup=2)

    assert result.peer == "fast"
    assert result.speedup == 3
    assert result.time_over_floor == 2


@pytest.mark.parametrize(
    ("times", "needed_speedup", "holds"),
    [
        pytest.param({"ours": 5, "peer": 10}, 2, True, id="at the target"),
        pytest.param({"ours": 5, "peer": 9}, 2, False, id="short of the target"),
        pytest.param({"ours": 5, "peer": 9, "floor": 4}, 2, True, id="near the floor"),
        pytest.param({"ours": 5, "peer": 9, "floor": 3}, 2, False, id="far from the floor"),
        pytest.param({"ours": 5, "peer": 4, "floor": 4}, 1, False, id="near the floor, but has to match the peer"),
        pytest.param({"ours": 5, "peer": 1}, None, True, id="no target"),
    ],
)
def test_when_a_target_holds(times, needed_speedup, holds):
    assert Comparison.against_fastest(times, work="remap", needed_speedup=needed_speedup).holds is holds


def test_a_table_marks_a_missed_speedup():
    result = Comparison(work="remap", our_time=0.002, peer="take", peer_time=0.003, needed_speedup=2)

    assert table([result]).splitlines()[-1] == "| remap | 2 ms | take | 3 ms | **1.5** ✗ |"


def test_a_table_marks_too_much_memory():
    result = Footprint(work="audit", seconds=4, peak_memory=300_000_000, memory_limit=200e6)

    assert table([result]).splitlines()[-1] == "| audit | 4 s | **300 MB** ✗ |"
