"""What each loss module of MONAI and segmentation-models-pytorch (smp) expects of its target.

Each known class has a reader, which says from the settings of a loss what its ``forward`` will do with the target.
A class that inherits its ``forward``, or only hands the target on, is checked through the one that it calls.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import replace

from torch.nn import Module

from remaplabels.loss_guard.loss_call import LossCall
from remaplabels.loss_guard.targets import Channels, ExpectedTarget, Fractions, Indices

Reader = Callable[[LossCall], ExpectedTarget | None]


def _with_doubtful_fractions(expected: ExpectedTarget) -> ExpectedTarget:
    """Dice and the other measures of overlap are meant for channels that hold only 0 and 1."""
    if isinstance(expected, Channels):
        return replace(expected, fractions=Fractions.DOUBTFUL)
    return expected


def _monai_loss(call: LossCall, settings: Module | None = None) -> ExpectedTarget:
    """Most of MONAI's losses take channels, or with ``to_onehot_y`` one channel of indices.

    ``settings`` is the part of the loss that holds ``to_onehot_y``, if the loss itself does not.
    """
    if settings is None:
        settings = call.loss
    if settings.to_onehot_y and call.classes > 1:
        samples, _, *space = call.prediction.shape
        indices = call.indices(if_one_hot="pass to_onehot_y=False")
        return replace(indices, shape=[samples, 1, *space], truncates=True)

    channels = call.channels(if_indices="pass to_onehot_y=True")
    if getattr(settings, "other_act", None) is not None:
        channels = replace(channels, shape=None)  # The user's activation may drop channels.
    if call.classes == 1:
        return channels
    # With several channels, MONAI's ignore_index is no longer a value in the target.
    return replace(channels, ignore=None, offers_ignore=False, one_hot_ignore=call.ignore)


def _monai_dice(call: LossCall) -> ExpectedTarget:
    expected = _monai_loss(call)
    if getattr(call.loss, "soft_label", False):
        return expected
    return _with_doubtful_fractions(expected)


def _monai_dice_ce(call: LossCall) -> ExpectedTarget:
    """``DiceCELoss`` has no ``ignore_index``, but ignores a value once both of its parts have been given it."""
    dice = call.loss.dice
    expected = _with_doubtful_fractions(_monai_loss(call, settings=dice))
    if not isinstance(expected, Indices):
        return expected
    if getattr(dice, "ignore_index", None) == call.loss.cross_entropy.ignore_index:
        return replace(expected, ignore=dice.ignore_index)
    return expected


def _monai_generalized_dice_focal(call: LossCall) -> ExpectedTarget:
    return _with_doubtful_fractions(_monai_loss(call, settings=call.loss.generalized_dice))


def _monai_wasserstein(call: LossCall) -> ExpectedTarget:
    return replace(call.indices(), reshapes=True, truncates=True)


def _monai_nacl(call: LossCall) -> ExpectedTarget:
    return replace(call.indices(), needs_int64=True)


def _monai_aucm(call: LossCall) -> ExpectedTarget:
    """``AUCMLoss`` takes one channel, which must hold exactly 0 and 1."""
    return replace(call.channels(), fractions=Fractions.WRONG, tolerance=0, other_form=None)


def _monai_multi_scale(call: LossCall) -> ExpectedTarget | None:
    """``MultiScaleLoss`` blurs the target for its inner loss.

    Blurring makes fractions, so channels are checked before it. Indices are left to the check of the inner loss,
    because blurred indices really are wrong.
    """
    inner_loss = call.loss.loss
    inner_class = _class_that_defines_forward(inner_loss)
    if inner_class is None:
        return None
    expected = expected_by(replace(call, loss_class=inner_class, loss=inner_loss))
    if isinstance(expected, Channels):
        return replace(expected, fractions=Fractions.SOFT_LABEL)
    return None


def _class_that_defines_forward(loss: object) -> type | None:
    for base in type(loss).__mro__:
        if "forward" in vars(base):
            return base
    return None


def _smp_loss(call: LossCall) -> ExpectedTarget:
    """Most of smp's losses take indices or channels according to their ``mode``, and flatten them."""
    if call.loss.mode == "multiclass":
        return replace(call.indices(if_one_hot='pass target.argmax(1), or mode="multilabel"'), reshapes=True)
    return replace(call.channels(if_indices='pass mode="multiclass"'), reshapes=True)


def _smp_dice(call: LossCall) -> ExpectedTarget:
    expected = _with_doubtful_fractions(_smp_loss(call))
    if isinstance(expected, Indices):  # It casts them to int64 only if it has an ignore_index.
        return replace(expected, needs_int64=call.ignore is None, truncates=True)
    return expected


def _smp_lovasz(call: LossCall) -> ExpectedTarget:
    return _with_doubtful_fractions(_smp_loss(call))


def _smp_focal(call: LossCall) -> ExpectedTarget:
    expected = replace(_smp_loss(call), reshapes=call.loss.mode == "binary")
    if call.loss.mode == "multilabel":
        return replace(expected, offers_ignore=False)  # In smp 0.6, this mode fails on any ignore_index.
    return expected


def _smp_soft_bce(call: LossCall) -> ExpectedTarget:
    """Smoothing turns the target into floats. Without it, the target must be float already."""
    return replace(call.channels(), needs_float=call.loss.smooth_factor is None)


def _smp_soft_ce(call: LossCall) -> ExpectedTarget:
    return replace(call.indices(class_axis=call.loss.dim), reshapes=True, needs_int64=True)


def _smp_mcc(call: LossCall) -> ExpectedTarget:
    return replace(call.channels(), reshapes=True)


# The reader of each known class, by its package and its name.
READERS: dict[str, dict[str, Reader]] = {
    "monai.losses": {
        "AUCMLoss": _monai_aucm,
        "BoundaryLoss": _monai_loss,
        "DiceCELoss": _monai_dice_ce,
        "DiceFocalLoss": _monai_dice,
        "DiceLoss": _monai_dice,
        "FocalLoss": _monai_loss,
        "GeneralizedDiceFocalLoss": _monai_generalized_dice_focal,
        "GeneralizedDiceLoss": _monai_dice,
        "GeneralizedWassersteinDiceLoss": _monai_wasserstein,
        "HardL1ACELoss": _monai_loss,
        "HausdorffDTLoss": _monai_loss,
        "MaskedDiceLoss": _monai_dice,
        "MCCLoss": _monai_loss,
        "MultiScaleLoss": _monai_multi_scale,
        "NACLLoss": _monai_nacl,
        "SoftclDiceLoss": _monai_dice,
        "SoftDiceclDiceLoss": _monai_dice,
        "SoftL1ACELoss": _monai_loss,
        "TverskyLoss": _monai_dice,
    },
    "monai.losses.unified_focal_loss": {
        "AsymmetricFocalLoss": _monai_loss,
        "AsymmetricFocalTverskyLoss": _monai_loss,
        "AsymmetricUnifiedFocalLoss": _monai_loss,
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
    """The known classes that the user's program has imported, each with its reader.

    Nothing is imported here. A class is left out if the installed release lacks it, or has it inherit its ``forward``.
    """
    found = {}
    for package, readers in READERS.items():
        for name, reader in readers.items():
            loss_class = getattr(sys.modules.get(package), name, None)
            if loss_class is not None and "forward" in vars(loss_class):
                found[loss_class] = reader
    return found


def expected_by(call: LossCall) -> ExpectedTarget | None:
    """The target that this call needs, or None if the loss is left to the checks of its parts."""
    reader = imported_classes().get(call.loss_class)
    if reader is None or call.prediction.ndim == 0:
        return None
    return reader(call)
