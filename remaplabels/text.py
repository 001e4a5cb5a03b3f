"""Small pieces of wording that every message shares."""

from __future__ import annotations

from collections.abc import Sequence

PACKAGE_OF_EXTRA = {"dask": "distributed", "geo": "rasterio", "hdf5": "h5py", "html": "scikit-image", "nrrd": "pynrrd"}


def printable(text: object) -> str:
    r"""Spell out control characters, so that the name of a file or a class cannot drive a terminal.

    >>> print(printable("liver\x1b[2J"))
    liver\x1b[2J
    """
    string = str(text)
    if string.isprintable():
        return string
    return "".join(map(_spelt_out, string))


def _spelt_out(character: str) -> str:
    if character.isprintable():
        return character
    return ascii(character).strip("'")


def counted(count: int, noun: str) -> str:
    """A count and its noun, in the singular or the plural.

    >>> counted(6558, "voxel"), counted(1, "file"), counted(2, "class")
    ('6,558 voxels', '1 file', '2 classes')
    """
    if count == 1:
        ending = ""
    elif noun.endswith("s"):
        ending = "es"
    else:
        ending = "s"
    return f"{count:,} {noun}{ending}"


def listed(items: Sequence[object], most: int = 8, total: int | None = None) -> str:
    """Up to ``most`` items, and a count of the rest. Give ``total`` if ``items`` are only the first of more.

    >>> listed(range(100), most=3)
    '0, 1, 2 and 97 more'
    """
    if total is None:
        total = len(items)
    shown = ", ".join(printable(item) for item in items[:most])
    left_out = total - min(most, len(items))
    if not left_out:
        return shown
    return f"{shown} and {left_out:,} more"


def install_hint(extra: str) -> str:
    """How to install one of the package's optional groups of dependencies, with or without a checkout."""
    return f'run  pip install {PACKAGE_OF_EXTRA[extra]}  or, in the remaplabels checkout,  pip install ".[{extra}]"'
