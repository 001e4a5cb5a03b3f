"""Telling the cases that are one file for each class from the other label files."""

from __future__ import annotations

import os
from collections.abc import Sequence

from remaplabels.catalog.built_tables import from_names
from remaplabels.catalog.legend import Legend
from remaplabels.catalog.name_comparison import BACKGROUND_NAMES, name_key
from remaplabels.commands.patterns import is_annotation
from remaplabels.commands.selection import LeftOut, Selection, Why
from remaplabels.formats.by_name.cases import SEGMENTATIONS, Case, group_into_cases
from remaplabels.formats.file_types import split_name


def take_cases(
    selection: Selection,
    legend: Legend | None,
    *,
    is_told: bool = False,
    num_classes: int | None = None,
    images: str | None = None,
) -> list[Case]:
    """Find the cases, and leave out the pictures and scans that tools put beside them.

    ``is_told`` says that the user asked for labels by name. If not, ``num_classes`` and ``images`` help to tell.
    """
    if legend is not None and legend.binary and not is_told:
        return []
    below = dict(selection.files)
    if not selection.patterns:
        below |= {item.path: item.below for item in selection.left_out if item.why is Why.IMAGES}
    cases, others, skipped = group_into_cases(below, legend, confirm=not is_told)

    if not is_told:
        cases = _surely_classes(cases, num_classes, images)
    if not cases and not skipped:
        return []
    cases = [_named_as_given(case, selection) for case in cases]
    folders = set(map(_folder_of_image, cases))
    beside = [path for path in others if os.path.dirname(path) in folders and not is_annotation(os.path.basename(path))]
    if selection.patterns:
        beside = []
    pieces = {file.path: below[file.path] for case in cases for file in case.files}
    selection.move(pieces, [LeftOut(path, below[path], Why.IMAGES) for path in (*skipped, *beside)])
    return cases


def plain_files(selection: Selection, cases: Sequence[Case]) -> list[str]:
    pieces = {file.path for case in cases for file in case.files}
    return [path for path in selection.files if path not in pieces]


def place_of(case: Case, selection: Selection) -> str:
    """Its path below the folder that was given, with no extension. That is "" if it is that folder."""
    first = case.files[0]
    if case.path == first.path:
        return split_name(selection.files[first.path])[0]
    folder = os.path.dirname(selection.files[first.path])
    return os.path.join(folder, os.path.basename(case.path)) if first.is_brush else folder


def name_to_pair(case: Case, selection: Selection) -> str:
    """As if it were one file."""
    place = place_of(case, selection)
    if not case.files[0].is_brush and os.path.basename(place) != SEGMENTATIONS:
        place = os.path.join(place, SEGMENTATIONS)
    return place + case.extension


def own_table(cases: Sequence[Case]) -> Legend:
    """The classes that the files are named after, for when the user gave none."""
    names = {name_key(file.name): file.name for case in cases for file in case.files}
    classes = [names[key] for key in sorted(names.keys() - BACKGROUND_NAMES)]
    return from_names(["background", *classes])


def seen_from(here: str, case: Case) -> Case:
    """With paths that lead to its files from any working folder."""
    if here == os.getcwd():
        return case  # whose messages name the files as the user did
    return case._replace(files=tuple(file._replace(path=os.path.join(here, file.path)) for file in case.files))


def _surely_classes(cases: list[Case], num_classes: int | None, images: str | None) -> list[Case]:
    """Whole masks may be named with words too. Those that are alone are judged by their names one by one."""
    if all(len(case.files) == 1 and not case.files[0].is_brush for case in cases):
        return []
    if num_classes == 2:  # which binary masks fit as they are, unless a tool is known to have written them
        cases = [case for case in cases if case.files[0].is_brush or os.path.basename(case.path) == SEGMENTATIONS]
    if images is not None:
        pieces = {os.path.abspath(file.path) for case in cases for file in case.files}
        found = (os.path.join(folder, name) for folder, _, names in os.walk(images) for name in names)
        stems = {
            _stem(path) for path in found if os.path.abspath(path) not in pieces and not is_annotation(_stem(path))
        }
        cases = [case for case in cases if not stems.issuperset(_stem(file.path) for file in case.files)]
    return cases


def _stem(path: str) -> str:
    return split_name(os.path.basename(path))[0]


def _named_as_given(case: Case, selection: Selection) -> Case:
    """One file that the user named does not stand for its folder."""
    (first, *others) = case.files
    return case._replace(path=first.path) if first.path in selection.roots and not others else case


def _folder_of_image(case: Case) -> str | None:
    if case.files[0].is_brush:
        return None
    folder = os.path.dirname(case.files[0].path)
    return os.path.dirname(folder) if os.path.basename(folder) == SEGMENTATIONS else folder
