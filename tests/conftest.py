import json
import os
from pathlib import Path

import pytest

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["MPLBACKEND"] = "agg"
os.environ["OMP_NUM_THREADS"] = "1"  # the tests run in parallel

import torch

from remaplabels.kernels import engines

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


@pytest.fixture(params=["numpy", "numba"])
def engine(request, monkeypatch):
    if request.param == "numba":
        engines.load_kernels()
    else:
        monkeypatch.setattr(engines, "compiled", None)
        monkeypatch.setattr(engines, "engine_for", lambda pixels: None)
    return request.param
