"""Rewriting a tree of label files under another convention, without touching the originals."""

from __future__ import annotations

import functools
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from remaplabels.errors import LabelError
from remaplabels.formats.names import format_of, split_name
from remaplabels.formats.reading import open_labels
from remaplabels.formats.rewriting import write_file
from remaplabels.formats.sidecars import neighbours_of
from remaplabels.formats.staging import remove_leftovers
from remaplabels.jobs.find import as_list, select
from remaplabels.jobs.outputs import prepare
from remaplabels.jobs.pool import run_all
from remaplabels.jobs.recipe import Recipe
from remaplabels.jobs.report import ERROR, OUR_FAULT, WARNING, Finding, Report
from remaplabels.text import counted, listed, printable

Outcome = tuple[str, list[Finding]]  # "written", "unchanged" or "failed"


class _Task(NamedTuple):
    source: str
    target: str
    neighbours: Mapping[str, Path]  # the files that are named after the source


def convert(
    src: str | os.PathLike[str],
    dst: str | os.PathLike[str],
    *,
    from_: Any = None,
    to: Any = None,
    mapping: Mapping[Any, int] | None = None,
    missing: Any = None,
    unmapped: str | int | None = None,
    pattern: str | Sequence[str] | None = None,
    key: str | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    executor: Any = None,
) -> Report:
    """Write the label files under ``src`` to the same places under ``dst``, and report on those that fail.

    Give ``from_`` and ``to``, two conventions of which one may be ``"train"``, or else a ``mapping``. ``missing`` is
    as in ``Convention.to``, ``unmapped`` as in ``to_train``, and the rest as in ``audit``. An output that exists is
    left alone if it is byte for byte what this run would write; any other is an error unless ``overwrite`` is set.
    """
    options = {name: value for name, value in (("missing", missing), ("unmapped", unmapped)) if value is not None}
    recipe, src, dst = Recipe.make(from_, to, mapping, options), os.fspath(src), os.fspath(dst)
    selection = select([src], as_list(pattern), recipe.source.patterns if recipe.source else ())
    to_file = os.path.isfile(src) and format_of(dst) and not os.path.isdir(dst)
    targets = {
        path: dst if to_file else os.path.join(dst, _output_name(below)) for path, below in selection.files.items()
    }
    _refuse_overlap(src, dst, targets, bool(to_file))

    shared = Counter(targets.values())
    findings = selection.findings + [
        Finding(path, ERROR, "conflict", f"another source would also become {target}", "Rename or remove one of them.")
        for path, target in targets.items()
        if shared[target] > 1
    ]
    neighbours = neighbours_of(targets)
    items = [_Task(path, target, neighbours.get(path, {})) for path, target in targets.items() if shared[target] == 1]
    job = functools.partial(_convert, recipe=recipe, key=key, here=os.getcwd(), dry_run=dry_run, overwrite=overwrite)
    outcomes = run_all("Converting", job, items, _failed, workers, executor)
    for folder in () if dry_run else {os.path.dirname(target) for target in targets.values()}:
        remove_leftovers(folder)

    states = Counter(state for state, _ in outcomes)
    line = f"{'Would write' if dry_run else 'Wrote'} {counted(states['written'], 'file')} to {dst}."
    line += f" {states['unchanged']:,} were there already." * bool(states["unchanged"])
    if failed := len(targets) - states["written"] - states["unchanged"]:
        line += f" {failed:,} failed, and none of those is written."
    findings += [finding for _, found in outcomes for finding in found]
    return Report(len(targets), findings, [line + selection.note], selection.left_out)


def _output_name(below: str) -> str:
    format = format_of(below)
    return split_name(below)[0] + format.rewrite_as if format and format.rewrite_as else below


def _refuse_overlap(src: str, dst: str, targets: Mapping[str, str], to_file: bool) -> None:
    source, destination = Path(src).resolve(), Path(dst).resolve()
    originals = set(map(os.path.realpath, targets))
    folders = {os.path.dirname(target) for target in targets.values()}
    if (
        source.is_relative_to(destination)
        or (destination.exists() and source.samefile(destination))
        or any(Path(folder).resolve().is_relative_to(source) for folder in folders)  # links may lead back, too
        or not originals.isdisjoint(map(os.path.realpath, targets.values()))
    ):
        raise ValueError(printable(f"{dst} overlaps {src}, and sources are never changed: choose a separate folder"))
    if not to_file and destination.exists() and not destination.is_dir():
        raise ValueError(printable(f"{dst} is a file, not a folder"))


def _failed(task: _Task, why: str, advice: str = "") -> Outcome:
    return "failed", [Finding(task.source, ERROR, "failed", why, advice)]


def _convert(task: _Task, recipe: Recipe, key: str | None, here: str, dry_run: bool, overwrite: bool) -> Outcome:
    path = task.source
    try:
        output, findings = prepare(path, open_labels(os.path.join(here, path), key, alone=not task.neighbours), recipe)
        if output is None:
            return "failed", findings
        changed, dropped = write_file(
            Path(here, task.target),
            output,
            neighbours=task.neighbours,
            in_a_job=True,
            overwrite=overwrite,
            dry_run=dry_run,
        )
    except FileExistsError as error:
        in_the_way = os.path.join(os.path.dirname(task.target), os.path.basename(str(error.filename or error)))
        advice = "It was made from another source or mapping. Use a new folder, or pass --overwrite."
        return "failed", [Finding(path, ERROR, "conflict", f"{in_the_way} exists, and differs from this run's", advice)]
    except (LabelError, OSError) as error:
        return _failed(task, " ".join(str(error).split()))
    except Exception as error:  # one bad file never ends a run
        return _failed(task, repr(error), OUR_FAULT)
    if dropped:
        detail = f"it was written without {listed(list(dropped), most=len(dropped))}"
        advice = "The new format cannot hold that, or the remap may have made it false. The labels are whole."
        findings.append(Finding(path, WARNING, "dropped", detail, advice))
    return "written" if changed else "unchanged", findings
