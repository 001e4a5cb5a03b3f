"""Small pieces of wording that every message shares."""

from __future__ import annotations

from collections.abc import Sequence


def printable(text: object) -> str:
    """Spell out control characters, so that a file or class name cannot drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def counted(count: int, noun: str) -> str:
    """
    >>> counted(6558, "voxel"), counted(1, "file"), counted(2, "class")
    ('6,558 voxels', '1 file', '2 classes')
    """
    plural = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{plural}"


def listed(items: Sequence[object], most: int = 8, total: int | None = None) -> str:
    """
    >>> listed(range(100), most=3)
    '0, 1, 2 and 97 more'
    """
    shown = ", ".join(printable(item) for item in items[:most])
    rest = (len(items) if total is None else total) - min(most, len(items))
    return f"{shown} and {rest:,} more" if rest else shown


def install_hint(extra: str) -> str:
    return f'run  pip install ".[{extra}]"  in the remaplabels checkout'
