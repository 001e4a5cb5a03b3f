"""Findings, and the report that holds them as text and JSON."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from remaplabels.text import counted, printable

FORMAT = 1
ERROR, WARNING = "error", "warning"
OUR_FAULT = "This is a fault in remaplabels, and the file may be sound. Please report it."

# Every kind of finding and its heading, the worst first.
KINDS = {
    "unreadable": "cannot be read",
    "failed": "could not be produced",
    "scan": "an image or scan among the labels",
    "edition": "labels of another edition",
    "mixed_editions": "mixed editions",
    "binary255": "0/255 where indices are expected",
    "bgr": "colours in BGR order",
    "palette": "a palette read the wrong way",
    "no_data": "no-data",
    "class_count": "a label equal to the class count",
    "ignore_value": "an undeclared ignore value",
    "undeclared": "undeclared values",
    "noise": "JPEG or interpolation noise",
    "scaled": "labels scaled like an image",
    "fraction": "fractions",
    "channels": "extra channels",
    "alpha": "transparency",
    "layers": "layers or one-hot channels",
    "two_foregrounds": "both 1 and 255 in a binary mask",
    "segment_names": "segment numbers that vary",
    "one_class": "only one class and ignore",
    "dtype_varies": "a dtype that varies",
    "channels_vary": "a channel count that varies",
    "unpaired": "unpaired files",
    "geometry": "labels off their image's grid",
    "conflict": "outputs in the way",
    "lossy": "lossy encoding",
    "interpolation": "interpolated labels",
    "unlike": "files unlike the rest",
    "rotated": "an orientation tag",
    "inverted": "a mask that readers disagree on",
    "dropped": "metadata that was not carried over",
    "emptied": "masks that came out empty",
    "all_ignored": "everything ignored",
    "absent_class": "classes that never occur",
}
_RANK = {kind: rank for rank, kind in enumerate(KINDS)}


@dataclass(slots=True)
class Finding:
    """``file`` is the folder if it is about the whole dataset. ``fix`` is a line to paste, if there is one."""

    file: str
    severity: str
    kind: str
    detail: str
    advice: str = ""
    fix: str = ""
    bad: Any = field(default=None, repr=False, compare=False)  # the offending pixel values, for pictures
    key: str | None = field(default=None, repr=False, compare=False)  # of the array in the file, for pictures

    @property
    def heading(self) -> str:
        return f"{self.severity}: {KINDS[self.kind]}"

    @property
    def message(self) -> str:
        return f"{self.detail}. {' '.join(self.advice.splitlines())}".strip()


@dataclass(repr=False)
class Report:
    """``ok`` if there is no error. Print it, show it in a notebook, or save it with ``to_json`` or ``to_html``."""

    files_checked: int
    findings: list[Finding]
    summary: list[str]  # the opening lines
    files_left_out: int = 0
    classes: dict[str, int] = field(default_factory=dict)  # the pixels of each
    fits: list[str] = field(default_factory=list)  # conventions, where none was named

    def __post_init__(self) -> None:
        self.findings.sort(key=lambda finding: (finding.severity != ERROR, _RANK[finding.kind]))

    @property
    def ok(self) -> bool:
        return all(finding.severity != ERROR for finding in self.findings)

    @property
    def groups(self) -> dict[tuple[str, str], list[Finding]]:
        groups: dict[tuple[str, str], list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault((finding.severity, finding.kind), []).append(finding)
        return groups

    @property
    def verdict(self) -> str:
        errors = sum(finding.severity == ERROR for finding in self.findings)
        if not self.findings:
            return "No problems found."
        return f"{counted(errors, 'error')}, {counted(len(self.findings) - errors, 'warning')}."

    def __str__(self) -> str:
        lines, groups = list(self.summary), self.groups
        examples = 3 if len(groups) <= 3 else 1
        for findings in groups.values():
            lines += ["", f"{findings[0].heading} ({len(findings):,})"]
            lines += [f"  {finding.file}: {finding.detail}" for finding in findings[:examples]]
            if len(findings) > examples:
                lines.append(f"  and {len(findings) - examples:,} more")
            lines += [f"  {line}" for line in findings[0].advice.splitlines()]
            if findings[0].fix:
                lines.append(f"  fix: {findings[0].fix}")
        return "\n".join(map(printable, [*lines, *[""] * bool(groups), self.verdict]))

    __repr__ = __str__

    def to_json(self, path: str | os.PathLike[str]) -> None:
        keys = "file", "severity", "kind", "message", "fix"
        document = {
            "format": FORMAT,
            "files_checked": self.files_checked,
            "files_left_out": self.files_left_out,
            "classes": self.classes,
            "fits": self.fits,
            "findings": [{key: getattr(finding, key) for key in keys} for finding in self.findings],
        }
        Path(path).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """One self-contained page, with pictures of the offending masks. It needs the ``html`` extra."""
        from remaplabels.jobs.page import whole_page

        Path(path).write_text(whole_page(self), encoding="utf-8")

    def _repr_html_(self) -> str:
        from remaplabels.jobs.page import fragment

        return fragment(self)
