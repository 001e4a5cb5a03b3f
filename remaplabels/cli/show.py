"""Showing a convention in the terminal."""

from __future__ import annotations

import os

from rich.console import Console
from rich.table import Table
from rich.text import Text

from remaplabels.catalog import display
from remaplabels.catalog.files import resolve_legend
from remaplabels.catalog.legend import Label, Legend
from remaplabels.text import counted, printable


def show(name: str) -> None:
    """Print the labels and facts of the convention with this name or path, and the code that uses it."""
    legend = resolve_legend(name)
    title = legend.title
    if not title:
        title = legend.name
    print(printable(f"{title}: {counted(legend.num_classes, 'class')}"), end="\n\n")
    Console(markup=False, emoji=False, highlight=False).print(_table_of(legend))
    print()
    for heading, text in display.facts(legend).items():
        print(printable(f"{heading}: {text}"))

    if os.path.isfile(name):
        call = f"Convention.from_file({name!r})"
    else:
        call = f'get_convention("{legend.short_name}")'
    print(f"\n    import remaplabels as rl\n    to_train = rl.{printable(call)}.to_train()")


def _table_of(legend: Legend) -> Table:
    has_colors = any(label.color for label in legend.labels)
    table = Table(box=None)
    for heading in display.HEADINGS:
        table.add_column(heading, overflow="fold")
    if has_colors:
        table.add_column("colour", overflow="fold")
    for label in legend.labels:
        cells = [Text(printable(cell)) for cell in display.cells(legend, label)]
        if has_colors:
            cells.append(_swatch(label))
        table.add_row(*cells)
    return table


def _swatch(label: Label) -> Text:
    """A patch of the label's colour, and its code."""
    if not label.color:
        return Text()
    code = f"#{bytes(label.color).hex()}"
    return Text.assemble(("    ", f"on {code}"), f" {code}")
