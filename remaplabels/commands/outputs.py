"""Writing one output of a conversion, and saying what became of it."""

from __future__ import annotations

import enum
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from remaplabels.errors import LabelError
from remaplabels.formats.output import Output
from remaplabels.formats.rewriting import write_file
from remaplabels.inspection.findings import ERROR, OUR_FAULT, WARNING, Finding
from remaplabels.inspection.record import Record
from remaplabels.text import listed


class WriteOptions(NamedTuple):
    """What is the same for every file of a conversion."""

    key: str | None  # the array to take from .npz and HDF5 files
    here: str  # the folder that relative paths start from
    dry_run: bool
    overwrite: bool


class State(enum.Enum):
    WRITTEN = enum.auto()
    UNCHANGED = enum.auto()  # The same output was there already.
    FAILED = enum.auto()
    IMAGE = enum.auto()  # The source was no label after all.


class Outcome(NamedTuple):
    """What became of one label."""

    state: State
    findings: list[Finding]
    record: Record | None = None  # if it is a case that was merged


def write_output(
    name: str, destination: str, output: Output, options: WriteOptions, neighbours: Mapping[str, Path] | None = None
) -> Outcome:
    """Write the output of the label ``name``. Give any error that this raises to ``not_written``."""
    changed, dropped = write_file(
        Path(options.here, destination),
        output,
        neighbours=neighbours,
        in_a_job=True,
        overwrite=options.overwrite,
        dry_run=options.dry_run,
    )
    findings = []
    if dropped:
        detail = f"it was written without {listed(list(dropped), most=len(dropped))}"
        advice = "The new format cannot hold that, or the remap may have made it false. The labels are whole."
        findings.append(Finding(name, WARNING, "dropped", detail, advice))
    if changed:
        return Outcome(State.WRITTEN, findings)
    return Outcome(State.UNCHANGED, findings)


def not_written(name: str, destination: str, error: Exception) -> Outcome:
    """The outcome for a label whose output could not be made or written."""
    if isinstance(error, FileExistsError):
        return _in_the_way(name, destination, error)
    if isinstance(error, LabelError | OSError):
        on_one_line = " ".join(str(error).split())
        return failed(name, on_one_line)
    return failed(name, repr(error), OUR_FAULT)


def failed(name: str, reason: str, advice: str = "") -> Outcome:
    return Outcome(State.FAILED, [Finding(name, ERROR, "failed", reason, advice)])


def _in_the_way(name: str, destination: str, error: FileExistsError) -> Outcome:
    """What exists may be a sidecar of the destination, so its name is taken from the error."""
    existing = error.filename
    if not existing:
        existing = error
    path = os.path.join(os.path.dirname(destination), os.path.basename(str(existing)))
    detail = f"{path} exists, and differs from this run's"
    advice = "It was made from another source or mapping. Use a new folder, or pass --overwrite."
    return Outcome(State.FAILED, [Finding(name, ERROR, "conflict", detail, advice)])
