"""The command to paste for a finding."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence

from remaplabels.jobs.expect import Expectation, Summary
from remaplabels.jobs.report import ERROR, Finding


def add_fixes(
    findings: Sequence[Finding],
    summaries: Sequence[Summary],
    roots: Sequence[str],
    patterns: Sequence[str],
    expected: Expectation,
    key: str | None,
) -> None:
    picks = [word for pattern in patterns for word in ("--pattern", pattern)]
    if key is not None:
        picks.append(f"--key={key}")
    convention, count = expected.convention, expected.num_classes or 0
    against = ["--convention", expected.source] if convention else ["--num-classes", str(count)] * expected.strict
    five_classes = any({3, 4} <= set(summary.values or ()) for summary in summaries)  # then 4 -> 3 would merge two
    converts = {root: ["convert", root, _beside(root), *picks] for root in roots}
    for finding in findings:
        convert = converts[next((root for root in roots if finding.file.startswith(root)), roots[0])]
        stray = (
            int(finding.bad[0]) if finding.kind != "fraction" and getattr(finding.bad, "shape", ()) == (1,) else None
        )
        words = []
        match finding.kind:
            case "edition" if not five_classes and (not convention or convention.name.startswith("brats202")):
                words = [*convert, "--map", "4:3"]
            case "binary255" | "one_class" if stray in (None, 255):
                words = [*convert, "--from", "binary255", "--to", "train"]
            case "channels" if finding.detail.endswith("equal"):
                words = [*convert, "--map", "0:0"]  # any conversion writes one channel
            case "noise" if convention and convention.stored == "rgb" and not convention.bits:
                words = [*convert, "--from", expected.source, "--to", "train", "--unmapped", "nearest"]
            case "ignore_value" if not (convention and convention.ignore_index):
                words = ["check", *roots, *picks, *against, f"--ignore-index={stray}"]
            case "no_data" if stray is not None and finding.severity == ERROR and expected.no_data.result is None:
                words = ["check", *roots, *picks, *against, f"--ignore-index={stray}"]
            case "class_count":
                words = ["check", *roots, *picks, "--num-classes", str(count + 1)]
            case "scan":
                words = ["check", *roots, *against, "--pattern", "LABEL_GLOB"]
            case "undeclared" | "binary255" if stray is not None:
                words = [*convert, f"--map={stray}:{1 if finding.kind == 'binary255' else 'CLASS'}"]
        finding.fix = shlex.join(["remaplabels", *words]) if words else ""


def _beside(root: str) -> str:
    folder = os.path.normpath(root if os.path.isdir(root) else os.path.dirname(root))
    return (os.path.abspath(folder) if os.path.basename(folder) in (".", "..") else folder) + "_fixed"
