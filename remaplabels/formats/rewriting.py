"""Writing an output in any format, and accounting for all that its original had."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from remaplabels.errors import LabelFileError
from remaplabels.formats import sidecars
from remaplabels.formats.contents import (
    MASK_BAND,
    NO_DATA_VALUE,
    POSITION,
    Contents,
    Weight,
    common_contents,
    lies_elsewhere,
)
from remaplabels.formats.damage import blaming_the_file
from remaplabels.formats.file_types import BY_NAME, PICTURES, Format
from remaplabels.formats.labelfile import LabelFile, is_same_file
from remaplabels.formats.opening import known_format, module_of, open_labels
from remaplabels.formats.output import Output
from remaplabels.formats.staging import commit, staged
from remaplabels.text import listed


class Written(NamedTuple):
    changed: bool  # False if the same files were there already
    dropped: Contents  # what the original had, and the new file lacks


def write_file(
    path: Path,
    output: Output,
    *,
    neighbours: Mapping[str, Path] | None = None,
    in_a_job: bool = False,
    overwrite: bool = True,
    dry_run: bool = False,
) -> Written:
    """Write the output and its sidecars, and find out what they lack.

    Args:
        path: The new file, whose extension says its format.
        output: The pixels, and the original that they come from.
        neighbours: The files that are named after the original, by what follows its stem.
        in_a_job: Whether this is one of the files of a conversion. It then fails where it would lose its place or
            its meaning, and the caller must call ``staging.remove_leftovers`` at the end.
        overwrite: Whether a file that is there already may change. If not, that is a ``FileExistsError``.
        dry_run: Whether to write only to a temporary folder.
    """
    format = known_format(path)
    if format.rewrite_as:
        raise LabelFileError(f"{format.name} {format.why_not}: use {format.rewrite_as}")
    if output.class_channels and not _holds_class_channels(format, len(output.space)):
        raise LabelFileError(f"{format.name} cannot hold a channel for each class of this label: use .npy")
    axes_are_known = output.x_first is not None and format.x_first is not None
    if axes_are_known and output.x_first != format.x_first:
        output = output.reversed()

    expected = _expected_in(output)
    with staged(path, dry_run=dry_run, reuse=in_a_job and not dry_run) as written:
        key = module_of(format).write(written, output)
        dropped_sidecars = sidecars.write(written, output, neighbours or {})
        dropped = _missing_from(written, key, output.like, expected)
        dropped.update(dropped_sidecars)
        if in_a_job:
            _require_place_and_meaning(format, dropped)
        outdated = sidecars.outdated(path, replaces_place=in_a_job or output.place.on_map)
        changed = commit(written, path, outdated, overwrite=overwrite, dry_run=dry_run)
    return Written(changed=changed, dropped=dropped)


def _holds_class_channels(format: Format, dims: int) -> bool:
    """A volume has them as its fourth axis. In a picture other than TIFF, they would be colours and alpha."""
    if format.x_first:
        return dims == 3 and format.name != "MGZ"
    return format.name == "TIFF" or format.name not in PICTURES


def _require_place_and_meaning(format: Format, dropped: Contents) -> None:
    vital = {name: weight for name, weight in dropped.items() if weight is not Weight.OTHER}
    if vital:
        consequences = " and ".join(dict.fromkeys(weight.value for weight in vital.values()))
        raise LabelFileError(f"as {format.name} it would lose {listed(list(vital))}, and with that {consequences}")


def contents_of(file: LabelFile) -> Contents:
    """All that the file and its sidecars hold, except the pixels."""
    with blaming_the_file():
        return common_contents(file) | module_of(BY_NAME[file.format]).contents(file) | sidecars.contents(file)


def _expected_in(output: Output) -> Contents:
    """What the new file should hold: all of an original that it stands for, but only the place of any other."""
    expected = {}
    if output.own_place.says_something:
        expected[POSITION] = Weight.PLACE
    overwrites_like = False
    if output.like is not None:
        expected.update(contents_of(output.like))
        overwrites_like = output.replaces is not None and is_same_file(output.like.filename, output.replaces)
    if not output.is_remap and not overwrites_like:
        expected = {name: weight for name, weight in expected.items() if weight is Weight.PLACE}
    if output.no_data_became is not None:  # The pixels themselves now say where there is no data.
        expected.pop(MASK_BAND, None)
        expected.pop(NO_DATA_VALUE, None)
    return expected


def _missing_from(written: Path, key: str | None, like: LabelFile | None, expected: Contents) -> Contents:
    """Open what was written, and see what of the original is not in it."""
    if not expected:
        return {}
    new = open_labels(written, key)
    found = contents_of(new)
    if like is not None and lies_elsewhere(like, new):
        found.pop(POSITION, None)
    return {name: weight for name, weight in expected.items() if name not in found}
