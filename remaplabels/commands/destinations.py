"""Where a conversion writes each file."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from remaplabels.formats.file_types import format_of, split_name
from remaplabels.text import printable


def destinations_of(
    src: str, dst: str, labels: Mapping[str, str], *, sources: Iterable[str] | None = None
) -> dict[str, str]:
    """Work out the file that each label is written to.

    Args:
        src: The file or folder that the user gave as the source.
        dst: The folder that the user gave as the destination. For a single label it may be a file.
        labels: The name of each label, with its path below ``src``.
        sources: The files that the labels are read from, if a label may have several. By default each name is a file.

    Raises:
        ValueError: If writing there could change a source, or a file is where a folder is needed.
    """
    is_one_label = os.path.isfile(src)
    if sources is None:
        sources = labels
    elif len(labels) == 1:
        is_one_label = True
    writes_one_file = is_one_label and format_of(dst) is not None and not os.path.isdir(dst)
    if writes_one_file:
        destinations = dict.fromkeys(labels, dst)
    else:
        destinations = {name: os.path.join(dst, output_name(below)) for name, below in labels.items()}

    if _could_change_a_source(src, dst, destinations.values(), sources):
        raise ValueError(printable(f"{dst} overlaps {src}, and sources are never changed: choose a separate folder"))
    if not writes_one_file and os.path.exists(dst) and not os.path.isdir(dst):
        raise ValueError(printable(f"{dst} is a file, not a folder"))
    return destinations


def output_name(below: str) -> str:
    """The name that a file is written under, which has another extension if we do not write its format.

    >>> output_name("a/1.jpg"), output_name("a/1.nii.gz")
    ('a/1.png', 'a/1.nii.gz')
    """
    format = format_of(below)
    if format is not None and format.rewrite_as:
        return split_name(below)[0] + format.rewrite_as
    return below


def leads_into(path: str, folder: str) -> bool:
    """Whether writing at the path would write inside the folder, even through a link."""
    return Path(path).resolve().is_relative_to(Path(folder).resolve())


def _could_change_a_source(src: str, dst: str, destinations: Collection[str], sources: Iterable[str]) -> bool:
    if leads_into(src, dst):
        return True
    if os.path.exists(dst) and os.path.samefile(src, dst):
        return True
    if any(leads_into(folder, src) for folder in set(map(os.path.dirname, destinations))):
        return True
    # A source may be a link that leads to a file which would be replaced.
    replaced = {_own_path(destination) for destination in destinations if os.path.lexists(destination)}
    if not replaced:
        return False
    return any(not replaced.isdisjoint(_chain_of_links(source)) for source in sources)


def _own_path(path: str) -> str:
    """The real path of a file, or of a link itself. Writing there replaces the link, and not what it leads to."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def _chain_of_links(path: str) -> set[str]:
    """The path itself, each link that it leads through, and the file at the end."""
    step = _own_path(path)
    chain = {step}
    while os.path.islink(step):
        step = _own_path(os.path.join(os.path.dirname(step), os.readlink(step)))
        if step in chain:  # The links run in a circle.
            break
        chain.add(step)
    return chain
