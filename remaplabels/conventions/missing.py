"""The ``missing`` argument: where a user sends the labels that have no counterpart in a target table."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence

from remaplabels.catalog.legend import BACKGROUND, IGNORE, Label, Legend, suggest
from remaplabels.conventions.meanings import Reading, Role
from remaplabels.errors import ConventionError
from remaplabels.text import listed, printable
from remaplabels.transforms.arguments import whole

REST = "*"  # the key of the default, among the names of classes
SPARE_VALUE = -1  # suggested for ignoring, where 255 is a class

Destination = str | int
Missing = Destination | Mapping[str, Destination] | None


class Choices:
    """What ``missing`` says, in the labels of the target."""

    def __init__(self, missing: Missing, target: Reading, in_a_command: bool = False) -> None:
        self.in_a_command = in_a_command  # and not in Python, which decides how advice is spelt
        self.option = "--missing" if in_a_command else "missing="
        self.target = target
        self.legend = target.legend
        self.background = next((x.labels[0] for x in target.entries if x.role is Role.BACKGROUND), None)
        given = dict(missing) if isinstance(missing, Mapping) else {REST: missing}
        default = given.pop(REST, None)
        self.named = {name: self._destination(to) for name, to in given.items() if to is not None}
        self.default = None if default is None else self._destination(default)
        if default == self.legend.default_ignore and self.default and self.default.train_id is not None:
            name = self.default.name
            raise ConventionError(
                f"{self._taken()} If that is what the rest should become, pass {self.spelt(None, name)}."
            )

    def spelt(self, name: str | None, to: Destination) -> str:
        """How a user sends one class somewhere or, with no name, the rest."""
        if not self.in_a_command:
            return f"missing={to!r}" if name is None else f"missing={{{name!r}: {to!r}}}"
        return f"--missing {shlex.quote(printable(to if name is None else f'{name}:{to}'))}"

    def for_unrelated(self) -> Label | None:
        """The default, for a class that the target does not label."""
        return self.default

    def for_unknown(self) -> Label | None:
        """The default, for a label that may be one of the target's classes. It must not call it any of them."""
        if self.default is None or self.default.train_id is not None:
            return None
        return self.default

    def way_to_ignore(self) -> Destination | None:
        """What to suggest for leaving pixels out of training, if the target's files can say that."""
        if self.legend.written_for(None):
            return IGNORE
        if self.legend.stored == "rgb":
            return None
        if _label_stored_as(self.legend, self.legend.default_ignore) is None:
            return IGNORE
        return SPARE_VALUE if _label_stored_as(self.legend, SPARE_VALUE) is None else None

    def _destination(self, to: Destination) -> Label:
        legend = self.legend
        if to == IGNORE and (void := legend.written_for(None)):
            return void
        if isinstance(to, str) and to != IGNORE:
            return labels_named(to, self.target)[0]
        if legend.stored == "rgb":
            raise ConventionError(f"{legend.name} stores colours and has no label {to!r}: name one of its classes")
        value = legend.default_ignore if to == IGNORE else whole(to, "a label in missing")
        label = _label_stored_as(legend, value)
        if label is None:
            return Label(str(to), value)
        if to == IGNORE and label.train_id is not None:
            spare = f"Pass a value that it does not use, such as {self.spelt(None, SPARE_VALUE)}, and tell the loss."
            raise ConventionError(f"{self._taken()} {spare}")
        return Label(label.name, value, label.train_id)

    def _taken(self) -> str:
        value = self.legend.default_ignore
        label = _label_stored_as(self.legend, value)
        assert label is not None
        return f"{value} cannot mark pixels to ignore in {printable(self.legend.name)}, where it is {label.name!r}."


def labels_named(name: str, reading: Reading) -> Sequence[Label]:
    """The labels of this name, or of the class of this name, or that mean it. The first is the one to write."""
    legend = reading.legend
    if not isinstance(name, str):
        raise ConventionError(f"missing takes the names of {legend.name}'s classes as its keys, not {name!r}")
    index = reading.class_named(name)
    if index is not None and (written := legend.written_for(index)):
        return [written, *legend.members(index)]
    if label := legend.named(name):
        return [label]
    atoms = reading.vocabulary.atoms(name)
    for entry in reading.entries:
        if entry.whole == atoms or (entry.role is Role.BACKGROUND and atoms == {BACKGROUND}):
            return entry.labels
    raise ConventionError(f"{legend.name} has no class {name!r}. {suggest(name, (x.name for x in legend.labels))}")


def advice(name: str, candidates: Sequence[str], choices: Choices) -> str:
    """For a class with no one counterpart. Where it may be several things, there is no line to paste."""
    target, option = printable(choices.legend.name), choices.option
    if len(candidates) == 1:
        return f"It may be {target}'s {candidates[0]!r}, or it may not. If all of yours is, say so with {option}."
    if candidates:
        return (
            f"In {target} it may be any of {listed(candidates)}, and values cannot tell which. "
            f"If all of yours is one of them, say which with {option}."
        )
    to = choices.way_to_ignore() if choices.background is None else choices.background.name
    if to is None:
        return f"Say which of {target}'s classes it becomes, with {option}."
    return f"Say where it goes, as in {choices.spelt(name, to)}."


def _label_stored_as(legend: Legend, value: int) -> Label | None:
    return legend.by_value.get(value if legend.bits is None else value & legend.bits)
