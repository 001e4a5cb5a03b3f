"""Writing an output in any format, and accounting for all that its original had."""

from __future__ import annotations

import os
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
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.opening import known_format, module_of, open_labels
from remaplabels.formats.output import Output
from remaplabels.formats.staging import commit, staged
from remaplabels.text import listed


class Written(NamedTuple):
    changed: bool  # False if the same files were there already
    dropped: Contents


def write_file(
    path: Path,
    output: Output,
    *,
    neighbours: Mapping[str, Path] | None = None,
    in_a_job: bool = False,
    overwrite: bool = True,
    dry_run: bool = False,
) -> Written:
    """``neighbours`` are the files that are named after the original, by what follows its stem.

    ``in_a_job``, a file fails where it would lose its place or meaning, and the caller removes the leftovers.
    """
    format = known_format(path)
    if format.rewrite_as:
        raise LabelFileError(f"{format.name} {format.why_not}: use {format.rewrite_as}")
    if output.class_channels and not _holds_class_channels(format, len(output.space)):
        raise LabelFileError(f"{format.name} cannot hold a channel for each class of this label: use .npy")
    if None not in (output.x_first, format.x_first) and output.x_first != format.x_first:
        output = output.reversed()

    expected = _expected_in(output)
    with staged(path, dry_run, reuse=in_a_job and not dry_run) as written:
        module_of(format).write(written, output)
        dropped = sidecars.write(written, output, neighbours or {})
        dropped = _missing_from(written, output, expected) | dropped
        vital = {name: weight for name, weight in dropped.items() if weight is not Weight.OTHER}
        if vital and in_a_job:
            matters = " and ".join(dict.fromkeys(weight.value for weight in vital.values()))
            raise LabelFileError(f"as {format.name} it would lose {listed(list(vital))}, and with that {matters}")
        outdated = sidecars.outdated(path, replaces_place=in_a_job or output.place.on_map)
        return Written(commit(written, path, outdated, overwrite, dry_run), dropped)


def _holds_class_channels(format: Format, dims: int) -> bool:
    """A volume has them as its fourth axis. In a picture other than TIFF, they would be colours and alpha."""
    if format.x_first:
        return dims == 3 and format.name != "MGZ"
    return format.name == "TIFF" or format.name not in PICTURES


def contents_of(file: LabelFile) -> Contents:
    with blaming_the_file():
        return common_contents(file) | module_of(BY_NAME[file.format]).contents(file) | sidecars.contents(file)


def _expected_in(output: Output) -> Contents:
    like = output.like
    expected = {POSITION: Weight.PLACE} if output.own_place.says_something else {}
    if like is not None:
        expected |= contents_of(like)
    overwrites_like = like is not None and output.replaces is not None and _same_file(like.filename, output.replaces)
    if not output.is_remap and not overwrites_like:
        expected = {name: weight for name, weight in expected.items() if weight is Weight.PLACE}
    if output.no_data_became is not None:  # its pixels say it now
        expected.pop(MASK_BAND, None)
        expected.pop(NO_DATA_VALUE, None)
    return expected


def _same_file(first: str, second: str) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)


def _missing_from(written: Path, output: Output, expected: Contents) -> Contents:
    """Open what was written, and see what of the original is not in it."""
    if not expected:
        return {}
    like = output.like
    new = open_labels(written, output.key)
    found = contents_of(new)
    if like is not None and lies_elsewhere(like, new):
        found.pop(POSITION, None)
    return {name: weight for name, weight in expected.items() if name not in found}
