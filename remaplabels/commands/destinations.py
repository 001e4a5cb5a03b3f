"""Where a conversion writes each file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from remaplabels.formats.file_types import format_of, split_name
from remaplabels.text import printable


def targets_of(src: str, dst: str, files: Mapping[str, str], sources: Iterable[str] | None = None) -> dict[str, str]:
    """The output of each label, given with its path below ``src``. It raises if they could change a source.

    ``sources`` are the files of the labels, where some have several.
    """
    is_one_label = os.path.isfile(src) or (sources is not None and len(files) == 1)
    to_file = is_one_label and format_of(dst) is not None and not os.path.isdir(dst)
    if to_file:
        targets = dict.fromkeys(files, dst)
    else:
        targets = {path: os.path.join(dst, output_name(below)) for path, below in files.items()}
    if _overlaps(src, dst, targets, targets if sources is None else sources):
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


def _overlaps(src: str, dst: str, targets: Mapping[str, str], sources: Iterable[str]) -> bool:
    if leads_into(src, dst) or (os.path.exists(dst) and os.path.samefile(src, dst)):
        return True
    if any(leads_into(folder, src) for folder in {os.path.dirname(target) for target in targets.values()}):
        return True
    existing = {_place_of(target) for target in targets.values() if os.path.lexists(target)}
    return bool(existing) and any(not existing.isdisjoint(_chain_of_links(source)) for source in sources)


def _place_of(path: str) -> str:
    """Where it is itself, even if it is a link. Writing there replaces the link, and not what that leads to."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def _chain_of_links(path: str) -> set[str]:
    places: set[str] = set()
    while (place := _place_of(path)) not in places:
        places.add(place)
        if os.path.islink(place):
            path = os.path.join(os.path.dirname(place), os.readlink(place))
    return places
