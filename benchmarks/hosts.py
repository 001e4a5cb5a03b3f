"""Our chains along each route: against the host's own transform, and against the same chain on a bare array."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import monai.transforms as mt
import numpy as np
import torch
import torchio as tio
from torchvision import tv_tensors
from torchvision.transforms import v2

from benchmarks.masks import SHAPES
from benchmarks.results import Comparison
from benchmarks.routes import ROUTES
from benchmarks.timing import race, with_argument
from benchmarks.works import all_works, train_ids
from remaplabels.albumentations import MaskOnly

torch.set_num_threads(1)

SMALL_SHAPES = "64x64", "512x512"
FULL_SHAPES = "street", "BraTS"  # Only these have targets.
OVERHEAD_SHAPES = *SMALL_SHAPES, "BraTS", "512x512x600"
OVER_A_REMAP = 5  # the speed-up that is needed over MONAI's and TorchIO's own remaps


class Rival(NamedTuple):
    """What people use for a work on one route: the host's own transform, or else a hand-written step."""

    work_name: str
    route_name: str
    name: str
    step: Callable
    needed_speedup: float = 2


def run():
    works = all_works()
    for column in SMALL_SHAPES + FULL_SHAPES:
        regions = SHAPES[column]()
        for rival in rivals(works):
            yield compare(rival, works[rival.work_name], column, regions)


def rivals(works):
    yield from remapping_rivals(works, "brats2021, float32 to int64", train_ids("brats2021"), torch.int64)
    yield from remapping_rivals(works, "cityscapes, uint8 to uint8", train_ids("cityscapes"), torch.uint8)

    work_name = "RemapLabels({4: 3})"
    yield Rival(work_name, "MONAI", "MapLabelValued", mt.MapLabelValued("label", [4], [3], torch.uint8), OVER_A_REMAP)
    yield Rival(work_name, "TorchIO", "RemapLabels", tio.RemapLabels({4: 3}), OVER_A_REMAP)

    work_name = "OneHotLabels, 4 classes"
    yield Rival(work_name, "MONAI", "AsDiscreted", mt.AsDiscreted("label", to_onehot=4))
    yield Rival(work_name, "TorchIO", "OneHot", tio.OneHot(4))

    to_regions = mt.ConvertToMultiChannelBasedOnBratsClassesd("label")
    yield Rival("brats2021 to_regions", "MONAI", "its BraTS regions", to_regions)


def remapping_rivals(works, work_name, mapping, dtype):
    in_monai = mt.MapLabelValued("label", list(mapping), list(mapping.values()), dtype)
    yield Rival(work_name, "MONAI", "MapLabelValued", in_monai, OVER_A_REMAP)
    changes = {old: new for old, new in mapping.items() if old != new}
    yield Rival(work_name, "TorchIO", "RemapLabels", tio.RemapLabels(changes), OVER_A_REMAP)

    lut = torch.zeros(256, dtype=dtype)
    lut[list(mapping)] = torch.tensor(list(mapping.values()), dtype=dtype)
    yield Rival(work_name, "tensor", "lut[x.long()]", lambda x: lut[x.long()])
    yield Rival(work_name, "OnKeys", "lut[x.long()]", lambda sample: {"mask": lut[sample["mask"].long()]})
    yield Rival(work_name, "LabelModule", "lut[x.long()]", lambda x: lut[x.long()])
    yield Rival(work_name, "torch.compile", "lut[x.long()]", lambda x: lut[x.long()])
    yield Rival(work_name, "xarray", "lut[x]", lambda x: x.copy(data=lut.numpy()[x.data.astype(np.intp)]))
    yield Rival(work_name, "torchvision", "lut[x.long()]", v2.Lambda(lambda x: tv_tensors.Mask(lut[x.long()])))
    yield Rival(work_name, "albumentations", "cv2.LUT", MaskOnly(works[work_name].peers["cv2.LUT"]))


def compare(rival, work, column, regions):
    route = ROUTES[rival.route_name]
    label = work.label(regions)
    ours = route.call(route.adapt(work.chain), label, work)
    theirs = route.call(rival.step, label, work)
    title = f"{rival.work_name}, in {rival.route_name}: {rival.name}"
    out = np.asarray(ours())
    assert np.array_equal(out.squeeze(), theirs().squeeze()), f"the peer disagrees on {title}"

    needed_speedup = None
    if column in FULL_SHAPES:
        needed_speedup = rival.needed_speedup
    times = race({"ours": ours, rival.name: theirs, "floor": lambda: label.astype(out.dtype)})
    return Comparison.against_fastest(times, work=title, column=column, needed_speedup=needed_speedup)


def overhead():
    """Every work along every route, against the same chain on a bare array. A route gives its median and its worst."""
    works = all_works()
    for column in OVERHEAD_SHAPES:
        regions = SHAPES[column]()
        by_route = {route_name: [] for route_name in ROUTES}
        for work_name, work in works.items():
            times = race(warm_calls(work, regions), rounds=3)
            bare_time = times.pop("bare")
            for route_name, seconds in times.items():
                comparison = Comparison(
                    work=work_name,
                    column=column,
                    our_time=seconds,
                    peer=f"bare {work_name}",
                    peer_time=bare_time,
                    needed_speedup=None,
                )
                by_route[route_name].append(comparison)

        for route_name, comparisons in by_route.items():
            best_first = sorted(comparisons, key=lambda comparison: comparison.speedup, reverse=True)
            count = len(best_first)
            yield replace(best_first[count // 2], work=f"{route_name}, median of {count} works")
            yield replace(best_first[-1], work=f"{route_name}, worst of {count} works")


def warm_calls(work, regions):
    """The work's call on a bare array and along each route, with the costs of a first call already paid."""
    label = work.label(regions)
    calls = {"bare": with_argument(work.chain, label)}
    calls["bare"]()
    for route_name, route in ROUTES.items():
        if route_name == "albumentations" and work.channels_first:
            continue  # Its masks have their channels last.
        step = route.adapt(work.chain)
        calls[route_name] = route.call(step, label, work)
        calls[route_name]()
    return calls
