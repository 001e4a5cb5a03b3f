"""Chains from one dataset's table, and label spaces from several."""

from remaplabels.conventions.convention import Convention, as_convention, get_convention

__all__ = ["Convention", "as_convention", "get_convention"]
