"""A legend as rows of text, for the terminal and for a notebook."""

from __future__ import annotations

import html
from typing import NamedTuple

from remaplabels.catalog.legend import Label, Legend

HEADINGS = "stored", "name", "class"
SOURCES = "Sources"  # the heading of a fact that is too long for a notebook


class Cells(NamedTuple):
    """The text of one label under each of ``HEADINGS``."""

    stored: str
    name: str
    trained_as: str


def cells(legend: Legend, label: Label) -> Cells:
    return Cells(stored=_stored_as(legend, label), name=label.name, trained_as=_trained_as(legend, label))


def facts(legend: Legend) -> dict[str, str]:
    """Give the text under each heading, for all that a legend says besides its labels."""
    by_heading = {
        "Also called": ", ".join(legend.aliases),
        "Regions": "; ".join(f"{name} = {list(values)}" for name, values in legend.regions.items()),
        "Meanings": "; ".join(_relations(legend)),
        "Absent, but for its classes": ", ".join(legend.absent),
        "Known to ignore": ", ".join(legend.ignores),
        "Class orders": ", ".join(f"{legend.short_name}:{class_order}" for class_order in legend.orders),
        "Label files": "  ".join(legend.patterns),
        "Pitfalls": legend.pitfalls,
        "Sources disagree": legend.disputed,
        SOURCES: "; ".join(legend.sources),
    }
    return {heading: text for heading, text in by_heading.items() if text}


def as_html(legend: Legend) -> str:
    caption = html.escape(legend.title or legend.name)
    headings = "".join(f"<th>{heading}</th>" for heading in HEADINGS)
    rows = "".join(_html_row(legend, label) for label in legend.labels)
    notes = ""
    for heading, text in facts(legend).items():
        if heading != SOURCES:
            notes += f"<p><b>{heading}:</b> {html.escape(text)}</p>"
    return f"<table><caption>{caption}</caption><tr><th></th>{headings}</tr>{rows}</table>{notes}"


def _html_row(legend: Legend, label: Label) -> str:
    swatch = "<td></td>"
    if label.color:
        swatch = f'<td style="background:#{bytes(label.color).hex()};width:1.5em"></td>'
    texts = "".join(f"<td>{html.escape(text)}</td>" for text in cells(legend, label))
    return f"<tr>{swatch}{texts}</tr>"


def _stored_as(legend: Legend, label: Label) -> str:
    ways = []
    if label.value is not None:
        ways.append(str(label.value))
    if legend.has_colors:
        ways.append(str(label.color))
    for low, high in label.also:
        if low == high:
            ways.append(str(low))
        else:
            ways.append(f"{low}-{high}")
    return " or ".join(ways)


def _trained_as(legend: Legend, label: Label) -> str:
    if label.train_id is None:
        return "ignore"
    class_name = legend.class_names[label.train_id]
    if class_name == label.name:
        return str(label.train_id)
    return f"{label.train_id} ({class_name})"


def _relations(legend: Legend) -> list[str]:
    """List, once each, what a legend declares of the labels whose names do not say it all."""
    sentences = []
    for label in legend.labels:
        declared = {"is": label.means, "is part of": label.part_of, "may hold": ", ".join(label.may_hold)}
        sentences += [f"{label.name} {verb} {other}" for verb, other in declared.items() if other]
    return list(dict.fromkeys(sentences))
