"""The arguments of each command, and their help. This imports nothing heavy, so that ``--help`` is quick."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Sequence

import remaplabels

OVERLAP_RULES = ("error", "first", "last", "channels")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse these words, or else those of this process."""
    if argv is None:
        argv = sys.argv[1:]
    words: list[str] = []
    for word in argv:
        if words[-1:] == ["--map"] and re.match(r"-\d", word):
            words[-1] = f"--map={word}"  # or argparse would take -1:0 for an option
        else:
            words.append(word)
    return make_parser().parse_args(words)


def make_parser() -> argparse.ArgumentParser:
    """Make the parser. What it returns has the name of the command in ``command``."""
    parser = argparse.ArgumentParser(
        "remaplabels",
        description="Check segmentation label files for faults, and convert their values.",
        epilog="A convention is a dataset's table of labels: it says which class each stored value or colour means. "
        "For the options of a command, run 'remaplabels COMMAND --help'.",
        add_help=False,
    )
    _add_help(parser)
    parser.add_argument(
        "--version",
        action="version",
        version=f"remaplabels {remaplabels.__version__}",
        help="Show the version and exit.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary, add_help=False)
        _add_help(command)
        return command

    check = add_command("check", "Find the label files that would break or mislead training.")
    _add_check_arguments(check)
    _add_shared_arguments(check)

    convert = add_command("convert", "Write copies of label files with their values changed.")
    _add_convert_arguments(convert)
    _add_mending_arguments(convert)
    _add_writing_arguments(convert)
    _add_shared_arguments(convert)

    add_command("list", "List the datasets whose conventions are built in.")
    show = add_command("show", "Show which class each value or colour means in a convention.")
    show.add_argument(
        "name",
        metavar="NAME_OR_FILE",
        help="Show this convention. Give a name from 'remaplabels list', or your own table of labels.",
    )
    add_command("demo", "See bad labels caught, explained and fixed, on generated samples.")
    add_command("samples", "Write the generated files that the manual's examples read into the current folder.")
    return parser


def _add_help(parser: argparse.ArgumentParser) -> None:
    """Add ``--help`` with a sentence, as the other options have."""
    parser.add_argument("-h", "--help", action="help", help="Show this help and exit.")


def _add_check_arguments(check: argparse.ArgumentParser) -> None:
    check.add_argument(
        "paths", nargs="+", metavar="PATH", help="Check these label files, or search these folders for them."
    )
    expected = check.add_mutually_exclusive_group()
    expected.add_argument(
        "--convention",
        metavar="NAME_OR_FILE",
        help="Allow the labels of this dataset. Give a name from 'remaplabels list', or your own table of labels.",
    )
    expected.add_argument("--num-classes", type=int, metavar="N", help="Allow the values 0 to N-1.")
    check.add_argument(
        "--ignore-index", type=int, metavar="V", help="Also allow this value, which marks pixels that the loss ignores."
    )
    check.add_argument(
        "--images", metavar="DIR", help="Also check that each label has an image here, of the same size and position."
    )
    check.add_argument("--html", metavar="FILE", help="Save the report as a web page, with pictures of the bad masks.")
    check.add_argument(
        "--write-table", metavar="FILE", help="Save the values found as a CSV table, in which you then name each class."
    )


def _add_convert_arguments(convert: argparse.ArgumentParser) -> None:
    convert.add_argument("src", metavar="SRC", help="Read this label file or folder. It is never changed.")
    convert.add_argument("dst", metavar="DST", help="Write the new files to this folder, which must be outside SRC.")
    group = convert.add_argument_group("what the values become", "Give --from and --to, or else --map.")
    group.add_argument(
        "--from",
        dest="from_",
        metavar="NAME|train|names",
        help="Say what the files hold now. Give a convention's name or table file for its labels, 'train' for class "
        "indices, or 'names' to tell the classes by the names of the files or the names stored in them.",
    )
    group.add_argument(
        "--to",
        metavar="NAME|train",
        help="Say what the new files should hold. Give a convention's name or table file for its labels, or 'train' "
        "for class indices counted from 0.",
    )
    group.add_argument(
        "--map",
        type=_pairs,
        metavar="OLD:NEW,...",
        help="Replace each OLD value with NEW, as in 4:3, and keep the rest.",
    )
    group.add_argument(
        "--missing",
        type=_missing,
        metavar="[CLASS:]TO,...",
        help="Say what a class becomes if the new convention lacks it. TO is a class name, a value or 'ignore'. "
        "Without CLASS, it applies to all such classes.",
    )
    group.add_argument(
        "--unmapped",
        type=_word_or_number,
        metavar="ignore|nearest|N",
        help="With --to train, say what becomes of a value that the old convention does not list. It is ignored, or "
        "gets the class of the nearest colour, or gets class N.",
    )
    group.add_argument(
        "--overlap",
        type=_overlap,
        default="error",
        metavar="first|last|channels|NAME,...",
        help="With --from names, say which class gets a pixel that is in several. It goes to the first or last in the "
        "convention, to the first of the names you list, or to all of them, with a channel each.",
    )
    group.add_argument(
        "--ignore-index",
        type=int,
        metavar="V",
        help="Take this value to mark pixels that the loss ignores, both in the old files and in class indices.",
    )
    group.add_argument(
        "--num-classes",
        type=int,
        metavar="N",
        help="With --map or --threshold, refuse each file that would end up with values outside 0 to N-1.",
    )


def _add_mending_arguments(convert: argparse.ArgumentParser) -> None:
    group = convert.add_argument_group("how the pixels are read")
    group.add_argument(
        "--tolerance", type=float, metavar="T", help="Round each value that lies within T of a whole number."
    )
    group.add_argument(
        "--threshold", type=float, metavar="T", help="Turn values of T or more into 1, and all others into 0."
    )
    group.add_argument(
        "--denoise",
        action="store_true",
        help="Turn the greys of each black and white mask that has grey edges into 0 or 255, before any --map.",
    )
    group.add_argument(
        "--alpha",
        choices=["error", "ignore"],
        default="error",
        help="Refuse masks that have transparent pixels (the default), or ignore the transparency.",
    )
    group.add_argument(
        "--order",
        choices=["rgb", "bgr"],
        default="rgb",
        help="Read the colour channels in this order. Give bgr if red and blue were saved swapped.",
    )
    group.add_argument(
        "--channel",
        choices=["red", "green", "blue", "alpha"],
        help="Take the labels from this channel of a colour picture, and drop the other channels.",
    )
    group.add_argument(
        "--rgb-ids",
        choices=["red", "blue"],
        help="Read each colour as one number, with this channel as its lowest byte. "
        "With red, it is R + 256 G + 65536 B.",
    )


def _add_writing_arguments(convert: argparse.ArgumentParser) -> None:
    group = convert.add_argument_group("what is written")
    group.add_argument(
        "--link",
        action="store_true",
        help="Also put links to the images and all other files in DST, so that it is a whole dataset.",
    )
    group.add_argument("--dry-run", action="store_true", help="Say what would be written, and write nothing.")
    group.add_argument("--overwrite", action="store_true", help="Replace files in DST that differ from the new ones.")


def _add_shared_arguments(command: argparse.ArgumentParser) -> None:
    """Add the options that ``check`` and ``convert`` both take."""
    command.add_argument(
        "--pattern",
        action="append",
        metavar="GLOB",
        help="Take only the files whose names match, as in '*_seg.png'. Repeat the option to take more, or start a "
        "pattern with ! to leave files out.",
    )
    command.add_argument(
        "--key", metavar="NAME", help="Take the labels from the array of this name, in .npz and HDF5 files."
    )
    command.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="Use this many processes. By default, a long job uses one for each core.",
    )
    command.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on the Dask cluster at this address, which must be one that you trust and that can see the files.",
    )
    command.add_argument("--json", metavar="FILE", help="Save the report as JSON, with every problem that was found.")


def _pairs(text: str) -> dict[str, int | str]:
    """Parse a list of pairs.

    >>> _pairs("4:3, liver:ignore")
    {'4': 3, 'liver': 'ignore'}
    """
    pairs: dict[str, int | str] = {}
    for item in _items(text):
        old, _, new = map(str.strip, item.rpartition(":"))
        if not old or not new or old in pairs:
            raise argparse.ArgumentTypeError(f"expected OLD:NEW with each OLD once, not {item!r}")
        pairs[old] = _word_or_number(new)
    if not pairs:
        raise argparse.ArgumentTypeError("expected OLD:NEW")
    return pairs


def _missing(text: str) -> int | str | dict[str, int | str]:
    """Parse ``--missing``, in which an item with no class is the default for the rest.

    >>> _missing("ignore"), _missing("liver:6,ignore")
    ('ignore', {'liver': 6, '*': 'ignore'})
    """
    if ":" not in text:
        return _word_or_number(text)
    items = []
    for item in _items(text):
        if ":" not in item:
            item = f"*:{item}"
        items.append(item)
    return _pairs(",".join(items))


def _overlap(text: str) -> str | list[str]:
    if text in OVERLAP_RULES:
        return text
    return [name.strip() for name in _items(text)]


def _items(text: str) -> list[str]:
    """Split at commas, and drop the items that are blank."""
    return [item for item in text.split(",") if item.strip()]


def _word_or_number(text: str) -> int | str:
    if re.fullmatch(r"-?[0-9]+", text):
        return int(text)
    return text
