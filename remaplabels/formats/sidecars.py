"""The files that lie beside a label and describe it."""

from __future__ import annotations

import codecs
import functools
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from remaplabels.errors import LabelFileError
from remaplabels.formats import aux_xml, gdal, labelme
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.file_types import BY_NAME, PICTURES, format_of, split_name
from remaplabels.formats.labelfile import NOWHERE, LabelFile
from remaplabels.formats.output import Output
from remaplabels.formats.placement import Place
from remaplabels.text import printable

# These follow the whole name, as in a.png.aux.xml, so they belong to that file alone.
AUX_XML = ".aux.xml"
MASK = ".msk"
OVERVIEWS = ".ovr"

# These follow the stem, as world files do, and say where a picture lies.
PLACE_SUFFIXES = (".prj", ".tab", ".rpb")
SHARED_WORLD = ".wld"  # a world file for a picture of any format
MAX_SIDECAR = 2**28  # bytes
WORLD_NUMBERS = 6  # the top two rows of an affine, column by column
DOS_END = b"\x1a"  # which old programs put at the end of a text
LABELME_FIRST_WORD = labelme.NAMES.partition(".")[0]

# The names of a folder's files that are no labels, by what comes before their first dot.
Listing = dict[str, list[str]]


def world_suffixes(extension: str) -> list[str]:
    """The suffixes that a picture's world file may have. Only the last is shared with other formats.

    >>> world_suffixes(".tif")
    ['.tfw', '.tifw', '.wld']
    """
    return [f".{extension[1]}{extension[-1]}w", f"{extension}w", SHARED_WORLD]


@functools.cache
def _suffixes_for(extension: str) -> tuple[str, ...]:
    """All that may follow the stem in the name of a sidecar, for a picture whose extension is spelt so."""
    shared = [*world_suffixes(extension.lower()), *PLACE_SUFFIXES]
    return extension + AUX_XML, extension + MASK, *shared, *map(str.upper, shared)


def with_sidecars(file: LabelFile) -> LabelFile:
    """A picture, with all that the files beside it say of it."""
    stem, extension = split_name(file.filename)
    spelt_extension = file.filename[len(stem) :]
    found: dict[str, bytes] = {}
    for suffix in _suffixes_for(spelt_extension):
        # Where a file system ignores letter case, one file answers to two of the suffixes.
        if os.access(stem + suffix, os.F_OK) and suffix.lower() not in map(str.lower, found):
            found[suffix] = _read(Path(stem + suffix))
    if not file.channels:
        names_file = labelme.names_file_for(file.filename)
        if names_file is not None:
            file = replace(file, names=labelme.names_in(_read(Path(names_file)), file.filename))
    if not found:
        return file

    file = replace(file, sidecars=found)
    worlds = [suffix for suffix in found if suffix.lower() in world_suffixes(extension)]
    if worlds:
        _apply_world_file(file, found[worlds[0]], os.path.basename(stem) + worlds[0])
    if spelt_extension + AUX_XML in found:
        _apply_aux_xml(file, found[spelt_extension + AUX_XML])
    if spelt_extension + MASK in found:
        from remaplabels.formats.tiff.pixels import mask_in  # tifffile is slow to import.

        file.validity = mask_in(file.filename + MASK, file.space)
    return file


def _apply_world_file(file: LabelFile, data: bytes, name: str) -> None:
    """It places a file that does not place itself, as in GDAL. A GeoTIFF may hold a CRS and nothing more."""
    if file.located is NOWHERE:
        file.located = _place_in_world_file(data, name)
    elif callable(file.located):
        file.located = functools.partial(_own_place_or_world_file, file.located, data, name)


def _own_place_or_world_file(find_own_place: Callable[[], Place], data: bytes, name: str) -> Place:
    place = find_own_place()
    if place.affine is not None or place.by_control_points:
        return place
    return place._replace(affine=_place_in_world_file(data, name).affine)


def _apply_aux_xml(file: LabelFile, data: bytes) -> None:
    """What the XML says overrides what the file itself does, as in GDAL."""
    described = aux_xml.read(data)
    if described.names:
        file.names = described.names
    if described.nodata is not None:
        file.nodata = described.nodata
    if described.has_place:
        file.located = gdal.place_of_file(file.filename)


def contents(file: LabelFile) -> Contents:
    for suffix, data in file.sidecars.items():
        if suffix.endswith(AUX_XML):
            return aux_xml.contents(data)
    return {}


def neighbours_of(paths: Iterable[str]) -> dict[str, dict[str, Path]]:
    """For each label that has any, the files that are named after it and are no labels, by what follows its stem.

    LabelMe's names are among them, under their whole file name.
    """
    listings: dict[str, Listing | None] = {}
    found: dict[str, dict[str, Path]] = {}
    for path in paths:
        folder, name = os.path.split(path)
        if folder not in listings:
            listings[folder] = _listing_of(folder)
        listing = listings[folder]
        if listing is None:
            listing = _known_sidecars_of(path)
        if not listing:
            continue
        if labelme.NAMES in listing.get(LABELME_FIRST_WORD, ()) and labelme.names_file_for(path):
            found[path] = {labelme.NAMES: Path(folder, labelme.NAMES).absolute()}
        stem = split_name(name)[0]
        for other in listing.get(stem.partition(".")[0], ()):
            if not other.startswith(f"{stem}."):
                continue
            suffix = other[len(stem) :]
            if other.startswith(f"{name}.") or suffix.count(".") == 1:  # a.b.txt belongs to a.b.png, not to a.png
                found.setdefault(path, {})[suffix] = Path(folder, other).absolute()
    return found


def _listing_of(folder: str) -> Listing | None:
    """None if the folder may not be listed, in which case its files may still be opened by name."""
    try:
        names = os.listdir(folder or os.curdir)
    except PermissionError:
        return None
    return _by_first_word(folder, names)


def _known_sidecars_of(path: str) -> Listing:
    """The sidecars that can be found without a listing, by trying each name that one may have."""
    folder, name = os.path.split(path)
    stem = split_name(name)[0]
    candidates = [stem + suffix for suffix in _suffixes_for(_spelt_extension(name))]
    return _by_first_word(folder, [*candidates, labelme.NAMES])


def _by_first_word(folder: str, names: Iterable[str]) -> Listing:
    listing: Listing = {}
    for name in names:
        if format_of(name) is None and os.path.isfile(os.path.join(folder, name)):
            listing.setdefault(name.partition(".")[0], []).append(name)
    return listing


def write(path: Path, output: Output, neighbours: Mapping[str, Path]) -> Contents:
    """Write the sidecars of ``path``, and return those of the original that it does not get."""
    like = output.like
    if like is None:
        return {}
    dropped = {}
    if like.sidecars or neighbours:
        dropped = _copy_sidecars(path, output, like, neighbours)
    if _is_picture(path):
        _write_aux_xml(path, output, like)
    if path.name == labelme.MASK:
        names = labelme.rewritten(output)
        if names is not None:
            path.with_name(labelme.NAMES).write_bytes(names)
    return dropped


def _copy_sidecars(path: Path, output: Output, like: LabelFile, neighbours: Mapping[str, Path]) -> Contents:
    """Copy the files beside ``like`` that are true of the output as they are, and return those that are dropped."""
    extension = split_name(path.name)[1]
    old_extension = _spelt_extension(like.filename)
    both_are_pictures = like.format in PICTURES and _is_picture(path)
    place_suffixes = [*world_suffixes(old_extension.lower()), *PLACE_SUFFIXES]
    dropped: Contents = {}
    for suffix in {**like.sidecars, **neighbours}:
        if _is_written_anew(suffix, like):
            continue
        if suffix == old_extension + MASK:
            holds_its_own_mask = extension in (".tif", ".tiff")
            is_marked_otherwise = holds_its_own_mask or output.no_data_became is not None
            is_wanted = both_are_pictures and output.is_remap and not is_marked_otherwise
        elif suffix.lower() in place_suffixes or suffix in like.sidecars:
            is_wanted = both_are_pictures or extension == old_extension.lower()
            if not is_wanted:
                dropped[f"its {suffix} file"] = Weight.PLACE
        else:
            is_wanted = not output.remapped
            if not is_wanted:
                dropped[f"its {suffix} file, which may describe the old values"] = Weight.OTHER
        if not is_wanted:
            continue
        if suffix in like.sidecars:
            data = like.sidecars[suffix]
        else:
            data = _read(neighbours[suffix])
        path.with_name(_new_name(suffix, old_extension, path.name)).write_bytes(data)
    return dropped


def _is_written_anew(suffix: str, like: LabelFile) -> bool:
    """Whether this neighbour is LabelMe's names, an ``.aux.xml`` that was read, or the file of the pixels."""
    if suffix == labelme.NAMES:
        return True
    if suffix == _spelt_extension(like.filename) + AUX_XML and suffix in like.sidecars:
        return True
    stem = split_name(like.filename)[0]
    return like.data_file is not None and suffix == like.data_file[len(stem) :]


def _new_name(suffix: str, old_extension: str, label_name: str) -> str:
    """What a sidecar is called beside the new label.

    >>> [_new_name(suffix, ".tif", "a.png") for suffix in (".tif.msk", ".tfw", ".prj")]
    ['a.png.msk', 'a.pgw', 'a.prj']
    """
    if suffix.startswith(f"{old_extension}."):
        return label_name + suffix.removeprefix(old_extension)
    stem, extension = split_name(label_name)
    is_world_file = suffix.lower() in world_suffixes(old_extension.lower())
    if is_world_file and extension != old_extension.lower():
        return stem + world_suffixes(extension)[0]
    return stem + suffix


def outdated(path: Path, *, replaces_place: bool) -> list[Path]:
    """What would misdescribe a new file at ``path``, if it were left from an old one."""
    old = [path.with_name(path.name + suffix) for suffix in (OVERVIEWS, MASK)]
    if path.name == labelme.MASK and path.exists():
        old.append(path.with_name(labelme.NAMES))
    if replaces_place and _is_picture(path):
        for suffix in world_suffixes(path.suffix.lower()):
            if suffix != SHARED_WORLD:  # That one may belong to an image beside it.
                old += [path.with_suffix(suffix), path.with_suffix(suffix.upper())]
        old.append(path.with_name(path.name + AUX_XML))
    return old


def _write_aux_xml(path: Path, output: Output, like: LabelFile) -> None:
    """Rewrite the original's XML. It also takes a GeoTIFF's place on the map, where the new file is no TIFF."""
    place = NOWHERE
    is_from_geotiff = like.format == "TIFF" and like.header.geo_tags
    if is_from_geotiff and format_of(path.name) != BY_NAME["TIFF"]:
        place = output.place
    original = like.sidecars.get(_spelt_extension(like.filename) + AUX_XML)
    data = aux_xml.rewritten(original, output, place)
    if data is not None:
        path.with_name(path.name + AUX_XML).write_bytes(data)


def _spelt_extension(name: str) -> str:
    """The extension in the letter case that the name has."""
    stem = split_name(name)[0]
    return name[len(stem) :]


def _is_picture(path: Path) -> bool:
    format = format_of(path.name)
    return format is not None and format.name in PICTURES


def _read(path: Path) -> bytes:
    if path.stat().st_size > MAX_SIDECAR:
        raise LabelFileError(f"{printable(path.name)} is over {MAX_SIDECAR // 2**20} MB, the limit for a sidecar")
    return path.read_bytes()


def _place_in_world_file(data: bytes, name: str) -> Place:
    """A world file has six numbers, which some locales write with commas. They place the centre of the first pixel."""
    words = data.removeprefix(codecs.BOM_UTF8).rstrip(DOS_END).split()
    try:
        numbers = [float(word.replace(b",", b".")) for word in words[:WORLD_NUMBERS]]
    except ValueError:
        numbers = []
    if len(numbers) != WORLD_NUMBERS:
        raise LabelFileError(f"the world file beside it, {printable(name)}, does not hold six numbers")
    affine = np.eye(4)
    affine[:2, [0, 1, 3]] = np.reshape(numbers, (3, 2)).T
    return Place(affine, on_map=True)
