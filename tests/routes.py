"""Every way in which a user can run a transform on a 2D mask. Each takes and gives a NumPy array."""

import albumentations as A
import dask.array
import monai.transforms
import numpy as np
import torch
import torchio as tio
from monai.data import MetaTensor
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

from remaplabels.albumentations import MaskOnly
from remaplabels.monai import LabelTransformd
from remaplabels.torchio import LabelMapTransform


def in_monai(step, mask):
    return monai.transforms.Compose([LabelTransformd("label", step)])({"label": MetaTensor(mask[None])})["label"][
        0
    ].numpy()


def in_torchio(step, mask):
    subject = tio.Subject(label=tio.LabelMap(tensor=torch.from_numpy(mask)[None, ..., None]))
    return tio.Compose([LabelMapTransform(step)])(subject).label.numpy()[0, ..., 0]


ROUTES = {
    "numpy": lambda step, mask: step(mask),
    "tensor": lambda step, mask: step(torch.from_numpy(mask)).numpy(),
    "PIL": lambda step, mask: step(Image.fromarray(mask)),
    "dask": lambda step, mask: step(dask.array.from_array(mask, chunks=2)).compute(),
    "torchvision": lambda step, mask: v2.Compose([step])(torch.zeros(3, *mask.shape), tv_tensors.Mask(mask))[1].numpy(),
    "albumentations": lambda step, mask: A.Compose([MaskOnly(step)])(image=np.zeros_like(mask), mask=mask)["mask"],
    "monai": in_monai,
    "torchio": in_torchio,
}
