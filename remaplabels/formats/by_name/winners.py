"""Who gets a pixel that several classes claim."""

from __future__ import annotations

from collections.abc import Sequence

from remaplabels.catalog.legend import Label, Legend, suggest
from remaplabels.catalog.naming import NameFinder
from remaplabels.errors import ConventionError, UnknownLabelError
from remaplabels.text import printable

RULES = ("error", "first", "last", "channels")


def check_overlap(overlap: str | Sequence[str], legend: Legend) -> None:
    """Raise for a mistake in the argument, before any file is read."""
    winners(overlap, legend)


def winners(overlap: str | Sequence[str], legend: Legend) -> list[Label]:
    """The labels that may win, the strongest first. Each beats any that is not listed."""
    if not isinstance(overlap, str) and isinstance(overlap, Sequence):
        finder = NameFinder(legend)
        return [label_named(str(name), finder, "overlap") for name in overlap]
    if overlap not in RULES:
        raise ValueError(f"overlap must be {', '.join(map(repr, RULES))} or a list of names, not {overlap!r}")
    if overlap == "first":
        return in_class_order(legend)
    if overlap == "last":
        return in_class_order(legend)[::-1]
    return []


def in_class_order(legend: Legend) -> list[Label]:
    """Ignored labels come after the classes."""
    return sorted(legend.labels, key=lambda label: legend.num_classes if label.train_id is None else label.train_id)


def label_named(name: str, finder: NameFinder, where: str) -> Label:
    legend, labels = finder.legend, finder.candidates(name)
    if not labels:
        hint = suggest(name, dict.fromkeys(label.name for label in legend.labels))
        raise UnknownLabelError(
            printable(f"{legend.name} has no class {name!r}, which is named in {where}") + f"\n  {printable(hint)}"
        )
    if len(labels) > 1:
        raise ConventionError(
            printable(f"{legend.name} has several classes named {name!r}, as in {where}: rename them in its table")
        )
    return labels[0]
