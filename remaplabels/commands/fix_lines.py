"""A proven fix as a command to paste."""

from __future__ import annotations

import glob
import itertools
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.registry import find_legend
from remaplabels.commands.cases import take_cases
from remaplabels.commands.destinations import output_name
from remaplabels.commands.patterns import separating
from remaplabels.commands.selection import Selection, Why, is_within, select
from remaplabels.conventions import as_convention
from remaplabels.errors import ConventionError
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.diagnosis import diagnose
from remaplabels.inspection.expectation import Terms
from remaplabels.inspection.findings import Finding
from remaplabels.inspection.fixes import Conversion, prove
from remaplabels.inspection.request import NAMES, option
from remaplabels.text import counted


class Check(NamedTuple):
    """What the check was given, and the files that it found."""

    selection: Selection
    terms: Terms
    patterns: Sequence[str]
    images: str | None
    key: str | None
    cases: Mapping[str, str]  # the case of each file that holds one class


class _Source(NamedTuple):
    """What to give ``convert`` so that it takes some of the checked files, and no others."""

    path: str
    patterns: Sequence[str]


def add_fixes(findings: Sequence[Finding], of_labels: Sequence[Finding], data: Dataset, check: Check) -> None:
    """Give the findings that one command mends that command. ``of_labels`` are those that the diagnosis made."""
    check = check._replace(terms=_as_typed(check.terms))
    only_labels_are_wrong = sum(f.is_error for f in findings) == sum(f.is_error for f in of_labels)
    scans = {record.name for record in data.records if record.judgement.scan}
    narrowed = _without_scans(check, scans)
    remaining = of_labels
    if narrowed is not None:
        check, data = narrowed, replace(data, records=[record for record in data.records if record.name not in scans])
        remaining = diagnose(data)

    errors = list(filter(calls_for_a_fix, of_labels))
    fix = prove(data, remaining, check.terms) if any(map(calls_for_a_fix, remaining)) else check.terms
    if isinstance(fix, Terms) and only_labels_are_wrong:
        line = _check_line(check._replace(terms=fix))
        for finding in errors:
            finding.fix = line
    elif isinstance(fix, Conversion):
        _add_conversions(errors, fix, data.name, check)


def calls_for_a_fix(finding: Finding) -> bool:
    return finding.is_error or (finding.remedy is not None and finding.remedy.by_name)


def _as_typed(terms: Terms) -> Terms:
    """A registered convention that was given as an object can be named in a command."""
    convention = terms.convention
    if not isinstance(convention, Legend):
        return terms
    try:
        is_registered = as_convention(find_legend(convention.name)) == as_convention(convention)
    except ConventionError:
        is_registered = False
    return terms._replace(convention=convention.name) if is_registered else terms


def _without_scans(check: Check, scans: set[str]) -> Check | None:
    """The same check with a pattern that leaves out just the scans, if they are named apart from the labels."""
    selection = check.selection
    labels = [path for path in selection.files if path not in scans]
    if not all(map(os.path.isdir, selection.roots)):
        return None
    if not 0 < len(labels) <= len(scans):
        return None  # so few are rather damaged labels, which a pattern would hide
    pattern = separating(list(map(os.path.abspath, labels)), list(map(os.path.abspath, scans)))
    if pattern is None:
        return None
    narrowed = select(list(selection.roots), [pattern], images=check.images)
    return check._replace(selection=narrowed, patterns=[pattern]) if list(narrowed.files) == labels else None


def _check_line(check: Check) -> str:
    convention, num_classes, ignore_index = check.terms
    if isinstance(convention, Legend):
        return ""
    words = ["check", *map(_argument, check.selection.roots), *option("convention", convention)]
    words += option("num-classes", num_classes)
    if ignore_index is not None:
        words.append(f"--ignore-index={ignore_index}")
    return _line([*words, *option("images", check.images), *_picks(check.patterns, check.key)])


def _add_conversions(errors: Sequence[Finding], fix: Conversion, dataset: str, check: Check) -> None:
    """``convert`` takes one folder, so each of several gets the command for itself."""
    if isinstance(fix.request.to, Legend):
        return
    lines: dict[str, str] = {}
    for root, files in _groups(check.selection):
        names = {*files, *(check.cases[path] for path in files if path in check.cases)}
        if dataset in fix.mended or not fix.mended.isdisjoint(names):
            line = _convert_line(root, files, fix, check)
            if not line:
                return
            lines.update(dict.fromkeys([*names, dataset], line) | lines)
    if dataset in fix.mended and len(set(lines.values())) > 1:
        return  # one finding has room for one command
    for finding in errors:
        is_scan_left_out = finding.kind == "scan" and finding.file not in check.selection.files
        if finding.file in fix.mended:
            finding.fix = lines[finding.file]
        elif is_scan_left_out:
            finding.fix = lines[dataset]
        if finding.fix and fix.refused:
            finding.advice += (
                f"\nThe fix leaves out {counted(fix.refused, 'file')} that it cannot mend, and names them."
            )


def _groups(selection: Selection) -> list[tuple[str, list[str]]]:
    """The files under each path that was given. Those that a shell listed from one folder go together."""
    paths = list(selection.roots)
    folders = {os.path.dirname(path) for path in paths}
    if len(paths) > 1 and len(folders) == 1 and not any(map(os.path.isdir, paths)):
        return [(folders.pop() or os.curdir, paths)]
    return list(selection.roots.items())


def _convert_line(root: str, files: Sequence[str], fix: Conversion, check: Check) -> str:
    by_name = fix.request.from_ == NAMES
    given = fix.request.to if by_name else fix.request.from_
    table = None if given is None else as_convention(given)
    usual = table.patterns if table is not None and not by_name else ()
    wanted = set(map(os.path.abspath, files))
    for source in _sources(root, files, check):
        selection = select([source.path], source.patterns, usual)
        take_cases(selection, table if by_name else None, is_told=by_name)
        outputs = set(map(output_name, selection.files.values()))
        if set(map(os.path.abspath, selection.files)) != wanted or len(outputs) < len(wanted):
            continue
        words = ["convert", _argument(source.path), _argument(_new_folder(source.path)), *fix.request.arguments()]
        words += _picks(source.patterns, check.key)
        if any(item.why in (Why.NAME, Why.IMAGES, Why.TYPE) for item in selection.left_out):
            words.append("--link")
        return _line(words)
    return ""


def _sources(root: str, files: Sequence[str], check: Check) -> Iterator[_Source]:
    """Ways to pick the files again, the plainest first."""
    patterns = check.selection.patterns.get(root, check.patterns)
    tops = [root]
    if check.images is not None and is_within(root, check.images) and not is_within(check.images, root):
        tops.insert(0, check.images)  # a new folder beside the labels would lie among the images
    for top in tops:
        yield _Source(top, check.patterns)
        yield _Source(top, patterns or ["*"])
        if os.path.isdir(top):
            wanted = set(map(os.path.abspath, files))
            others = [path for path in map(os.path.abspath, select([top], ()).files) if path not in wanted]
            pattern = separating(sorted(wanted), others)
            yield _Source(top, [pattern or f"{glob.escape(os.path.basename(os.path.abspath(root)))}/**"])
    yield _Source(root, [glob.escape(os.path.basename(path)) for path in files])


def _new_folder(source: str) -> str:
    """Beside the source, under a name that is free."""
    folder = os.path.normpath(source if os.path.isdir(source) else os.path.dirname(source))
    if os.path.basename(folder) in (os.curdir, os.pardir):
        folder = os.path.abspath(folder)
    names = itertools.chain([f"{folder}_fixed"], (f"{folder}_fixed{number}" for number in itertools.count(2)))
    return next(name for name in names if not os.path.lexists(name))


def _picks(patterns: Sequence[str], key: str | None) -> list[str]:
    return [*(word for pattern in patterns for word in option("pattern", pattern)), *option("key", key)]


def _argument(path: str) -> str:
    return os.path.join(os.curdir, path) if path.startswith("-") else path


def _line(words: Sequence[str]) -> str:
    """Empty if a word would be printed with escapes, and so could not be pasted."""
    line = shlex.join(["remaplabels", *words])
    return line if line.isprintable() else ""
