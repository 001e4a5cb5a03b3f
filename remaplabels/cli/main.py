"""Running each command, and its exit status."""

from __future__ import annotations

import argparse
import contextlib
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import remaplabels
from remaplabels.cli.arguments import parse
from remaplabels.text import install_hint, printable

if TYPE_CHECKING:
    from distributed import Client

# These are the exit statuses.
ALL_IS_WELL = 0
ERRORS_FOUND = 1
WRONG_USE = 2
INTERRUPTED = 130  # A shell gives this for Ctrl-C.

OBJECTS_BETWEEN_COLLECTIONS = 100_000  # The records of files hold no cycles, so looking for any often wastes time.
SCHEDULER_TIMEOUT_SECONDS = 10


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status. By default the arguments are those of this process."""
    arguments = parse(argv)
    if argv is None:  # The process is ours, and not that of a program that calls this function.
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may have letters that the terminal's encoding lacks.
    commands = {"check": _check, "convert": _convert, "list": _list, "show": _show, "demo": _demo, "samples": _samples}
    try:
        return commands[arguments.command](arguments)
    except BrokenPipeError:  # The reader has left, as head does. Python must not flush to the pipe as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ERRORS_FOUND
    except (ValueError, OSError) as error:
        _print_error(error)
        return WRONG_USE
    except KeyboardInterrupt:
        return INTERRUPTED


def _print_error(error: Exception) -> None:
    lines = [printable(line) for line in str(error).split("\n")]
    if len(lines) == 1:
        print("remaplabels:", lines[0], file=sys.stderr)
    else:
        print("remaplabels:", *lines, sep="\n  ", file=sys.stderr)


def _check(arguments: argparse.Namespace) -> int:
    # Whatever would keep a result from being saved is refused before the work.
    if arguments.html:
        from remaplabels.reporting.page import load_painter
        from remaplabels.reporting.subject import Declared

        load_painter(Declared())
    if arguments.write_table:
        _require_room_for_table(arguments)
    _require_room_for_report(arguments.json, tables=[arguments.convention])
    _require_room_for_report(arguments.html, tables=[arguments.convention])

    with _connected_to(arguments.scheduler) as client:
        report = remaplabels.audit(
            arguments.paths,
            arguments.convention,
            num_classes=arguments.num_classes,
            ignore_index=arguments.ignore_index,
            images=arguments.images,
            pattern=arguments.pattern,
            key=arguments.key,
            workers=arguments.workers,
            executor=client,
        )
    if arguments.html:
        report.to_html(arguments.html)
    status = _publish(report, arguments.json)
    if arguments.write_table:
        report.write_table(arguments.write_table)
        print(printable(f"Wrote {arguments.write_table}. Name its classes, and then pass it as --convention."))
    return status


def _convert(arguments: argparse.Namespace) -> int:
    _require_room_for_report(arguments.json, tables=[arguments.from_, arguments.to])
    with _connected_to(arguments.scheduler) as client:
        report = remaplabels.convert(
            arguments.src,
            arguments.dst,
            from_=arguments.from_,
            to=arguments.to,
            mapping=arguments.map,
            missing=arguments.missing,
            unmapped=arguments.unmapped,
            tolerance=arguments.tolerance,
            threshold=arguments.threshold,
            denoise=arguments.denoise,
            alpha=arguments.alpha,
            order=arguments.order,
            ignore_index=arguments.ignore_index,
            num_classes=arguments.num_classes,
            channel=arguments.channel,
            rgb_ids=arguments.rgb_ids,
            overlap=arguments.overlap,
            pattern=arguments.pattern,
            key=arguments.key,
            link=arguments.link,
            dry_run=arguments.dry_run,
            overwrite=arguments.overwrite,
            workers=arguments.workers,
            executor=client,
        )
        return _publish(report, arguments.json)


def _list(arguments: argparse.Namespace) -> int:
    from remaplabels.catalog.registry import all_legends

    print(f"{'name':26}{'classes':>7}  title")
    for legend in sorted(all_legends(), key=lambda legend: legend.name):
        line = f"{legend.name:26}{legend.num_classes:7}  {legend.title}"
        if legend.aliases:
            line += f" (also {', '.join(legend.aliases)})"
        print(printable(line))
    return ALL_IS_WELL


def _show(arguments: argparse.Namespace) -> int:
    from remaplabels.cli.show import show

    show(arguments.name)
    return ALL_IS_WELL


def _demo(arguments: argparse.Namespace) -> int:
    from remaplabels.cli.demo import demo

    demo(main)
    return ALL_IS_WELL


def _samples(arguments: argparse.Namespace) -> int:
    from remaplabels.cli.samples import write_samples

    write_samples()
    return ALL_IS_WELL


def _require_room_for_table(arguments: argparse.Namespace) -> None:
    if arguments.convention is not None or arguments.num_classes is not None:
        raise ValueError("--write-table is for labels with no table yet: leave out --convention and --num-classes")
    if os.path.lexists(arguments.write_table):
        raise ValueError(f"{arguments.write_table} exists, and a draft never replaces a file")


def _require_room_for_report(path: str | None, tables: Sequence[str | None]) -> None:
    """Refuse a path that cannot be written, or where a report would replace a label or one of the user's tables."""
    if not path:
        return
    from remaplabels.formats.file_types import format_of

    has_a_folder = os.path.isdir(os.path.join(os.curdir, os.path.dirname(path)))
    is_named_as_a_label = format_of(path) is not None
    if not has_a_folder or is_named_as_a_label or os.path.isdir(path):
        raise ValueError(f"cannot write the report to {path}")
    if any(os.path.realpath(table) == os.path.realpath(path) for table in tables if table):
        raise ValueError(f"the report would overwrite the table {path}")


@contextlib.contextmanager
def _connected_to(scheduler: str | None) -> Iterator[Client | None]:
    """Give a client of the Dask cluster at this address, or None if there is no address."""
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise ValueError(f"--scheduler needs Dask: {install_hint('dask')}") from error
    with Client(scheduler, timeout=SCHEDULER_TIMEOUT_SECONDS, set_as_default=False) as client:
        yield client


def _publish(report: remaplabels.Report, json_path: str | None) -> int:
    """Print the report, save it as JSON if that was asked for, and return the exit status that it calls for."""
    if json_path:
        report.to_json(json_path)
    print(report)
    if report.ok:
        return ALL_IS_WELL
    return ERRORS_FOUND
