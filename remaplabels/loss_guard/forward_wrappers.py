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
from typing import Any

import torch

from remaplabels.loss_guard import modules, tensors

Forward = Callable[..., Any]


class _ThisThread(threading.local):
    guards = 0
    in_checked_loss = False


_thread = _ThisThread()
_lock = threading.RLock()
_guards = 0  # in all threads
_originals: dict[type, Forward] = {}
_modules_seen = 0


def checks_are_due() -> bool:
    """Not inside a loss that has been checked whole: its parts see a target that was reshaped, or is masked later."""
    return _thread.guards > 0 and not _thread.in_checked_loss and not torch.jit.is_tracing()


def start() -> None:
    global _guards
    with _lock:
        _guards += 1
        _wrap_imported_losses()
    _thread.guards += 1


def stop() -> None:
    global _guards
    _thread.guards -= 1
    with _lock:
        _guards -= 1
        while _guards == 0 and _originals:
            _set_forward(*_originals.popitem())


def notice_imports() -> None:
    """A package of losses may be imported after the guard was opened."""
    if len(sys.modules) != _modules_seen and _thread.guards:
        with _lock:
            _wrap_imported_losses()


def _wrap_imported_losses() -> None:
    global _modules_seen
    _modules_seen = len(sys.modules)
    for loss_class in modules.imported_classes():
        if loss_class not in _originals:
            forward = vars(loss_class)["forward"]
            _originals[loss_class] = forward
            _set_forward(loss_class, _checked(loss_class, forward))


def _set_forward(loss_class: Any, forward: Forward) -> None:
    loss_class.forward = forward


@functools.cache  # torch.compile would start again for each new wrapper
def _checked(loss_class: type, forward: Forward) -> Forward:
    names = list(inspect.signature(forward).parameters)[1:]

    def checked_forward(loss: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or not checks_are_due():
            return forward(loss, *args, **kwargs)
        call = modules.LossCall.of(loss_class, loss, dict(zip(names, args, strict=False)) | kwargs)
        if call is None:
            return forward(loss, *args, **kwargs)
        with tensors.unobserved():
            wanted = modules.wanted_by(call)
            doubt = None if wanted is None else wanted.check(call.target)

        _thread.in_checked_loss = wanted is not None
        try:
            if doubt is None:
                return forward(loss, *args, **kwargs)
            return doubt.settle(lambda: forward(loss, *args, **kwargs))
        finally:
            _thread.in_checked_loss = False

    return _in_place_of(forward, checked_forward)


def _in_place_of(forward: Forward, replacement: Forward) -> Forward:
    """TorchScript reads the source of what a function wraps, but looks its names up in the wrapper's globals."""

    def relay(*args: Any, **kwargs: Any) -> Any:
        return replacement(*args, **kwargs)

    moved = types.FunctionType(relay.__code__, forward.__globals__, closure=relay.__closure__)
    return functools.update_wrapper(moved, forward)
