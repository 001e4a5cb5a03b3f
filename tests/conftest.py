"""Fixtures for the real label files, and for running a test on each of the CPU's engines."""

import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
import torch

from remaplabels.cli.samples import write_samples
from remaplabels.engine.cpu import compiler
from remaplabels.engine.cpu.kernel.jit import Jit
from remaplabels.engine.cpu.kernel.machine import Machine

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # so that Triton runs its kernel on the CPU


@pytest.fixture(scope="session")
def real():
    """The folder of real label files, which are not ours to ship."""
    if not os.environ.get("REMAPLABELS_REAL_DATA"):
        pytest.skip("REMAPLABELS_REAL_DATA is not set")
    return Path(os.environ["REMAPLABELS_REAL_DATA"])


@pytest.fixture(scope="session")
def manifest(real):
    """The list of the real label files."""
    return json.loads((real / "manifest.json").read_text())


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    """Work in an empty folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def samples(in_a_folder, monkeypatch):
    """Work in a folder that holds the manual's samples, and forget the conventions that get registered."""
    monkeypatch.setattr("remaplabels.catalog.registry._registered", {})
    write_samples()


class Compiler(NamedTuple):
    jit: Jit | None  # None where NumPy is to do all the work
    kernels: dict  # that it has compiled, which later tests use again


@pytest.fixture(scope="session")
def compilers():
    """The compiler of each engine that this processor can run."""
    host = Machine.host()
    by_engine = {
        "numpy": Compiler(jit=None, kernels={}),
        "compiled": Compiler(Jit(host), kernels={}),
        "baseline": Compiler(Jit(Machine(host.triple, cpu="generic", features="")), kernels={}),
    }
    if host.has("ssse3"):
        by_engine["ssse3"] = Compiler(Jit(Machine(host.triple, cpu="generic", features="+ssse3")), kernels={})
    return by_engine


@pytest.fixture(params=["numpy", "compiled"])
def engine(request, compilers, monkeypatch):
    """Run a test once in NumPy, and once in kernels. A test may also ask for "ssse3", or "baseline" (SSE2 on x86).

    Make the chains inside the test, as a chain keeps the kernels that it first ran with.
    """
    if request.param not in compilers:
        pytest.skip(f"this processor has no {request.param}")
    chosen = compilers[request.param]
    monkeypatch.setattr(compiler, "_load_was_tried", True)
    monkeypatch.setattr(compiler, "_jit", chosen.jit)
    monkeypatch.setattr(compiler, "_kernels", chosen.kernels)
    return request.param
