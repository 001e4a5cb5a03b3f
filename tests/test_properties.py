"""A fused chain equals the naive reference and its own steps run one by one, on every engine."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import reference
import torch
from monai.data import MetaTensor
from torchvision import tv_tensors

import remaplabels as rl
from remaplabels.kernels import cpu, device, engines
from remaplabels.transforms.elsewhere import run_on_device

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CONTAINERS = {"tensor": torch.from_numpy, "MetaTensor": MetaTensor, "Mask": tv_tensors.Mask}
ROUTES = {**reference.LAYOUTS, **CONTAINERS}


def check(steps, array, label, run):
    before = array.copy()
    try:
        expected, dtype = reference.run(steps, array)
    except reference.Rejected as rejected:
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


@pytest.mark.parametrize("batch", range(8))
def test_chains_on_the_cpu(engine, batch, monkeypatch):
    cases = 150 if engine == "numpy" else 24  # each new mix of dtypes compiles
    if batch % 2:  # tiny tiles and threads, so that small labels cross their edges
        monkeypatch.setattr(cpu, "TILE_BYTES", 200)
        monkeypatch.setattr(cpu, "BYTES_PER_THREAD", 100)
        monkeypatch.setattr(engines, "thread_count", lambda: 3)
    for seed in range(batch * cases, (batch + 1) * cases):
        steps, array = reference.random_case(seed)
        route = list(ROUTES.values())[seed % len(ROUTES)]
        check(steps, array, route(array), rl.Compose(steps))


@pytest.mark.gpu
@pytest.mark.parametrize("engine", ["numpy"], indirect=True)  # for the errors, which need not compile
@pytest.mark.parametrize("triton", [False, True], ids=["torch", "triton"])
def test_chains_on_a_device(triton, engine, monkeypatch):
    """Without a GPU, Triton's interpreter runs the kernel."""
    if triton:
        pytest.importorskip("triton", minversion="3.3")
    monkeypatch.setattr(device, "has_triton", lambda _: triton)
    for seed in range(300):
        steps, array = reference.random_case(seed)
        (fused,) = rl.Compose(steps)._stages
        tensor = torch.from_numpy(np.asfortranarray(array) if seed % 2 else array).to(DEVICE)
        fallbacks = []
        monkeypatch.setattr(fused, "run", lambda *args, run=fused.run, log=fallbacks: log.append(run(*args)) or log[0])
        check(steps, array, tensor, lambda label, fused=fused: run_on_device(fused, label, None, None))
        assert not fallbacks or getattr(steps[0], "unknown", None) == "nearest", "the CPU did the device's work"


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


COMPILE = """
import reference, torch, triton, remaplabels as rl
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import mangle_type
from remaplabels.kernels import device, triton_engine
from remaplabels.transforms.elsewhere import run_on_device

kernel = triton_engine._run

def build(*arguments, num_warps, **constants):
    signature = dict(zip(kernel.arg_names, map(mangle_type, arguments))) | dict.fromkeys(constants, "constexpr")
    source = triton.compiler.ASTSource(kernel, signature, constants)
    print(len(triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": num_warps}).asm["cubin"]) > 0)

device.has_triton, triton_engine._run = lambda _: True, {(1,): build}
for seed in range(40):
    steps, array = reference.random_case(seed)
    run_on_device(rl.Compose(steps)._stages[0], torch.from_numpy(array), None, None)
"""


def test_the_triton_kernel_compiles_for_a_real_gpu():
    """The interpreter accepts code that the compiler does not, and compiling needs no device."""
    pytest.importorskip("triton", minversion="3.3")
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    done = subprocess.run(
        [sys.executable, "-c", COMPILE], cwd=Path(__file__).parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and done.stdout.count("True") > 30, done.stderr[-3000:]
