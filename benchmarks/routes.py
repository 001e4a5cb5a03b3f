"""The routes by which a label reaches a step: each host's pipeline, and each kind of container.

A route's ``prepare`` function takes a step and a NumPy label. It builds the pipeline and the sample beforehand, and
returns the call to be timed, which gives the label that comes out.
"""

from collections.abc import Callable
from dataclasses import dataclass

import albumentations as A
import monai.transforms as mt
import numpy as np
import torch
import torchio as tio
import xarray as xr
from monai.data import MetaTensor
from torchvision import tv_tensors
from torchvision.transforms import v2

import remaplabels as rl
from remaplabels.albumentations import MaskOnly
from remaplabels.monai import LabelTransformd
from remaplabels.torch import LabelModule
from remaplabels.torchio import LabelMapTransform


@dataclass(frozen=True)
class Route:
    """One way to run a step on a label."""

    prepare: Callable
    adapt: Callable = lambda chain: chain  # turns one of our chains into a step for this route
    channels_first: bool = False  # whether a label must have an axis of channels, and have it first

    def call(self, step, label, work):
        """The call that runs the step on one of the work's labels, which is first laid out as the route needs."""
        if self.channels_first and not work.has_channels:
            label = label[None]
        elif self.channels_first and not work.channels_first:
            label = np.moveaxis(label, -1, 0)
        return self.prepare(step, label)


def as_tensor(step, label):
    tensor = torch.from_numpy(label)
    return lambda: step(tensor)


def in_torchvision(step, label):
    pipeline = v2.Compose([step])
    mask = tv_tensors.Mask(torch.from_numpy(label))
    return lambda: pipeline(mask)


def in_albumentations(step, label):
    """The pipeline needs an image too. It is given one pixel, so that only the mask takes time."""
    pipeline = A.Compose([step], is_check_shapes=False)
    image = np.zeros((1,) * (label.ndim + 1), np.uint8)
    if label.ndim == 2:
        key = "mask"
        sample = {"mask": label, "image": image}
    else:
        key = "mask3d"
        sample = {"mask3d": label, "volume": image}
    return lambda: pipeline(**sample)[key]


def in_a_dict(step, label):
    tensor = torch.from_numpy(label)
    return lambda: step({"mask": tensor})["mask"]


def as_batch(step, label):
    batch = torch.from_numpy(label)[None]
    return lambda: step(batch)


def under_torch_compile(step, label):
    torch.compiler.reset()  # Otherwise torch would stop compiling this one function after a few works.
    compiled = torch.compile(lambda mask: step(mask), fullgraph=True)
    tensor = torch.from_numpy(label)
    return lambda: compiled(tensor)


def as_data_array(step, label):
    raster = xr.DataArray(label, coords=[np.arange(length) for length in label.shape])
    return lambda: step(raster)


def as_masked_array(step, label):
    """The pixels on a sparse grid are masked."""
    masked = np.ma.MaskedArray(label, np.zeros_like(label, bool))
    every_seventh = slice(1, None, 7)
    masked[(every_seventh,) * label.ndim] = np.ma.masked
    return lambda: step(masked)


def in_monai_sample(step, label):
    pipeline = mt.Compose([step])
    sample = {"label": MetaTensor(torch.from_numpy(label))}
    return lambda: pipeline(sample)["label"]


def in_monai_array(step, label):
    pipeline = mt.Compose([step])
    image = MetaTensor(torch.from_numpy(label))
    return lambda: pipeline(image)


def in_torchio_subject(step, label):
    subject = tio.Subject(label=tio.LabelMap(tensor=_torchio_volume(label)))
    return lambda: step(subject).label.data


def in_torchio_dict(step, label):
    volume = _torchio_volume(label)
    return lambda: step({"label": volume})["label"]


def _torchio_volume(label):
    """TorchIO wants three spatial axes after the channels, so a picture gets a depth of 1."""
    tensor = torch.from_numpy(label)
    if tensor.ndim == 3:
        return tensor.reshape(*tensor.shape, 1)
    return tensor


ROUTES = {
    "tensor": Route(as_tensor),
    "torchvision": Route(in_torchvision),
    "albumentations": Route(in_albumentations, adapt=MaskOnly),
    "OnKeys": Route(in_a_dict, adapt=lambda chain: rl.OnKeys("mask", chain)),
    "LabelModule": Route(as_batch, adapt=LabelModule, channels_first=True),
    "torch.compile": Route(under_torch_compile),
    "xarray": Route(as_data_array),
    "masked array": Route(as_masked_array),
    "MONAI": Route(in_monai_sample, adapt=lambda chain: LabelTransformd("label", chain), channels_first=True),
    "MONAI array": Route(in_monai_array, channels_first=True),
    "TorchIO": Route(in_torchio_subject, adapt=LabelMapTransform, channels_first=True),
    "TorchIO dict": Route(
        in_torchio_dict, adapt=lambda chain: LabelMapTransform(chain, include=["label"]), channels_first=True
    ),
}
