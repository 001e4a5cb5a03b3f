"""An attribute that is worked out once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

Owner = TypeVar("Owner")
Result = TypeVar("Result")


class cached_property(Generic[Owner, Result]):
    """``functools.cached_property`` as it is from Python 3.12 on, which is without a lock.

    Before 3.12, one lock serves every instance. Threads that read different files would take turns, and a worker that
    was forked while another thread held the lock would wait for ever.
    """

    def __init__(self, compute: Callable[[Owner], Result]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Owner | None, owner: type | None = None) -> Result:
        if instance is None:  # it was looked up on the class, as help() does
            return self  # type: ignore[return-value]
        result = self.compute(instance)
        vars(instance)[self.compute.__name__] = result  # from now on, Python finds this before the descriptor
        return result
