"""Faults that only running the loss can prove, so that a correct loss is never stopped."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from remaplabels.errors import LabelError
from remaplabels.loss_guard import tensors, wording


class Doubt(Protocol):
    def settle(self, run: Callable[[], Any]) -> Any:
        """Run the loss and return its result, or raise."""


@dataclass(frozen=True)
class IfRefused:
    """A dtype or an axis that the loss may refuse. It does so harmlessly, and differently by release and device."""

    error: LabelError

    def settle(self, run: Callable[[], Any]) -> Any:
        try:
            return run()
        except torch.cuda.OutOfMemoryError:
            raise
        except (RuntimeError, TypeError, ValueError, IndexError, AssertionError) as refusal:
            raise self.error from refusal


@dataclass(frozen=True)
class IfLearnt:
    """Bad pixels in a loss that is not reduced, which the caller may yet mask. The gradient shows whether it did."""

    bad: torch.Tensor
    explain: Callable[[], LabelError]
    warning: str  # for when there will be no gradient
    likely: bool  # whether to warn without waiting for it

    def settle(self, run: Callable[[], Any]) -> Any:
        losses = run()
        if losses.requires_grad:
            losses.register_hook(self._check_gradient)
        if self.likely or not losses.requires_grad:
            wording.warn(self.warning)
        return losses

    def _check_gradient(self, gradient: torch.Tensor | None) -> None:
        with tensors.unobserved():
            values = tensors.values_of(gradient)
            if values is not None and values.shape == self.bad.shape and values.masked_fill(~self.bad, 0).any():
                raise self.explain()
