"""A fused chain equals the naive reference and its own steps run one by one, on every engine."""

import ctypes
import functools
import mmap
import os

import numpy as np
import pytest
import reference
import torch
from monai.data import MetaTensor
from torchvision import tv_tensors

import remaplabels as rl
from remaplabels.engine.cpu import layouts, runner, threads

CONTAINERS = {"tensor": torch.from_numpy, "MetaTensor": MetaTensor, "Mask": tv_tensors.Mask}
ROUTES = {**reference.LAYOUTS, **CONTAINERS}
EVERY_ENGINE = ["numpy", "compiled", "ssse3", "baseline"]
CASES = 200


@pytest.mark.parametrize("engine", EVERY_ENGINE, indirect=True)
@pytest.mark.parametrize("batch", range(4))
def test_chains_on_the_cpu(engine, batch, monkeypatch):
    if batch % 2:  # tiny tiles and threads, so that small labels cross their edges
        monkeypatch.setattr(runner, "TILE_BYTES", 200)
        monkeypatch.setattr(threads, "BYTES_A_THREAD", 100)
        monkeypatch.setattr(threads, "thread_count", lambda work_bytes: 3)
    if batch >= 2:  # outputs are made as large ones are
        monkeypatch.setattr(layouts, "ALIGNED_FROM", 1)
        monkeypatch.setattr(layouts, "ZEROED_FROM", 1)
    for seed in range(batch * CASES, (batch + 1) * CASES):
        steps, array = reference.random_case(seed)
        route = list(ROUTES.values())[seed % len(ROUTES)]
        run = rl.Compose(steps)
        if route is MetaTensor:  # whose first axis would be kept for channels, which the model does not know
            run = functools.partial(run.apply, channels="none")
        reference.check(steps, array, route(array), run)


def beside_protected_pages(array, at_end):
    """A copy of an array with a page that cannot be touched straight after it, or else straight before it."""
    pages = -(-array.nbytes // mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE), np.uint8)
    for page in 0, pages + 1:
        address = ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = (pages + 1) * mmap.PAGESIZE - array.nbytes if at_end else mmap.PAGESIZE
    copy = np.ndarray(array.shape, array.dtype, memory, start, array.strides)
    copy[...] = array
    return copy


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@pytest.mark.parametrize("engine", ["compiled", "baseline"], indirect=True)
@pytest.mark.parametrize("at_end", [True, False])
def test_no_kernel_reads_or_writes_outside_its_arrays(engine, at_end, monkeypatch):
    allocate = layouts.Layout.allocate
    monkeypatch.setattr(layouts.Layout, "allocate", lambda layout: beside_protected_pages(allocate(layout), at_end))
    for seed in range(2 * CASES):
        steps, array = reference.random_case(seed)
        array = np.array(array, order="CF"[seed % 2])
        reference.check(steps, array, beside_protected_pages(array, at_end), rl.Compose(steps))


@pytest.mark.parametrize("engine", EVERY_ENGINE, indirect=True)
@pytest.mark.parametrize("dtype", reference.INTEGERS)
def test_mappings_of_every_size_and_spread(engine, dtype):
    """Between them they reach each form of table, at each of its sizes."""
    rng = np.random.default_rng(0)
    low, high = reference.limits(np.dtype(dtype))
    for _ in range(60):
        reach = int(rng.choice([16, 70, 255, 3000, 2**62]))
        pool = rng.integers(max(low, -reach // 4), min(high, reach), rng.choice([2, 4, 9, 20, 300]), dtype, True)
        keys = pool[: len(pool) * int(rng.integers(1, 3)) // 2].tolist()
        targets = rng.integers(0, rng.choice([2, 100, 256, 70000]), len(keys)).tolist()
        unmapped = ["keep", "error", 255][rng.integers(3)]
        array = np.repeat(rng.choice(pool, 500), rng.choice([1, 9, 40]))[:500]
        step = rl.RemapLabels(dict(zip(keys, targets, strict=True)), unmapped=unmapped)
        reference.check([step], array, array, rl.Compose([step]))


def test_a_million_sparse_ids(engine):
    rng = np.random.default_rng(0)
    ids = np.unique(rng.integers(0, 2**64, 10**6, np.uint64))
    remap = rl.RemapLabels(dict(zip(ids.tolist(), range(len(ids)), strict=True)), unmapped="error")
    picks = np.repeat(rng.integers(0, len(ids), 5000), rng.integers(1, 40, 5000))
    label = ids[picks]
    np.testing.assert_array_equal(remap(label), picks)
    label[77] = 12345
    with pytest.raises(rl.UnknownLabelError, match=r"label 12345 .*first at \(77,\)"):
        remap(label)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_a_reject_is_found_wherever_it_lies(engine, dtype):
    chain = rl.get_convention("cityscapes").to_train()
    for place in [*range(70), *range(130, 203)]:
        label = np.full(203, 7, dtype)
        label[place] = 99
        with pytest.raises(rl.UnknownLabelError, match=rf"first at \({place},\)"):
            chain(label)
