"""The ``label_names.txt`` in which LabelMe names the values of the ``label.png`` beside it, a line for each."""

from __future__ import annotations

import os

from remaplabels.catalog.named_values import JOINED
from remaplabels.formats.output import Output

NAMES = "label_names.txt"
MASK = "label.png"
PICTURES_BESIDE = ("img.png", "label_viz.png")  # the image, and the mask drawn over it
BACKGROUND = "_background_"
IGNORE = "__ignore__"
IGNORE_VALUE = 255  # LabelMe's -1 as a byte, which has no line


def names_file_for(path: str) -> str | None:
    """The path of the file that names the values of this mask, if there is one.

    In a folder without a ``label.png``, masks were renamed and gathered, so the names there are those of all.
    """
    name = os.path.basename(path)
    folder = path.removesuffix(name)
    if not os.access(folder + NAMES, os.F_OK):
        return None
    if name != MASK and os.access(folder + MASK, os.F_OK):
        return None
    return folder + NAMES


def names_in(data: bytes, path: str) -> dict[int, str]:
    """The names that ``data`` gives to the values of the mask at ``path``.

    Other tools write a file of this name too, so for any mask but a ``label.png`` it must start as LabelMe's lists do.
    """
    lines = [line.strip() for line in data.decode("utf-8-sig", "replace").strip().splitlines()]
    if lines[:1] == [IGNORE]:
        del lines[0]
    if os.path.basename(path) != MASK and lines[:1] != [BACKGROUND]:
        return {}
    return {value: name for value, name in enumerate(lines) if name}


def rewritten(output: Output) -> bytes | None:
    """The names of the original, each on the line of its new value, or None if there are none to keep."""
    if output.original is None or output.channels:
        return None
    moved = output.moved(output.original.names)
    names = {value: JOINED.join(of_value) for value, of_value in moved.items() if 0 <= value < IGNORE_VALUE}
    if not names:
        return None
    lines = [names.get(value, f"label_{value}") for value in range(max(names) + 1)]
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")
