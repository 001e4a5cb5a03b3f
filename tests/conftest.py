import json
import os
from pathlib import Path

import pytest
import torch

from remaplabels.engine.cpu import compiler
from remaplabels.engine.cpu.kernel.jit import Jit
from remaplabels.engine.cpu.kernel.machine import Machine

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session")
def real():
    """The folder of real label files, which are not ours to ship."""
    if not os.environ.get("REMAPLABELS_REAL_DATA"):
        pytest.skip("REMAPLABELS_REAL_DATA is not set")
    return Path(os.environ["REMAPLABELS_REAL_DATA"])


@pytest.fixture(scope="session")
def manifest(real):
    return json.loads((real / "manifest.json").read_text())


@pytest.fixture(scope="session")
def compilers():
    """For each engine, its compiler and the kernels that it has made."""
    host = Machine.host()
    machines = {"compiled": host, "baseline": Machine(host.triple, "generic", "")}
    if "+ssse3" in host.features:
        machines["ssse3"] = Machine(host.triple, "generic", "+ssse3")
    return {"numpy": (None, {})} | {name: (Jit(machine), {}) for name, machine in machines.items()}


@pytest.fixture(params=["numpy", "compiled"])
def engine(request, compilers, monkeypatch):
    """A test may also ask for "baseline", which on x86 is SSE2, or "ssse3". Make its chains inside the test."""
    if request.param not in compilers:
        pytest.skip(f"this processor has no {request.param}")
    jit, kernels = compilers[request.param]
    monkeypatch.setattr(compiler, "_tried", True)
    monkeypatch.setattr(compiler, "_jit", jit)
    monkeypatch.setattr(compiler, "_kernels", kernels)
    return request.param
