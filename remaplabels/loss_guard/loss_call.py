"""One call of a loss module, and the target that its prediction implies."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor
from torch.nn import Module

from remaplabels.loss_guard.shapes import OtherForm
from remaplabels.loss_guard.targets import Channels, Indices
from remaplabels.text import counted

# The names that the known losses give to the parameters of their forward.
PREDICTION_NAMES = "input", "inputs", "y_pred"
TARGET_NAMES = "target", "targets", "y_true"


@dataclass(frozen=True)
class LossCall:
    """A loss module, and the two tensors that its ``forward`` was given."""

    loss_class: type  # the class whose forward is running, which may be a base of the loss's own
    loss: Module
    prediction: Tensor
    target: Tensor

    @classmethod
    def from_arguments(cls, loss_class: type, loss: Module, arguments: Mapping[str, object]) -> LossCall | None:
        """Return None if there is no prediction or no target. The loss will report that itself."""
        prediction = _first_given(arguments, PREDICTION_NAMES)
        target = _first_given(arguments, TARGET_NAMES)
        if not isinstance(prediction, Tensor) or not isinstance(target, Tensor):
            return None
        if arguments.get("mask") is not None:
            target = target * arguments["mask"]  # MONAI's MaskedDiceLoss does the same.
        return cls(loss_class, loss, prediction, target)

    @property
    def classes(self) -> int:
        """The number of channels in the prediction."""
        if self.prediction.ndim > 1:
            return int(self.prediction.shape[1])
        return 1

    @property
    def ignore(self) -> int | None:
        """The loss's ``ignore_index``, if it has one."""
        return getattr(self.loss, "ignore_index", None)

    def offers(self, option: str) -> bool:
        """Whether the loss's constructor takes this option, so that advice may name it."""
        return option in _options_of(self.loss_class)

    def indices(self, *, if_one_hot: str = "pass target.argmax(1)", class_axis: int = 1) -> Indices:
        """Expect a target with the prediction's shape, less its axis of classes.

        ``if_one_hot`` is the advice for a target that has that axis too.
        """
        shape = list(self.prediction.shape)
        if len(shape) > 1:
            classes = shape.pop(class_axis)
        else:
            classes = shape.pop()
        return Indices(
            caption=f"{type(self.loss).__name__} with {counted(classes, 'class')}",
            shape=shape,
            other_form=OtherForm(classes, f"If it is one-hot, {if_one_hot}."),
            classes=classes,
            ignore=self.ignore,
            offers_ignore=self.offers("ignore_index"),
        )

    def channels(self, *, if_indices: str | None = None) -> Channels:
        """Expect a target with the prediction's shape.

        ``if_indices`` is the advice for a target that lacks the axis of classes.
        """
        if if_indices is None:
            if_indices = f"use OneHotLabels({self.classes})"
        return Channels(
            caption=f"{type(self.loss).__name__} with {counted(self.classes, 'channel')}",
            shape=self.prediction.shape,
            other_form=OtherForm(self.classes, f"If it holds class indices, {if_indices}."),
            ignore=self.ignore,
            offers_ignore=self.offers("ignore_index"),
            offers_soft_label=self.offers("soft_label"),
            batched=self.target.ndim > 1,
            loss=self.loss,
        )


def _first_given(arguments: Mapping[str, object], names: Sequence[str]) -> object:
    for name in names:
        if name in arguments:
            return arguments[name]
    return None


@functools.cache
def _options_of(loss_class: type) -> frozenset[str]:
    return frozenset(inspect.signature(loss_class).parameters)
