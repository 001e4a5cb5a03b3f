"""Tensors on a device. Without a GPU, they are on the CPU, and Triton's interpreter runs its kernel."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import reference
import torch

import remaplabels as rl
from remaplabels.engine.gpu import runner

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_cuda = pytest.mark.skipif(DEVICE != "cuda", reason="needs CUDA")


def with_real_triton(code, **environment):
    pytest.importorskip("triton", minversion="3.3")
    environment = os.environ | {"TRITON_INTERPRET": "0"} | environment
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done


@pytest.mark.gpu
@pytest.mark.filterwarnings("error:Triton cannot run")
@pytest.mark.parametrize("engine", ["numpy"], indirect=True)  # for the errors, which need not compile
@pytest.mark.parametrize("triton", [False, True], ids=["torch", "triton"])
def test_chains_on_a_device(triton, engine, monkeypatch):
    if triton:
        pytest.importorskip("triton", minversion="3.3")
    monkeypatch.setattr(runner, "_triton_runs_on", {})
    monkeypatch.setattr(runner, "triton_supports", lambda device: triton)
    for seed in range(300):
        steps, array = reference.random_case(seed)
        (fused,) = rl.Compose(steps).stages
        tensor = torch.from_numpy(np.asfortranarray(array) if seed % 2 else array).to(DEVICE)
        on_the_cpu = []

        def run_and_note(*arguments, run=fused.run, notes=on_the_cpu):
            notes.append(run(*arguments))
            return notes[-1]

        monkeypatch.setattr(fused, "run", run_and_note)
        reference.check(steps, array, tensor, lambda label, fused=fused: runner.run_on_device(fused, label, None, None))
        assert not on_the_cpu or getattr(steps[0], "unknown", None) == "nearest", "the CPU did the device's work"


COMPILE = """
import reference, torch, triton, remaplabels as rl
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import mangle_type
from remaplabels.engine.gpu import runner, triton_kernel

kernel = triton_kernel._run

def build(*arguments, num_warps, **constants):
    signature = dict(zip(kernel.arg_names, map(mangle_type, arguments))) | dict.fromkeys(constants, "constexpr")
    source = triton.compiler.ASTSource(kernel, signature, constants)
    print(len(triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": num_warps}).asm["cubin"]) > 0)

runner.triton_supports, triton_kernel._run = lambda _: True, {(1,): build, (3,): build}
for seed in range(40):
    steps, array = reference.random_case(seed)
    runner.run_on_device(rl.Compose(steps).stages[0], torch.from_numpy(array), None, None)
"""


def test_the_triton_kernel_compiles_for_a_real_gpu():
    """The interpreter accepts code that the compiler does not, and compiling needs no device."""
    done = with_real_triton(COMPILE)
    assert done.stdout.count("True") > 30 and "cannot run" not in done.stderr, done.stderr[-3000:]


WITHOUT_A_COMPILER = """
import torch, remaplabels as rl
from remaplabels.engine.gpu import runner

runner.triton_supports = lambda _: True
label = torch.tensor([0, 4], device="cuda" if torch.cuda.is_available() else "cpu")
for step in rl.RemapLabels({4: 3}), rl.RemapLabels({4: 2}):
    print(runner.run_on_device(rl.Compose([step]).stages[0], label, None, None).tolist())
"""


@pytest.mark.gpu
def test_torch_takes_over_where_triton_cannot_launch(tmp_path):
    done = with_real_triton(WITHOUT_A_COMPILER, PATH=str(tmp_path), CC="", TRITON_CACHE_DIR=str(tmp_path))
    assert done.stdout == "[0, 3]\n[0, 2]\n"
    assert done.stderr.count("Triton cannot run") == 1


@pytest.mark.parametrize(("capability", "supported"), [((6, 1), False), ((7, 5), False), ((8, 0), True)])
def test_triton_is_not_tried_on_an_old_card(capability, supported, monkeypatch):
    pytest.importorskip("triton", minversion="3.3")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert runner.triton_supports(torch.device("cuda", 0)) == supported


@pytest.mark.gpu
@needs_cuda
def test_a_second_stream_does_not_wait_for_the_tables_of_a_busy_first():
    remap = rl.RemapLabels({4: 3})
    label = torch.full((1000,), 4, device="cuda")
    first, second = torch.cuda.Stream(), torch.cuda.Stream()
    rl.RemapLabels({4: 2})(label)  # compiles the kernel
    torch.cuda.synchronize()
    with torch.cuda.stream(first):
        torch.cuda._sleep(10**9)
        late = remap(label)
    with torch.cuda.stream(second):
        assert remap(label).unique().tolist() == [3]
    first.synchronize()
    assert late.unique().tolist() == [3]
