"""Writing a proven fix as a command to paste."""

from __future__ import annotations

import glob
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from remaplabels.catalog.legend import Legend
from remaplabels.catalog.registry import find_legend
from remaplabels.commands.cases import take_cases
from remaplabels.commands.destinations import output_name
from remaplabels.commands.fixable import calls_for_a_fix
from remaplabels.commands.label_search import select, select_in
from remaplabels.commands.paths import is_strictly_within
from remaplabels.commands.patterns import patterns_in_use, separating_pattern
from remaplabels.commands.selection import Selection, Why
from remaplabels.commands.tree import ListedFolder
from remaplabels.conventions import as_convention
from remaplabels.errors import ConventionError
from remaplabels.formats.by_name.cases import Case
from remaplabels.inspection.dataset_checks import Dataset
from remaplabels.inspection.diagnosis import diagnose
from remaplabels.inspection.expectation import Terms
from remaplabels.inspection.findings import Finding
from remaplabels.inspection.fixes import Conversion, prove
from remaplabels.inspection.request import NAMES, Request, option
from remaplabels.text import counted

WORTH_LINKING = (Why.NAME, Why.IMAGES, Why.TYPE)  # Files that are left out so are the rest of the dataset.


class Check(NamedTuple):
    """The files that a check found, and the arguments that it was given."""

    selection: Selection
    cases: Sequence[Case]
    terms: Terms
    patterns: Sequence[str]
    images: str | None
    key: str | None


class _Source(NamedTuple):
    """What to give ``convert`` so that it takes some of the checked files, and no others."""

    path: str
    patterns: Sequence[str]


def add_fixes(findings: Sequence[Finding], diagnosis: Sequence[Finding], data: Dataset, check: Check) -> None:
    """Set the ``fix`` of each finding that one command is proven to mend.

    Args:
        findings: All that the report has, which includes files that cannot be opened and faults of the images.
        diagnosis: Those of them that are about the labels.
        data: The records of the labels.
        check: How the check was run.
    """
    check = check._replace(terms=_with_convention_by_name(check.terms))
    to_mend = list(filter(calls_for_a_fix, diagnosis))
    only_labels_are_wrong = _error_count(findings) == _error_count(diagnosis)

    scans = {record.name for record in data.records if record.judgement.scan}
    narrowed = _without_scans(check, scans)
    remaining = diagnosis
    if narrowed is not None:
        check = narrowed
        data = replace(data, records=[record for record in data.records if record.name not in scans])
        remaining = diagnose(data)

    fix: Terms | Conversion | None = check.terms
    if any(map(calls_for_a_fix, remaining)):
        fix = prove(data, remaining, check.terms)
    if isinstance(fix, Conversion):
        _add_conversions(to_mend, fix, data.name, check)
    elif isinstance(fix, Terms) and only_labels_are_wrong:
        line = _check_line(check._replace(terms=fix))
        for finding in to_mend:
            finding.fix = line


def _error_count(findings: Sequence[Finding]) -> int:
    return sum(finding.is_error for finding in findings)


def _with_convention_by_name(terms: Terms) -> Terms:
    """A convention that was given as an object can be named in a command, if it is the registered one of its name."""
    convention = terms.convention
    if not isinstance(convention, Legend):
        return terms
    try:
        is_registered = as_convention(find_legend(convention.name)) == as_convention(convention)
    except ConventionError:
        return terms
    if not is_registered:
        return terms
    return terms._replace(convention=convention.name)


def _without_scans(check: Check, scans: set[str]) -> Check | None:
    """The same check with a pattern that leaves out just the scans, or None if they are not named apart."""
    roots = list(check.selection.roots)
    labels = [path for path in check.selection.files if path not in scans]
    if not labels or not all(map(os.path.isdir, roots)):
        return None
    if len(scans) < len(labels):
        return None  # So few are more likely to be damaged labels, which a pattern would hide.
    pattern = separating_pattern(list(map(os.path.abspath, labels)), list(map(os.path.abspath, scans)))
    if pattern is None:
        return None
    narrowed = select(roots, [pattern], images=check.images)
    if list(narrowed.files) != labels:
        return None
    return check._replace(selection=narrowed, patterns=[pattern])


def _check_line(check: Check) -> str:
    """The command that runs this check. It is empty if the convention has no name to give."""
    terms = check.terms
    if isinstance(terms.convention, Legend):
        return ""
    words = ["check", *map(_as_argument, check.selection.roots)]
    words += option("convention", terms.convention)
    words += option("num-classes", terms.num_classes)
    if terms.ignore_index is not None:
        words.append(f"--ignore-index={terms.ignore_index}")
    words += option("images", check.images)
    words += _picking_options(check.patterns, check.key)
    return _command_line(words)


def _add_conversions(findings: Sequence[Finding], fix: Conversion, dataset: str, check: Check) -> None:
    """Give each finding that a conversion mends its command. ``dataset`` is the name of the whole in findings."""
    lines = _conversion_lines(fix, dataset, check)
    if lines is None:
        return
    for finding in findings:
        is_scan_left_out = finding.kind == "scan" and finding.file not in check.selection.files
        if finding.file in fix.mended:
            finding.fix = lines[finding.file]
        elif is_scan_left_out:
            finding.fix = lines[dataset]
        ignore = fix.request.ignore_index
        if finding.fix and ignore != check.terms.ignore_index and ignore is not None:
            finding.advice += f"\nAfter the fix, ignored pixels are {ignore}: tell the next check, and the loss."
        if finding.fix and fix.refused:
            refused = counted(fix.refused, "file")
            finding.advice += f"\nThe fix leaves out {refused} that it cannot mend, and names them."


def _conversion_lines(fix: Conversion, dataset: str, check: Check) -> dict[str, str] | None:
    """The command for each file and case, and for the dataset, or None if some command cannot be written.

    ``convert`` takes one folder, so each of several folders gets a command of its own.
    """
    if isinstance(fix.request.to, Legend):
        return None
    search = _SourceSearch(fix.request, check)
    case_of: dict[str, str] = {}
    for case in check.cases:
        case_of.update((file.path, case.path) for file in case.files)
    lines: dict[str, str] = {}
    for root, files in _files_by_root(check.selection).items():
        names = set(files).union(case_of[path] for path in files if path in case_of)
        if dataset not in fix.mended and fix.mended.isdisjoint(names):
            continue
        line = _convert_line(search, root, files)
        if not line:
            return None
        for name in (*names, dataset):
            lines.setdefault(name, line)
    if dataset in fix.mended and len(set(lines.values())) > 1:
        return None  # One finding has room for only one command.
    return lines


def _files_by_root(selection: Selection) -> dict[str, list[str]]:
    """The files under each path that was given. Files that a shell listed from one folder go under that folder."""
    paths = list(selection.roots)
    folders = set(map(os.path.dirname, paths))
    are_files_of_one_folder = len(paths) > 1 and len(folders) == 1 and not any(map(os.path.isdir, paths))
    if not are_files_of_one_folder:
        return selection.roots
    folder = folders.pop()
    if not folder:
        folder = os.curdir
    return {folder: paths}


class _SourceSearch:
    """Looks for arguments with which ``convert`` would pick exactly the files that were checked."""

    def __init__(self, request: Request, check: Check) -> None:
        self.request = request
        self.check = check
        self._folders: dict[str, ListedFolder] = {}  # Each is listed once, however many patterns are tried on it.

    def candidates(self, root: str, files: Sequence[str]) -> Iterator[_Source]:
        """Ways to pick the files under one of the check's paths, the plainest first."""
        check = self.check
        explicit_patterns = patterns_in_use(check.selection.patterns.get(root, check.patterns), files)
        if not explicit_patterns:
            explicit_patterns = ["*"]  # This overrides the convention's usual patterns.
        starts = [root]
        if check.images is not None and is_strictly_within(root, check.images):
            starts = [check.images, root]  # A new folder beside the labels would lie among the images.
        for start in starts:
            yield _Source(start, check.patterns)
            yield _Source(start, explicit_patterns)
            if os.path.isdir(start):
                yield _Source(start, [self._pattern_for(files, root, start)])
        yield _Source(root, [glob.escape(os.path.basename(path)) for path in files])

    def selection_of(self, source: _Source) -> Selection:
        """What ``convert`` would select."""
        request = self.request
        if request.from_ == NAMES:
            assert request.to is not None
            selection = self._select(source, usual_patterns=())
            take_cases(selection, as_convention(request.to), by_name=True)
            return selection
        usual_patterns: Sequence[str] = ()
        if request.from_ is not None:
            usual_patterns = as_convention(request.from_).patterns
        selection = self._select(source, usual_patterns)
        take_cases(selection, legend=None)
        return selection

    def _pattern_for(self, files: Sequence[str], root: str, start: str) -> str:
        """A pattern that tells the files from the others under ``start``: by their names, or else by ``root``."""
        wanted = set(map(os.path.abspath, files))
        everything = self._select(_Source(start, patterns=()), usual_patterns=()).files
        others = [path for path in map(os.path.abspath, everything) if path not in wanted]
        pattern = separating_pattern(sorted(wanted), others)
        if pattern is not None:
            return pattern
        root_name = os.path.basename(os.path.abspath(root))
        return f"{glob.escape(root_name)}/**"

    def _select(self, source: _Source, usual_patterns: Sequence[str]) -> Selection:
        if not os.path.isdir(source.path):
            return select([source.path], source.patterns)
        folder = self._folders.setdefault(source.path, ListedFolder(source.path))
        return select_in(folder, source.patterns, usual_patterns=usual_patterns)


def _convert_line(search: _SourceSearch, root: str, files: Sequence[str]) -> str:
    """The command that converts exactly these files. It is empty if there is none."""
    wanted = set(map(os.path.abspath, files))
    for source in search.candidates(root, files):
        selection = search.selection_of(source)
        takes_the_files = set(map(os.path.abspath, selection.files)) == wanted
        outputs = set(map(output_name, selection.files.values()))
        if not takes_the_files or len(outputs) < len(wanted):
            continue
        words = ["convert", _as_argument(source.path), _as_argument(_new_folder(source.path))]
        words += search.request.arguments()
        words += _picking_options(source.patterns, search.check.key)
        if any(item.why in WORTH_LINKING for item in selection.left_out):
            words.append("--link")
        return _command_line(words)
    return ""


def _new_folder(source: str) -> str:
    """A name that is free, for a folder beside the source's folder."""
    folder = source
    if not os.path.isdir(source):
        folder = os.path.dirname(source)
    folder = os.path.normpath(folder)
    if os.path.basename(folder) in (os.curdir, os.pardir):
        folder = os.path.abspath(folder)
    name = f"{folder}_fixed"
    number = 1
    while os.path.lexists(name):
        number += 1
        name = f"{folder}_fixed{number}"
    return name


def _picking_options(patterns: Sequence[str], key: str | None) -> list[str]:
    words = []
    for pattern in patterns:
        words += option("pattern", pattern)
    return words + option("key", key)


def _as_argument(path: str) -> str:
    """Spell a path so that it is not taken for an option."""
    if path.startswith("-"):
        return os.path.join(os.curdir, path)
    return path


def _command_line(words: Sequence[str]) -> str:
    """Join the words for a shell. The line is empty if it would be printed with escapes, and so could not be pasted."""
    line = shlex.join(["remaplabels", *words])
    if not line.isprintable():
        return ""
    return line
