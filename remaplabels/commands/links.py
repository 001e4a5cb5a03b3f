"""Linking a dataset's other files beside its new labels, so that the result can be trained on."""

from __future__ import annotations

import filecmp
import os
from typing import NamedTuple

from remaplabels.commands.destinations import leads_into
from remaplabels.commands.outputs import WriteOptions
from remaplabels.commands.paths import extension_of
from remaplabels.commands.selection import LeftOut, Selection, Why
from remaplabels.formats import labelme
from remaplabels.formats.file_types import format_of
from remaplabels.formats.labelfile import is_same_file
from remaplabels.inspection.findings import ERROR, Finding

PIXEL_FILES = {".img", ".raw", ".zraw", ".gz"}  # Beside a label's header, these hold its old values.


class Linked(NamedTuple):
    files: int  # how many are in place, or would be
    findings: list[Finding]  # about the others


def belongs_to_label(name: str) -> bool:
    """Whether a file that is named after a label is part of it, and so is written anew and not linked.

    >>> belongs_to_label("a.png.aux.xml"), belongs_to_label("a.json")
    (True, False)
    """
    if extension_of(name) in PIXEL_FILES or os.path.basename(name) == labelme.NAMES:
        return True
    while "." in name:
        name = name.rpartition(".")[0]
        if "." in name and format_of(name) is not None:
            return True
    return False


def link_other_files(selection: Selection, src: str, dst: str, options: WriteOptions) -> Linked:
    """Put a link under ``dst`` to each file under ``src`` that is no label."""
    originals = {}  # what each link should lead to
    for item in filter(_gets_a_link, selection.left_out):
        originals[os.path.join(dst, item.below)] = os.path.realpath(item.path)
    # A link from the source to one of its own folders becomes a link to the new copy of that folder.
    for below, folder in selection.aliases.items():
        if leads_into(folder, src):
            folder_below = os.path.relpath(folder, os.path.realpath(src))
            originals[os.path.join(dst, below)] = os.path.join(os.path.realpath(dst), folder_below)

    findings = []
    for link, original in originals.items():
        problem = _link(link, original, src, options)
        if problem is not None:
            findings.append(problem)
    return Linked(len(originals) - len(findings), findings)


def _gets_a_link(item: LeftOut) -> bool:
    if item.why is Why.SIDECAR:
        return not belongs_to_label(item.path)
    return item.why is not Why.HIDDEN


def _link(link: str, original: str, src: str, options: WriteOptions) -> Finding | None:
    """Make one link, or return the finding that says why it was not made."""
    folder = os.path.dirname(link)
    if leads_into(folder, src):
        return Finding(link, ERROR, "conflict", "its folder leads back among the sources", "Use a new folder.")
    if is_same_file(link, original):
        return None
    if os.path.isfile(link) and os.path.isfile(original) and filecmp.cmp(link, original, shallow=False):
        return None  # It is a sidecar that was written with its label.
    may_replace = options.overwrite and os.path.islink(link)
    if os.path.lexists(link) and not may_replace:
        advice = "Only a link is ever replaced by one, with --overwrite. Use a new folder."
        return Finding(link, ERROR, "conflict", f"it exists, and is no link to {original}", advice)
    if options.dry_run:
        return None
    try:
        os.makedirs(folder, exist_ok=True)
        if os.path.islink(link):
            os.unlink(link)
        # The link is relative, so that both folders can be moved together.
        os.symlink(os.path.relpath(original, os.path.realpath(folder)), link)
    except (OSError, ValueError) as error:
        return Finding(link, ERROR, "failed", f"the link could not be made: {error}", "Copy the file there instead.")
    return None
