"""A NIfTI's extensions. What one holds is told from its content, as tools do not agree on the codes."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable
from typing import NamedTuple

from nibabel.nifti1 import Nifti1Extension

from remaplabels.formats.contents import Contents, Weight
from remaplabels.formats.notes import may_describe_values
from remaplabels.formats.output import Output

# The codes of extensions.
DICOM = 2
COMMENT = 6

# A row of the label table that Caret, Workbench and TotalSegmentator write.
LABEL = re.compile(
    rb"""(?P<before_key><Label\s[^<>]*?\bKey=["'])"""
    rb"""(?P<key>-?\d+)"""
    rb"""(?P<after_key>["'][^<>]*>)"""
    rb"""(?P<name>(?:<!\[CDATA\[.*?\]\]>|[^<])*)</Label>"""
)
CDATA = re.compile(r"<!\[CDATA\[(.*?)\]\]>")


class _Row(NamedTuple):
    """A row of a label table as it is stored, without its value."""

    before_key: bytes
    after_key: bytes  # to the end of the opening tag
    name: bytes


def names_in(extensions: Iterable[Nifti1Extension]) -> dict[int, str]:
    names = {}
    for extension in extensions:
        for value, row in _rows(_bytes_of(extension)).items():
            text = row.name.decode("utf-8", "replace")
            escaped = CDATA.sub(lambda literal: html.escape(literal[1]), text)
            names[value] = html.unescape(escaped).strip()
    return names


def contents(extensions: Iterable[Nifti1Extension]) -> Contents:
    found = {}
    for extension in extensions:
        content = _bytes_of(extension)
        if not LABEL.search(content):
            found[f"its extension of code {extension.get_code()} and {len(content):,} bytes"] = Weight.OTHER
    return found


def still_true(extensions: Iterable[Nifti1Extension], output: Output) -> list[Nifti1Extension]:
    """The extensions for the output. A remap drops any that we cannot read, as it may name the old values."""
    if not output.remapped:
        return list(extensions)
    kept = []
    for extension in extensions:
        code = extension.get_code()
        content = _bytes_of(extension)
        if LABEL.search(content):
            kept.append(Nifti1Extension(code, _with_moved_rows(content, output)))
        elif code == DICOM or (code == COMMENT and _is_plain_remark(content)):
            kept.append(extension)
    return kept


def _is_plain_remark(content: bytes) -> bool:
    is_structured = content.lstrip().startswith((b"<", b"{", b"["))
    return not is_structured and not may_describe_values("", content.decode("latin-1"))


def _with_moved_rows(content: bytes, output: Output) -> bytes:
    """Each new row stands where the first of its old ones did."""
    moved = output.moved(_rows(content))

    def new_row(match: re.Match[bytes]) -> bytes:
        value = output.new_value(int(match["key"]))
        if value is None or value not in moved:
            return b""
        rows = moved[value]
        if _row_of(match) != rows[0]:
            return b""
        name = b" + ".join(row.name for row in rows)
        return b"%s%d%s%s</Label>" % (rows[0].before_key, value, rows[0].after_key, name)

    return LABEL.sub(new_row, content)


def _rows(content: bytes) -> dict[int, _Row]:
    return {int(match["key"]): _row_of(match) for match in LABEL.finditer(content)}


def _row_of(match: re.Match[bytes]) -> _Row:
    return _Row(before_key=match["before_key"], after_key=match["after_key"], name=match["name"])


def _bytes_of(extension: Nifti1Extension) -> bytes:
    return bytes(extension.content).rstrip(b"\0")
