"""A label space as a grid of classes against datasets, for the terminal and for a notebook."""

from __future__ import annotations

import html
from typing import NamedTuple

from remaplabels.conventions.space_tables import Dataset, SpaceTables
from remaplabels.text import counted, listed, printable

MOST_IN_A_CELL = 2  # labels
KEY = "A name is a label that is exactly this class. {A name in braces} is a set: it may be this class or others."
EXACT_STYLE = "font-weight:bold"
SET_STYLE = "opacity:0.65"


class Cell(NamedTuple):
    """The labels of one dataset that may be one class."""

    exact: list[str]  # those that are exactly this class
    sets: list[str]  # those that may be other classes too

    def __str__(self) -> str:
        if not self.exact and not self.sets:
            return "-"
        in_braces = ["{" + name + "}" for name in self.sets]
        return listed([*self.exact, *in_braces], MOST_IN_A_CELL)


def as_text(tables: SpaceTables) -> str:
    index_column = ["", *map(str, range(tables.num_classes))]
    name_column = ["class", *map(printable, tables.class_names)]
    columns = [index_column, name_column]
    for name, dataset in tables.datasets.items():
        columns.append([printable(name), *map(str, _cells(tables, dataset))])
    widths = [max(map(len, column)) for column in columns]
    lines = []
    for row in zip(*columns, strict=True):
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(padded).rstrip())
    return "\n".join([_title(tables), "", *lines, "", KEY, *_notes(tables)])


def as_html(tables: SpaceTables) -> str:
    headings = "".join(f"<th>{html.escape(name)}</th>" for name in ("", "class", *tables.datasets))
    rows = [f"<tr>{headings}</tr>"]
    columns = [_cells(tables, dataset) for dataset in tables.datasets.values()]
    for index, name in enumerate(tables.class_names):
        cells = "".join(_html_cell(column[index]) for column in columns)
        rows.append(f"<tr><td>{index}</td><th>{html.escape(name)}</th>{cells}</tr>")
    notes = "<br>".join(map(html.escape, [KEY, *_notes(tables)]))
    return f"<table><caption>{_title(tables)}</caption>{''.join(rows)}</table><p>{notes}</p>"


def _html_cell(cell: Cell) -> str:
    style = SET_STYLE
    if cell.exact:
        style = EXACT_STYLE
    return f'<td style="{style}">{html.escape(str(cell))}</td>'


def _cells(tables: SpaceTables, dataset: Dataset) -> list[Cell]:
    """Make a dataset's column, with a cell for each class of the space."""
    cells = [Cell(exact=[], sets=[]) for _ in tables.class_names]
    for name, set_id in zip(dataset.legend.class_names, dataset.ids, strict=True):
        if set_id < tables.num_classes:
            cells[set_id].exact.append(name)
        else:
            for index in tables.sets[set_id]:
                cells[index].sets.append(name)
    return cells


def _title(tables: SpaceTables) -> str:
    classes = counted(tables.num_classes, "class")
    datasets = counted(len(tables.datasets), "dataset")
    return f"LabelSpace: {classes} from {datasets}, in {len(tables.sets)} ids. The unknown id is {tables.unknown_id}."


def _notes(tables: SpaceTables) -> list[str]:
    """Say for each dataset which of its labels ``to_train`` ignores."""
    notes = []
    for name, dataset in tables.datasets.items():
        classes = zip(dataset.legend.class_names, dataset.ids, strict=True)
        ignored = [class_name for class_name, set_id in classes if set_id >= tables.num_classes]
        ignored += dict.fromkeys(label.name for label in dataset.legend.members(None))
        shown = "nothing"
        if ignored:
            shown = listed(ignored)
        notes.append(f"to_train({name!r}) ignores {shown}.")
    return notes
