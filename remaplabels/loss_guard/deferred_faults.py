"""Faults that only running the loss can prove. They are deferred, so that a correct loss is never stopped."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch

from remaplabels import private_api
from remaplabels.errors import LabelError
from remaplabels.loss_guard import tensors, wording


class DeferredFault(Protocol):
    """Something about a target that may be wrong."""

    def settle(self, run_loss: Callable[[], torch.Tensor]) -> torch.Tensor:
        """Run the loss and return its result, or raise if that proves the fault."""


@dataclass(frozen=True)
class ErrorIfRefused:
    """A dtype or an axis that the loss may refuse.

    Whether it does depends on the release and the device. A refusal does no harm, so the loss is left to decide,
    and its error is replaced with ours.
    """

    error: LabelError

    def settle(self, run_loss: Callable[[], torch.Tensor]) -> torch.Tensor:
        try:
            return run_loss()
        except torch.cuda.OutOfMemoryError:
            raise
        except (RuntimeError, TypeError, ValueError, IndexError, AssertionError) as refusal:
            raise self.error from refusal


@dataclass(frozen=True, kw_only=True)
class ErrorIfLearnt:
    """Bad pixels in a loss that is not reduced, so that the caller may still mask them.

    If a gradient reaches one of them in the backward pass, the caller did not.
    """

    bad_pixels: torch.Tensor  # a boolean mask with the shape of the loss
    make_error: Callable[[], LabelError]
    warning: str  # given in place of the error if there will be no backward pass
    is_likely: bool  # whether to warn at once, even if there will be one

    def settle(self, run_loss: Callable[[], torch.Tensor]) -> torch.Tensor:
        losses = run_loss()
        if losses.requires_grad:
            losses.register_hook(self._check_gradient)
        if self.is_likely or not losses.requires_grad:
            wording.warn(self.warning)
        return losses

    def _check_gradient(self, gradient: torch.Tensor | None) -> None:
        with private_api.unobserved():
            values = tensors.values_of(gradient)
            if values is None or values.shape != self.bad_pixels.shape:
                return
            if values.masked_fill(~self.bad_pixels, 0).any():
                raise self.make_error()
