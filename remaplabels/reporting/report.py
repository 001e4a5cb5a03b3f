"""The report that holds the findings, as text and JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from remaplabels.inspection.findings import KINDS, Finding
from remaplabels.reporting import page
from remaplabels.text import counted, printable

FORMAT = 1
FEW = 3  # groups, up to which each shows as many examples; and the kinds of advice or fix that a group shows
_RANK = {kind: rank for rank, kind in enumerate(KINDS)}


@dataclass(repr=False)
class Report:
    """What a check or a conversion found. Print it, show it in a notebook, or save it as JSON or HTML.

    Attributes:
        files_checked: How many label files or samples were looked at.
        findings: The faults, worst first.
        summary: The opening lines.
        left_out: Why each of the other files was not looked at.
        classes: The pixels of each class.
        fits: The conventions that declare every value, where none was named.
    """

    files_checked: int
    findings: list[Finding]
    summary: list[str]
    left_out: dict[str, str] = field(default_factory=dict)
    classes: dict[str, int] = field(default_factory=dict)
    fits: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.findings.sort(key=lambda finding: (not finding.is_error, _RANK[finding.kind]))

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return not any(finding.is_error for finding in self.findings)

    @property
    def files_left_out(self) -> int:
        return len(self.left_out)

    @property
    def groups(self) -> dict[tuple[str, str], list[Finding]]:
        """The findings of each severity and kind."""
        groups: dict[tuple[str, str], list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault((finding.severity, finding.kind), []).append(finding)
        return groups

    @property
    def verdict(self) -> str:
        errors = sum(finding.is_error for finding in self.findings)
        if not self.findings:
            return "No problems found."
        return f"{counted(errors, 'error')}, {counted(len(self.findings) - errors, 'warning')}."

    def __str__(self) -> str:
        lines, groups = list(self.summary), self.groups
        examples = FEW if len(groups) <= FEW else 1
        printed: set[str] = set()
        for findings in groups.values():
            lines += ["", f"{findings[0].heading} ({len(findings):,})"]
            lines += [f"  {line}" for line in _group_lines(findings, examples)]
            for fix in dict.fromkeys(finding.fix for finding in findings if finding.fix):
                lines.append("  The fix above mends these too." if fix in printed else f"  fix: {fix}")
                printed.add(fix)
        if groups:
            lines.append("")
        return "\n".join(map(printable, [*lines, self.verdict]))

    __repr__ = __str__

    def to_json(self, path: str | os.PathLike[str]) -> None:
        """Write every finding, and every file that was left out, to ``path``."""
        keys = "file", "severity", "kind", "message", "fix"
        document = {
            "format": FORMAT,
            "files_checked": self.files_checked,
            "files_left_out": self.files_left_out,
            "left_out": self.left_out,
            "classes": self.classes,
            "fits": self.fits,
            "findings": [{key: getattr(finding, key) for key in keys} for finding in self.findings],
        }
        Path(path).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """One self-contained page, with pictures of the offending masks. It needs the ``html`` extra."""
        Path(path).write_text(page.whole_page(self._html(page.painter())), encoding="utf-8")

    def _repr_html_(self) -> str:
        return self._html(None)

    def _html(self, draw: page.Painter | None) -> str:
        return page.fragment(self.verdict, self.summary, list(self.groups.values()), self.classes, draw)


def _group_lines(findings: Sequence[Finding], examples: int) -> Iterator[str]:
    """Some of the findings, each before the advice that is meant for it."""
    by_advice: dict[str, list[Finding]] = {}
    for finding in findings:
        by_advice.setdefault(finding.advice, []).append(finding)
    rest = len(findings)
    for advice, alike in list(by_advice.items())[:FEW]:
        shown = alike[: max(1, examples // len(by_advice))]
        yield from (f"{finding.file}: {finding.detail}" for finding in shown)
        if len(alike) > len(shown):
            yield f"and {len(alike) - len(shown):,} more"
        yield from advice.splitlines()
        rest -= len(alike)
    if rest:
        yield f"and {rest:,} more of this kind"
