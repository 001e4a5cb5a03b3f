"""A dataset's label table, and the chains that follow from it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from remaplabels.catalog.files import read_legend, resolve_legend
from remaplabels.catalog.legend import Label, Legend, slug, suggest
from remaplabels.catalog.registry import find_legend
from remaplabels.dtypes import smallest
from remaplabels.errors import ConventionError
from remaplabels.transforms.arguments import classes_and_ignore
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.colors import ClassIndexToRGB, packed
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.decode import DecodeLabels, RefuseLabels
from remaplabels.transforms.regions import LabelsToRegions, RegionsToLabels
from remaplabels.transforms.values import AssertLabelRange, CastLabelDtype, RemapLabels

DROPPED = "dropped"


class Convention(Legend):
    """What a dataset's stored labels mean. Every chain is strict: a value that it does not declare is an error.

    The chains that read stored labels take ``tolerance``, and ``channel_axis``, ``order`` and ``alpha`` for colours.

    >>> get_convention("brats2021").to_train()([0, 1, 2, 4]).tolist()
    [0, 1, 2, 3]
    """

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *, name: str | None = None) -> Convention:
        """Read our JSON, a ``dataset.json``, a ``class_dict.csv``, or an ITK-SNAP, FreeSurfer or Slicer table."""
        return as_convention(read_legend(path, name))

    def to_file(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.to_json(), encoding="utf-8")

    def to_train(
        self, dtype: Any = "int64", *, ignore_index: int | None = None, unmapped: str | int = "error", **reading: Any
    ) -> Compose:
        """Stored labels to 0..n-1, and ignored ones to ``ignore_index``.

        ``unmapped`` lets undeclared values through: as ``"ignore"``, as an index, or as the ``"nearest"`` colour.
        A file's no-data is ignored too, if the convention or these arguments have an ignore value.
        """
        ignore = self._ignore(ignore_index)
        ignores = self.ignore_index is not None or ignore_index is not None or unmapped == "ignore"
        decode = self._decode(
            lambda label: ignore if label.train_id is None else label.train_id,
            unmapped=ignore if unmapped == "ignore" else unmapped,
            no_data=ignore if ignores else None,
            **reading,
        )
        cast = CastLabelDtype(dtype)
        if self.ignore_index is not None or unmapped == "ignore":
            cast(ignore)  # an ignore value that the dtype cannot hold is a mistake in the arguments
        return Compose([decode, cast])

    def from_train(self, *, ignore_index: int | None = None) -> Compose:
        """Class indices back to stored labels. A class of several labels gets the one that is declared for it."""
        targets = {}
        for index, name in enumerate(self.class_names):
            if (label := self.written_for(index)) is None:
                raise ConventionError(f"{self.name} has several labels for {name!r}: name the one to write in 'back'")
            targets[index] = label
        ignore = None
        if void := self.written_for(None):
            targets[ignore := self._ignore(ignore_index)] = void
        return Compose([AssertLabelRange(self.num_classes, ignore_index=ignore), *self._encode(targets)])

    def to(self, other: str | Legend, *, missing: Any = None, **reading: Any) -> Compose:
        """Stored labels to those of another convention, matched by meaning.

        A class with no counterpart is an error when it occurs, unless ``missing`` says where it goes: a label of
        the other convention, by name or value, or ``"ignore"``; or a dict from class names to those.
        """
        target = as_convention(other)
        chosen = {self._label(name).name: to for name, to in missing.items()} if isinstance(missing, Mapping) else {}
        rest = None if missing is None or isinstance(missing, Mapping) else target._destination(missing)
        targets, reasons = {}, {}
        for label in self.labels:
            to = target._destination(chosen[label.name]) if label.name in chosen else target._counterpart(label) or rest
            if to is None:
                example = "background" if target.named("background") else "ignore"
                fix = f"missing={{{label.name!r}: {example!r}}}, or --missing {label.name}:{example}"
                reasons[self._code(label)] = f"It is {label.name!r} in {self.name}. Say where it goes, as in {fix}."
            else:
                targets[self._code(label)] = to
        refusal = [RefuseLabels(f"has no counterpart in {target.name}", reasons)] if reasons else []
        no_data = None
        if void := target.written_for(None):
            no_data = max(map(self._code, self.labels)) + 1
            targets[no_data] = void
        return Compose([self._decode(self._code, no_data=no_data, **reading), *refusal, *target._encode(targets)])

    def to_regions(
        self, dtype: Any = "uint8", *, axis: int | None = None, valid_channel: bool = False, **reading: Any
    ) -> Compose:
        """Stored labels to one channel for each of ``region_names``."""
        ignore = max(self.by_value, default=0) + 1
        decode = self._decode(
            lambda label: ignore if label.train_id is None else self._code(label),
            no_data=ignore if valid_channel else None,
            **reading,
        )
        options: Any = {"axis": axis, "dtype": dtype, "valid_channel": valid_channel}
        ignored = ignore if self.ignore_index is not None or valid_channel else None
        return Compose([decode, LabelsToRegions(self._regions(), ignore_index=ignored, **options)])

    def from_regions(
        self, *, axis: int = 0, threshold: float | None = None, values: Mapping[str, int] | None = None
    ) -> Compose:
        """Channels in the order of ``region_names`` back to stored labels. See ``RegionsToLabels``."""
        background = self.named("background")
        options: Any = {"axis": axis, "threshold": threshold, "background": (background and background.value) or 0}
        return Compose([RegionsToLabels(self._regions(), values={**self.region_values, **(values or {})}, **options)])

    def shared_with(self, other: str | Legend) -> list[str]:
        """The names of the classes that another convention also has, which ``keep`` accepts on both.

        >>> get_convention("lits").shared_with("btcv")
        ['background', 'liver']
        """
        target, shared = as_convention(other), []
        for label in filter(None, map(self.written_for, range(self.num_classes))):
            match = target._counterpart(label)
            if match and match.train_id is not None and self._counterpart(match) == label:
                shared.append(label.name if target.named(label.name) else label.means or label.name)
        return shared

    def keep(self, *names: str | Iterable[str], rest: str | None = None) -> Convention:
        """Only these classes, numbered in this order after any background.

        The ``rest`` become ``"background"`` where there is one, or ``"ignore"``.

        >>> get_convention("btcv").keep("liver", "spleen").class_names
        ('background', 'liver', 'spleen')
        """
        kept = [self._class(name) for item in names for name in ([item] if isinstance(item, str) else item)]
        background = [i for i, name in enumerate(self.class_names) if slug(name) == "background"]
        if not kept or rest not in (None, "ignore", *["background"] * len(background)):
            raise ConventionError('name the classes to keep; rest may be "ignore", or "background" if there is one')
        groups = {self.class_names[index]: [index] for index in background + kept}
        if background and rest != "ignore":
            groups[self.class_names[background[0]]] += sorted(set(range(self.num_classes)) - {*background, *kept})
        return self._regrouped(groups, "keep")

    def merge(self, groups: Mapping[str, Iterable[str]]) -> Convention:
        """Join classes under new names, and close the gaps. Each is written back as the first of its members.

        >>> get_convention("kits23").merge({"mass": ["kidney_tumor", "kidney_cyst"]}).class_names
        ('background', 'kidney', 'mass')
        """
        joined = {name: [self._class(m) for m in ([ms] if isinstance(ms, str) else ms)] for name, ms in groups.items()}
        owners = {index: name for name, members in joined.items() for index in members}
        if len(owners) != sum(map(len, joined.values())) or not all(joined.values()):
            raise ConventionError("each group needs a class, and no class may be in two")
        result: dict[str, list[int]] = {}
        for index, name in enumerate(self.class_names):
            name = owners.get(index, name)
            result.setdefault(name, list(joined.get(name, []))).extend([index] * (index not in owners))
        return self._regrouped(result, "merge")

    def _repr_html_(self) -> str:
        from remaplabels.catalog import display

        return display.as_html(self)

    def _ignore(self, ignore_index: int | None) -> int:
        ignore = classes_and_ignore(self.num_classes, ignore_index)[1]
        return self.default_ignore if ignore is None else ignore

    def _regions(self) -> Mapping[str, tuple[int, ...]]:
        if not self.regions:
            raise ConventionError(f"{self.name} declares no regions: use LabelsToRegions with your own")
        return self.regions

    def _code(self, label: Label) -> int:
        """A number for a label between two steps: its value, or its colour packed."""
        return packed(label.color or (0, 0, 0)) if label.value is None else label.value

    def _decode(self, target: Callable[[Label], int], **options: Any) -> DecodeLabels:
        return DecodeLabels(
            self.name,
            values={value: target(label) for value, label in self.by_value.items()},
            colors={f"#{bytes(x.color).hex()}": target(x) for x in self.labels if x.color and self.has_colors},
            num_classes=self.num_classes,
            stored=self.stored,
            bits=self.bits,
            binary=self.binary,
            **options,
        )

    def _encode(self, targets: Mapping[int, Label]) -> list[LabelTransform]:
        if self.stored == "rgb":
            return [ClassIndexToRGB({code: label.color for code, label in targets.items()})]
        values = {code: self._code(label) for code, label in targets.items()}
        dtype = smallest(min(0, *values.values(), *self.by_value), max(*values.values(), *self.by_value))
        return [RemapLabels(values, unmapped="error"), CastLabelDtype(dtype)]

    def _label(self, name: str) -> Label:
        if label := self.named(name) or self.meaning(name):
            return label
        raise ConventionError(f"{self.name} has no class {name!r}. {suggest(name, (x.name for x in self.labels))}")

    def _class(self, name: str) -> int:
        names = [slug(known) for known in self.class_names]
        if names.count(slug(name)) > 1:
            raise ConventionError(f"{self.name} has several classes named {name!r}: rename them in its table")
        index = names.index(slug(name)) if slug(name) in names else self._label(name).train_id
        if index is None or (slug(name) not in names and len(self._members[index]) > 1):
            raise ConventionError(f"{name!r} is no class of its own in {self.name}. {suggest(name, self.class_names)}")
        return index

    def _counterpart(self, label: Label) -> Label | None:
        meaning = label.means or slug(label.name)
        found = self.named(label.name) or self.named(meaning) or self.meaning(meaning)
        return found or (self.written_for(None) if label.train_id is None else None)

    def _destination(self, to: str | int) -> Label:
        if to == "ignore" and (void := self.written_for(None)):
            return void
        if isinstance(to, str) and to != "ignore":
            return self._label(to)
        if self.stored == "rgb":
            raise ConventionError(f"{self.name} stores colours and has no label {to!r}: name one of its classes")
        return Label("ignore", self.default_ignore) if to == "ignore" else Label(str(to), int(to))

    def _regrouped(self, groups: Mapping[str, list[int]], how: str) -> Convention:
        """A convention whose classes are these groups of this one's."""
        labels = []
        for train_id, (name, members) in enumerate(groups.items()):
            written = self.written_for(members[0])
            means = written.means if written and written.name == name else None  # a merged class means neither part
            rows = sorted((x for index in members for x in self._members[index]), key=lambda x: x is not written)
            labels += [replace(x, name=name, train_id=train_id, means=means) for x in rows]
        grouped = {index for members in groups.values() for index in members}
        labels += [
            x if x.train_id is None else replace(x, name=DROPPED, train_id=None, means=None)
            for x in self.labels
            if x.train_id not in grouped
        ]
        void = self.written_for(None)
        cleared: Any = {"aliases": (), "classes": (), "orders": {}, "regions": {}, "region_values": {}}
        return replace(
            self, name=f"{self.name}.{how}", labels=tuple(labels), back=(void.name,) if void else (), **cleared
        )


def get_convention(name: str, *, order: str | None = None) -> Convention:
    """A convention by name, in any letter case. A rival class order is ``order=`` or follows a colon in the name."""
    legend = find_legend(name)
    return as_convention(legend.in_order(order) if order else legend)


def as_convention(given: str | os.PathLike[str] | Legend) -> Convention:
    """From a convention, its name, or the path of its table."""
    legend = given if isinstance(given, Legend) else resolve_legend(given)
    if isinstance(legend, Convention):
        return legend
    return Convention(**{f.name: getattr(legend, f.name) for f in dataclasses.fields(legend)})
