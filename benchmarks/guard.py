"""A training step under the guard against the same step without it, for each way in which a target is checked."""

from collections.abc import Callable
from dataclasses import dataclass

import monai.losses as monai_losses
import segmentation_models_pytorch.losses as smp_losses
import torch
from monai.networks.nets import UNet
from torch.nn import functional

import remaplabels as rl
from benchmarks.results import Comparison
from benchmarks.timing import PATIENT, race

torch.set_num_threads(1)

CLASSES = 4
IGNORE = 255
TILES = 8, 256, 256
VOLUMES = 2, 64, 64, 64
NEEDED_SPEEDUP = 1 / 1.03  # The guard may cost 3% of a step.


@dataclass(kw_only=True)
class Case:
    """A loss, and a batch to train on with it."""

    name: str
    loss: Callable
    batch_shape: tuple[int, ...]  # the number of samples, and then the spatial axes
    target: torch.Tensor
    channels: int = CLASSES  # of the model's output


def run():
    for case in cases():
        yield compare(case, work=f"{case.name}, on {case.batch_shape}", rounds=20)


def compare(case, *, work, rounds):
    samples, *space = case.batch_shape
    model = UNet(
        spatial_dims=len(space),
        in_channels=1,
        out_channels=case.channels,
        channels=(16, 32, 64, 128),
        strides=(2, 2, 2),
        num_res_units=2,
    )
    optimizer = torch.optim.Adam(model.parameters())
    image = torch.rand(samples, 1, *space)

    def step():
        optimizer.zero_grad()
        case.loss(model(image), case.target).backward()
        optimizer.step()

    def guarded_step():
        with rl.guard():
            step()

    times = race({"ours": guarded_step, "the same unguarded": step}, rounds=rounds, patience=PATIENT)
    return Comparison.against_fastest(times, work=work, needed_speedup=NEEDED_SPEEDUP)


def cases():
    yield from torch_cases()
    yield from monai_cases()
    yield from smp_cases()


def torch_cases():
    yield Case(
        name="CrossEntropyLoss",
        loss=torch.nn.CrossEntropyLoss(ignore_index=IGNORE),
        batch_shape=TILES,
        target=padded(indices(TILES)),
    )
    if hasattr(torch.nn, "LinearCrossEntropyLoss"):
        yield Case(name="LinearCrossEntropyLoss", loss=linear_cross_entropy(), batch_shape=TILES, target=indices(TILES))


def monai_cases():
    samples, *space = VOLUMES
    yield Case(
        name="MONAI's DiceCELoss, float indices",
        loss=monai_losses.DiceCELoss(to_onehot_y=True, softmax=True),
        batch_shape=VOLUMES,
        target=indices(VOLUMES)[:, None].float(),
    )
    yield Case(
        name="MONAI's DiceCELoss, soft targets",
        loss=monai_losses.DiceCELoss(softmax=True),
        batch_shape=VOLUMES,
        target=torch.rand(samples, CLASSES, *space).softmax(1),
    )
    yield Case(
        name="MONAI's sigmoid DiceLoss",
        loss=monai_losses.DiceLoss(sigmoid=True),
        batch_shape=VOLUMES,
        target=one_hot(VOLUMES),
    )
    yield Case(name="MONAI's FocalLoss", loss=monai_losses.FocalLoss(), batch_shape=VOLUMES, target=one_hot(VOLUMES))


def smp_cases():
    binary = padded(indices(TILES, classes=2))[:, None].float()
    yield Case(
        name="smp's binary DiceLoss",
        loss=smp_losses.DiceLoss("binary", ignore_index=IGNORE),
        batch_shape=TILES,
        target=binary,
        channels=1,
    )
    yield Case(
        name="smp's SoftBCEWithLogitsLoss",
        loss=smp_losses.SoftBCEWithLogitsLoss(ignore_index=IGNORE),
        batch_shape=TILES,
        target=binary,
        channels=1,
    )
    yield Case(
        name="smp's multiclass FocalLoss",
        loss=smp_losses.FocalLoss("multiclass"),
        batch_shape=TILES,
        target=indices(TILES),
    )


def indices(shape, classes=CLASSES):
    return torch.randint(classes, shape)


def one_hot(shape):
    return functional.one_hot(indices(shape)).movedim(-1, 1).float().contiguous()


def padded(target):
    """Make a strip of the target ignored."""
    target[..., :8] = IGNORE
    return target


def linear_cross_entropy():
    """This loss takes a row of features for each pixel."""
    loss = torch.nn.LinearCrossEntropyLoss(CLASSES, CLASSES)
    return lambda features, target: loss(features.movedim(1, -1).flatten(0, -2), target.flatten())
