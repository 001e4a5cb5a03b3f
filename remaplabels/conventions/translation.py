"""From what one dataset stores to what another does, by the meanings of their labels."""

from __future__ import annotations

from typing import NamedTuple

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import Label, Legend, slug
from remaplabels.conventions.chains import ReadingOptions, code_of, decode_step, steps_to_stored
from remaplabels.conventions.meanings import AtomIndex, Meaning, Reading, Role, read_together
from remaplabels.conventions.missing import Destinations, Missing, labels_named
from remaplabels.text import listed, printable
from remaplabels.transforms.compose import Compose

MOST_NAMED = 5  # classes in a message


class _Refusal(NamedTuple):
    """Why a label cannot become any label of the target."""

    reason: str  # It continues a sentence such as "Label 4 is 'edema' in brats2021", and so starts with punctuation.


def chain_between(
    source: Legend, target: Legend, missing: Missing, options: ReadingOptions, in_a_command: bool = False
) -> Compose:
    """Make the chain that ``Convention.to`` describes. ``in_a_command`` spells its advice for the command line."""
    source_reading, target_reading = read_together(source, target)
    destinations = Destinations(missing, target_reading, in_a_command=in_a_command)
    translator = _Translator(source_reading, target_reading, destinations)
    written: dict[int, Label] = {}
    refused: dict[int, str] = {}
    for entry in source_reading.entries:
        outcome = translator.outcome(entry)
        for label in entry.labels:
            if isinstance(outcome, _Refusal):
                refused[code_of(label)] = _introduction(label, source) + outcome.reason
            elif translator.keeps_values(entry):
                written[code_of(label)] = label
            else:
                written[code_of(label)] = outcome

    no_data = None
    if translator.ignored_label is not None:
        no_data = max(map(code_of, source.labels)) + 1  # No label has this code.
        written[no_data] = translator.ignored_label
    decode = decode_step(source, code_of, options, no_data=no_data)
    return Compose([decode, *steps_to_stored(target, written, refused)])


class _Translator:
    """Decides what each entry of the source becomes in the target."""

    def __init__(self, source: Reading, target: Reading, destinations: Destinations) -> None:
        self.source = source
        self.target = target
        self.target_name = printable(target.legend.name)
        self.target_entries = AtomIndex(target.entries)
        self.ignored_label = target.legend.written_for(None)
        self.destinations = destinations
        self.is_same_dataset = _without_class_order(source.legend) == _without_class_order(target.legend)
        self.chosen: dict[Label, Label] = {}  # where the user sends the labels that ``missing`` names
        for name, destination in destinations.named.items():
            for label in labels_named(name, source):
                self.chosen[label] = destination

    def keeps_values(self, entry: Meaning) -> bool:
        return self.is_same_dataset and entry.labels[0] not in self.chosen

    def outcome(self, entry: Meaning) -> Label | _Refusal:
        first = entry.labels[0]
        if first in self.chosen:
            return self.chosen[first]
        if self.is_same_dataset:
            return first
        if entry.is_ignored or entry.role is Role.UNKNOWN:
            return self._outcome_of_ignored(entry)
        if entry.role is Role.BACKGROUND:
            return self._outcome_of_background(entry)
        return self._outcome_of_thing(entry)

    def _outcome_of_thing(self, entry: Meaning) -> Label | _Refusal:
        place = self.target_entries.counterpart(entry.own)
        if place is not None:
            return self.target.entries[place].labels[0]
        if self.ignored_label is not None and entry.own <= self.target.ignored_atoms:
            return self.ignored_label
        candidates = self._related_classes(entry)
        default = self.destinations.default_for(may_be_a_class=bool(candidates))
        if default is not None:
            return default
        if not candidates:
            candidates = self._catch_all_classes
        return _Refusal(f". {self.destinations.advice(entry.name, candidates)}")

    def _outcome_of_ignored(self, entry: Meaning) -> Label | _Refusal:
        namesake = self.target.legend.named(entry.name)
        if namesake is not None and namesake.train_id is None:
            return namesake
        if self.ignored_label is not None:
            return self.ignored_label
        default = self.destinations.default_for(may_be_a_class=True)
        if default is not None:
            return default
        return _Refusal(
            f", which is no class, and {self.target_name} has no label for that. {self._how_to_ignore(entry)}"
        )

    def _outcome_of_background(self, entry: Meaning) -> Label | _Refusal:
        background = self.destinations.background
        hidden = self._hidden_classes()
        if background is not None and not hidden:
            return background
        default = self.destinations.default
        if default is not None:
            is_background = background is not None and default.train_id == background.train_id
            if default.train_id is None or is_background:
                return default
        if not hidden:
            return _Refusal(f". {self.destinations.advice(entry.name, candidates=[])}")
        reason = (
            f", which may hold what {self.target_name} labels as "
            f"{listed(hidden, MOST_NAMED)}. {self._how_to_ignore(entry)}"
        )
        if background is not None:
            as_background = self.destinations.spelt(entry.name, background.name)
            reason += f" If your images show none of those, or you will not train or score on them: {as_background}."
        return _Refusal(f"{reason} To train on both datasets, make a LabelSpace in Python.")

    def _related_classes(self, entry: Meaning) -> list[str]:
        """Name the labels of the target that are trained on, and that some pixels of this entry may belong to."""
        index = self.target_entries
        places = [*index.owning(entry.own), *index.claiming(entry.own), *index.owning(entry.maybe)]
        related = [self.target.entries[place] for place in dict.fromkeys(places)]
        return [meaning.name for meaning in related if not meaning.is_ignored]

    @cached_property
    def _catch_all_classes(self) -> list[str]:
        """Name the classes of the target that any unrelated thing may be, so that advice does not erase it.

        Those are the ones that hold whatever the target does not label. Failing that, it is the only foreground where
        either dataset is black and white, as such masks are used for any class.
        """
        things = [entry for entry in self.target.entries if entry.role is Role.THING]
        open_names = [entry.name for entry in things if entry.is_open]
        if open_names:
            return open_names
        foregrounds = [entry.name for entry in things if not entry.is_ignored]
        is_black_and_white = self.source.legend.binary or self.target.legend.binary
        if is_black_and_white and len(foregrounds) == 1:
            return foregrounds
        return []

    def _hidden_classes(self) -> list[str]:
        """Name the classes of the target that the source leaves, wholly or partly, in its background."""
        trained = [entry.own for entry in self.source.entries if not entry.is_ignored]
        not_in_background = self.source.absent.union(*trained)
        # By sending labels to a class, the user says that the source does label it.
        destinations = [*self.chosen.values(), self.destinations.default]
        receiving = {label.train_id for label in destinations if label is not None}
        hidden = []
        for index, meaning in enumerate(self.target.classes):
            if index not in receiving and not meaning.own <= not_in_background:
                hidden.append(meaning.name)
        return hidden

    def _how_to_ignore(self, entry: Meaning) -> str:
        destination = self.destinations.way_to_ignore()
        if destination is None:
            option = self.destinations.option
            return f"Files of {self.target_name} cannot leave a pixel unknown: name a class for it in {option}."
        return f"To leave it unknown: {self.destinations.spelt(entry.name, destination)}."


def _introduction(label: Label, source: Legend) -> str:
    """Start a sentence about a label. It gives the value, as the error before it may count several labels."""
    stored = f"Label {label.value}"
    if label.value is None:
        stored = f"Colour {label.color}"
    return f"{stored} is {label.name!r} in {printable(source.name)}"


def _without_class_order(legend: Legend) -> list[object]:
    """Give what a legend says of its stored values, to compare with another. How it numbers its classes is left out."""
    labels = [(slug(label.name), label.value, label.color, label.means) for label in legend.labels]
    return [legend.stored, *labels]
