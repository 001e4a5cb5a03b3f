"""What a user's type checker and ``help()`` know of the transforms."""

import inspect
import os
import pydoc
import subprocess
import sys
from pathlib import Path

import pytest

import remaplabels as rl
import remaplabels.monai as rlm
from remaplabels.transforms import serial

ROOT = Path(__file__).parents[1]
PUBLIC_TRANSFORMS = sorted(serial.TRANSFORMS.keys() & set(rl.__all__))

# The project's own settings hide torch from mypy. These show it the real tensor classes, and spare it the rest.
SETTINGS = """
[mypy]
strict = True
follow_imports = silent
ignore_missing_imports = True

[mypy-{skipped}]
follow_imports = skip
follow_imports_for_stubs = True

[mypy-{followed}]
follow_imports = silent
"""
SKIPPED = (
    "albumentations dask distributed h5py imagecodecs isal itk llvmlite loky monai nibabel nrrd rasterio rich "
    "SimpleITK skimage tifffile torch torchio torchvision triton yaml zlib_ng"
)
TENSOR_MODULES = "torch,torch._C,torch._tensor,monai.data.meta_obj,monai.data.meta_tensor"

# In strict mode an ignore that is not needed is an error, so each one below asserts that a mistake is caught.
WITH_ARRAYS = """
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from typing_extensions import assert_type

import remaplabels as rl

remap = rl.RemapLabels({4: 3})
chain = rl.Compose([remap, rl.CastLabelDtype("int64")])


def arrays(array: NDArray[np.uint8], masked: np.ma.MaskedArray[Any, np.dtype[np.uint8]], picture: Image) -> None:
    assert_type(remap(array), NDArray[Any])
    assert_type(chain(array), NDArray[Any])
    assert_type(chain.apply(array, channels="first"), NDArray[Any])
    assert_type(rl.get_convention("brats2021").to_train()(array), NDArray[Any])
    assert_type(remap(masked), np.ma.MaskedArray[Any, np.dtype[Any]])
    assert_type(remap(picture), NDArray[Any])
    assert_type(remap(rl.read_labels("mask.png")), NDArray[Any])
    assert_type(remap([0, 4]), NDArray[Any])

    chain.apply(array, channels="frist")  # type: ignore[call-overload]
    remap.aply(array)  # type: ignore[attr-defined]
    rl.RemapLabels({4: 3}, unmapped="drop")  # type: ignore[arg-type]
"""
WITH_TENSORS = """
import torch
from monai.data.meta_tensor import MetaTensor

from remaplabels.monai import LoadLabeld, OneHotLabelsd, RemapLabelsd


def tensors(tensor: torch.Tensor, meta: MetaTensor, sample: dict[str, torch.Tensor]) -> None:
    # Were these classes Any, the assertions would prove nothing.
    tensor.misspelt  # type: ignore[attr-defined]
    meta.misspelt  # type: ignore[attr-defined]

    assert_type(remap(tensor), torch.Tensor)
    assert_type(chain(tensor), torch.Tensor)
    assert_type(chain.apply(tensor, channels="batch"), torch.Tensor)
    assert_type(remap(meta), MetaTensor)
    assert_type(remap(tensor, tensor), tuple[torch.Tensor, torch.Tensor])
    assert_type(rl.OnKeys("mask", chain)(sample), dict[str, torch.Tensor])


LoadLabeld("label", {"a": chain, "b": [remap]}, by="dataset", by_name={"a": "btcv"})
RemapLabelsd("label", {4: 3}, unmapped="error")
RemapLabelsd("label", {4: 3}, unmaped="error")  # type: ignore[call-arg]
OneHotLabelsd("label", "three")  # type: ignore[arg-type]
"""


def test_mypy_knows_that_an_array_gives_an_array_and_a_tensor_a_tensor(tmp_path):
    skipped = ",".join(f"{package}.*" for package in SKIPPED.split())
    (tmp_path / "mypy.ini").write_text(SETTINGS.format(skipped=skipped, followed=TENSOR_MODULES))
    (tmp_path / "user.py").write_text(WITH_ARRAYS + WITH_TENSORS)
    command = [sys.executable, "-m", "mypy", "user.py", "--cache-dir", ROOT / ".mypy_cache" / "as_a_user"]

    checked = subprocess.run(
        command, cwd=tmp_path, env={**os.environ, "MYPYPATH": str(ROOT)}, capture_output=True, text=True
    )

    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_help_shows_the_arguments_of_a_transform_and_of_its_call():
    text = pydoc.render_doc(rl.RemapLabels, renderer=pydoc.plaintext)

    assert "RemapLabels(mapping: " in text
    assert "unmapped: " in text
    assert "__call__(self, label: " in text
    assert "Transform a label, or each torchvision" in text


@pytest.mark.parametrize("name", PUBLIC_TRANSFORMS)
def test_a_d_form_takes_keys_and_the_arguments_of_its_transform(name):
    def described(transform):
        parameters = inspect.signature(transform.__init__).parameters.values()
        return [(parameter.name, parameter.kind, parameter.default, parameter.annotation) for parameter in parameters]

    _, *arguments = described(getattr(rl, name))
    _, keys, *between, allow_missing_keys = described(getattr(rlm, f"{name}d"))

    assert keys[0] == "keys"
    assert sorted(between) == sorted(arguments)
    assert allow_missing_keys[0] == "allow_missing_keys"


@pytest.mark.parametrize("name", PUBLIC_TRANSFORMS)
def test_a_d_form_passes_each_argument_on(name, monkeypatch):
    passed = {}
    form = getattr(rlm, f"{name}d")
    signature = inspect.signature(form.wraps)

    def record(*args, **kwargs):
        passed.update(signature.bind(*args, **kwargs).arguments)
        return []

    monkeypatch.setattr(form, "wraps", staticmethod(record))
    given = {parameter: object() for parameter in signature.parameters}

    step = form("label", **given, allow_missing_keys=True)

    assert passed == given
    assert step.allow_missing_keys


@pytest.mark.parametrize("name", rlm.__all__)
def test_a_monai_step_documents_each_argument(name):
    step = getattr(rlm, name)
    _, *parameters = inspect.signature(step.__init__).parameters

    assert [parameter for parameter in parameters if f"    {parameter}: " not in inspect.getdoc(step)] == []
