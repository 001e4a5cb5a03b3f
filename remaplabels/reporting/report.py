"""The report that holds the findings, as text and JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from remaplabels.caching import cached_property
from remaplabels.dtypes import Array
from remaplabels.inspection.counts import WEIGHTINGS, Counts
from remaplabels.inspection.findings import KINDS, Finding
from remaplabels.reporting import page
from remaplabels.reporting.subject import Declared, Subject
from remaplabels.text import counted, printable

# A table is drafted from the pixel count of each value or colour, or from the names of the classes.
Draft = Mapping[Any, int] | Sequence[str]

JSON_FORMAT = 1
JSON_FIELDS = ("file", "severity", "kind", "message", "fix")  # These are saved of each finding.

# These keep the printed report short.
MOST_GROUPS_IN_FULL = 3  # With more groups, each shows only one example.
MOST_EXAMPLES = 3
MOST_ADVICE = 3

_RANK = {kind: rank for rank, kind in enumerate(KINDS)}


@dataclass(repr=False)
class Report:
    """What a check or a conversion found. Print it, show it in a notebook, or save it as JSON or HTML.

    You get one from ``audit``, ``convert`` or ``check_dataset``, and need not make one yourself.

    >>> import numpy as np
    >>> import remaplabels as rl
    >>> rl.write_labels("masks/a.png", np.uint8([[0, 0, 1, 1], [0, 0, 1, 7]]))
    >>> report = rl.audit("masks", num_classes=2)
    >>> report
    Checked 1 label file against 2 classes.
    <BLANKLINE>
    error: undeclared values (1)
      masks/a.png: label 7 is outside 0..1 (1 pixel, first at (1, 3))
    ...
    1 error, 0 warnings.
    >>> report.ok, report.files_checked, report.findings[0].kind
    (False, 1, 'undeclared')

    Args:
        files_checked: How many label files or samples were looked at.
        findings: The faults, each a ``Finding``. They are sorted, the worst first.
        summary: The opening lines.
        left_out: Each file that was not looked at, with the reason.
        classes: The name of each class, with its pixels in the whole dataset.
        fits: If no convention or class count was given, the names of the conventions that declare every value found.
        tallies: Internal. Read it through ``counts``, ``files_with`` and ``class_weights``.
        draft: Internal. It is what ``write_table`` writes.
        pairs: Internal. It has the image of each label, for the pictures of ``to_html``.
        declared: Internal. It is what the labels were checked against, for the names and weights of ``to_html``.
    """

    files_checked: int
    findings: list[Finding]
    summary: list[str]
    left_out: dict[str, str] = field(default_factory=dict)
    classes: dict[str, int] = field(default_factory=dict)
    fits: list[str] = field(default_factory=list)
    tallies: Counts = field(default_factory=Counts, compare=False)
    draft: Draft | None = field(default=None, compare=False)
    pairs: Mapping[str, Subject] = field(default_factory=dict, compare=False)
    declared: Declared = field(default_factory=Declared, compare=False)

    def __post_init__(self) -> None:
        self.findings.sort(key=lambda finding: (not finding.is_error, _RANK[finding.kind]))

    @property
    def ok(self) -> bool:
        """Whether no finding is an error. There may still be warnings."""
        return not any(finding.is_error for finding in self.findings)

    @property
    def files_left_out(self) -> int:
        """How many files were not looked at. ``left_out`` says why."""
        return len(self.left_out)

    @property
    def groups(self) -> dict[tuple[str, str], list[Finding]]:
        """The findings of each severity and kind, under keys such as ``("error", "undeclared")``, the worst first."""
        groups: dict[tuple[str, str], list[Finding]] = {}
        for finding in self.findings:
            groups.setdefault((finding.severity, finding.kind), []).append(finding)
        return groups

    @property
    def verdict(self) -> str:
        """The last line of the printed report, which counts the errors and warnings."""
        if not self.findings:
            return "No problems found."
        errors = sum(finding.is_error for finding in self.findings)
        warnings = len(self.findings) - errors
        return f"{counted(errors, 'error')}, {counted(warnings, 'warning')}."

    @cached_property
    def counts(self) -> dict[str, list[int]]:
        """The pixels of each class in each file or sample, in class order. Ignored pixels are in no class.

        >>> import numpy as np
        >>> import remaplabels as rl
        >>> rl.write_labels("masks/a.png", np.uint8([[0, 0, 1, 255]] * 2))
        >>> rl.audit("masks", num_classes=2, ignore_index=255).counts
        {'masks/a.png': [4, 2]}
        """
        return self.tallies.by_label()

    def files_with(self, name_or_index: str | int) -> list[str]:
        """List the files or samples that have at least one pixel of a class.

        >>> import numpy as np
        >>> import remaplabels as rl
        >>> rl.write_labels("masks/a.png", np.uint8([[0, 0, 1, 1]] * 2))
        >>> rl.write_labels("masks/b.png", np.uint8([[0, 0, 2, 2]] * 2))
        >>> rl.audit("masks", num_classes=3).files_with(2)
        ['masks/b.png']

        Args:
            name_or_index: The class, by its name in any letter case, or by its index. That is not its stored value.

        Returns:
            Their names, as the findings give them.

        Raises:
            ValueError: If there is no such class, or several have that name.
        """
        return self.tallies.labels_with(name_or_index)

    def class_weights(
        self, method: Literal["median_frequency", "inverse_frequency", "enet"] = "median_frequency"
    ) -> Array:
        """Work out a weight for each class, to give a loss.

        >>> import numpy as np
        >>> import remaplabels as rl
        >>> rl.write_labels("masks/a.png", np.uint8([[0, 0, 0, 1]] * 2))
        >>> rl.audit("masks", num_classes=2).class_weights("inverse_frequency").round(2).tolist()
        [0.67, 2.0]

        Args:
            method: With ``n`` classes, and ``p`` a class's share of the pixels that are not ignored,
                ``"inverse_frequency"`` is ``1 / (n * p)`` and ``"enet"`` is ``1 / ln(1.02 + p)``.
                ``"median_frequency"`` is ``median(f) / f``, where ``f`` is the class's share of those pixels in just
                the files that hold it.

        Returns:
            A float64 array, in class order. A class that never occurs has weight 0.

        Raises:
            ValueError: If some label could not be read or holds undeclared values, as the weights would be wrong.
        """
        return self.tallies.weights(method)

    def write_table(self, path: str | os.PathLike[str]) -> None:
        """Draft a CSV table of the values or colours that were found, with their pixels, for you to name.

        >>> from pathlib import Path
        >>> import numpy as np
        >>> import remaplabels as rl
        >>> rl.write_labels("masks/a.png", np.uint8([[0, 0, 0, 40]] * 2))
        >>> rl.audit("masks").write_table("classes.csv")
        >>> print(Path("classes.csv").read_text())
        id,name,pixels
        0,value_0,6
        40,value_40,2

        Args:
            path: A new file.

        Raises:
            ValueError: If the report is not from an ``audit`` with no convention and no class count, or some label
                could not be counted.
            FileExistsError: If the file exists. It is never replaced, as it may hold your names.
        """
        from remaplabels.catalog.built_tables import draft_of_names, draft_table

        if self.draft is None:
            raise ValueError(
                "a table is drafted from labels that could all be counted, with no convention or class count"
            )
        if isinstance(self.draft, Mapping):
            text = draft_table(self.draft)
        else:
            text = draft_of_names(self.draft)
        with open(path, "x", encoding="utf-8", newline="") as file:
            file.write(text)

    def to_json(self, path: str | os.PathLike[str]) -> None:
        """Save every finding, every file that was left out, and the class counts and weights, as JSON.

        >>> import json
        >>> from pathlib import Path
        >>> import numpy as np
        >>> import remaplabels as rl
        >>> rl.write_labels("masks/a.png", np.uint8([[0, 0, 1, 1], [0, 0, 1, 7]]))
        >>> rl.audit("masks", num_classes=2).to_json("report.json")
        >>> finding = json.loads(Path("report.json").read_text())["findings"][0]
        >>> finding["file"], finding["kind"]
        ('masks/a.png', 'undeclared')

        Args:
            path: The file to write. One that exists is replaced.
        """
        counts = None
        if self.tallies.fits_a_table:
            counts = self.counts
        document: dict[str, object] = {
            "format": JSON_FORMAT,
            "files_checked": self.files_checked,
            "files_left_out": self.files_left_out,
            "left_out": self.left_out,
            "classes": self.classes,
            "class_names": list(self.tallies.names),
            "class_weights": self._all_weights(),
            "counts": counts,
            "fits": self.fits,
            "findings": [_saved_fields(finding) for finding in self.findings],
        }
        lines = [f" {json.dumps(key)}: {_as_json(value)}" for key, value in document.items()]
        Path(path).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Save the report as one self-contained page, with pictures of the offending masks.

        A value has one colour throughout the page, and each picture has a key. The table of classes also gives their
        weights, if a convention or a class count was given and there are no errors.

        >>> from pathlib import Path
        >>> import numpy as np
        >>> import remaplabels as rl
        >>> rl.write_labels("masks/a.png", np.uint8([[0, 0, 1, 1], [0, 0, 1, 7]]))
        >>> rl.audit("masks", num_classes=2).to_html("report.html")
        >>> "a.png; bad pixels in red" in Path("report.html").read_text("utf-8")
        True

        Args:
            path: The file to write. One that exists is replaced.

        Raises:
            ValueError: If scikit-image is missing. The ``html`` extra installs it.
        """
        body = self._html(draw=page.load_painter(self.declared))
        Path(path).write_text(page.whole_page(body), encoding="utf-8")

    def __str__(self) -> str:
        groups = self.groups
        examples = MOST_EXAMPLES
        if len(groups) > MOST_GROUPS_IN_FULL:
            examples = 1
        lines = list(self.summary)
        printed_fixes: set[str] = set()
        for findings in groups.values():
            lines += ["", f"{findings[0].heading} ({len(findings):,})"]
            lines += [f"  {line}" for line in _group_lines(findings, examples)]
            for fix in dict.fromkeys(finding.fix for finding in findings if finding.fix):
                if fix in printed_fixes:
                    lines.append("  The fix above mends these too.")
                else:
                    lines.append(f"  fix: {fix}")
                    printed_fixes.add(fix)
        if groups:
            lines.append("")
        lines.append(self.verdict)
        return "\n".join(map(printable, lines))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """Notebooks call this. It draws no pictures, so it needs no extra and reads no file."""
        return self._html(draw=None)

    def _html(self, draw: page.Painter | None) -> str:
        return page.fragment(
            verdict=self.verdict,
            summary=self.summary,
            groups=list(self.groups.values()),
            classes=self._class_table(),
            pairs=self.pairs,
            draw=draw,
        )

    def _class_table(self) -> page.ClassTable:
        weights = None
        if self.ok and self.declared.num_classes is not None:
            weights = self._all_weights()
        if weights is None:
            return page.ClassTable([page.ClassRow(name, pixels) for name, pixels in self.classes.items()])

        # Every class gets a row, even one that never occurs, so that a column is all that a loss needs.
        unlisted = dict(self.classes)
        rows = []
        for index, name in enumerate(self.tallies.names):
            if f"{index} {name}" in unlisted:  # That is how a class with a name is listed.
                name = f"{index} {name}"
            its_weights = [column[index] for column in weights.values()]
            rows.append(page.ClassRow(name, unlisted.pop(name, 0), its_weights))
        rows += [page.ClassRow(name, pixels) for name, pixels in unlisted.items()]
        return page.ClassTable(rows, methods=list(weights))

    def _all_weights(self) -> dict[str, list[float]] | None:
        try:
            return {method: self.class_weights(method).tolist() for method in WEIGHTINGS}
        except ValueError:  # Some labels could not be counted.
            return None


def _saved_fields(finding: Finding) -> dict[str, str]:
    return {name: getattr(finding, name) for name in JSON_FIELDS}


def _as_json(value: object) -> str:
    """Write each entry of a list or an object on one line. ``indent=`` would give every count a line of its own."""
    if isinstance(value, dict) and value:
        entries = [f"  {json.dumps(key)}: {json.dumps(item)}" for key, item in value.items()]
        return "{\n" + ",\n".join(entries) + "\n }"
    if isinstance(value, list) and value:
        entries = [f"  {json.dumps(item)}" for item in value]
        return "[\n" + ",\n".join(entries) + "\n ]"
    return json.dumps(value)


def _group_lines(findings: Sequence[Finding], examples: int) -> Iterator[str]:
    """Some of the findings of one kind, each before the advice that is meant for it."""
    by_advice: dict[str, list[Finding]] = {}
    for finding in findings:
        by_advice.setdefault(finding.advice, []).append(finding)
    examples_each = max(1, examples // len(by_advice))
    unmentioned = len(findings)
    for advice, alike in list(by_advice.items())[:MOST_ADVICE]:
        for finding in alike[:examples_each]:
            yield f"{finding.file}: {finding.detail}"
        if len(alike) > examples_each:
            yield f"and {len(alike) - examples_each:,} more"
        yield from advice.splitlines()
        unmentioned -= len(alike)
    if unmentioned:
        yield f"and {unmentioned:,} more of this kind"
