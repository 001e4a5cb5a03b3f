"""A fused chain equals the naive reference and its own steps run one by one, on every engine."""

import ctypes
import functools
import math
import mmap
import os

import numpy as np
import pytest
import reference
import torch
from monai.data import MetaTensor
from random_chains import INTEGER_DTYPES, LAYOUTS, Case, assert_runs_as_reference, random_case
from torchvision import tv_tensors

import remaplabels as rl
from remaplabels.engine.cpu import layouts, runner, threads

CONTAINERS = [torch.from_numpy, MetaTensor, tv_tensors.Mask]
WAYS_TO_HOLD_AN_ARRAY = [*LAYOUTS.values(), *CONTAINERS]
EVERY_ENGINE = ["numpy", "compiled", "ssse3", "baseline"]
NO_ACCESS = 0  # mprotect's PROT_NONE


@pytest.mark.parametrize("engine", EVERY_ENGINE, indirect=True)
@pytest.mark.parametrize(
    ("seeds", "tiny_tiles", "as_large_outputs"),
    [
        pytest.param(range(200), False, False, id="as they come"),
        pytest.param(range(200, 400), True, False, id="tiny tiles"),
        pytest.param(range(400, 600), False, True, id="large outputs"),
        pytest.param(range(600, 800), True, True, id="tiny tiles and large outputs"),
    ],
)
def test_chains_on_the_cpu(engine, seeds, tiny_tiles, as_large_outputs, monkeypatch):
    if tiny_tiles:  # so that small labels cross the edges of tiles, and of the slabs of threads
        monkeypatch.setattr(runner, "TILE_BYTES", 200)
        monkeypatch.setattr(threads, "BYTES_PER_THREAD", 100)
        monkeypatch.setattr(threads, "thread_count", lambda work_bytes: 3)
    if as_large_outputs:  # which are aligned, and start as zeros
        monkeypatch.setattr(layouts, "ALIGNED_FROM", 1)
        monkeypatch.setattr(layouts, "ZEROED_FROM", 1)

    for seed in seeds:
        case = random_case(seed)
        hold = WAYS_TO_HOLD_AN_ARRAY[seed % len(WAYS_TO_HOLD_AN_ARRAY)]
        run = rl.Compose(case.steps)
        if hold is MetaTensor:  # whose first axis would be kept for channels, which the reference does not know
            run = functools.partial(run.apply, channels="none")
        assert_runs_as_reference(case, label=hold(case.array), run=run)


def beside_a_protected_page(array, side):
    """A copy of an array with a page straight "before" or "after" it, any touch of which ends the process."""
    array_pages = math.ceil(array.nbytes / mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (array_pages + 2) * mmap.PAGESIZE), np.uint8)
    last_page_offset = (array_pages + 1) * mmap.PAGESIZE
    for page_offset in 0, last_page_offset:
        address = ctypes.c_void_p(memory.ctypes.data + page_offset)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), NO_ACCESS) == 0

    if side == "after":
        offset = last_page_offset - array.nbytes
    else:
        offset = mmap.PAGESIZE
    copy = np.ndarray(array.shape, array.dtype, buffer=memory, offset=offset, strides=array.strides)
    copy[...] = array
    return copy


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@pytest.mark.parametrize("engine", ["compiled", "baseline"], indirect=True)
@pytest.mark.parametrize("side", ["after", "before"])
def test_no_kernel_reads_or_writes_outside_its_arrays(engine, side, monkeypatch):
    allocate = layouts.Layout.allocate
    monkeypatch.setattr(layouts.Layout, "allocate", lambda layout: beside_a_protected_page(allocate(layout), side))
    for seed in range(400):
        steps, array = random_case(seed)
        memory_order = "C"
        if seed % 2:
            memory_order = "F"
        array = np.array(array, order=memory_order)
        assert_runs_as_reference(Case(steps, array), label=beside_a_protected_page(array, side))


def random_mapping_case(rng, dtype):
    """One remap, of half or all of the values in its label."""
    lowest, highest = reference.limits(np.dtype(dtype))
    spread = int(rng.choice([16, 70, 255, 3000, 2**62]))
    value_count = rng.choice([2, 4, 9, 20, 300])
    values = rng.integers(max(lowest, -spread // 4), min(highest, spread), value_count, dtype, endpoint=True)
    halves_mapped = int(rng.integers(1, 3))
    keys = values[: len(values) * halves_mapped // 2].tolist()
    results = rng.integers(0, rng.choice([2, 100, 256, 70000]), len(keys)).tolist()
    unmapped = ["keep", "error", 255][rng.integers(3)]
    run_values = rng.choice(values, 500)
    run_length = rng.choice([1, 9, 40])
    step = rl.RemapLabels(dict(zip(keys, results, strict=True)), unmapped=unmapped)
    return Case([step], np.repeat(run_values, run_length)[:500])


@pytest.mark.parametrize("engine", EVERY_ENGINE, indirect=True)
@pytest.mark.parametrize("dtype", INTEGER_DTYPES)
def test_mappings_of_every_size_and_spread(engine, dtype):
    """Between them they reach each form of table, at each of its sizes."""
    rng = np.random.default_rng(0)
    for _ in range(60):
        assert_runs_as_reference(random_mapping_case(rng, dtype))


def test_a_mapping_of_a_million_sparse_ids_finds_those_and_no_other(engine):
    rng = np.random.default_rng(0)
    ids = np.unique(rng.integers(0, 2**64, 10**6, np.uint64))
    remap = rl.RemapLabels(dict(zip(ids.tolist(), range(len(ids)), strict=True)), unmapped="error")
    indices = np.repeat(rng.integers(0, len(ids), 5000), rng.integers(1, 40, 5000))
    label = ids[indices]

    np.testing.assert_array_equal(remap(label), indices)

    label[77] = 12345
    with pytest.raises(rl.UnknownLabelError, match=r"label 12345 .*first at \(77,\)"):
        remap(label)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_a_rejected_pixel_is_found_wherever_it_lies(engine, dtype):
    chain = rl.get_convention("cityscapes").to_train()
    first_and_last_vectors = [*range(70), *range(130, 203)]
    for position in first_and_last_vectors:
        label = np.full(203, 7, dtype)
        label[position] = 99
        with pytest.raises(rl.UnknownLabelError, match=rf"first at \({position},\)"):
            chain(label)
