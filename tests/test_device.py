"""Tensors on a device. Without a GPU, they are on the CPU, and Triton's interpreter runs its kernel."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from random_chains import assert_runs_as_reference, random_case

import remaplabels as rl
from remaplabels.engine.gpu import runner

DEVICE = "cpu"
if torch.cuda.is_available():
    DEVICE = "cuda"
needs_cuda = pytest.mark.skipif(DEVICE != "cuda", reason="needs CUDA")


def with_real_triton(code, variables=()):
    """Run code in a new process, without Triton's interpreter and with these environment variables. It must succeed."""
    pytest.importorskip("triton", minversion="3.3")
    environment = dict(os.environ, TRITON_INTERPRET="0")
    environment.update(variables)
    process = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr[-3000:]
    return process


def record_results_from_the_cpu(fused, monkeypatch):
    """A list that gains each result that these steps work out on the CPU. An error adds nothing to it."""
    results = []
    run_on_the_cpu = fused.run

    def run_and_record(array, channels, name):
        result = run_on_the_cpu(array, channels, name)
        results.append(result)
        return result

    monkeypatch.setattr(fused, "run", run_and_record)
    return results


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
        case = random_case(seed)
        array = case.array
        if seed % 2:
            array = np.asfortranarray(array)
        (fused,) = rl.Compose(case.steps).stages
        results_from_the_cpu = record_results_from_the_cpu(fused, monkeypatch)
        run = functools.partial(runner.run_on_device, fused, channels=None, name=None)

        assert_runs_as_reference(case, label=torch.from_numpy(array).to(DEVICE), run=run)

        first_step = case.steps[0]
        snaps_colors = isinstance(first_step, rl.RGBToClassIndex) and first_step.unknown == "nearest"
        if not snaps_colors:
            assert not results_from_the_cpu, "the CPU did the device's work"


# In the place of each launch, this compiles the kernel for an H100, and prints whether that gave any code.
COMPILE = """
import torch, triton, remaplabels as rl
from random_chains import random_case
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import mangle_type
from remaplabels.engine.gpu import runner, triton_kernel

kernel = triton_kernel._run_block

def compile_only(*arguments, num_warps, **constants):
    signature = dict(zip(kernel.arg_names, map(mangle_type, arguments)))
    signature.update(dict.fromkeys(constants, "constexpr"))
    source = triton.compiler.ASTSource(kernel, signature, constants)
    compiled = triton.compile(source, GPUTarget("cuda", arch=90, warp_size=32), {"num_warps": num_warps})
    print(len(compiled.asm["cubin"]) > 0)

runner.triton_supports = lambda device: True
triton_kernel._run_block = {(1,): compile_only, (3,): compile_only}  # these labels take one block, or three
for seed in range(40):
    steps, array = random_case(seed)
    runner.run_on_device(rl.Compose(steps).stages[0], torch.from_numpy(array), None, None)
"""


def test_the_triton_kernel_compiles_for_a_real_gpu():
    """The interpreter accepts code that the compiler does not, and compiling needs no device."""
    process = with_real_triton(COMPILE)
    assert "cannot run" not in process.stderr, process.stderr[-3000:]
    assert process.stdout.count("True") > 30


TWO_REMAPS = f"""
import torch, remaplabels as rl
from remaplabels.engine.gpu import runner

runner.triton_supports = lambda device: True
label = torch.tensor([0, 4], device="{DEVICE}")
for step in rl.RemapLabels({{4: 3}}), rl.RemapLabels({{4: 2}}):
    print(runner.run_on_device(rl.Compose([step]).stages[0], label, None, None).tolist())
"""


@pytest.mark.gpu
def test_torch_takes_over_where_triton_cannot_launch(tmp_path):
    without_a_c_compiler = {"PATH": str(tmp_path), "CC": "", "TRITON_CACHE_DIR": str(tmp_path)}
    process = with_real_triton(TWO_REMAPS, without_a_c_compiler)
    assert process.stdout == "[0, 3]\n[0, 2]\n"
    assert process.stderr.count("Triton cannot run") == 1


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
    busy_stream = torch.cuda.Stream()
    idle_stream = torch.cuda.Stream()
    rl.RemapLabels({4: 2})(label)  # compiles the kernel
    torch.cuda.synchronize()
    with torch.cuda.stream(busy_stream):
        torch.cuda._sleep(10**9)
        late_result = remap(label)
    with torch.cuda.stream(idle_stream):
        assert remap(label).unique().tolist() == [3]
    busy_stream.synchronize()
    assert late_result.unique().tolist() == [3]
