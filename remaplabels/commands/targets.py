"""Where a conversion writes each file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from remaplabels.formats.names import format_of, split_name
from remaplabels.text import printable


def targets_of(src: str, dst: str, files: Mapping[str, str]) -> dict[str, str]:
    """The output of each source, given with its path below ``src``. It raises if they could change a source."""
    to_file = os.path.isfile(src) and format_of(dst) is not None and not os.path.isdir(dst)
    if to_file:
        targets = dict.fromkeys(files, dst)
    else:
        targets = {path: os.path.join(dst, output_name(below)) for path, below in files.items()}
    if _overlaps(src, dst, targets):
        raise ValueError(printable(f"{dst} overlaps {src}, and sources are never changed: choose a separate folder"))
    if not to_file and os.path.exists(dst) and not os.path.isdir(dst):
        raise ValueError(printable(f"{dst} is a file, not a folder"))
    return targets


def output_name(below: str) -> str:
    format = format_of(below)
    if format is not None and format.rewrite_as:
        return split_name(below)[0] + format.rewrite_as
    return below


def leads_into(folder: str, src: str) -> bool:
    """Whether writing there would write among the sources, as through a link."""
    return Path(folder).resolve().is_relative_to(Path(src).resolve())


def _overlaps(src: str, dst: str, targets: Mapping[str, str]) -> bool:
    if leads_into(src, dst) or (os.path.exists(dst) and os.path.samefile(src, dst)):
        return True
    if any(leads_into(folder, src) for folder in {os.path.dirname(target) for target in targets.values()}):
        return True
    existing = [target for target in targets.values() if os.path.lexists(target)]
    return bool(existing) and not set(map(os.path.realpath, targets)).isdisjoint(map(os.path.realpath, existing))
