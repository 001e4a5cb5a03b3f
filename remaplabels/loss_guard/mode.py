"""The guard itself: it hands each call of a torch function to its check."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import TracebackType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from remaplabels.loss_guard import forward_wrappers, tensors
from remaplabels.loss_guard.functions import CHECKS


class guard(TorchFunctionMode):  # named like torch.no_grad, as it is used alike
    """Around training code, raise our error in place of a CUDA assert or a loss that is silently wrong.

    It checks torch's losses and lookups, and the loss modules of MONAI and segmentation-models-pytorch.
    No result or gradient changes.

    >>> with guard():
    ...     torch.nn.functional.one_hot(torch.tensor([0, 1, 2]), 3).sum().item()
    3
    """

    def __enter__(self) -> guard:
        forward_wrappers.start()
        super().__enter__()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        super().__exit__(kind, error, traceback)
        forward_wrappers.stop()

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            return func(*args, **kwargs)
        forward_wrappers.notice_imports()
        check = CHECKS.get(func)
        if check is None or not forward_wrappers.checks_are_due():
            return func(*args, **kwargs)
        with tensors.unobserved():
            doubt = check(func.__name__, *args, **kwargs)
        if doubt is None:
            return func(*args, **kwargs)
        return doubt.settle(lambda: func(*args, **kwargs))
