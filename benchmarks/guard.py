"""A training step under the guard, against the same step without it, for each way in which a target is checked."""

import monai.losses as ml
import segmentation_models_pytorch.losses as sl
import torch
from monai.networks.nets import UNet
from torch.nn import functional

import remaplabels as rl
from benchmarks.timing import Result, race

torch.set_num_threads(1)
CLASSES, IGNORE = 4, 255
TILES, VOLUMES = (8, 256, 256), (2, 64, 64, 64)
NEEDS = 1 / 1.03


def indices(shape, classes=CLASSES):
    return torch.randint(classes, shape)


def one_hot(shape):
    return functional.one_hot(indices(shape)).movedim(-1, 1).float().contiguous()


def padded(target):
    target[..., :8] = IGNORE
    return target


def linear_cross_entropy():
    loss = torch.nn.LinearCrossEntropyLoss(CLASSES, CLASSES)
    return lambda features, target: loss(features.movedim(1, -1).flatten(0, -2), target.flatten())


def losses():
    """A name, the loss, the model's channels, the shape of a batch, and the target."""
    binary = padded(indices(TILES, 2))[:, None].float()
    soft = torch.rand(VOLUMES[0], CLASSES, *VOLUMES[1:]).softmax(1)
    yield "CrossEntropyLoss", torch.nn.CrossEntropyLoss(ignore_index=IGNORE), CLASSES, TILES, padded(indices(TILES))
    if hasattr(torch.nn, "LinearCrossEntropyLoss"):
        yield "LinearCrossEntropyLoss", linear_cross_entropy(), CLASSES, TILES, indices(TILES)
    dice_ce = ml.DiceCELoss(to_onehot_y=True, softmax=True)
    yield "MONAI's DiceCELoss, float indices", dice_ce, CLASSES, VOLUMES, indices(VOLUMES)[:, None].float()
    yield "MONAI's DiceCELoss, soft targets", ml.DiceCELoss(softmax=True), CLASSES, VOLUMES, soft
    yield "MONAI's sigmoid DiceLoss", ml.DiceLoss(sigmoid=True), CLASSES, VOLUMES, one_hot(VOLUMES)
    yield "MONAI's FocalLoss", ml.FocalLoss(), CLASSES, VOLUMES, one_hot(VOLUMES)
    yield "smp's binary DiceLoss", sl.DiceLoss("binary", ignore_index=IGNORE), 1, TILES, binary
    yield "smp's SoftBCEWithLogitsLoss", sl.SoftBCEWithLogitsLoss(ignore_index=IGNORE), 1, TILES, binary
    yield "smp's multiclass FocalLoss", sl.FocalLoss("multiclass"), CLASSES, TILES, indices(TILES)


def steps(loss, channels, shape, target):
    samples, *space = shape
    model = UNet(len(space), 1, channels, (16, 32, 64, 128), (2, 2, 2), num_res_units=2)
    optimizer, image = torch.optim.Adam(model.parameters()), torch.rand(samples, 1, *space)

    def step():
        optimizer.zero_grad()
        loss(model(image), target).backward()
        optimizer.step()

    def guarded():
        with rl.guard():
            step()

    return {"ours": guarded, "peer": step}


def run():
    for name, loss, channels, shape, target in losses():
        times = race(steps(loss, channels, shape, target), rounds=20, patience=9)
        yield Result(f"{name}, on {shape}", "", times["ours"], "the same unguarded", times["peer"], needs=NEEDS)
