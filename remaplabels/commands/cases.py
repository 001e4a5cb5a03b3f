"""Telling the cases that are one file for each class from the other label files."""

from __future__ import annotations

import os
from collections.abc import Sequence

from remaplabels.catalog.built_tables import from_names
from remaplabels.catalog.legend import Legend
from remaplabels.catalog.name_comparison import BACKGROUND_NAMES, name_key
from remaplabels.commands.patterns import is_annotation
from remaplabels.commands.selection import Selection, Why
from remaplabels.commands.tree import ListedFolder
from remaplabels.formats.by_name.cases import SEGMENTATIONS, Case, files_of, group_into_cases, stem_of
from remaplabels.formats.file_types import split_name


def take_cases(
    selection: Selection,
    legend: Legend | None,
    *,
    by_name: bool = False,
    num_classes: int | None = None,
    images: ListedFolder | None = None,
) -> list[Case]:
    """Find the cases, and make the selection leave out the pictures and scans that tools put beside them.

    Args:
        selection: The files. It is changed.
        legend: The convention that they are said to follow, if there is one.
        by_name: Whether the user has said that the labels are by name. If not, the next two help to tell.
        num_classes: The class count that the user gave.
        images: The folder of images that the user gave.
    """
    if legend is not None and legend.binary and not by_name:
        return []
    below = dict(selection.files)
    if not selection.patterns:  # A file such as liver.nii may have been taken for an image.
        below.update((item.path, item.below) for item in selection.left_out if item.why is Why.IMAGES)
    grouping = group_into_cases(below, legend, confirm=not by_name)

    cases = grouping.cases
    if not by_name:
        cases = _surely_of_classes(cases, num_classes, images)
    if not cases and not grouping.previews:
        return []
    cases = [_named_as_given(case, selection) for case in cases]
    not_labels = list(grouping.previews)
    if not selection.patterns:
        not_labels += _images_beside(cases, grouping.others)
    selection.reconsider(
        labels={file.path: below[file.path] for file in files_of(cases)},
        images={path: below[path] for path in not_labels},
    )
    return cases


def plain_files(selection: Selection, cases: Sequence[Case]) -> list[str]:
    """The label files that belong to none of the cases."""
    class_files = {file.path for file in files_of(cases)}
    return [path for path in selection.files if path not in class_files]


def place_of(case: Case, selection: Selection) -> str:
    """A case's path below the folder that was given, with no extension. It is empty if the case is that folder."""
    first = case.files[0]
    below = selection.files[first.path]
    if case.path == first.path:
        return split_name(below)[0]
    if first.is_brush:
        return os.path.join(os.path.dirname(below), os.path.basename(case.path))
    return os.path.dirname(below)


def name_to_pair(case: Case, selection: Selection) -> str:
    """The relative path by which a case is paired with its image, as if it were one file."""
    place = place_of(case, selection)
    if not case.files[0].is_brush and os.path.basename(place) != SEGMENTATIONS:
        place = os.path.join(place, SEGMENTATIONS)
    return place + case.extension


def own_table(cases: Sequence[Case]) -> Legend:
    """A table of the classes that the files are named after, for when the user gave none."""
    names = {name_key(file.name): file.name for file in files_of(cases)}
    classes = [names[key] for key in sorted(names.keys() - BACKGROUND_NAMES)]
    return from_names(["background", *classes])


def seen_from(here: str, case: Case) -> Case:
    """The case, with paths that lead to its files even if the working folder is not ``here``."""
    if here == os.getcwd():
        return case  # Messages then name the files as the user did.
    files = tuple(file._replace(path=os.path.join(here, file.path)) for file in case.files)
    return case._replace(files=files)


def _surely_of_classes(cases: list[Case], num_classes: int | None, images: ListedFolder | None) -> list[Case]:
    """Drop the cases whose files may be whole masks, as those may be named with words too."""
    if all(_is_one_plain_file(case) for case in cases):
        return []  # Each is inspected as any other label is, and that judges its name too.
    if num_classes == 2:  # Binary masks fit that as they are.
        cases = [case for case in cases if _is_from_a_known_tool(case)]
    if images is not None:
        image_stems = _image_stems(images, cases)
        cases = [case for case in cases if not _has_an_image_for_each_file(case, image_stems)]
    return cases


def _is_one_plain_file(case: Case) -> bool:
    return len(case.files) == 1 and not case.files[0].is_brush


def _is_from_a_known_tool(case: Case) -> bool:
    """Whether it is laid out as Label Studio or TotalSegmentator does it."""
    return case.files[0].is_brush or os.path.basename(case.path) == SEGMENTATIONS


def _image_stems(images: ListedFolder, cases: Sequence[Case]) -> set[str]:
    class_files = {os.path.abspath(file.path) for file in files_of(cases)}
    stems = set()
    for below, names in images.tree.folders.items():
        for name in names:
            stem = stem_of(name)
            is_class_file = os.path.abspath(os.path.join(images.path, below, name)) in class_files
            if not is_class_file and not is_annotation(stem):
                stems.add(stem)
    return stems


def _has_an_image_for_each_file(case: Case, image_stems: set[str]) -> bool:
    return all(stem_of(file.path) in image_stems for file in case.files)


def _named_as_given(case: Case, selection: Selection) -> Case:
    """A case of one file that the user named is called after that file, and not after its folder."""
    first = case.files[0]
    if len(case.files) == 1 and first.path in selection.roots:
        return case._replace(path=first.path)
    return case


def _images_beside(cases: Sequence[Case], paths: Sequence[str]) -> list[str]:
    """Those of the paths that lie where a case keeps its image, and are not named as labels."""
    image_folders = {_folder_of_image(case) for case in cases if not case.files[0].is_brush}
    beside = [path for path in paths if os.path.dirname(path) in image_folders]
    return [path for path in beside if not is_annotation(os.path.basename(path))]


def _folder_of_image(case: Case) -> str:
    folder = os.path.dirname(case.files[0].path)
    if os.path.basename(folder) == SEGMENTATIONS:
        return os.path.dirname(folder)
    return folder
