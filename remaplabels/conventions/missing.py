"""The ``missing`` argument: where a user sends the labels that have no counterpart in the convention to be written."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence

from remaplabels.catalog.legend import BACKGROUND, IGNORE, Label, Legend, suggest
from remaplabels.conventions.meanings import Reading, Role
from remaplabels.errors import ConventionError
from remaplabels.text import listed, printable
from remaplabels.transforms.arguments import whole

DEFAULT_KEY = "*"  # stands among the names of classes, for all the rest
SPARE_VALUE = -1  # is suggested for ignored pixels, where 255 is a class

Destination = str | int  # the name or the value of a label, or "ignore"
Missing = Destination | Mapping[str, Destination] | None


class Destinations:
    """What ``missing`` says, as labels of the target, and the advice for a user who has not said enough.

    Attributes:
        given: What ``missing`` says, as a dict.
        named: The label for each class that ``missing`` names.
        default: The label for the rest, if it gives one.
        background: The target's background, if it has one.
        option: How advice spells the argument, which differs between Python and the command line.
    """

    def __init__(self, missing: Missing, target: Reading, *, in_a_command: bool = False) -> None:
        self._target = target
        self._legend = target.legend
        self._in_a_command = in_a_command
        self.option = "missing="
        if in_a_command:
            self.option = "--missing"
        self.background = _background_of(target)

        by_name: dict[str, Destination] = {}
        if isinstance(missing, Mapping):
            by_name = {name: destination for name, destination in missing.items() if destination is not None}
        elif missing is not None:
            by_name = {DEFAULT_KEY: missing}
        self.given = dict(by_name)
        default = by_name.pop(DEFAULT_KEY, None)
        self.named = {name: self._label_for(destination) for name, destination in by_name.items()}
        self.default: Label | None = None
        if default is not None:
            self.default = self._default_label(default)

    def default_for(self, *, may_be_a_class: bool) -> Label | None:
        """Give the default, if it applies to a label.

        A label that may be some class of the target must not be put into a class by default, as that could be the
        wrong one. It takes only a default that is ignored in training.
        """
        if may_be_a_class and self.default is not None and self.default.train_id is not None:
            return None
        return self.default

    def spelt(self, name: str | None, destination: Destination) -> str:
        """Spell the argument that sends the class of this name somewhere or, with no name, all the rest."""
        if self._in_a_command:
            argument = str(destination)
            if name is not None:
                argument = f"{name}:{destination}"
            return f"--missing {shlex.quote(printable(argument))}"
        if name is None:
            return f"missing={destination!r}"
        return f"missing={{{name!r}: {destination!r}}}"

    def way_to_ignore(self) -> Destination | None:
        """Give the destination that leaves pixels out of training, if the target's files can say that."""
        legend = self._legend
        if legend.written_for(None) is not None:
            return IGNORE
        if legend.stored == "rgb":
            return None
        if _label_stored_as(legend, legend.default_ignore) is None:
            return IGNORE
        if _label_stored_as(legend, SPARE_VALUE) is None:
            return SPARE_VALUE
        return None

    def stored_as(self, destination: Destination) -> str:
        """Spell the value or the colour that is written for a destination."""
        label = self._label_for(destination)
        if self._legend.stored == "rgb":
            return str(label.color)
        return str(label.value)

    def advice(self, name: str, candidates: Sequence[str]) -> str:
        """Advise on a class that has no one counterpart.

        ``candidates`` are the target's classes that it may be. If there are any, the advice has no line to paste,
        because only the user knows which is right.
        """
        target = printable(self._legend.name)
        if len(candidates) == 1:
            return (
                f"It may be {target}'s {candidates[0]!r}, or it may not. If all of yours is, say so with {self.option}."
            )
        if candidates:
            return (
                f"In {target} it may be any of {listed(candidates)}, and values cannot tell which. "
                f"If all of yours is one of them, say which with {self.option}."
            )
        destination: Destination | None
        if self.background is None:
            destination = self.way_to_ignore()
        else:
            destination = self.background.name
        if destination is None:
            return f"Say which of {target}'s classes it becomes, with {self.option}."
        return f"Say where it goes, as in {self.spelt(name, destination)}."

    def _default_label(self, default: Destination) -> Label:
        """Whoever gives 255 as the default most likely means to ignore, so it is refused where it is a class."""
        label = self._label_for(default)
        if default == self._legend.default_ignore and label.train_id is not None:
            fix = f"If that is what the rest should become, pass {self.spelt(None, label.name)}."
            raise self._ignore_value_is_taken(label, fix)
        return label

    def _label_for(self, destination: Destination) -> Label:
        if destination == IGNORE:
            return self._label_for_ignoring()
        if isinstance(destination, str):
            return labels_named(destination, self._target)[0]
        self._refuse_colors(destination)
        return self._label_with_value(whole(destination, "a label in missing"), fallback_name=str(destination))

    def _label_for_ignoring(self) -> Label:
        ignored_label = self._legend.written_for(None)
        if ignored_label is not None:
            return ignored_label
        self._refuse_colors(IGNORE)
        label = self._label_with_value(self._legend.default_ignore, fallback_name=IGNORE)
        if label.train_id is not None:
            fix = f"Pass a value that it does not use, such as {self.spelt(None, SPARE_VALUE)}, and tell the loss."
            raise self._ignore_value_is_taken(label, fix)
        return label

    def _label_with_value(self, value: int, fallback_name: str) -> Label:
        """Make a label that is written as exactly this value. It is in no class, unless the target has the value."""
        declared = _label_stored_as(self._legend, value)
        if declared is None:
            return Label(fallback_name, value=value)
        return Label(declared.name, value=value, train_id=declared.train_id)

    def _refuse_colors(self, destination: Destination) -> None:
        """A target that stores only colours cannot hold a value."""
        if self._legend.stored == "rgb":
            raise ConventionError(
                f"{self._legend.name} stores colours and has no label {destination!r}: name one of its classes"
            )

    def _ignore_value_is_taken(self, owner: Label, fix: str) -> ConventionError:
        value = self._legend.default_ignore
        target = printable(self._legend.name)
        return ConventionError(f"{value} cannot mark pixels to ignore in {target}, where it is {owner.name!r}. {fix}")


def labels_named(name: str, reading: Reading) -> Sequence[Label]:
    """Find the labels of the class of this name, or of this name, or that mean it. The first is the one to write."""
    legend = reading.legend
    if not isinstance(name, str):
        raise ConventionError(f"missing takes the names of {legend.name}'s classes as its keys, not {name!r}")
    index = reading.class_named(name)
    if index is not None:
        written = legend.written_for(index)
        if written is not None:
            return [written, *legend.members(index)]
    label = legend.named(name)
    if label is not None:
        return [label]
    atoms = reading.vocabulary.atoms(name)
    for entry in reading.entries:
        both_are_background = entry.role is Role.BACKGROUND and atoms == {BACKGROUND}
        if entry.whole == atoms or both_are_background:
            return entry.labels
    names = [label.name for label in legend.labels]
    raise ConventionError(f"{legend.name} has no class {name!r}. {suggest(name, names)}")


def _background_of(reading: Reading) -> Label | None:
    for entry in reading.entries:
        if entry.role is Role.BACKGROUND:
            return entry.labels[0]
    return None


def _label_stored_as(legend: Legend, value: int) -> Label | None:
    if legend.bits is not None:
        value &= legend.bits
    return legend.by_value.get(value)
