"""What labels are held to: a convention's stored labels, a class count, a conversion, or only being whole numbers."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import Label, Legend
from remaplabels.catalog.name_comparison import NameFinder
from remaplabels.conventions import Convention, as_convention
from remaplabels.explain.options import IN_CHECK, Options
from remaplabels.inspection.lookup import Lookup
from remaplabels.inspection.record import Variant
from remaplabels.no_data import WITHOUT_CLASSES, NoDataRule, Pixel, rule_for_indices
from remaplabels.text import listed
from remaplabels.transforms.arguments import classes_and_ignore, optional_whole
from remaplabels.transforms.channels import SqueezeLabelChannel
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.values import AssertLabelRange

GivenConvention = str | os.PathLike[str] | Legend


class Terms(NamedTuple):
    """What the user told ``check`` to expect."""

    convention: GivenConvention | None
    num_classes: int | None
    ignore_index: int | None


@dataclass(frozen=True, eq=False)
class Expectation:
    """What a command holds each label to, and what it lets pass."""

    lookup: Lookup  # accepts or rejects each value, and gives its result
    say: Options  # how advice is spelt for whoever reads it
    strict: bool = True  # if not, labels are only described, and most faults are warnings
    convention: Convention | None = None  # whose stored labels they are
    made_by: Convention | None = None  # whose class indices they are
    num_classes: int | None = None
    ignore: int | None = None  # the class index of ignored pixels
    given_ignore: int | None = None  # the stored value that the user said marks them
    no_data: NoDataRule = WITHOUT_CLASSES
    ignores_no_data: bool = False  # whether a file's no-data becomes the ignore value, and so is no error
    takes_lossy: bool = False  # whether a label may be stored as JPEG
    takes_equal_channels: bool = False  # whether a grey mask may be stored with the channels of a picture
    takes_any_value: bool = False  # whether ``lookup`` would let a scan pass, so that one must be looked for
    lenient: Lookup | None = None  # for the labels that ``lookup`` rejects, if the user asked to let them through
    variants: Mapping[Variant, Expectation] = field(default_factory=dict)  # in place of this one, for some labels
    mapping: Mapping[int, int] | None = None  # if ``lookup`` is a plain mapping of the stored values
    passed: dict[object, Pixel] = field(default_factory=dict, init=False)  # the results of the values seen so far

    @property
    def table(self) -> Convention | None:
        """The convention that names the classes, whether the labels are its stored values or its class indices."""
        if self.convention is not None:
            return self.convention
        return self.made_by

    @property
    def class_names(self) -> tuple[str, ...]:
        if self.table is None:
            return ()
        return self.table.class_names

    @property
    def usual_patterns(self) -> Sequence[str]:
        """How the convention's label files are named."""
        if self.convention is None:
            return ()
        return self.convention.patterns

    def named(self, indices: Sequence[int]) -> str:
        """Some classes, for a message."""
        if not self.class_names:
            return listed(indices)
        return listed([f"{index} ({self.class_names[index]})" for index in indices])

    @cached_property
    def finder(self) -> NameFinder | None:
        """What finds the convention's label for a name that a file gives."""
        if self.convention is None:
            return None
        return NameFinder(self.convention)

    @property
    def reads_colors(self) -> bool:
        return self.convention is not None and self.convention.has_colors


def expect(convention: GivenConvention | None, num_classes: int | None, ignore_index: int | None) -> Expectation:
    """The expectation that follows from what the user gave ``check``."""
    if convention is not None and num_classes is not None:
        raise ValueError("give a convention or a class count, not both")
    ignore = optional_whole(ignore_index, "ignore_index")
    if convention is not None:
        return _of_stored_labels(as_convention(convention), ignore)
    if num_classes is not None:
        return of_indices(num_classes, ignore)
    only_rounds = Lookup.of_one_channel(Compose([SqueezeLabelChannel()]))
    return Expectation(only_rounds, IN_CHECK, strict=False, ignore=ignore, given_ignore=ignore, takes_any_value=True)


def of_indices(num_classes: int, ignore: int | None) -> Expectation:
    """Expect class indices. The ignore value may also be one of them, as it may for a loss."""
    count, _ = classes_and_ignore(num_classes, None)
    if ignore is not None and 0 <= ignore < count:
        in_range = AssertLabelRange(count)
    else:
        in_range = AssertLabelRange(count, ignore_index=ignore)
    return Expectation(
        Lookup.of_one_channel(Compose([in_range])),
        IN_CHECK,
        num_classes=count,
        ignore=ignore,
        given_ignore=ignore,
        no_data=rule_for_indices(count, ignore),
    )


def with_ignored_value(convention: Convention, value: int | None) -> Convention:
    """The convention, with one more stored label that is ignored. A value that it declares keeps its meaning."""
    if value is None or convention.has_colors or value in convention.by_value:
        return convention
    return replace(convention, labels=(*convention.labels, Label("ignore", value)), orders={})


def of_table(convention: Convention, lookup: Lookup, given_ignore: int | None) -> Expectation:
    """Expect a convention's stored labels, which the first step of ``lookup`` reads."""
    reads_channels_as_on_or_off = bool(convention.bits) and convention.has_colors
    no_data = lookup.plain.steps[0].no_data_rule()
    return Expectation(
        lookup,
        IN_CHECK,
        convention=convention,
        num_classes=convention.num_classes,
        ignore=convention.default_ignore,
        given_ignore=given_ignore,
        no_data=no_data,
        ignores_no_data=no_data.result is not None,
        takes_lossy=convention.jpeg,
        takes_equal_channels=convention.stored != "index" or convention.binary,
        takes_any_value=convention.jpeg or reads_channels_as_on_or_off,
    )


def _of_stored_labels(convention: Convention, ignore: int | None) -> Expectation:
    if ignore is not None and ignore in convention.by_value:
        label = convention.by_value[ignore]
        if label.train_id is not None:
            raise ValueError(f"{ignore} is {label.name!r} in {convention.name}, and cannot be ignored")
    convention = with_ignored_value(convention, ignore)
    # The first step of to_train gives the classes. The cast after it is of no use to a check.
    plain = Compose(convention.to_train().steps[:1])
    if convention.stored == "index":
        return of_table(convention, Lookup.of_one_channel(plain), ignore)
    with_channels = Compose(convention.to_train(channel_axis=-1).steps[:1])
    return of_table(convention, Lookup(plain, with_channels), ignore)
