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
    run: Callable
    layout: str = "bare"  # or "first", with a channel axis; "volume", with a third of space too; or "batch"


def exactly(kind, value):
    assert type(value) is kind
    return value


def as_numpy(step, label):
    return exactly(np.ndarray, step(label))


def as_tensor(step, label):
    return exactly(torch.Tensor, step(torch.from_numpy(label))).numpy()


def as_picture(step, label):
    is_a_picture = label.ndim == 2 or label.shape[-1] == 3
    return as_numpy(step, Image.fromarray(label) if is_a_picture else label)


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
    dims = ("y", "x", "band")[: label.ndim] if label.ndim == 2 or label.shape[-1] == 3 else ("band", "y", "x")
    given = xr.DataArray(label, dims=dims, name="cover", attrs={"year": 2021})
    given = given.assign_coords(x=given.x * 10.0, y=given.y * -10.0).rio.write_crs(32633)
    out = exactly(xr.DataArray, step(given.chunk(2) if lazy else given))
    assert (out.name, out.attrs, out.rio.crs, out.chunks is not None) == ("cover", {"year": 2021}, given.rio.crs, lazy)
    assert [dim for dim in out.dims if dim != "band"] == ["y", "x"]
    assert out.x.equals(given.x) and out.y.equals(given.y)
    return out.values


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


def from_meta_tensor(out):
    assert type(out) is MetaTensor and out.meta["case"] == 7 and np.array_equal(out.affine, AFFINE)
    return out.numpy()


def meta_tensor(label):
    return MetaTensor(label, affine=torch.from_numpy(AFFINE), meta={"case": 7})


def in_monai(step, label):
    return from_meta_tensor(mt.Compose([LabelTransformd("label", step)])({"label": meta_tensor(label)})["label"])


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


def in_torchio_as_simpleitk(step, label):
    image = tio.LabelMap(tensor=label, affine=AFFINE).as_sitk(force_3d=True)
    out = exactly(sitk.Image, LabelMapTransform(step)(image))
    assert (out.GetSpacing(), out.GetDirection()) == (image.GetSpacing(), image.GetDirection())
    return tio.LabelMap.from_sitk(out).numpy()


def in_torchio_as_nibabel(step, label):
    stored = label[0] if len(label) == 1 else np.moveaxis(label, 0, -1)
    out = exactly(nibabel.Nifti1Image, LabelMapTransform(step)(nibabel.Nifti1Image(stored, AFFINE)))
    assert np.array_equal(out.affine, AFFINE) and out.get_data_dtype() == out.dataobj.dtype
    return out.dataobj[None] if out.ndim == 3 else np.moveaxis(out.dataobj, -1, 0)


ROUTES = {
    "numpy": Route(as_numpy),
    "tensor": Route(as_tensor),
    "PIL": Route(as_picture),
    "dask": Route(as_dask),
    "masked": Route(as_masked),
    "masked dask": Route(as_masked_dask),
    "xarray": Route(as_data_array),
    "lazy xarray": Route(lambda step, label: as_data_array(step, label, lazy=True)),
    "torchvision": Route(in_torchvision),
    "albumentations": Route(in_albumentations),
    "OnKeys": Route(in_a_dict),
    "Hugging Face": Route(in_hugging_face),
    "torch.compile": Route(compiled),
    "LabelModule": Route(lambda step, label: as_tensor(LabelModule(step), label), "batch"),
    "compiled LabelModule": Route(lambda step, label: compiled(LabelModule(step), label), "batch"),
    "MONAI": Route(in_monai, "first"),
    "MONAI, bare": Route(lambda step, label: from_meta_tensor(mt.Compose([step])(meta_tensor(label))), "first"),
    "MONAI, bare array": Route(lambda step, label: as_numpy(mt.Compose([step]), label), "first"),
    "TorchIO": Route(in_torchio, "volume"),
    "TorchIO image": Route(in_torchio_as_image, "volume"),
    "TorchIO dict": Route(in_torchio_as_dict, "volume"),
    "TorchIO tensor": Route(lambda step, label: as_tensor(LabelMapTransform(step), label), "volume"),
    "TorchIO SimpleITK": Route(in_torchio_as_simpleitk, "volume"),
    "TorchIO nibabel": Route(in_torchio_as_nibabel, "volume"),
}
