"""What the tests and the examples in docstrings share."""

import os

import pytest

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
os.environ["LIGHTLY_DID_VERSION_CHECK"] = "True"  # or releases before 1.6, which torchgeo allows, ask their server
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["MPLBACKEND"] = "agg"
os.environ["OMP_NUM_THREADS"] = "1"  # the tests run in parallel


@pytest.fixture(autouse=True)
def _isolate_examples(request):
    """An example runs in an empty folder, and the conventions that it registers are forgotten."""
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch = request.getfixturevalue("monkeypatch")
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
        monkeypatch.setattr("remaplabels.catalog.registry._registered", {})
