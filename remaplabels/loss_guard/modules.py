"""What each loss module of MONAI and segmentation-models-pytorch wants of its target, as its ``forward`` reads it.

A class that inherits its ``forward``, or only hands the target on, is checked through the one that it calls.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor
from torch.nn import Module

from remaplabels.loss_guard.shapes import OtherForm
from remaplabels.loss_guard.targets import Channels, Fractions, Indices, Wanted
from remaplabels.text import counted

PREDICTION_NAMES = "input", "inputs", "y_pred"
TARGET_NAMES = "target", "targets", "y_true"


@dataclass(frozen=True)
class LossCall:
    loss_class: type  # whose forward is running, which may be a base of the loss's own
    loss: Module
    prediction: Tensor
    target: Tensor

    @classmethod
    def of(cls, loss_class: type, loss: Module, arguments: Mapping[str, Any]) -> LossCall | None:
        """None if the arguments are not those of a loss, which it will say itself."""
        prediction = next((arguments[name] for name in PREDICTION_NAMES if name in arguments), None)
        target = next((arguments[name] for name in TARGET_NAMES if name in arguments), None)
        if not isinstance(prediction, Tensor) or not isinstance(target, Tensor):
            return None
        if arguments.get("mask") is not None:
            target = target * arguments["mask"]  # as MaskedDiceLoss does
        return cls(loss_class, loss, prediction, target)

    @property
    def classes(self) -> int:
        return int(self.prediction.shape[1]) if self.prediction.ndim > 1 else 1

    @property
    def ignore(self) -> int | None:
        return getattr(self.loss, "ignore_index", None)

    def offers(self, option: str) -> bool:
        return option in _options_of(self.loss_class)

    def indices(self, if_one_hot: str = "pass target.argmax(1)", axis: int = 1) -> Indices:
        """A target with the prediction's shape, less its axis of classes."""
        shape = list(self.prediction.shape)
        classes = shape.pop(axis) if len(shape) > 1 else shape.pop()
        return Indices(
            call=f"{type(self.loss).__name__} with {counted(classes, 'class')}",
            shape=shape,
            other_form=OtherForm(classes, f"If it is one-hot, {if_one_hot}."),
            classes=classes,
            ignore=self.ignore,
            offers_ignore=self.offers("ignore_index"),
        )

    def channels(self, if_indices: str | None = None) -> Channels:
        """A target with the prediction's shape."""
        if_indices = if_indices or f"use OneHotLabels({self.classes})"
        return Channels(
            call=f"{type(self.loss).__name__} with {counted(self.classes, 'channel')}",
            shape=self.prediction.shape,
            other_form=OtherForm(self.classes, f"If it holds class indices, {if_indices}."),
            ignore=self.ignore,
            offers_ignore=self.offers("ignore_index"),
            offers_soft_label=self.offers("soft_label"),
            batched=self.target.ndim > 1,
            loss=self.loss,
        )


@functools.cache
def _options_of(loss_class: type) -> frozenset[str]:
    return frozenset(inspect.signature(loss_class).parameters)


def _as_overlap(wanted: Wanted) -> Wanted:
    """Dice and its kin are meant for targets of 0 and 1."""
    if isinstance(wanted, Channels):
        return replace(wanted, fractions=Fractions.DOUBTFUL)
    return wanted


def _monai(call: LossCall, settings: Module | None = None) -> Wanted:
    """``settings`` is the part of the loss that holds ``to_onehot_y``, if the loss does not."""
    if settings is None:
        settings = call.loss
    if settings.to_onehot_y and call.classes > 1:
        samples, _, *space = call.prediction.shape
        return replace(call.indices("pass to_onehot_y=False"), shape=[samples, 1, *space], truncates=True)
    wanted = call.channels("pass to_onehot_y=True")
    if getattr(settings, "other_act", None) is not None:
        wanted = replace(wanted, shape=None)  # the user's function may pick channels
    if call.classes == 1:
        return wanted
    return replace(wanted, ignore=None, offers_ignore=False, one_hot_ignore=call.ignore)


def _monai_dice(call: LossCall) -> Wanted:
    if getattr(call.loss, "soft_label", False):
        return _monai(call)
    return _as_overlap(_monai(call))


def _monai_dice_ce(call: LossCall) -> Wanted:
    """It has no ``ignore_index``, but works once both of its parts have been given the same one."""
    dice = call.loss.dice
    wanted = _as_overlap(_monai(call, dice))
    if isinstance(wanted, Indices) and getattr(dice, "ignore_index", None) == call.loss.cross_entropy.ignore_index:
        return replace(wanted, ignore=dice.ignore_index)
    return wanted


def _monai_generalized_dice_focal(call: LossCall) -> Wanted:
    return _as_overlap(_monai(call, call.loss.generalized_dice))


def _monai_wasserstein(call: LossCall) -> Wanted:
    return replace(call.indices(), reshapes=True, truncates=True)


def _monai_nacl(call: LossCall) -> Wanted:
    return replace(call.indices(), needs_int64=True)


def _monai_aucm(call: LossCall) -> Wanted:
    return replace(call.channels(), fractions=Fractions.WRONG, slack=0, other_form=None)


def _monai_multi_scale(call: LossCall) -> Wanted | None:
    """It blurs the target for its inner loss, so channels are checked before that. Blurred indices are wrong."""
    inner = call.loss.loss
    inner_class = next((base for base in type(inner).__mro__ if "forward" in vars(base)), None)
    if inner_class is None or inner_class not in imported_classes():
        return None
    wanted = wanted_by(replace(call, loss_class=inner_class, loss=inner))
    if isinstance(wanted, Channels):
        return replace(wanted, fractions=Fractions.SOFT_LABEL)
    return None


def _smp(call: LossCall) -> Wanted:
    if call.loss.mode == "multiclass":
        return replace(call.indices('pass target.argmax(1), or mode="multilabel"'), reshapes=True)
    return replace(call.channels('pass mode="multiclass"'), reshapes=True)


def _smp_dice(call: LossCall) -> Wanted:
    wanted = _as_overlap(_smp(call))
    if isinstance(wanted, Indices):
        return replace(wanted, needs_int64=call.ignore is None, truncates=True)
    return wanted


def _smp_lovasz(call: LossCall) -> Wanted:
    return _as_overlap(_smp(call))


def _smp_focal(call: LossCall) -> Wanted:
    wanted = replace(_smp(call), reshapes=call.loss.mode == "binary")
    if call.loss.mode == "multilabel":
        return replace(wanted, offers_ignore=False)  # in smp 0.6, that mode fails on any ignore_index
    return wanted


def _smp_soft_bce(call: LossCall) -> Wanted:
    return replace(call.channels(), needs_float=call.loss.smooth_factor is None)


def _smp_soft_ce(call: LossCall) -> Wanted:
    return replace(call.indices(axis=call.loss.dim), reshapes=True, needs_int64=True)


def _smp_mcc(call: LossCall) -> Wanted:
    return replace(call.channels(), reshapes=True)


Reader = Callable[[LossCall], Wanted | None]

READERS: dict[str, dict[str, Reader]] = {
    "monai.losses": {
        "AUCMLoss": _monai_aucm,
        "BoundaryLoss": _monai,
        "DiceCELoss": _monai_dice_ce,
        "DiceFocalLoss": _monai_dice,
        "DiceLoss": _monai_dice,
        "FocalLoss": _monai,
        "GeneralizedDiceFocalLoss": _monai_generalized_dice_focal,
        "GeneralizedDiceLoss": _monai_dice,
        "GeneralizedWassersteinDiceLoss": _monai_wasserstein,
        "HardL1ACELoss": _monai,
        "HausdorffDTLoss": _monai,
        "MaskedDiceLoss": _monai_dice,
        "MCCLoss": _monai,
        "MultiScaleLoss": _monai_multi_scale,
        "NACLLoss": _monai_nacl,
        "SoftclDiceLoss": _monai_dice,
        "SoftDiceclDiceLoss": _monai_dice,
        "SoftL1ACELoss": _monai,
        "TverskyLoss": _monai_dice,
    },
    "monai.losses.unified_focal_loss": {
        "AsymmetricFocalLoss": _monai,
        "AsymmetricFocalTverskyLoss": _monai,
        "AsymmetricUnifiedFocalLoss": _monai,
    },
    "segmentation_models_pytorch.losses": {
        "DiceLoss": _smp_dice,
        "FocalLoss": _smp_focal,
        "JaccardLoss": _smp_dice,
        "LovaszLoss": _smp_lovasz,
        "MCCLoss": _smp_mcc,
        "SoftBCEWithLogitsLoss": _smp_soft_bce,
        "SoftCrossEntropyLoss": _smp_soft_ce,
    },
}


def imported_classes() -> dict[type, Reader]:
    """Those that the user's program has loaded, and its releases have. Nothing is imported."""
    found = {}
    for package, readers in READERS.items():
        for name, reader in readers.items():
            loss_class = getattr(sys.modules.get(package), name, None)
            if loss_class is not None and "forward" in vars(loss_class):
                found[loss_class] = reader
    return found


def wanted_by(call: LossCall) -> Wanted | None:
    """None if the loss is left to the checks of its parts."""
    reader = imported_classes().get(call.loss_class)
    if reader is None or call.prediction.ndim == 0:
        return None
    return reader(call)
