"""What labels are expected to be, and judging one label by it. Files and a dataset's samples share this."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.catalog.legend import Label
from remaplabels.conventions import Convention, as_convention
from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.engine.census import Census, matches, tally
from remaplabels.explain import causes
from remaplabels.explain.faults import Fault, shown, snapped, spatial_dims, trace, unit_for
from remaplabels.formats.labelfile import LabelFile
from remaplabels.jobs.report import ERROR, WARNING, Finding
from remaplabels.no_data import WITHOUT_CLASSES, NoDataRule, rule_for_indices
from remaplabels.transforms.arguments import classes_and_ignore, optional_whole
from remaplabels.transforms.channels import SqueezeLabelChannel
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.values import AssertLabelRange

MOST_VALUES = 4096  # that are remembered of one label
Pieces = Callable[[], Iterable[Piece]]


@dataclass(slots=True)
class Summary:
    """What the checks across labels need of one. It stays small, as there may be a million."""

    name: str
    findings: list[Finding] = field(default_factory=list)
    values: tuple[Any, ...] | None = None  # None if they are too many, or it is no sound label
    counts: tuple[int, ...] = ()
    classes: tuple[int | None, ...] = ()  # of each value, where that is known; None if it is not declared
    distinct: int = 0
    no_data_pixels: int = 0  # which are among none of the values
    step_share: float | None = None
    dims: int = 0
    traits: tuple[Any, ...] = ()  # what should be alike in all: see across.TRAITS
    colors: tuple[tuple[int, bytes], ...] = ()  # of the palette entries in use
    names: tuple[tuple[int, str], ...] = ()
    grid: Any = None

    def add(self, severity: str, kind: str, detail: str, advice: str = "") -> None:
        self.findings.append(Finding(self.name, severity, kind, detail, advice))


class Expectation:
    """A convention's stored labels, a class count, or just whole numbers."""

    def __init__(self, convention: Any, num_classes: int | None, ignore_index: int | None) -> None:
        if convention is not None and num_classes is not None:
            raise ValueError("give a convention or a class count, not both")
        self.convention = given = None if convention is None else as_convention(convention)
        self.source = str(getattr(convention, "name", convention) if convention is given else convention)  # as typed
        self.ignore = optional_whole(ignore_index, "ignore_index")
        self.class_names: tuple[str, ...] = ()
        self.num_classes = None if num_classes is None else classes_and_ignore(num_classes, None)[0]
        if given is not None:
            self.num_classes, self.class_names = given.num_classes, given.class_names
            if self.ignore is not None and given.ignore_index is None and not given.has_colors:
                if label := given.by_value.get(self.ignore):
                    raise ValueError(f"{self.ignore} is {label.name!r} in {given.name}, and cannot be ignored")
                self.convention = replace(given, labels=(*given.labels, Label("ignore", self.ignore)), orders={})
            self.ignore = given.default_ignore
        self._chains: dict[bool, Compose] = {}
        self._known: dict[Any, int] = {}

    @property
    def strict(self) -> bool:
        return self.num_classes is not None

    def chain(self, channels: bool) -> Compose:
        """For flat pixels, with any channels last."""
        if channels not in self._chains:
            steps: list[Any] = []
            if self.convention is not None:
                steps = [self.convention.to_train(channel_axis=-1 if channels else None).steps[0]]
            elif self.num_classes is not None:
                outside = self.ignore is not None and not 0 <= self.ignore < self.num_classes
                steps = [AssertLabelRange(self.num_classes, ignore_index=self.ignore if outside else None)]
            self._chains[channels] = Compose(steps or [SqueezeLabelChannel()])  # which only rounds flat pixels
        return self._chains[channels]

    @cached_property
    def no_data(self) -> NoDataRule:
        if self.convention is not None:
            rule: NoDataRule = self.chain(False).steps[0].no_data_rule()
            return rule
        if self.num_classes is not None:
            return rule_for_indices(self.num_classes, self.ignore)
        return WITHOUT_CLASSES

    def judge(self, summary: Summary, census: Census, pieces: Pieces, space: Shape) -> None:
        """Add to ``summary`` what one label's pixels show."""
        channels = census.values.ndim == 2
        summary.dims, summary.distinct = spatial_dims(space), len(census.values)
        stored = self.convention.stored if self.convention else "index"
        extra = channels and stored == "index"
        if (extra or not self.strict or takes_photos(self.convention)) and causes.looks_like_scan(census):
            summary.findings.append(scan_finding(summary.name, census))
            return
        if not self.strict and causes.is_smeared_binary(census):
            summary.add(WARNING, "noise", f"it has {len(census.values):,} grey levels", causes.SMEARED.text)
        if stored == "rgb" and not channels:
            summary.add(ERROR, "channels", "it has one channel, not colours", "It may have been converted already.")
        elif not extra:
            self._judge_values(summary, census, pieces, space)
        elif grey := self._extra_channels(summary, census, (*space, census.values.shape[1])):
            self._judge_values(summary, grey, lambda: first_channel(pieces()), space)

    def _judge_values(self, summary: Summary, census: Census, pieces: Pieces, space: Shape) -> None:
        result = self._classes(census, summary.dims)
        if isinstance(result, Fault):
            summary.findings.append(as_finding(summary.name, result, pieces, space))
            if result.cause.kind in ("scan", "noise") or result.noun == "value":
                return
            fine = ~matches(census.values, result.bad)  # the other values still count towards their classes
            rest = self._classes(Census(census.values[fine], census.counts[fine]), 0) if fine.any() else []
            others = iter([] if isinstance(rest, Fault) else rest)
            result = [next(others, None) if known else None for known in fine]
        elif self.ignore is not None and set(result) == {self.ignore}:
            summary.add(WARNING, "all_ignored", "every pixel is ignored", "A batch of such masks has a loss of NaN.")
        if len(result) <= MOST_VALUES:
            _keep_values(summary, census)
            summary.classes = tuple(result)
        if census.values.ndim == 1 and len(space) > 1 and census.shows_steps:
            summary.step_share = census.step_share

    def _classes(self, census: Census, dims: int) -> Fault | list[Any]:
        """The class of each value. Most files hold only values that an earlier one had."""
        few = census.values.ndim == 1 and len(census.values) <= 256
        if few and all(value in self._known for value in census.values.tolist()):
            return [self._known[value] for value in census.values.tolist()]
        result = follow(self.chain(census.values.ndim == 2), census, dims)
        if isinstance(result, Fault):
            return result
        if few and len(self._known) < MOST_VALUES:
            self._known.update(zip(census.values.tolist(), result.tolist(), strict=True))
        return list(result.tolist())

    def _extra_channels(self, summary: Summary, census: Census, shape: Shape) -> Census | None:
        """Report channels where one is expected. If they agree, return the census of one."""
        pixels = census.values
        agree = bool((pixels[:, :3] == pixels[:, :1]).all()) and len(np.unique(pixels[:, 3:], axis=0)) <= 1
        if agree:
            detail, advice = "are equal", "A loss wants one: put SqueezeLabelChannel() first, or convert the files."
            summary.add(
                ERROR if self.strict else WARNING, "channels", f"the channels of shape {shape} {detail}", advice
            )
            values, counts = tally(pixels[:, 0], census.counts)
            return replace(census, values=values, counts=counts)
        if self.strict:
            advice = "Decode colours with RGBToClassIndex, or name a convention or class_dict.csv that has them."
            summary.add(ERROR, "channels", f"shape {shape} has colours, such as {shown(pixels[-1])}", advice)
        elif len(pixels) <= MOST_VALUES:
            _keep_values(summary, census)
        return None


def first_channel(pieces: Iterable[Piece]) -> Iterable[Piece]:
    return ((start, piece[..., 0]) for start, piece in pieces)


def takes_photos(convention: Convention | None) -> bool:
    """Whether it declares so many inexact values that an image would pass."""
    return bool(convention and (convention.jpeg or (convention.bits and convention.has_colors)))


def scan_finding(name: str, census: Census) -> Finding:
    return Finding(
        name, ERROR, "scan", f"it has {len(census.values):,} values, which change from pixel to pixel", causes.SCAN.text
    )


def _keep_values(summary: Summary, census: Census) -> None:
    values = np.rint(census.values).astype(np.int64) if census.values.dtype.kind == "f" else census.values
    summary.values = tuple(values.tolist() if values.ndim == 1 else map(tuple, values[:, :3].tolist()))
    summary.counts = tuple(census.counts.tolist())


def follow(chain: Compose, census: Census, dims: int) -> Fault | Array:
    """What a chain of one pass makes of a census's values."""
    first, *rest = chain.parts(census.values.dtype, (2, *census.values.shape[1:]))
    return trace([snapped(first, census.values) if first.snaps else first, *rest], census, dims)


def as_finding(name: str, fault: Fault, pieces: Pieces, space: Shape) -> Finding:
    unit = unit_for(space)
    detail = "; ".join(filter(None, [fault.headline(fault.position(pieces()), unit), fault.others(unit)]))
    bad = None if fault.cause.kind == "scan" else fault.bad[:MOST_VALUES]
    return Finding(name, ERROR, fault.cause.kind, detail, fault.cause.text, bad=bad)


def reads_colors(chain: Compose, file: LabelFile) -> bool:
    """Whether a chain reads the file by its palette's colours, and not by its indices."""
    return file.palette is not None and bool(chain.steps[0].wants_colors(file.palette))
