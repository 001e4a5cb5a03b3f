"""The report that holds the findings, as text and JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from remaplabels.caching import cached_property
from remaplabels.dtypes import Array
from remaplabels.inspection.counts import WEIGHTINGS, Counts, Weighting
from remaplabels.inspection.findings import KINDS, Finding
from remaplabels.reporting import page
from remaplabels.reporting.subject import Subject
from remaplabels.text import counted, printable

Draft = Mapping[Any, int] | Sequence[str]  # the pixels of each value or colour, or the names of class files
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
    tallies: Counts = field(default_factory=Counts, compare=False)
    draft: Draft | None = field(default=None, compare=False)
    pairs: Mapping[str, Subject] = field(default_factory=dict, compare=False)  # each label with its image

    def __post_init__(self) -> None:
        self.findings.sort(key=lambda finding: (not finding.is_error, _RANK[finding.kind]))

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return not any(finding.is_error for finding in self.findings)

    @property
    def files_left_out(self) -> int:
        return len(self.left_out)

    @cached_property
    def counts(self) -> dict[str, list[int]]:
        """The pixels of each class in each file or sample, in class order. Ignored pixels are in none."""
        return self.tallies.by_label()

    def files_with(self, name_or_index: str | int) -> list[str]:
        """The files or samples that have at least one pixel of a class.

        Args:
            name_or_index: The class. A name matches in any letter case.
        """
        return self.tallies.labels_with(name_or_index)

    def class_weights(self, method: Weighting = "median_frequency") -> Array:
        """A weight for each class, in class order, to give a loss. A class that never occurs has weight 0.

        Args:
            method: With ``p`` a class's share of the pixels that are not ignored, "inverse_frequency" is
                ``1 / (n * p)`` and "enet" is ``1 / ln(1.02 + p)``. "median_frequency" is ``median(f) / f``, where
                ``f`` is the class's share of the files that hold it.

        Raises:
            ValueError: If some label could not be read or holds undeclared values, as the weights would be wrong.
        """
        return self.tallies.weights(method)

    def write_table(self, path: str | os.PathLike[str]) -> None:
        """Draft a CSV table of the values or colours that were found, with their pixels, for you to name.

        Args:
            path: A new file. One that exists is never replaced, as it may hold your names.
        """
        from remaplabels.catalog.built_tables import draft_of_names, draft_table

        if self.draft is None:
            raise ValueError(
                "a table is drafted from labels that could all be counted, with no convention or class count"
            )
        text = draft_table(self.draft) if isinstance(self.draft, Mapping) else draft_of_names(self.draft)
        with open(path, "x", encoding="utf-8", newline="") as file:
            file.write(text)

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
        document: dict[str, object] = {
            "format": FORMAT,
            "files_checked": self.files_checked,
            "files_left_out": self.files_left_out,
            "left_out": self.left_out,
            "classes": self.classes,
            "class_names": list(self.tallies.names),
            "class_weights": self._all_weights(),
            "counts": self.counts if self.tallies.fits_a_table else None,
            "fits": self.fits,
            "findings": [{key: getattr(finding, key) for key in keys} for finding in self.findings],
        }
        lines = [f" {json.dumps(key)}: {_as_json(value)}" for key, value in document.items()]
        Path(path).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")

    def _all_weights(self) -> dict[str, list[float]] | None:
        try:
            return {method: self.class_weights(method).tolist() for method in WEIGHTINGS}
        except ValueError:
            return None

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """One self-contained page, with pictures of the offending masks. It needs the ``html`` extra."""
        Path(path).write_text(page.whole_page(self._html(page.painter())), encoding="utf-8")

    def _repr_html_(self) -> str:
        return self._html(None)

    def _html(self, draw: page.Painter | None) -> str:
        return page.fragment(self.verdict, self.summary, list(self.groups.values()), self.classes, self.pairs, draw)


def _as_json(value: object) -> str:
    """Each entry of a list or an object on one line."""
    if isinstance(value, dict) and value:
        return "{\n" + ",\n".join(f"  {json.dumps(key)}: {json.dumps(item)}" for key, item in value.items()) + "\n }"
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(f"  {json.dumps(item)}" for item in value) + "\n ]"
    return json.dumps(value)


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
