"""Checking the arguments of losses and lookups before their kernels can assert, or give a wrong loss in silence."""

from remaplabels.loss_guard.mode import guard

__all__ = ["guard"]
