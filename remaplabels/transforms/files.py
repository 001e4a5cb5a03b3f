"""Running steps on a label file, which may name its values, have a palette, and mark some pixels as no-data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from remaplabels import containers
from remaplabels.dtypes import Array
from remaplabels.engine.axes import Channels
from remaplabels.engine.passes import Fused
from remaplabels.errors import LabelError, UnknownLabelError, placed
from remaplabels.no_data import WITHOUT_CLASSES, NoDataFound, NoDataRule

if TYPE_CHECKING:
    from remaplabels.catalog.named_values import NamedValue
    from remaplabels.engine.blocks import Piece


class LabelFileLike(Protocol):
    """What the steps need of a ``LabelFile``, which explains each member. Its own layer lies above this one."""

    filename: str
    channels: bool
    palette: Array | None

    @property
    def array(self) -> Array: ...
    @property
    def grid_of(self) -> object: ...
    @property
    def marks_no_data(self) -> bool: ...
    @property
    def named_values(self) -> Sequence[NamedValue]: ...
    @property
    def validity(self) -> object: ...
    def pieces(self) -> Iterator[Piece]: ...
    def without_no_data(self, rule: NoDataRule, by_color: bool) -> tuple[Array, Array, NoDataFound | None]: ...


def run_on_file(fused: Fused, file: LabelFileLike, channels: Channels, name: str | None) -> Array:
    check_names(fused, file, name)
    by_color = reads_colors(fused, file.palette, name)
    if file.marks_no_data:
        filled, missing, found = file.without_no_data(fused.steps[0].no_data_rule(), by_color)
        if found is not None:
            if _can_stay_masked(fused, file):
                from remaplabels.engine.masked import run_masked

                return run_masked(fused, np.ma.MaskedArray(file.array, missing), channels, name)
            return run_around_no_data(fused, filled, missing, found, channels, name)
    return fused.run(containers.unwrap(file, colors=by_color), channels, name)


def _can_stay_masked(fused: Fused, file: LabelFileLike) -> bool:
    """Whether the file's mask band can be the mask of the result, as no step needs a class for the missing pixels."""
    has_mask_band = file.validity is not None
    return has_mask_band and not file.channels and all(step.only_relabels for step in fused.steps)


def check_names(fused: Fused, file: LabelFileLike, name: str | None) -> None:
    """Show a file's names to each step that is given its stored values."""
    for step, number in zip(fused.steps, fused.numbers, strict=True):
        try:
            step.check_names(file)
        except LabelError as error:
            raise placed(error, name, f"{number}{step!r}") from None
        if not step.keeps_values:
            return


def reads_colors(fused: Fused, palette: Array | None, name: str | None) -> bool:
    """Whether the first step is to be given a palette's colours in place of its indices."""
    if palette is None:
        return False
    first = fused.steps[0]
    try:
        return first.wants_colors(palette)
    except LabelError as error:
        raise placed(error, name, f"{fused.numbers[0]}{first!r}") from None


def run_around_no_data(
    fused: Fused, filled: Array, missing: Array, found: NoDataFound, channels: Channels, name: str | None
) -> Array:
    """Run the first step, write what it makes of no-data into its result, and run the other steps on that.

    ``filled`` is the label with the first step's stand-in wherever ``missing`` is true.
    """
    step = fused.steps[0]
    rule = step.no_data_rule()
    if rule.result is None:
        raise placed(_no_data_error(rule, found, missing), name, f"{fused.numbers[0]}{step!r}")
    first, rest = fused.first_and_rest
    label = first.run(filled, channels, name)
    np.copyto(label, np.array(rule.result, label.dtype), where=missing)
    return rest.run(label, channels, name)


def _no_data_error(rule: NoDataRule, found: NoDataFound, missing: Array) -> UnknownLabelError:
    from remaplabels.explain.faults import unit_for

    if rule is WITHOUT_CLASSES:
        advice = "Start with a convention's to_train(), or give the chain read_labels(path).filled(ignore_index)."
    else:
        advice = (
            "This chain has no ignore value to send it to. Use to_train(ignore_index=255), and tell the loss. "
            "For regions, use to_regions(valid_channel=True)."
        )
    return UnknownLabelError(f"{found.headline(unit_for(missing.shape))}\n{advice}")
