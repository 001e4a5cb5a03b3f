"""From the stored labels of one table to those of another."""

from __future__ import annotations

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import Label, Legend, slug
from remaplabels.conventions.chains import ReadingOptions, code_of, decoding, encoding
from remaplabels.conventions.meanings import Index, Meaning, Reading, Role, read_together
from remaplabels.conventions.missing import Choices, Missing, advice, labels_named
from remaplabels.text import listed, printable
from remaplabels.transforms.compose import Compose

MOST_NAMED = 5  # classes in a message


def chain_between(
    source: Legend, target: Legend, missing: Missing, reading: ReadingOptions, in_a_command: bool = False
) -> Compose:
    """See ``Convention.to``."""
    source_reading, target_reading = read_together(source, target)
    crossing = _Crossing(source_reading, target_reading, Choices(missing, target_reading, in_a_command))
    targets, refused = {}, {}
    for entry in source_reading.entries:
        outcome = crossing.outcome(entry)
        for label in entry.labels:
            if isinstance(outcome, str):
                refused[code_of(label)] = f"{_introduced(label, source)}{outcome}"
            elif crossing.keeps_values(entry):
                targets[code_of(label)] = label
            else:
                targets[code_of(label)] = outcome
    no_data = None
    if void := target.written_for(None):
        no_data = max(map(code_of, source.labels)) + 1
        targets[no_data] = void
    return Compose([decoding(source, code_of, no_data=no_data, **reading), *encoding(target, targets, refused)])


class _Crossing:
    def __init__(self, source: Reading, target: Reading, choices: Choices) -> None:
        self.source = source
        self.target = target
        self.choices = choices
        self.index = Index(target.entries)
        self.void = target.legend.written_for(None)
        self.background = choices.background
        self.open_classes = [x.name for x in target.entries if x.is_open and x.role is Role.THING]
        self.same_table = _stored(source.legend) == _stored(target.legend)  # though perhaps in another class order
        self.chosen: dict[Label, Label] = {}
        for name, to in choices.named.items():
            self.chosen.update(dict.fromkeys(labels_named(name, source), to))

    def keeps_values(self, entry: Meaning) -> bool:
        return self.same_table and entry.labels[0] not in self.chosen

    def outcome(self, entry: Meaning) -> Label | str:
        """The label that these become, or the end of a sentence that says why they cannot become any."""
        first = entry.labels[0]
        if first in self.chosen:
            return self.chosen[first]
        if self.same_table:
            return first
        if entry.is_ignored or entry.role is Role.UNKNOWN:
            return self._of_ignored(entry)
        if entry.role is Role.BACKGROUND:
            return self._of_background(entry)
        return self._of_thing(entry)

    def _of_thing(self, entry: Meaning) -> Label | str:
        place = self.index.counterpart(entry.own)
        if place is not None:
            return self.target.entries[place].labels[0]
        if self.void and entry.own <= self.target.void:
            return self.void
        places = dict.fromkeys([*self.index.owning(entry.own), *self.index.claiming(entry.own)])
        places.update(dict.fromkeys(self.index.owning(entry.maybe)))
        related = [self.target.entries[place] for place in places]
        candidates = [meaning.name for meaning in related if not meaning.is_ignored]
        default = self.choices.for_unknown() if candidates else self.choices.for_unrelated()
        if default is not None:
            return default
        fix = advice(entry.name, candidates or self.open_classes or self._only_foreground, self.choices)
        return f". {fix}"

    def _of_ignored(self, entry: Meaning) -> Label | str:
        namesake = self.target.legend.named(entry.name)
        if namesake is not None and namesake.train_id is None:
            return namesake
        if to := self.void or self.choices.for_unknown():
            return to
        text = f", which is no class, and {self._target_name} has no label for that."
        return f"{text} {self._how_to_ignore(entry)}"

    def _of_background(self, entry: Meaning) -> Label | str:
        hidden = self._hidden_classes()
        if self.background is not None and not hidden:
            return self.background
        if to := self.choices.for_unknown():
            return to
        default = self.choices.default
        if default and self.background and default.train_id == self.background.train_id:
            return default
        if not hidden:
            return f". {advice(entry.name, [], self.choices)}"
        text = (
            f", which may hold what {self._target_name} labels as "
            f"{listed(hidden, MOST_NAMED)}. {self._how_to_ignore(entry)}"
        )
        if self.background is not None:
            as_background = self.choices.spelt(entry.name, self.background.name)
            text += f" If your images show none of those, or you will not train or score on them: {as_background}."
        return f"{text} To train on both datasets, make a LabelSpace in Python."

    def _hidden_classes(self) -> list[str]:
        """The classes of the target that the source leaves, wholly or partly, in its background."""
        labelled = self.source.absent.union(*(entry.own for entry in self.source.entries if not entry.is_ignored))
        destinations = [*self.chosen.values(), self.choices.default]
        receiving = {label.train_id for label in destinations if label is not None}  # the user says what they hold
        classes = enumerate(self.target.classes)
        return [meaning.name for index, meaning in classes if index not in receiving and not meaning.own <= labelled]

    def _how_to_ignore(self, entry: Meaning) -> str:
        to = self.choices.way_to_ignore()
        if to is None:
            option = self.choices.option
            return f"Files of {self._target_name} cannot leave a pixel unknown: name a class for it in {option}."
        return f"To leave it unknown: {self.choices.spelt(entry.name, to)}."

    @cached_property
    def _only_foreground(self) -> list[str]:
        """Black and white masks are used for any class, so advice must not erase it."""
        things = [entry.name for entry in self.target.entries if entry.role is Role.THING and not entry.is_ignored]
        is_black_and_white = self.source.legend.binary or self.target.legend.binary
        return things if is_black_and_white and len(things) == 1 else []

    @property
    def _target_name(self) -> str:
        return printable(self.target.legend.name)


def _introduced(label: Label, source: Legend) -> str:
    """With its value, as the error that ends in this may count several labels."""
    stored = f"Colour {label.color}" if label.value is None else f"Label {label.value}"
    return f"{stored} is {label.name!r} in {printable(source.name)}"


def _stored(legend: Legend) -> list[object]:
    """All that a table says, but for how it numbers its classes."""
    rows = [(slug(label.name), label.value, label.color, label.means) for label in legend.labels]
    return [legend.stored, *rows]
