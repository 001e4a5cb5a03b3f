"""Which label a name stands for, and which gets a pixel that several claim."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from remaplabels.catalog.legend import Label, Legend, suggest
from remaplabels.catalog.name_comparison import NameFinder
from remaplabels.errors import ConventionError, UnknownLabelError
from remaplabels.text import listed, printable

RULES = ("error", "first", "last", "channels")
MOST_NAMES_SHOWN = 20


def winners(overlap: str | Sequence[str], legend: Legend) -> list[Label]:
    """The labels that may win an overlap, the strongest first. Each beats any that is not listed."""
    if not isinstance(overlap, str) and isinstance(overlap, Sequence):
        finder = NameFinder(legend)
        return [label_named(str(name), finder, where="overlap") for name in overlap]
    if overlap not in RULES:
        raise ValueError(f"overlap must be {', '.join(map(repr, RULES))} or a list of names, not {overlap!r}")
    if overlap == "first":
        return in_class_order(legend)
    if overlap == "last":
        return in_class_order(legend)[::-1]
    return []


def in_class_order(legend: Legend) -> list[Label]:
    """The labels by their class index, and then those that are ignored."""

    def rank(label: Label) -> int:
        if label.train_id is None:
            return legend.num_classes
        return label.train_id

    return sorted(legend.labels, key=rank)


def require_classes(names: Mapping[str, str], finder: NameFinder) -> None:
    """Raise one error for all the names that the convention lacks. ``names`` says where each was found."""
    lacking = [name for name in names if name not in finder]
    if not lacking:
        return
    legend = finder.legend
    first, *others = lacking
    lines = [f"{legend.name} has no class {first!r}, which is named in {names[first]}"]
    if others:
        lines.append(f"nor has it {listed([repr(name) for name in others], MOST_NAMES_SHOWN)}")
    hint = suggest(first, dict.fromkeys(label.name for label in legend.labels))
    lines.append(f"Mend the name, or add the class to the table. {hint}")
    raise UnknownLabelError("\n  ".join(map(printable, lines)))


def label_named(name: str, finder: NameFinder, where: str) -> Label:
    """The one label that has this name. ``where`` says in an error where the name was found."""
    require_classes({name: where}, finder)
    label, *rivals = finder.candidates(name)
    if rivals:
        headline = f"{finder.legend.name} has several classes named {name!r}, as in {where}"
        raise ConventionError(f"{printable(headline)}: rename them in its table")
    return label
