"""Wrapping the ``forward`` of each known loss class for as long as some guard is open.

A torch function mode does not see modules, and torch's global hooks do not see keyword arguments. A wrapper also
sees what a subclass passes to ``super().forward``, which may not be what the subclass was given.
"""

from __future__ import annotations

import functools
import inspect
import sys
import threading
import types
from collections.abc import Callable

import torch

from remaplabels import private_api
from remaplabels.loss_guard import loss_modules
from remaplabels.loss_guard.loss_call import LossCall

Forward = Callable[..., torch.Tensor]


class _ThreadState(threading.local):
    """A wrapper is seen by all threads, but checks only in those that have opened a guard."""

    open_guards = 0
    in_checked_loss = False


_this_thread = _ThreadState()
_lock = threading.RLock()  # held while the three below are changed
_open_guards = 0  # in all threads
_original_forwards: dict[type, Forward] = {}
_modules_seen = 0  # the length of sys.modules when losses were last looked for


def checks_are_due() -> bool:
    """Whether a call made now, in this thread, is to be checked.

    The parts of a loss that has been checked whole are not: they see a target that was reshaped, or is masked later.
    """
    if _this_thread.open_guards <= 0 or _this_thread.in_checked_loss:
        return False
    return not torch.jit.is_tracing()


def start() -> None:
    """Count a guard as open, and wrap the loss classes that are not wrapped yet."""
    global _open_guards
    with _lock:
        _open_guards += 1
        _wrap_imported_losses()
    _this_thread.open_guards += 1


def stop() -> None:
    """Count a guard as closed. If it was the last, give each class its own ``forward`` back."""
    global _open_guards
    _this_thread.open_guards -= 1
    with _lock:
        _open_guards -= 1
        if _open_guards > 0:
            return
        while _original_forwards:
            loss_class, forward = _original_forwards.popitem()
            _set_forward(loss_class, forward)


def notice_imports() -> None:
    """Wrap the losses of a package that was imported after the guard was opened."""
    if len(sys.modules) != _modules_seen and _this_thread.open_guards:
        with _lock:
            _wrap_imported_losses()


def _wrap_imported_losses() -> None:
    global _modules_seen
    _modules_seen = len(sys.modules)
    for loss_class in loss_modules.imported_classes():
        if loss_class not in _original_forwards:
            forward = vars(loss_class)["forward"]
            _original_forwards[loss_class] = forward
            _set_forward(loss_class, _with_check(loss_class, forward))


def _set_forward(loss_class: type[torch.nn.Module], forward: Forward) -> None:
    loss_class.forward = forward


@functools.cache  # Every guard must use the same wrapper, or torch.compile would compile the loss again.
def _with_check(loss_class: type, forward: Forward) -> Forward:
    parameter_names = list(inspect.signature(forward).parameters)[1:]  # without self

    def checked_forward(loss: torch.nn.Module, *args: object, **kwargs: object) -> torch.Tensor:
        if torch.compiler.is_compiling() or not checks_are_due():
            return forward(loss, *args, **kwargs)
        arguments = dict(zip(parameter_names, args, strict=False))
        arguments.update(kwargs)
        call = LossCall.from_arguments(loss_class, loss, arguments)
        if call is None:
            return forward(loss, *args, **kwargs)

        fault = None
        with private_api.unobserved():
            expected = loss_modules.expected_by(call)
            if expected is not None:
                fault = expected.check(call.target)

        _this_thread.in_checked_loss = expected is not None
        try:
            if fault is None:
                return forward(loss, *args, **kwargs)
            return fault.settle(lambda: forward(loss, *args, **kwargs))
        finally:
            _this_thread.in_checked_loss = False

    return _disguised_as(forward, checked_forward)


def _disguised_as(forward: Forward, replacement: Forward) -> Forward:
    """A function that calls ``replacement``, but has the name, the source and the globals of ``forward``.

    TorchScript reads the source of the function that a wrapper wraps, but looks its names up in the wrapper's
    globals. So ``functools.wraps`` alone would make the loss fail to script.
    """

    def relay(*args: object, **kwargs: object) -> torch.Tensor:
        return replacement(*args, **kwargs)

    relay_with_its_globals = types.FunctionType(relay.__code__, forward.__globals__, closure=relay.__closure__)
    return functools.update_wrapper(relay_with_its_globals, forward)
