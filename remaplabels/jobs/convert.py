"""Rewriting a tree of label files under another convention, without touching the originals."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from remaplabels.dtypes import DType
from remaplabels.engine.blocks import Piece
from remaplabels.engine.census import take_census
from remaplabels.errors import LabelError
from remaplabels.explain import causes
from remaplabels.explain.faults import Fault, spatial_dims
from remaplabels.formats.api import open_labels, stored_dtype, write_file
from remaplabels.formats.atomic import remove_leftovers, write_atomically
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.names import format_of, split_name
from remaplabels.formats.output import Output
from remaplabels.jobs.expect import as_finding, as_stored, follow, scan_finding, takes_photos
from remaplabels.jobs.find import as_list, select
from remaplabels.jobs.pool import run_all
from remaplabels.jobs.recipe import Recipe
from remaplabels.jobs.report import ERROR, WARNING, Finding, Report
from remaplabels.text import counted, printable
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.values import CastLabelDtype

WORLD_FILES = ".tfw", ".pgw", ".wld", ".prj"  # where a map's place is kept beside it
Outcome = tuple[str, list[Finding]]  # "written", "unchanged" or "failed"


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
    options = {key: value for key, value in (("missing", missing), ("unmapped", unmapped)) if value is not None}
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
    items = [(path, target) for path, target in targets.items() if shared[target] == 1]
    job = functools.partial(_convert, recipe=recipe, here=os.getcwd(), dry_run=dry_run, overwrite=overwrite)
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


def _failed(item: tuple[str, str], why: str) -> Outcome:
    return "failed", [Finding(item[0], ERROR, "failed", why)]


def _convert(item: tuple[str, str], recipe: Recipe, here: str, dry_run: bool, overwrite: bool) -> Outcome:
    path, target = item[0], Path(here, item[1])
    try:
        file = as_stored(open_labels(os.path.join(here, path)), recipe.chains[False])
        output, findings = _prepare(path, file, recipe)
        if output is None:
            return "failed", findings
        written = write_file(target, output, overwrite=overwrite, dry_run=dry_run)
        for extension in WORLD_FILES if len(file.space) == 2 else ():
            if (beside := Path(file.filename).with_suffix(extension)).is_file():
                copy = operator.methodcaller("write", beside.read_bytes())
                write_atomically(target.with_suffix(extension), copy, overwrite, dry_run)
        return "written" if written else "unchanged", findings
    except FileExistsError:
        advice = "It was made from another source or mapping. Use a new folder, or pass --overwrite."
        return "failed", [Finding(path, ERROR, "conflict", f"{item[1]} exists, and differs from this run's", advice)]
    except Exception as error:  # one bad file never ends a run
        return _failed(item, " ".join(str(error).split()) if isinstance(error, LabelError | OSError) else repr(error))


def _prepare(path: str, file: LabelFile, recipe: Recipe) -> tuple[Output | None, list[Finding]]:
    """Judge the whole file by its census, before any of it is written."""
    if file.nbytes <= 2**26:
        _ = file.array  # decode once, for the census and the output
    census, chain = take_census(file.pieces(), file.channels), recipe.chains[file.channels]
    fault = follow(chain, census, spatial_dims(file.space))
    unsure = recipe.lenient or takes_photos(recipe.source) or isinstance(fault, Fault)
    if unsure and causes.looks_like_scan(census):
        advice = "Only labels are converted. Pick them by name, as in --pattern '*seg*'."
        return None, [replace(scan_finding(path, census), advice=advice)]
    if isinstance(fault, Fault):
        return None, [as_finding(path, fault, file.pieces, file.space)]
    if file.lossy and recipe.source is None:
        advice = "A mapping would miss the values that compression moved. Name a convention that declares JPEG."
        return None, [Finding(path, ERROR, "lossy", "it is stored as JPEG", advice)]

    results = chain(census.values)
    span, colored = (int(results.min()), int(results.max())), results.ndim == 2
    dtype = results.dtype if colored else stored_dtype(span, file)
    moves = {}
    if not colored and not file.channels:
        moves = dict(zip(np.rint(census.values).astype(object).tolist(), results.tolist(), strict=True))
        for value in {*file.names, *[file.nodata] * (file.nodata is not None)} - moves.keys():
            with contextlib.suppress(LabelError):  # a value that is described, but absent and undeclared
                moves[value] = chain(value)
    findings = []
    before, after = ({tuple(v[:3]) if isinstance(v, list) else v for v in a.tolist()} for a in (census.values, results))
    if before - recipe.blank[0] and after <= recipe.blank[1]:
        findings.append(Finding(path, WARNING, "emptied", "it had labels, and has none now", "Check the mapping."))
    pieces = _converted(file, chain if colored else _ending_in(chain, dtype))
    shape, moves = (*file.space, *results.shape[1:]), {int(old): int(new) for old, new in moves.items()}
    return Output(shape, dtype, pieces, file.order, colored, span, file, moves), findings


@functools.lru_cache(maxsize=8)
def _ending_in(chain: Compose, dtype: DType) -> Compose:
    """Kept, so that each file does not plan the chain and build its tables again."""
    return Compose([chain, CastLabelDtype(dtype)])


def _converted(file: LabelFile, chain: Compose) -> Iterator[Piece]:
    """Pixels go through flat, so that no piece's shape can be taken for channels."""
    order: Any = "C" if file.channels else file.order
    for start, piece in file.pieces():
        result = chain(piece.reshape((-1, *file.shape[len(file.space) :]), order=order))
        yield start, result.reshape((*piece.shape[: len(file.space)], *result.shape[1:]), order=order)
