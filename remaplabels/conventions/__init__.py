"""Chains of transforms from one dataset's convention, and label spaces from several.

A *table* is a file that lists classes, a *legend* is the data that is read from it, and a *convention* is a legend that
can make chains. Users meet only ``Convention``. The modules behind its methods need only the data, and take a
``Legend``. The ``catalog`` package holds the legends and reads the tables.
"""

from remaplabels.conventions.convention import Convention, as_convention, get_convention

__all__ = ["Convention", "as_convention", "get_convention"]
