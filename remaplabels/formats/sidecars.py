"""The files that lie beside a label and describe it."""

from __future__ import annotations

import codecs
import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from remaplabels.errors import LabelFileError
from remaplabels.formats import aux_xml, gdal, labelme
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.file_types import PICTURES, format_of, split_name
from remaplabels.formats.labelfile import NOWHERE, LabelFile
from remaplabels.formats.output import Output
from remaplabels.formats.placement import Place
from remaplabels.text import printable

# These follow the whole name, as in a.png.aux.xml, so they belong to that file alone.
AUX_XML, MASK, OVERVIEWS = ".aux.xml", ".msk", ".ovr"
# These follow the stem, as world files do, and say where a picture lies.
PLACES = (".prj", ".tab", ".rpb")
MAX_SIDECAR = 2**28  # bytes
WORLD_NUMBERS = 6
DOS_END = b"\x1a"
LABELME_FIRST_WORD = labelme.NAMES.partition(".")[0]

# The names of a folder's files that are no labels, by what comes before their first dot.
Listing = dict[str, list[str]]


def world_suffixes(extension: str) -> list[str]:
    """
    >>> world_suffixes(".tif")
    ['.tfw', '.tifw', '.wld']
    """
    return [f".{extension[1]}{extension[-1]}w", f"{extension}w", ".wld"]


@functools.cache
def _suffixes_for(extension: str) -> tuple[str, ...]:
    shared = [*world_suffixes(extension.lower()), *PLACES]
    return extension + AUX_XML, extension + MASK, *shared, *map(str.upper, shared)


def with_sidecars(file: LabelFile) -> LabelFile:
    """A picture, with all that the files beside it say of it."""
    stem, extension = split_name(file.filename)
    own_extension = file.filename[len(stem) :]
    found: dict[str, bytes] = {}
    for suffix in _suffixes_for(own_extension):
        if os.access(stem + suffix, os.F_OK) and suffix.lower() not in map(str.lower, found):
            found[suffix] = _read(Path(stem + suffix))
    names_file = None if file.channels else labelme.names_file_for(file.filename)
    if names_file is not None:
        file = replace(file, names=labelme.names_in(_read(Path(names_file)), file.filename))
    if not found:
        return file

    file = replace(file, sidecars=found)
    worlds = [suffix for suffix in found if suffix.lower() in world_suffixes(extension)]
    if worlds and file.located is NOWHERE:
        file.located = _place_in_world_file(found[worlds[0]], os.path.basename(stem) + worlds[0])
    if own_extension + AUX_XML in found:
        described = aux_xml.read(found[own_extension + AUX_XML])
        file.names = described.names or file.names
        if described.nodata is not None:
            file.nodata = described.nodata
        if described.has_place:
            file.located = gdal.place_of_file(file.filename)
    if own_extension + MASK in found:
        from remaplabels.formats.tiff.pixels import mask_in  # tifffile is slow to import

        file.validity = mask_in(file.filename + MASK, file.space)
    return file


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
    candidates = [stem + suffix for suffix in _suffixes_for(name[len(stem) :])]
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
    stem, extension = split_name(path.name)
    old_stem, old_extension = split_name(like.filename)
    own_extension = like.filename[len(old_stem) :]
    both_pictures = like.format in PICTURES and _is_picture(path)
    dropped: Contents = {}
    for suffix in {**like.sidecars, **neighbours}:
        if suffix == labelme.NAMES:
            continue  # see below
        if like.data_file is not None and suffix == like.data_file[len(old_stem) :]:
            continue
        is_world = suffix.lower() in world_suffixes(old_extension)
        is_place = is_world or suffix.lower() in PLACES or suffix in like.sidecars
        name = stem + suffix
        if suffix.startswith(f"{own_extension}."):
            name = path.name + suffix.removeprefix(own_extension)
        elif is_world and extension != old_extension:
            name = stem + world_suffixes(extension)[0]

        if suffix == own_extension + AUX_XML and suffix in like.sidecars:
            continue  # see below
        if suffix == own_extension + MASK:
            wanted = both_pictures and output.is_remap and extension not in (".tif", ".tiff")
        elif is_place:
            wanted = both_pictures or extension == old_extension
            if not wanted:
                dropped[f"its {suffix} file"] = Weight.PLACE
        else:
            wanted = not output.remapped
            if not wanted:
                dropped[f"its {suffix} file, which may describe the old values"] = Weight.OTHER
        if wanted:
            data = like.sidecars[suffix] if suffix in like.sidecars else _read(neighbours[suffix])
            path.with_name(name).write_bytes(data)

    if _is_picture(path):
        _write_aux_xml(path, output, like.sidecars.get(own_extension + AUX_XML))
    names = labelme.rewritten(output) if path.name == labelme.MASK else None
    if names is not None:
        path.with_name(labelme.NAMES).write_bytes(names)
    return dropped


def outdated(path: Path, *, replaces_place: bool) -> list[Path]:
    """What would misdescribe a new file at ``path``, if it were left from an old one."""
    old = [path.with_name(path.name + suffix) for suffix in (OVERVIEWS, MASK)]
    if path.name == labelme.MASK and path.exists():
        old.append(path.with_name(labelme.NAMES))
    if replaces_place and _is_picture(path):
        own_worlds = world_suffixes(path.suffix.lower())[:2]  # a .wld may be that of an image beside it
        old += [path.with_suffix(spelt(suffix)) for suffix in own_worlds for spelt in (str.lower, str.upper)]
        old.append(path.with_name(path.name + AUX_XML))
    return old


def _write_aux_xml(path: Path, output: Output, original: bytes | None) -> None:
    """It also takes a GeoTIFF's place on the map, where the new file is no TIFF."""
    assert output.like is not None
    place = NOWHERE
    if output.like.format == "TIFF" and output.like.header.geo_tags and format_of(path.name) != format_of(".tif"):
        place = output.place
    data = aux_xml.rewritten(original, output, place)
    if data is not None:
        path.with_name(path.name + AUX_XML).write_bytes(data)


def _is_picture(path: Path) -> bool:
    format = format_of(path.name)
    return format is not None and format.name in PICTURES


def _read(path: Path) -> bytes:
    if path.stat().st_size > MAX_SIDECAR:
        raise LabelFileError(f"{printable(path.name)} is over {MAX_SIDECAR // 2**20} MB, the limit for a sidecar")
    return path.read_bytes()


def _place_in_world_file(data: bytes, name: str) -> Place:
    """Six numbers, which some locales write with commas. Its origin is the centre of the first pixel."""
    try:
        numbers = [
            float(word.replace(b",", b"."))
            for word in data.removeprefix(codecs.BOM_UTF8).rstrip(DOS_END).split()[:WORLD_NUMBERS]
        ]
    except ValueError:
        numbers = []
    if len(numbers) != WORLD_NUMBERS:
        raise LabelFileError(f"the world file beside it, {printable(name)}, does not hold six numbers")
    affine = np.eye(4)
    affine[:2, [0, 1, 3]] = np.reshape(numbers, (3, 2)).T
    return Place(affine, on_map=True)
