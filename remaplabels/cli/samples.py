"""Writing the generated files that the manual's examples read."""

from __future__ import annotations

from pathlib import Path

from remaplabels.synthetic import write_brats_folder, write_town_folder

BRATS = "brats"
TOWN = "town"
TOWN_TABLE = "class_dict.csv"
TOWN_TILES = 8


def write_samples() -> None:
    """Write them into the current folder, unless that could replace a file of the user's."""
    for name in BRATS, TOWN, TOWN_TABLE:
        if Path(name).exists():
            raise FileExistsError(f"{name} is here already. Run this in an empty folder.")
    write_brats_folder(BRATS)
    write_town_folder(TOWN, TOWN_TILES)
    Path(TOWN_TABLE).write_text("name,r,g,b\nbackground,0,0,0\nbuilding,255,255,255\n")
    print(f"Wrote generated samples: {BRATS}, {TOWN} and {TOWN_TABLE}.")
