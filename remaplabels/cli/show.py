"""A convention in the terminal."""

from __future__ import annotations

import os

from rich.console import Console
from rich.table import Table
from rich.text import Text

from remaplabels.catalog import display
from remaplabels.catalog.files import resolve_legend
from remaplabels.text import counted, printable


def show(name: str) -> None:
    legend, console = resolve_legend(name), Console(markup=False, emoji=False, highlight=False)
    colored = any(label.color for label in legend.labels)
    table = Table(*display.HEADINGS, *["colour"] * colored, box=None)
    for label in legend.labels:
        color = f"#{bytes(label.color).hex()}" if label.color else None
        swatch = Text.assemble(("    ", f"on {color}"), f" {color}") if color else Text()
        table.add_row(*(Text(printable(cell)) for cell in display.cells(legend, label)), *[swatch] * colored)
    for column in table.columns:
        column.overflow = "fold"
    print(printable(f"{legend.title or legend.name}: {counted(legend.num_classes, 'class')}"), end="\n\n")
    console.print(table)
    print()
    for heading, text in display.facts(legend).items():
        print(printable(f"{heading}: {text}"))
    source = f"Convention.from_file({name!r})" if os.path.isfile(name) else f'get_convention("{legend.short_name}")'
    print(f"\n    import remaplabels as rl\n    to_train = rl.{printable(source)}.to_train()")
