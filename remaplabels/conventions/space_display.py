"""A label space as a table of classes against datasets, for the terminal and for a notebook."""

from __future__ import annotations

import html
from typing import NamedTuple

from remaplabels.conventions.space_tables import Dataset, SpaceTables
from remaplabels.text import counted, listed, printable

MOST_IN_A_CELL = 2  # labels
KEY = "A name is a label that is exactly this class. {A name in braces} is a set: it may be this class or others."
EXACT_STYLE, SET_STYLE = "font-weight:bold", "opacity:0.65"


class Cell(NamedTuple):
    """The labels of one dataset that may be one class."""

    exact: list[str]
    sets: list[str]

    def __str__(self) -> str:
        names = [*self.exact, *(f"{{{name}}}" for name in self.sets)]
        return listed(names, MOST_IN_A_CELL) or "-"


def as_text(tables: SpaceTables) -> str:
    columns = [["", *map(str, range(tables.num_classes))], ["class", *map(printable, tables.class_names)]]
    for name, dataset in tables.datasets.items():
        columns.append([printable(name), *map(str, _cells(tables, dataset))])
    widths = [max(map(len, column)) for column in columns]
    rows = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True)]
    return "\n".join([_title(tables), "", *rows, "", KEY, *_notes(tables)])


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
    style = EXACT_STYLE if cell.exact else SET_STYLE
    return f'<td style="{style}">{html.escape(str(cell))}</td>'


def _cells(tables: SpaceTables, dataset: Dataset) -> list[Cell]:
    cells = [Cell([], []) for _ in tables.class_names]
    for name, id_ in zip(dataset.legend.class_names, dataset.ids, strict=True):
        if id_ < tables.num_classes:
            cells[id_].exact.append(name)
        else:
            for index in tables.sets[id_]:
                cells[index].sets.append(name)
    return cells


def _title(tables: SpaceTables) -> str:
    classes, datasets = counted(tables.num_classes, "class"), counted(len(tables.datasets), "dataset")
    return f"LabelSpace: {classes} from {datasets}, in {len(tables.sets)} ids. The unknown id is {tables.unknown_id}."


def _notes(tables: SpaceTables) -> list[str]:
    notes = []
    for name, dataset in tables.datasets.items():
        pairs = zip(dataset.legend.class_names, dataset.ids, strict=True)
        ignored = [class_name for class_name, id_ in pairs if id_ >= tables.num_classes]
        ignored += dict.fromkeys(label.name for label in dataset.legend.members(None))
        notes.append(f"to_train({name!r}) ignores {listed(ignored) or 'nothing'}.")
    return notes
