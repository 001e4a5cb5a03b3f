"""NumPy's .npz: a zip file of .npy files, of which one is the label."""

from __future__ import annotations

import contextlib
import shutil
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from remaplabels.engine.blocks import Piece
from remaplabels.formats import npy
from remaplabels.formats.array_choice import choose_key, key_to_write
from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.damage import blaming_the_file, damaged
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output
from remaplabels.formats.raw import RawPixels

FORMAT = "NumPy archive"
SUFFIX = ".npy"


@dataclass(frozen=True)
class _Member:
    """A LabelFile's ``decode``, for one member of the archive."""

    name: str
    pixels: RawPixels

    def __call__(self, at_once: bool) -> Iterator[Piece]:
        with zipfile.ZipFile(self.pixels.path) as archive, archive.open(self.name) as stream:
            stream.read(self.pixels.skip)
            yield from self.pixels.pieces_of(stream, at_once)


def read(path: str, key: str | None) -> LabelFile:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
        if len(set(members)) < len(members):
            raise damaged("two of its arrays have one name")
        dims = {}
        for name in members:
            with archive.open(name) as stream:  # Opening checks that both copies of its name agree.
                if name.endswith(SUFFIX):
                    dims[name.removesuffix(SUFFIX)] = len(npy.read_header(stream).shape)
        key = choose_key(dims, key)
        with archive.open(key + SUFFIX) as stream:
            file = npy.read_stream(stream, path, FORMAT)
    return replace(file, decode=_Member(key + SUFFIX, cast(RawPixels, file.decode)), key=key, header=members)


def contents(file: LabelFile) -> Contents:
    others = [name.removesuffix(SUFFIX) for name in file.header]
    return {f"its array {name!r}": Weight.OTHER for name in others if name != file.key}


def write(path: Path, output: Output) -> str:
    """Return the label's key. The other members are copied as bytes, so that none is ever unpickled."""
    source = output.archive(FORMAT)
    with contextlib.ExitStack() as files:
        old = None
        members = []
        if source is not None:
            with blaming_the_file():
                old = files.enter_context(zipfile.ZipFile(source))
            members = old.namelist()
        key = key_to_write(output, [name.removesuffix(SUFFIX) for name in members])
        label_member = key + SUFFIX
        archive = files.enter_context(zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1))
        for name in dict.fromkeys([*members, label_member]):
            with archive.open(name, "w", force_zip64=True) as member:
                if old is None or name == label_member:
                    np.save(member, output.array, allow_pickle=False)
                else:
                    with blaming_the_file():
                        shutil.copyfileobj(old.open(name), member)
    return key
