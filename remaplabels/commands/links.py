"""Linking a dataset's other files beside its new labels, so that the result can be trained on."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Mapping
from typing import NamedTuple

from remaplabels.commands.destinations import leads_into
from remaplabels.commands.selection import Selection, Why, extension_of
from remaplabels.formats import labelme
from remaplabels.formats.file_types import format_of
from remaplabels.inspection.findings import ERROR, Finding

PIXEL_FILES = {".img", ".raw", ".zraw", ".gz"}  # beside a label's header, these hold its old values


class Linked(NamedTuple):
    files: int
    findings: list[Finding]


def belongs_to_label(name: str) -> bool:
    """Whether a file that is named after a label is part of it, as ``a.png.aux.xml`` is, and so is written anew."""
    if extension_of(name) in PIXEL_FILES or os.path.basename(name) == labelme.NAMES:
        return True
    while "." in name:
        name = name.rpartition(".")[0]
        if "." in name and format_of(name) is not None:
            return True
    return False


def other_files(selection: Selection) -> dict[str, str]:
    """Those to link, each with its path below the source."""
    return {
        item.path: item.below
        for item in selection.left_out
        if item.why is not Why.HIDDEN and not (item.why is Why.SIDECAR and belongs_to_label(item.path))
    }


def link_all(
    files: Mapping[str, str], aliases: Mapping[str, str], src: str, dst: str, overwrite: bool, dry_run: bool
) -> Linked:
    """``aliases`` are the source's links to its own folders, which are made to lead to the new ones."""
    wanted = {os.path.join(dst, below): os.path.realpath(path) for path, below in files.items()}
    for below, real in aliases.items():
        if leads_into(real, src):
            wanted[os.path.join(dst, below)] = os.path.join(
                os.path.realpath(dst), os.path.relpath(real, os.path.realpath(src))
            )
    findings = []
    for link, target in wanted.items():
        problem = _link(link, target, src, overwrite, dry_run)
        if problem is not None:
            findings.append(problem)
    return Linked(len(wanted) - len(findings), findings)


def _link(link: str, target: str, src: str, overwrite: bool, dry_run: bool) -> Finding | None:
    folder = os.path.dirname(link)
    if leads_into(folder, src):
        return Finding(link, ERROR, "conflict", "its folder leads back among the sources", "Use a new folder.")
    if os.path.realpath(link) == os.path.realpath(target):
        return None
    if os.path.isfile(link) and os.path.isfile(target) and filecmp.cmp(link, target, shallow=False):
        return None  # a sidecar that was written with its label
    if os.path.lexists(link) and not (overwrite and os.path.islink(link)):
        advice = "Only a link is ever replaced by one, with --overwrite. Use a new folder."
        return Finding(link, ERROR, "conflict", f"it exists, and is no link to {target}", advice)
    if dry_run:
        return None
    try:
        os.makedirs(folder, exist_ok=True)
        if os.path.islink(link):
            os.unlink(link)
        os.symlink(os.path.relpath(target, os.path.realpath(folder)), link)  # so both folders can be moved together
    except (OSError, ValueError) as error:
        return Finding(link, ERROR, "failed", f"the link could not be made: {error}", "Copy the file there instead.")
    return None
