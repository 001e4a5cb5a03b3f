"""Opening a label file by its extension."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol, cast

from remaplabels.errors import LabelFileError
from remaplabels.formats.contents import Contents
from remaplabels.formats.damage import OtherFormatError, blaming_the_file
from remaplabels.formats.file_types import BY_NAME, FORMATS, PICTURES, Format, format_of
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.output import Output
from remaplabels.formats.sidecars import with_sidecars
from remaplabels.text import install_hint, printable

StrPath = str | os.PathLike[str]


class FormatModule(Protocol):
    """The functions that the module of each format has."""

    def read(self, path: str, key: str | None) -> LabelFile:
        """Read only the header. Each part of the file is used, known to be harmless, or a reason to refuse it."""

    def contents(self, file: LabelFile) -> Contents:
        """All that the file holds, except its pixels and the contents that are common to all formats."""

    def write(self, path: Path, output: Output) -> str | None:
        """Write ``path``, and any files that belong beside it. A format of several arrays returns the label's key."""


def open_labels(path: StrPath, key: str | None = None, *, alone: bool = False) -> LabelFile:
    """Read only the header. Errors do not name the file.

    ``alone`` says that its folder was listed, and no other file there is named after it. That saves asking whether
    the file exists, and looking for each kind of sidecar.
    """
    path = os.fspath(path)
    format = known_format(path)
    module = module_of(format)
    if not alone and not os.path.isfile(path):
        raise LabelFileError("there is no such file")
    with blaming_the_file():
        if format.module in ("png", "pictures"):
            file = _read_picture(path, key)
        else:
            file = module.read(path, key)
        if file.format in PICTURES and not alone:
            return with_sidecars(file)
        return file


def _read_picture(path: str, key: str | None) -> LabelFile:
    """Tell its format by its content, as a JPEG that was renamed .png is still lossy."""
    try:
        return module_of(BY_NAME["PNG"]).read(path, key)
    except OtherFormatError:
        return module_of(BY_NAME["JPEG"]).read(path, key)


@contextlib.contextmanager
def naming_the_file(path: StrPath, verb: str = "read") -> Iterator[None]:
    """A context that puts "cannot read" and the path before the message of a ``LabelFileError``."""
    try:
        yield
    except LabelFileError as error:
        raise LabelFileError(f"cannot {verb} {printable(path)}: {error}") from error.__cause__


def known_format(path: StrPath) -> Format:
    format = format_of(os.fspath(path))
    if format is None:
        raise LabelFileError(f"its extension is none of {' '.join(FORMATS)}")
    return format


@functools.cache
def module_of(format: Format) -> FormatModule:
    try:
        return cast(FormatModule, importlib.import_module(f"remaplabels.formats.{format.module}"))
    except ModuleNotFoundError as error:
        if not format.extra:
            raise
        raise LabelFileError(f"{format.name} needs {error.name}: {install_hint(format.extra)}") from error
