"""Reading what each file of a case claims."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from remaplabels.catalog.legend import Label, Legend
from remaplabels.catalog.name_comparison import NameFinder
from remaplabels.catalog.named_values import NamedValue
from remaplabels.catalog.rows import USUAL_IGNORE
from remaplabels.dtypes import INT32, UINT8, Array
from remaplabels.engine.axes import Shape
from remaplabels.engine.census import take_census
from remaplabels.engine.plan import TOLERANCE
from remaplabels.errors import LabelError, LabelFileError, LabelShapeError, UnknownLabelError
from remaplabels.explain.faults import shown, unit_for
from remaplabels.formats.by_name.cases import ClassFile
from remaplabels.formats.by_name.claims import UNCLAIMED, Claims
from remaplabels.formats.by_name.winners import in_class_order, label_named
from remaplabels.formats.labelfile import LabelFile
from remaplabels.formats.opening import naming_the_file
from remaplabels.formats.pixel_view import MarkedPiece
from remaplabels.formats.views import View
from remaplabels.no_data import NoDataRule
from remaplabels.text import counted, listed, printable
from remaplabels.transforms.channels import SqueezeLabelChannel
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.values import CastLabelDtype, RemapLabels

HALF_COVERED = 128  # of a pixel at the soft edge of a brush stroke, of 255
UNNAMED = -1
AS_GREY = SqueezeLabelChannel(-1)


class Plane(NamedTuple):
    """A piece of one layer, with one channel."""

    layer: int
    start: tuple[int, ...]
    pixels: Array
    missing: Array | None


def grid_shape(file: LabelFile) -> Shape:
    return file.space[1:] if file.has_layer_axis else file.space


class Painter:
    """Claimant ``n`` is ``labels[n - 1]``, and the one after the labels is a file's no-data."""

    def __init__(self, legend: Legend, grid: LabelFile) -> None:
        self.finder = NameFinder(legend)
        self.labels = in_class_order(legend)
        self.unclaimed = self.finder.for_unclaimed()
        self.no_data = len(self.labels) + 1
        self.claims = Claims(grid_shape(grid), grid.memory_order, self.no_data)
        self.given: dict[Label, ClassFile] = {}  # the file that has each label, if only as an empty one
        self._numbers = {label: number for number, label in enumerate(self.labels, 1)}

    def paint_class(self, piece: ClassFile, file: LabelFile) -> None:
        """A binary file claims its pixels that are not 0."""
        label = label_named(piece.name, self.finder, piece.path)
        self._note_given(label, piece)
        _refuse_inverted_palette(file)
        with naming_the_file(file.filename):
            is_soft = piece.is_brush and file.dtype == UINT8 and file.array.max() >= HALF_COVERED
        on = None  # its one value beside 0, once that has been seen
        for _, start, pixels, _ in self._planes(file, declared=[0]):
            if _is_blank(pixels):
                continue
            if is_soft:
                where = pixels >= HALF_COVERED
            else:
                on = pixels.max() if on is None else on
                where = pixels == on
                if not _is_whole(on) or np.count_nonzero(where) != np.count_nonzero(pixels):
                    raise _not_binary(file, label)
            self.claims.add(start, where, self._numbers[label])

    def paint_names(self, piece: ClassFile, file: LabelFile) -> None:
        """Each value claims its pixels for the class of its name."""
        look_ups = []
        for layer in range(file.layers):
            claimants = self._claimants(piece, [one for one in file.named_values if one.layer == layer])
            look_ups.append(Compose([RemapLabels(claimants, unmapped=UNNAMED), CastLabelDtype(INT32)]))
        held: set[int] = set()
        for layer, start, pixels, missing in self._planes(file, [one.value for one in file.named_values]):
            numbers = look_ups[layer].apply(pixels, name=file.filename)
            if missing is not None:
                numbers[missing] = UNCLAIMED
            if numbers.min() == UNNAMED:
                raise self._unnamed(file, layer, pixels[numbers == UNNAMED][0])
            if not _is_blank(numbers):
                self.claims.add(start, numbers != UNCLAIMED, numbers)
                if len(held) < 2 and piece.name in self.finder:
                    held |= set(np.unique(numbers).tolist()) - {UNCLAIMED}
        if len(held) == 1:
            self._require_own_class(piece, self.labels[held.pop() - 1])

    def _note_given(self, label: Label, piece: ClassFile) -> None:
        """Two files of one class are likely to be of two cases, or two versions of one."""
        first = self.given.setdefault(label, piece)
        if first != piece and not (first.is_brush and piece.is_brush):
            both = listed([first.path, piece.path])
            raise LabelFileError(f"there are two files of {label.name!r}: {both}\n  Pass the files of one case.")

    def _require_own_class(self, piece: ClassFile, held: Label) -> None:
        if held not in self.finder.candidates(piece.name):
            headline = f"{piece.path} is named after {piece.name!r}, but calls its only label {held.name!r}"
            raise LabelError(f"{printable(headline)}\n  Mend the wrong name, or read it with the others of its case.")

    def _claimants(self, piece: ClassFile, named: Sequence[NamedValue]) -> dict[int, int]:
        """By value. What the file leaves unnamed is 0, for nothing, or 255 if the convention ignores that."""
        claimants = {0: UNCLAIMED}
        ignored = self.finder.legend.by_value.get(USUAL_IGNORE)
        if ignored is not None and ignored.train_id is None:
            claimants[USUAL_IGNORE] = self._numbers[ignored]
        if len({(one.value, one.name) for one in named}) > len({one.value for one in named}):
            raise LabelFileError(f"{printable(piece.path)} gives one value of a layer two names: save it again")
        for value, name, _ in named:
            if name in self.finder:
                label = label_named(name, self.finder, piece.path)
                if label is self.unclaimed:
                    claimants[value] = UNCLAIMED
                else:
                    self._note_given(label, piece)
                    claimants[value] = self._numbers[label]
            elif value != 0:
                claimants[value] = UNNAMED
        return claimants

    def _planes(self, file: LabelFile, declared: Sequence[int]) -> Iterator[Plane]:
        """No-data is claimed as that on the way, and holds 0."""
        for start, pixels, missing in _marked_pieces(file, declared):
            if file.channels:
                pixels = _as_grey(pixels, file)
            if missing is not None:
                self.claims.add(start, missing, self.no_data)
            if file.has_layer_axis:
                yield from (Plane(layer, start[1:], plane, None) for layer, plane in enumerate(pixels, start[0]))
            else:
                yield Plane(0, start, pixels, missing)

    def _unnamed(self, file: LabelFile, layer: int, value: Any) -> LabelError:
        is_layered = file.has_layer_axis
        pixels = file.array[layer] if is_layered else file.array
        count = counted(int(np.count_nonzero(pixels == value)), unit_for(pixels.shape))
        names = [one.name for one in file.named_values if one.layer == layer and one.value == value and one.name]
        what = f"label {shown(value)} of layer {layer}" if is_layered else f"label {shown(value)}"
        problem = f"is named {names[0]!r}, which is no class of {self.finder.legend.name}" if names else "has no name"
        headline = printable(f"{what} {problem} ({count}) in {file.filename}")
        return UnknownLabelError(f"{headline}\n  Give it the name of its class in the tool that drew it.")


def _marked_pieces(file: LabelFile, declared: Sequence[int]) -> Iterator[MarkedPiece]:
    with naming_the_file(file.filename):
        yield from View(file, NoDataRule(declared, stand_in=0, result=None), by_color=False).marked_pieces()


def _as_grey(pixels: Array, file: LabelFile) -> Array:
    try:
        grey: Array = AS_GREY.apply(pixels)
    except LabelShapeError:
        raise LabelShapeError(
            f"{printable(file.filename)} is in colour or partly transparent, and so is not read by name\n"
            "  Save each class in grey: white on opaque black. A mask of all classes needs a table of their colours."
        ) from None
    return grey


def _is_blank(pixels: Array) -> bool:
    """Most pieces of an organ's file are, and these are NumPy's fastest ways to tell."""
    if pixels.dtype.kind == "u":
        return not pixels.max()
    return not pixels.max() and not pixels.min()


def _is_whole(value: Array) -> bool:
    return bool(value >= 1 - TOLERANCE and abs(float(value) - np.rint(float(value))) <= TOLERANCE)


def _not_binary(file: LabelFile, label: Label) -> LabelError:
    with naming_the_file(file.filename):
        values = take_census(file.pieces(), file.channels).values
    found = listed([shown(value) for value in values[:6]], 6, len(values))
    return LabelError(
        printable(f"the file of {label.name!r} holds {found}, and not just 0 and one label, in {file.filename}")
        + "\n  If it is a mask of several classes, read it without by_name. If it is a probability, threshold it first."
    )


def _refuse_inverted_palette(file: LabelFile) -> None:
    if file.palette is not None and len(file.palette) > 1 and file.palette[0].sum() > file.palette[1].sum():
        raise LabelFileError(
            f"index 0 is the brighter colour of the palette of {printable(file.filename)}, so it may be the class\n"
            "  Save it in grey, with the class in white."
        )
