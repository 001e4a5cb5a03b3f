"""A legend as rows of text, for the terminal, a notebook and the manual."""

from __future__ import annotations

import html

from remaplabels.catalog.legend import Label, Legend

HEADINGS = "stored", "name", "class"


def cells(legend: Legend, label: Label) -> tuple[str, str, str]:
    ranges = [str(low) if low == high else f"{low}-{high}" for low, high in label.also]
    stored = [str(label.value)] * (label.value is not None) + [str(label.color)] * legend.has_colors
    name = legend.class_names[label.train_id] if label.train_id is not None else label.name
    train = "ignore" if label.train_id is None else str(label.train_id) + f" ({name})" * (name != label.name)
    return " or ".join(stored + ranges), label.name, train


def facts(legend: Legend) -> dict[str, str]:
    found = {
        "Also called": ", ".join(legend.aliases),
        "Regions": "; ".join(f"{name} = {list(values)}" for name, values in legend.regions.items()),
        "Meanings": "; ".join(dict.fromkeys(text for label in legend.labels for text in _relations(label))),
        "Absent, but for its classes": ", ".join(legend.absent),
        "Known to ignore": ", ".join(legend.ignores),
        "Class orders": ", ".join(f"{legend.short_name}:{order}" for order in legend.orders),
        "Label files": "  ".join(legend.patterns),
        "Pitfalls": legend.pitfalls,
        "Sources disagree": legend.disputed,
        "Sources": "; ".join(legend.sources),
    }
    return {heading: text for heading, text in found.items() if text}


def _relations(label: Label) -> list[str]:
    """What a table declares of a label, where its name does not say it all."""
    declared = {"is": label.means, "is part of": label.part_of, "may hold": ", ".join(label.may_hold)}
    return [f"{label.name} {verb} {other}" for verb, other in declared.items() if other]


def as_html(legend: Legend) -> str:
    rows = [f"<tr><th></th>{''.join(f'<th>{heading}</th>' for heading in HEADINGS)}</tr>"]
    for label in legend.labels:
        style = f' style="background:#{bytes(label.color).hex()};width:1.5em"' if label.color else ""
        rows.append(f"<tr><td{style}></td>{''.join(f'<td>{html.escape(c)}</td>' for c in cells(legend, label))}</tr>")
    notes = "".join(f"<p><b>{k}:</b> {html.escape(text)}</p>" for k, text in facts(legend).items() if k != "Sources")
    return f"<table><caption>{html.escape(legend.title or legend.name)}</caption>{''.join(rows)}</table>{notes}"
