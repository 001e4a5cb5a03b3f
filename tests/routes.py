"""Every way in which a user can run a transform.

Each route is given a NumPy array in its host's layout, asserts that its container comes back, and unwraps it.
"""

from collections.abc import Callable
from typing import NamedTuple

import albumentations as A
import dask.array
import datasets
import monai.transforms as mt
import nibabel
import numpy as np
import rioxarray  # noqa: F401  (which adds .rio)
import SimpleITK as sitk
import torch
import torchio as tio
import xarray as xr
from monai.data import MetaTensor
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import remaplabels as rl
from remaplabels.albumentations import MaskOnly
from remaplabels.monai import LabelTransformd
from remaplabels.torch import LabelModule
from remaplabels.torchio import LabelMapTransform

AFFINE = np.diag([2.0, 3.0, 4.0, 1.0])


class Route(NamedTuple):
    """A function of a step and a label, and the layout in which it takes that label.

    The layouts are "bare", with no axis added; "first", with a channel axis; "volume", with a channel axis and three
    of space; and "batch".
    """

    run: Callable
    layout: str = "bare"


def exactly(kind, value):
    assert type(value) is kind
    return value


def as_numpy(step, label):
    return exactly(np.ndarray, step(label))


def as_tensor(step, label):
    return exactly(torch.Tensor, step(torch.from_numpy(label))).numpy()


def is_a_picture(label):
    return label.ndim == 2 or label.shape[-1] == 3


def as_picture(step, label):
    if is_a_picture(label):
        label = Image.fromarray(label)
    return as_numpy(step, label)


def as_dask(step, label):
    return exactly(dask.array.Array, step(dask.array.from_array(label, chunks=2))).compute()


def as_masked(step, label):
    out = exactly(np.ma.MaskedArray, step(np.ma.MaskedArray(label)))
    assert not out.mask.any()
    return out.data


def as_masked_dask(step, label):
    lazy = step(dask.array.from_array(np.ma.MaskedArray(label), chunks=2, asarray=False))
    return exactly(np.ma.MaskedArray, lazy.compute()).data


def as_data_array(step, label, lazy=False):
    if is_a_picture(label):
        dims = ("y", "x", "band")[: label.ndim]
    else:
        dims = ("band", "y", "x")
    given = xr.DataArray(label, dims=dims, name="cover", attrs={"year": 2021})
    given = given.assign_coords(x=given.x * 10.0, y=given.y * -10.0).rio.write_crs(32633)
    if lazy:
        given = given.chunk(2)

    out = exactly(xr.DataArray, step(given))

    assert out.name == "cover"
    assert out.attrs == {"year": 2021}
    assert out.rio.crs == given.rio.crs
    assert (out.chunks is not None) == lazy
    assert [dim for dim in out.dims if dim != "band"] == ["y", "x"]
    assert out.x.equals(given.x)
    assert out.y.equals(given.y)
    return out.values


def as_lazy_data_array(step, label):
    return as_data_array(step, label, lazy=True)


def in_torchvision(step, label):
    image = tv_tensors.Image(torch.zeros(3, 2, 2))
    out = v2.Compose([step])(image, tv_tensors.Mask(label))
    assert out[0] is image
    return exactly(tv_tensors.Mask, out[1]).numpy()


def in_albumentations(step, label):
    pipeline = A.Compose([MaskOnly(step)], is_check_shapes=False)
    return exactly(np.ndarray, pipeline(image=np.zeros((2, 2, 3), np.uint8), mask=label)["mask"])


def in_a_dict(step, label):
    out = rl.OnKeys("mask", step)({"image": label, "mask": torch.from_numpy(label)})
    assert out["image"] is label
    return exactly(torch.Tensor, out["mask"]).numpy()


def in_hugging_face(step, label):
    data = datasets.Dataset.from_dict({"row": [0]})
    data = data.with_transform(lambda batch: rl.OnKeys("mask", step)({"mask": [label for _ in batch["row"]]}))
    return exactly(np.ndarray, data[0]["mask"])


def compiled(step, label):
    torch.compiler.reset()
    return as_tensor(torch.compile(lambda mask: step(mask), backend="aot_eager", fullgraph=True), label)


def as_module(step, label):
    return as_tensor(LabelModule(step), label)


def as_compiled_module(step, label):
    return compiled(LabelModule(step), label)


def from_meta_tensor(out):
    assert type(out) is MetaTensor
    assert out.meta["case"] == 7
    assert np.array_equal(out.affine, AFFINE)
    return out.numpy()


def meta_tensor(label):
    return MetaTensor(label, affine=torch.from_numpy(AFFINE), meta={"case": 7})


def in_monai(step, label):
    pipeline = mt.Compose([LabelTransformd("label", step)])
    return from_meta_tensor(pipeline({"label": meta_tensor(label)})["label"])


def in_monai_without_adapter(step, label):
    return from_meta_tensor(mt.Compose([step])(meta_tensor(label)))


def in_monai_as_array(step, label):
    return as_numpy(mt.Compose([step]), label)


def in_torchio(step, label):
    subject = tio.Subject(label=tio.LabelMap(tensor=label, affine=AFFINE))
    out = exactly(tio.Subject, tio.Compose([LabelMapTransform(step)])(subject))
    assert np.array_equal(exactly(tio.LabelMap, out.label).affine, AFFINE)
    return out.label.numpy()


def in_torchio_as_image(step, label):
    return exactly(tio.LabelMap, LabelMapTransform(step)(tio.LabelMap(tensor=label))).numpy()


def in_torchio_as_dict(step, label):
    out = exactly(dict, tio.Compose([LabelMapTransform(step, include=["seg"])])({"seg": label, "t1": label}))
    assert np.array_equal(out["t1"], label)
    return exactly(np.ndarray, out["seg"])


def in_torchio_as_tensor(step, label):
    return as_tensor(LabelMapTransform(step), label)


def in_torchio_as_simpleitk(step, label):
    image = tio.LabelMap(tensor=label, affine=AFFINE).as_sitk(force_3d=True)
    out = exactly(sitk.Image, LabelMapTransform(step)(image))
    assert out.GetSpacing() == image.GetSpacing()
    assert out.GetDirection() == image.GetDirection()
    return tio.LabelMap.from_sitk(out).numpy()


def in_torchio_as_nibabel(step, label):
    """NIfTI has its channels last, and no axis for a single one."""
    if len(label) == 1:
        stored = label[0]
    else:
        stored = np.moveaxis(label, 0, -1)
    out = exactly(nibabel.Nifti1Image, LabelMapTransform(step)(nibabel.Nifti1Image(stored, AFFINE)))
    assert np.array_equal(out.affine, AFFINE)
    assert out.get_data_dtype() == out.dataobj.dtype
    if out.ndim == 3:
        return out.dataobj[None]
    return np.moveaxis(out.dataobj, -1, 0)


ROUTES = {
    "numpy": Route(as_numpy),
    "tensor": Route(as_tensor),
    "PIL": Route(as_picture),
    "dask": Route(as_dask),
    "masked": Route(as_masked),
    "masked dask": Route(as_masked_dask),
    "xarray": Route(as_data_array),
    "lazy xarray": Route(as_lazy_data_array),
    "torchvision": Route(in_torchvision),
    "albumentations": Route(in_albumentations),
    "OnKeys": Route(in_a_dict),
    "Hugging Face": Route(in_hugging_face),
    "torch.compile": Route(compiled),
    "LabelModule": Route(as_module, "batch"),
    "compiled LabelModule": Route(as_compiled_module, "batch"),
    "MONAI": Route(in_monai, "first"),
    "MONAI, bare": Route(in_monai_without_adapter, "first"),
    "MONAI, bare array": Route(in_monai_as_array, "first"),
    "TorchIO": Route(in_torchio, "volume"),
    "TorchIO image": Route(in_torchio_as_image, "volume"),
    "TorchIO dict": Route(in_torchio_as_dict, "volume"),
    "TorchIO tensor": Route(in_torchio_as_tensor, "volume"),
    "TorchIO SimpleITK": Route(in_torchio_as_simpleitk, "volume"),
    "TorchIO nibabel": Route(in_torchio_as_nibabel, "volume"),
}
