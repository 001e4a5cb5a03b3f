"""The steps that a convention's chains are made of."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np

from remaplabels.caching import cached_property
from remaplabels.catalog.name_comparison import Disagreement, by_palette_index, compare_names, name_key, named_by_path
from remaplabels.catalog.named_values import NamedValue
from remaplabels.dtypes import Array, smallest, widened
from remaplabels.engine import axes
from remaplabels.engine.census import take_census
from remaplabels.engine.plan import Merge, Plan, Rule
from remaplabels.engine.table import REJECT
from remaplabels.errors import LabelError, UnknownLabelError
from remaplabels.no_data import NoDataRule
from remaplabels.text import listed, printable
from remaplabels.transforms.arguments import choice, choice_or_label, optional_whole, whole, whole_mapping
from remaplabels.transforms.base import LabelTransform
from remaplabels.transforms.channels import squeezed
from remaplabels.transforms.colors import RGBToClassIndex, as_rgb, packed
from remaplabels.transforms.files import LabelFileLike
from remaplabels.transforms.values import result_range

NO_CHANNELS = "none"
MID_GREY = 3 * 127  # as the sum of red, green and blue
MOST_CONTRADICTIONS_SHOWN = 3  # after the first


@dataclass(frozen=True, eq=False, repr=False)
class DecodeLabels(LabelTransform):
    """Strictly map what a convention stores. It holds the whole table, so a saved pipeline needs no registry.

    Args:
        convention: Its name, for errors.
        values: The result for each stored value.
        colors: The result for each ``#rrggbb``.
        num_classes: How many classes it has, for errors.
        stored: How its files hold a class, as in its table.
        bits: The bits of a value or a channel that count, as in its table.
        binary: Whether it has only a foreground and a background.
        no_data: What a file's no-data becomes, if anything.
        names: The names that each value answers to, with which a file's own are compared.
        unmapped: What becomes of an undeclared value: ``"error"``, the ``"nearest"`` colour, or a result to give it.
        channel_axis: Where the label keeps its channels, or ``"none"``, if its shape does not tell.
        order: The order of a colour's channels.
        alpha: A fourth channel must be opaque, unless this is ``"ignore"``.
    """

    convention: str
    _: KW_ONLY
    values: Mapping[int, int] = field(repr=False)
    colors: Mapping[str, int] = field(default_factory=dict, repr=False)
    num_classes: int | None = field(default=None, repr=False)
    stored: str = field(default="index", repr=False)
    bits: int | None = field(default=None, repr=False)
    binary: bool = field(default=False, repr=False)
    no_data: int | None = field(default=None, repr=False)
    names: Mapping[int, Sequence[str]] = field(default_factory=dict, repr=False)
    unmapped: Literal["error", "nearest"] | int = "error"
    channel_axis: int | Literal["none"] | None = None
    order: Literal["rgb", "bgr"] = "rgb"
    alpha: Literal["error", "ignore"] = "error"
    reads_shape: ClassVar[bool] = True

    def check_arguments(self) -> dict[str, object]:
        unmapped_words = ["error"]
        if self.colors and not self.bits:
            unmapped_words.append("nearest")
        orders = ["rgb"]
        if self.stored != "red":
            orders.append("bgr")
        return {
            "values": whole_mapping(self.values),
            "names": {whole(value, "a key"): list(names) for value, names in self.names.items()},
            "unmapped": choice_or_label(self.unmapped, "unmapped", *unmapped_words),
            "channel_axis": self._checked_axis(),
            "order": choice(self.order, "order", *orders),
            "alpha": choice(self.alpha, "alpha", "error", "ignore"),
        }

    def _checked_axis(self) -> int | str | None:
        if self.channel_axis != NO_CHANNELS:
            return optional_whole(self.channel_axis, "channel_axis")
        if self.stored == "rgb":
            raise ValueError(f'{self.convention} stores colours, so channel_axis cannot be "none"')
        return self.channel_axis

    def wants_colors(self, palette: Array) -> bool:
        if self.binary and _starts_with_the_brighter(palette):
            raise LabelError(
                f"index 0 is the brighter colour, {tuple(palette[0].tolist())}, of a two-class palette image\n"
                'Its indices may be inverted. If white is the foreground, pass image.convert("L").'
            )
        return self.stored == "rgb"

    def check_names(self, file: LabelFileLike) -> None:
        named = self._named_values(file)
        if not named:
            return
        declared = self.names
        if self.stored == "rgb":
            declared = by_palette_index(self.names, file.palette)
        found = [disagreement for disagreement in compare_names(named, declared) if disagreement.contradicts]
        if not found:
            return

        first, *others = map(self._contradiction, found)
        also = ""
        if others:
            also = f"also {listed(others, MOST_CONTRADICTIONS_SHOWN)}"
        if any(disagreement.belongs_at is None for disagreement in found):
            fix = "Check the convention. If it has other words for the same classes, give the chain np.asarray(file)."
        else:
            fix = "To go by the names, read the file with read_labels(path, by_name=convention)."
        raise LabelError(f"{first}\n{also}\n{fix}")

    def _named_values(self, file: LabelFileLike) -> Sequence[NamedValue]:
        """The names that a file gives its values. One that is called after a class names its foreground by that."""
        named = file.named_values
        if named or self.binary or file.channels or file.grid_of is not None:
            return named
        return named_by_path(file.filename, self._name_keys.__contains__, lambda: take_census(file.pieces()).values)

    @cached_property
    def _name_keys(self) -> set[str]:
        keys: set[str] = set()
        for names in self.names.values():
            keys.update(map(name_key, names))
        return keys

    def _contradiction(self, found: Disagreement) -> str:
        value, name, _ = found.named
        if found.declared is None:
            declared = "not declared"
        else:
            declared = repr(found.declared)
        if found.belongs_at is not None:
            declared += f", and {name!r} is {found.belongs_at}"
        return printable(f"label {value} is named {name!r} (by {self.convention} it is {declared})")

    def no_data_rule(self) -> NoDataRule:
        colors = [as_rgb(color) for color in self.colors]
        values: list[int] = []
        if self.stored != "rgb":
            values = list(self.values)
        stand_in = min(values, key=abs, default=0)
        stand_in_color = next(iter(colors), None)
        return NoDataRule({*values, *colors}, stand_in, self.no_data, stand_in_color, binary=self.binary)

    def is_class(self, result: float) -> bool:
        return result != self.no_data and result in (*self.values.values(), *self.colors.values(), self.unmapped)

    def extend(self, plan: Plan) -> Plan:
        plan = self._look_up(plan)
        if self.no_data is None:
            return plan
        return replace(plan, dtype=widened(plan.dtype, self.no_data, self.no_data))

    def _look_up(self, plan: Plan) -> Plan:
        fix = 'Check the dataset and its edition. To train without such pixels, use to_train(unmapped="ignore").'
        verdict = f"is not declared by {printable(self.convention)}"
        rule = Rule(UnknownLabelError, verdict, fix, self.num_classes, self.convention)
        axis = self._channel_axis(plan)
        if self.stored == "rgb" or (self.stored == "index_or_rgb" and axis is not None):
            return self._from_colors(plan, axis, rule)
        if self.stored == "red" and axis is not None:
            plan = plan.merged(Merge(axis, 1))
        else:
            plan = squeezed(plan, axis, self.alpha, for_host=True)
        dtype = smallest(*result_range(self.values, self.unmapped))
        return replace(plan, bits=self.bits).remap(self.values, self.unmapped, dtype, rule)

    def _channel_axis(self, plan: Plan) -> int | None:
        """Where the label has channels that this convention reads as one value."""
        if isinstance(self.channel_axis, str):  # "none"
            return None
        if self.stored == "rgb":
            return self.channel_axis
        if self.stored == "red":
            if len(plan.source_shape) <= 2 or plan.channels == NO_CHANNELS:
                return None
            return axes.color_axis(plan.source_shape, plan.channels, self.channel_axis)
        if self.stored == "index" and not self.binary:
            return None
        return axes.grey_axis(plan.source_shape, plan.channels, self.channel_axis, single=self.stored == "grey")

    def _from_colors(self, plan: Plan, axis: int | None, rule: Rule) -> Plan:
        reading = RGBToClassIndex(
            self.colors, unknown=self.unmapped, channel_axis=axis, order=self.order, alpha=self.alpha
        )
        plan = reading.extend(plan)
        plan = replace(plan, rule=replace(rule, colors=plan.rule.colors))
        if self.bits is None:
            return plan
        assert plan.rule.colors is not None
        bits = packed((self.bits,) * 3)
        mapping = {packed(color) & bits: index for color, index in plan.rule.colors.items()}
        return replace(plan, bits=bits).remap(mapping, self.unmapped, plan.dtype)


def _starts_with_the_brighter(palette: Array) -> bool:
    """Whether index 0 is brighter than index 1 or, in a palette of one colour, than mid grey."""
    brightness: list[int] = palette[:2, :3].sum(axis=1, dtype=np.int64).tolist()
    if not brightness:
        return False
    if len(brightness) == 1:
        return brightness[0] > MID_GREY
    return brightness[0] > brightness[1]


@dataclass(frozen=True, eq=False, repr=False)
class RefuseLabels(LabelTransform):
    """Raise for classes that have nowhere to go. ``reasons`` has a sentence for each of their values."""

    verdict: str
    reasons: Mapping[int, str] = field(repr=False)

    def check_arguments(self) -> dict[str, object]:
        return {"reasons": {int(value): reason for value, reason in self.reasons.items()}}

    def extend(self, plan: Plan) -> Plan:
        table = plan.table.with_mapping(dict.fromkeys(self.reasons, 0), REJECT)
        return plan.require(table, Rule(UnknownLabelError, self.verdict, reasons=self.reasons))
