"""The guard itself: a torch function mode that hands each call to its check."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import TracebackType

import torch
from torch.overrides import TorchFunctionMode

from remaplabels import private_api
from remaplabels.loss_guard import forward_wrappers
from remaplabels.loss_guard.torch_functions import CHECKS


class guard(TorchFunctionMode):  # It is in lower case, like torch.no_grad, because it is used in the same way.
    """A context manager that checks the target of each loss, and explains a bad label before the loss runs.

    Put it around training code. It raises a ``LabelError`` where there would be a CUDA assert, or a loss that is
    silently wrong. It checks torch's cross entropies, ``one_hot``, ``scatter`` and ``embedding``, and the loss
    modules of MONAI and segmentation-models-pytorch. No result or gradient changes:

    >>> import torch
    >>> import remaplabels as rl
    >>> logits = torch.zeros(2, 3, 4, 4)
    >>> target = torch.zeros(2, 4, 4, dtype=torch.int64)
    >>> with rl.guard():
    ...     torch.nn.functional.cross_entropy(logits, target)
    tensor(1.0986)

    An error names the value, the sample, the loss and the likely fix:

    >>> target[1, 0, 2] = 255
    >>> with rl.guard():
    ...     torch.nn.functional.cross_entropy(logits, target)
    Traceback (most recent call last):
    remaplabels.errors.LabelRangeError: label 255 is outside 0..2 (1 pixel, first at (1, 0, 2)) in sample 1 of the batch
      cross_entropy with 3 classes
      ...

    What a correct program may also do, such as a batch in which every pixel is ignored, gives a ``UserWarning``.

    A guard covers only the thread that opens it. It cannot see into TorchScript, ``torch.compile`` or a CUDA graph,
    so compute the loss outside them.

    Raises:
        LabelRangeError: Inside the block, if an index is neither a class nor the loss's ``ignore_index``, or the
            value of a channel is outside 0..1.
        LabelFractionError: If a class index is not a whole number.
        LabelShapeError: If the target has a shape that the loss refuses, or would pair with the wrong predictions.
        LabelDtypeError: If the loss refuses the target's dtype.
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
        func: Callable[..., object],
        types: Sequence[type],
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        if kwargs is None:
            kwargs = {}
        if torch.compiler.is_compiling():
            return func(*args, **kwargs)
        forward_wrappers.notice_imports()
        check = CHECKS.get(func)
        if check is None or not forward_wrappers.checks_are_due():
            return func(*args, **kwargs)
        with private_api.unobserved():
            fault = check(func.__name__, *args, **kwargs)
        if fault is None:
            return func(*args, **kwargs)
        return fault.settle(lambda: func(*args, **kwargs))
