"""The arguments of each command, and its exit status: 0 if all is well, 1 for errors found, 2 for wrong use."""

from __future__ import annotations

import argparse
import contextlib
import gc
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import remaplabels
from remaplabels.text import install_hint, printable

RARELY = 100_000  # new objects between two collections
CONVERT_OPTIONS = (
    *("from_", "to", "missing", "unmapped", "tolerance", "threshold", "alpha", "order", "ignore_index", "num_classes"),
    *("channel", "rgb_ids", "overlap", "link", "dry_run", "overwrite"),
)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if argv is None:  # the process is ours, and its records hold no cycles for the collector to find
        gc.set_threshold(RARELY)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal's encoding lacks
    try:
        return int(arguments.run(arguments) or 0)
    except BrokenPipeError:  # as under head
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ValueError, OSError) as error:
        print(
            "remaplabels:",
            *map(printable, str(error).split("\n")),
            sep="\n  " if "\n" in str(error) else " ",
            file=sys.stderr,
        )
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("remaplabels", description="Check and convert segmentation labels.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, help: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=help, description=help.capitalize() + ".")
        sub.set_defaults(run=run)
        return sub

    check = command("check", _check, "find the bad label files in folders")
    check.add_argument("paths", nargs="+", metavar="PATH", help="label files, or folders to search")
    expected = check.add_mutually_exclusive_group()
    expected.add_argument("--convention", metavar="NAME_OR_FILE", help="a name from 'list', or your own label table")
    expected.add_argument("--num-classes", type=int, metavar="N", help="allow the labels 0..N-1")
    check.add_argument(
        "--ignore-index", type=int, metavar="V", help="also allow this value, which marks ignored pixels"
    )
    check.add_argument("--images", metavar="DIR", help="pair the labels with these images, and compare their grids")
    check.add_argument("--html", metavar="FILE", help="write a page with pictures of the offending masks")
    check.add_argument("--write-table", metavar="FILE", help="draft a CSV table of the values found, for you to name")

    convert = command("convert", _convert, "write label files again under another convention")
    convert.add_argument("src", metavar="SRC", help="a label file or folder, which is never changed")
    convert.add_argument("dst", metavar="DST", help="a separate folder")
    convert.add_argument(
        "--from", dest="from_", metavar="NAME|train|names", help="the files' convention, by name or file"
    )
    convert.add_argument("--to", metavar="NAME|train", help="another convention, or 'train' for class indices")
    convert.add_argument("--map", type=_pairs, metavar="4:3,...", help="replace these values, and keep the rest")
    convert.add_argument(
        "--missing", type=_missing, metavar="[CLASS:]TO,...", help="where classes with no counterpart go"
    )
    convert.add_argument(
        "--unmapped",
        type=_word_or_number,
        metavar="ignore|nearest|N",
        help="where undeclared values go, with --to train",
    )
    convert.add_argument("--tolerance", type=float, metavar="T", help="round floats that lie this near whole numbers")
    convert.add_argument("--threshold", type=float, metavar="T", help="make each pixel 1 from this value up, else 0")
    convert.add_argument("--alpha", choices=["error", "ignore"], default="error", help="what to do with transparency")
    convert.add_argument("--order", choices=["rgb", "bgr"], default="rgb", help="how the files' colours were saved")
    convert.add_argument("--ignore-index", type=int, metavar="V", help="the value that marks ignored pixels")
    convert.add_argument("--num-classes", type=int, metavar="N", help="with --map, refuse results outside 0..N-1")
    convert.add_argument("--channel", choices=["red", "green", "blue", "alpha"], help="take the labels from this one")
    convert.add_argument("--rgb-ids", choices=["red", "blue"], help="read colours as ids whose lowest digit is this")
    convert.add_argument(
        "--overlap",
        type=_overlap,
        default="error",
        metavar="first|last|channels|NAME,...",
        help="with --from names, who gets a pixel that several classes claim",
    )
    convert.add_argument("--link", action="store_true", help="link the images and other files beside the new labels")
    convert.add_argument("--dry-run", action="store_true", help="report, and write nothing")
    convert.add_argument("--overwrite", action="store_true", help="replace outputs that exist and differ")

    for sub in check, convert:
        sub.add_argument("--pattern", action="append", metavar="GLOB", help="take only files so named; may be repeated")
        sub.add_argument("--key", metavar="NAME", help="the array to take from .npz and HDF5 files")
        sub.add_argument("--workers", type=int, metavar="N", help="local processes (default: all cores, if it pays)")
        sub.add_argument(
            "--scheduler", metavar="ADDRESS", help="run on a Dask cluster that you trust and that sees the files"
        )
        sub.add_argument("--json", metavar="FILE", help="write every finding as JSON")

    command("list", _list, "list the conventions")
    command("show", _show, "show a convention's labels").add_argument("name", metavar="NAME_OR_FILE")
    command("demo", _demo, "catch, explain and fix bad labels in generated samples")
    return parser


def _pairs(text: str) -> dict[str, int | str]:
    pairs: dict[str, int | str] = {}
    for item in filter(str.strip, text.split(",")):
        key, colon, value = (part.strip() for part in item.rpartition(":"))
        if not (key and colon and value) or key in pairs:
            raise argparse.ArgumentTypeError(f"expected OLD:NEW with each OLD once, not {item!r}")
        pairs[key] = _word_or_number(value)
    if not pairs:
        raise argparse.ArgumentTypeError("expected OLD:NEW")
    return pairs


def _missing(text: str) -> Any:
    """An item with no class is the default for the rest."""
    if ":" not in text:
        return _word_or_number(text)
    items = [item if ":" in item else f"*:{item}" for item in text.split(",") if item.strip()]
    return _pairs(",".join(items))


def _overlap(text: str) -> str | list[str]:
    if text in ("error", "first", "last", "channels"):
        return text
    return [name.strip() for name in text.split(",") if name.strip()]


def _word_or_number(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?[0-9]+", text) else text


@contextlib.contextmanager
def _job(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """The options that both jobs take. A report that could not be written is refused before the work."""
    from remaplabels.formats.file_types import format_of

    for path in filter(None, (arguments.json, getattr(arguments, "html", None))):
        if not os.path.isdir(os.path.dirname(path) or ".") or format_of(path) or os.path.isdir(path):
            raise ValueError(f"cannot write the report to {path}")
        tables = (getattr(arguments, name, None) for name in ("convention", "from_", "to"))
        if os.path.realpath(path) in map(os.path.realpath, filter(None, tables)):
            raise ValueError(f"the report would overwrite the table {path}")
    options = {"pattern": arguments.pattern, "key": arguments.key, "workers": arguments.workers}
    if arguments.scheduler is None:
        yield options
        return
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise ValueError(f"--scheduler needs Dask: {install_hint('dask')}") from error
    with Client(arguments.scheduler, timeout=10, set_as_default=False) as client:
        yield {**options, "executor": client}


def _finish(report: remaplabels.Report, arguments: argparse.Namespace) -> int:
    if arguments.json:
        report.to_json(arguments.json)
    print(report)
    return 0 if report.ok else 1


def _check(arguments: argparse.Namespace) -> int:
    if arguments.html:
        from remaplabels.reporting.page import painter

        painter()  # fails now if its extra is missing
    if arguments.write_table:
        if arguments.convention is not None or arguments.num_classes is not None:
            raise ValueError("--write-table is for labels with no table yet: leave out --convention and --num-classes")
        if os.path.lexists(arguments.write_table):
            raise ValueError(f"{arguments.write_table} exists, and a draft never replaces a file")
    with _job(arguments) as options:
        options |= {name: getattr(arguments, name) for name in ("num_classes", "ignore_index", "images")}
        report = remaplabels.audit(arguments.paths, arguments.convention, **options)
    if arguments.html:
        report.to_html(arguments.html)
    status = _finish(report, arguments)
    if arguments.write_table:
        report.write_table(arguments.write_table)
        print(printable(f"Wrote {arguments.write_table}. Name its classes, and then pass it as --convention."))
    return status


def _convert(arguments: argparse.Namespace) -> int:
    with _job(arguments) as options:
        options |= {name: getattr(arguments, name) for name in CONVERT_OPTIONS}
        return _finish(remaplabels.convert(arguments.src, arguments.dst, mapping=arguments.map, **options), arguments)


def _list(arguments: argparse.Namespace) -> None:
    from remaplabels.catalog.registry import all_legends

    print(f"{'name':26}{'classes':>7}  title")
    for legend in sorted(all_legends(), key=lambda legend: legend.name):
        line = f"{legend.name:26}{legend.num_classes:7}  {legend.title}"
        if legend.aliases:
            line += f" (also {', '.join(legend.aliases)})"
        print(printable(line))


def _show(arguments: argparse.Namespace) -> None:
    from remaplabels.cli.show import show

    show(arguments.name)


def _demo(arguments: argparse.Namespace) -> None:
    from remaplabels.cli.demo import demo

    demo(main)
