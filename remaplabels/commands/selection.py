"""The files that a job takes for labels, and why it leaves out each of the others."""

from __future__ import annotations

import enum
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from remaplabels.inspection.findings import Finding
from remaplabels.text import counted, listed, printable


class Why(enum.Enum):
    """The reasons for which a file is left out."""

    NAME = "not named like the labels"
    IMAGES = "among the images"
    SIDECAR = "beside a label"
    TYPE = "of another type"
    HIDDEN = "hidden"


class LeftOut(NamedTuple):
    """A file that is not taken for a label."""

    path: str
    below: str  # its path below the folder that was given
    why: Why


@dataclass
class Selection:
    """An account of every file under the paths that were given.

    Attributes:
        files: The label files, each with its path below the folder that was given.
        roots: Each path that was given, with the label files under it.
        patterns: For each path that was given, the patterns that told its labels from other files, if any did.
        left_out: The other files.
        findings: The errors about what may be labels, but cannot be opened.
        aliases: The links to folders that are listed already, each with the real path of that folder.
    """

    files: dict[str, str] = field(default_factory=dict)
    roots: dict[str, list[str]] = field(default_factory=dict)
    patterns: dict[str, Sequence[str]] = field(default_factory=dict)
    left_out: list[LeftOut] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)

    def reconsider(self, labels: Mapping[str, str], images: Mapping[str, str]) -> None:
        """Take some files for labels, and leave others out as images. Each is given as ``files`` has it."""
        if not labels and not images:
            return
        self.left_out = [item for item in self.left_out if item.path not in labels and item.path not in images]
        self.files.update(labels)
        for path, below in images.items():
            self.left_out.append(LeftOut(path, below, Why.IMAGES))
            self.files.pop(path, None)
        for root in self.roots:
            prefix = os.path.join(root, "")
            self.roots[root] = [path for path in self.files if path == root or path.startswith(prefix)]

    def require_labels(self, patterns: Sequence[str]) -> None:
        """Raise if there is nothing to work on and nothing to report. ``patterns`` are those that the user gave."""
        if self.files or self.findings:
            return
        message = "found no label files"
        if patterns:
            message += f" that match {' or '.join(patterns)}"
        message += f" in {', '.join(self.roots)}.{self.note}"
        if any(item.why is Why.IMAGES for item in self.left_out):
            message += " Pick them by name with --pattern."
        raise ValueError(printable(message))

    @property
    def reasons(self) -> dict[str, str]:
        """Why each file was left out."""
        return {item.path: item.why.value for item in self.left_out}

    @property
    def note(self) -> str:
        """A sentence on what was left out, with a space before it. It is empty if nothing was."""
        parts = []
        for why in Why:
            names = [os.path.basename(item.path) for item in self.left_out if item.why is why]
            if names:
                parts.append(f"{counted(len(names), 'file')} {self._in_words(why)} ({listed(names, most=1)})")
        if not parts:
            return ""
        return f" Left out {', and '.join(parts)}."

    def _in_words(self, why: Why) -> str:
        if why is not Why.NAME:
            return str(why.value)
        patterns: list[str] = []
        for of_root in self.patterns.values():
            patterns += of_root
        return f"not named like {' or '.join(dict.fromkeys(patterns))}"
