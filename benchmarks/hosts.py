"""The same chains through each interface, beside the host's own transform or else a hand-written step in it."""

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
from benchmarks.masks import SHAPES
from benchmarks.timing import Result, race
from benchmarks.works import all_works, train_ids
from remaplabels.albumentations import MaskOnly
from remaplabels.monai import LabelTransformd
from remaplabels.torch import LabelModule
from remaplabels.torchio import LabelMapTransform

torch.set_num_threads(1)
SMALL, REAL = ("64x64", "512x512"), ("street", "BraTS")
HOSTS = (
    *("tensor", "torchvision", "albumentations", "OnKeys", "LabelModule", "torch.compile", "xarray", "masked array"),
    *("MONAI", "MONAI array", "TorchIO", "TorchIO dict"),
)
CHANNELS_FIRST = "LabelModule", "MONAI", "MONAI array", "TorchIO", "TorchIO dict"


def through(host, step, label, planar=False):
    """A function that runs ``step`` on the label in its host, and gives the array that comes out."""
    tensor = torch.from_numpy(label)
    if host == "tensor":
        return lambda: step(tensor)
    if host == "OnKeys":
        return lambda: step({"mask": tensor})["mask"]
    if host == "torch.compile":
        torch.compiler.reset()  # or it would stop compiling this one function after a few works
        compiled = torch.compile(lambda mask: step(mask), fullgraph=True)
        return lambda: compiled(tensor)
    if host == "xarray":
        raster = xr.DataArray(label, coords=[np.arange(length) for length in label.shape])
        return lambda: step(raster)
    if host == "masked array":
        masked = np.ma.MaskedArray(label, np.zeros_like(label, bool))
        masked[(slice(1, None, 7),) * label.ndim] = np.ma.masked
        return lambda: step(masked)
    if host == "torchvision":
        pipeline, mask = v2.Compose([step]), tv_tensors.Mask(tensor)
        return lambda: pipeline(mask)
    if host == "albumentations":
        pipeline, key = A.Compose([step], is_check_shapes=False), "mask" if label.ndim == 2 else "mask3d"
        sample = {key: label, "image" if label.ndim == 2 else "volume": np.zeros((1,) * label.ndim + (1,), np.uint8)}
        return lambda: pipeline(**sample)[key]
    tensor = tensor if planar else tensor[None]
    if host == "MONAI":
        pipeline, sample = mt.Compose([step]), {"label": MetaTensor(tensor)}
        return lambda: pipeline(sample)["label"]
    if host == "MONAI array":
        pipeline, image = mt.Compose([step]), MetaTensor(tensor)
        return lambda: pipeline(image)
    if host == "LabelModule":
        batch = tensor[None]
        return lambda: step(batch)
    volume = tensor.reshape(*tensor.shape, *[1] * (4 - tensor.ndim))
    if host == "TorchIO dict":
        return lambda: step({"label": volume})["label"]
    subject = tio.Subject(label=tio.LabelMap(tensor=volume))
    return lambda: step(subject).label.data


def adapted(host, chain):
    adapters = {
        "MONAI": lambda c: LabelTransformd("label", c),
        "TorchIO": LabelMapTransform,
        "TorchIO dict": lambda c: LabelMapTransform(c, include=["label"]),
        "albumentations": MaskOnly,
        "OnKeys": lambda c: rl.OnKeys("mask", c),
        "LabelModule": LabelModule,
    }
    return adapters.get(host, lambda c: c)(chain)


def rivals(works):
    """A work, a host, the peer's name and step, and how much faster we must be."""
    for name, convention in ("brats2021, float32 to int64", "brats2021"), ("cityscapes, uint8 to uint8", "cityscapes"):
        mapping, dtype = train_ids(convention), name.rpartition(" ")[2]
        yield (
            name,
            "MONAI",
            "MapLabelValued",
            mt.MapLabelValued("label", list(mapping), list(mapping.values()), getattr(torch, dtype)),
            5,
        )
        yield name, "TorchIO", "RemapLabels", tio.RemapLabels({k: v for k, v in mapping.items() if k != v}), 5
        table = torch.zeros(256, dtype=getattr(torch, dtype))
        table[list(mapping)] = torch.tensor(list(mapping.values()), dtype=table.dtype)
        yield name, "tensor", "lut[x.long()]", lambda x, t=table: t[x.long()], 2
        yield name, "OnKeys", "lut[x.long()]", lambda sample, t=table: {"mask": t[sample["mask"].long()]}, 2
        yield name, "LabelModule", "lut[x.long()]", lambda x, t=table: t[x.long()], 2
        yield name, "torch.compile", "lut[x.long()]", lambda x, t=table: t[x.long()], 2
        yield name, "xarray", "lut[x]", lambda x, t=table: x.copy(data=t.numpy()[x.data.astype(np.intp)]), 2
        yield name, "torchvision", "lut[x.long()]", v2.Lambda(lambda x, t=table: tv_tensors.Mask(t[x.long()])), 2
        yield name, "albumentations", "cv2.LUT", MaskOnly(works[name].peers["cv2.LUT"]), 2
    yield "RemapLabels({4: 3})", "MONAI", "MapLabelValued", mt.MapLabelValued("label", [4], [3], torch.uint8), 5
    yield "RemapLabels({4: 3})", "TorchIO", "RemapLabels", tio.RemapLabels({4: 3}), 5
    yield "OneHotLabels, 4 classes", "MONAI", "AsDiscreted", mt.AsDiscreted("label", to_onehot=4), 2
    yield "OneHotLabels, 4 classes", "TorchIO", "OneHot", tio.OneHot(4), 2
    yield "brats2021 to_regions", "MONAI", "its BraTS regions", mt.ConvertToMultiChannelBasedOnBratsClassesd("label"), 2


def run():
    """Against the hosts' own steps."""
    works = all_works()
    for size in SMALL + REAL:
        regions = SHAPES[size]()
        for name, host, peer, step, needs in rivals(works):
            label, chain = works[name].label(regions), works[name].chain
            ours, theirs = through(host, adapted(host, chain), label), through(host, step, label)
            out = np.asarray(ours())
            assert np.array_equal(out.squeeze(), theirs().squeeze()), f"{host}'s {peer} disagrees on {name}"
            times = race({"ours": ours, "peer": theirs, "floor": lambda x=label, o=out: x.astype(o.dtype)})
            needs = needs if size in REAL else None  # the targets are for full-size masks
            yield Result(f"{name}, in {host}: {peer}", size, times["ours"], peer, times["peer"], times["floor"], needs)


def overhead():
    """Every work through every interface, against the same call on a bare array: the median and the worst."""
    works = all_works()
    for size in *SMALL, "BraTS", "512x512x600":
        regions, results = SHAPES[size](), {}
        for name, work in works.items():
            label = work.label(regions)
            planar = work.planar or work.stored.ndim == 2
            first = np.moveaxis(label, -1, 0) if planar and not work.planar else label
            calls = {"bare": lambda f=work.chain, x=label: f(x)}
            for host in HOSTS:
                if not (host == "albumentations" and work.planar):
                    given = first if host in CHANNELS_FIRST else label
                    calls[host] = through(host, adapted(host, work.chain), given, planar)
            for call in calls.values():
                call()  # builds its tables, which the latency section times
            times = race(calls, rounds=3)
            for host in list(calls)[1:]:
                results.setdefault(host, []).append((times[host] / times["bare"], times[host], times["bare"], name))
        for host, found in results.items():
            for rank, (_, ours, bare, name) in ("median", sorted(found)[len(found) // 2]), ("worst", max(found)):
                yield Result(f"{host}, {rank} of {len(found)} works", size, ours, f"bare {name}", bare, needs=None)
