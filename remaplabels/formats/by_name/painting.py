"""Reading what each file of a case claims."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from remaplabels.catalog.legend import BYTE_IGNORE, Label
from remaplabels.catalog.name_comparison import NameFinder
from remaplabels.catalog.named_values import NamedValue
from remaplabels.dtypes import INT32, UINT8, Array
from remaplabels.engine.census import take_census
from remaplabels.engine.plan import TOLERANCE
from remaplabels.errors import LabelError, LabelFileError, LabelShapeError, UnknownLabelError
from remaplabels.explain.faults import shown, unit_for
from remaplabels.formats.by_name.cases import ClassFile
from remaplabels.formats.by_name.claims import UNCLAIMED, Claims
from remaplabels.formats.by_name.grids import grid_shape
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

HALF_COVERED = 128  # At the soft edge of a brush stroke, a pixel counts from this value up, of 255.
UNNAMED = -1  # This stands in for the claimant of a value that has no class, which is an error if a pixel holds it.
MOST_VALUES_SHOWN = 6
AS_GREY = SqueezeLabelChannel(-1)


class Plane(NamedTuple):
    """A piece of one layer, with one channel."""

    layer: int
    start: tuple[int, ...]
    pixels: Array
    missing: Array | None  # True at no-data; None if the piece has none


class Painter:
    """Reads the files of a case into its claims.

    Attributes:
        finder: Finds the convention's labels by name.
        labels: The convention's labels. Claimant ``n`` is ``labels[n - 1]``.
        no_data: The claimant of the pixels that a file marks as no-data, which comes after the labels.
        unclaimed: The label of the pixels that nothing claims, if the convention has one.
        claims: What has been read so far.
        given: The file that has each label, even if no pixel of it does.
    """

    def __init__(self, finder: NameFinder, grid: LabelFile) -> None:
        self.finder = finder
        self.labels = in_class_order(finder.legend)
        self.no_data = len(self.labels) + 1
        self.unclaimed = self.finder.for_unclaimed()
        self.claims = Claims(grid_shape(grid), grid.memory_order, claimant_count=self.no_data)
        self.given: dict[Label, ClassFile] = {}
        self._claimant_of = {label: claimant for claimant, label in enumerate(self.labels, 1)}

    def paint_class(self, source: ClassFile, file: LabelFile) -> None:
        """Let a binary file claim its pixels that are not 0, for the class that it is named after."""
        label = label_named(source.name, self.finder, source.path)
        self._note_given(label, source)
        _refuse_inverted_palette(file)
        with naming_the_file(file.filename):
            has_soft_edges = source.is_brush and file.dtype == UINT8 and file.array.max() >= HALF_COVERED
        foreground = None  # This is the file's one value beside 0, once that has been seen.
        for plane in self._planes(file, declared=[0]):
            pixels = plane.pixels
            if _is_blank(pixels):
                continue
            if has_soft_edges:
                where = pixels >= HALF_COVERED
            else:
                if foreground is None:
                    foreground = pixels.max()
                where = pixels == foreground
                has_other_values = np.count_nonzero(where) != np.count_nonzero(pixels)
                if has_other_values or not _is_positive_whole(foreground):
                    raise _not_binary(file, label)
            self.claims.add(plane.start, where, self._claimant_of[label])

    def paint_names(self, source: ClassFile, file: LabelFile) -> None:
        """Let each value of a file claim its pixels, for the class that the file calls it."""
        to_claimants = [self._chain_to_claimants(source, file, layer) for layer in range(file.layers)]
        is_named_after_a_class = source.name in self.finder
        present: set[int] = set()  # Claimants are gathered only until it is known whether there are several.
        for plane in self._planes(file, declared=[named.value for named in file.named_values]):
            claimants = to_claimants[plane.layer].apply(plane.pixels, name=file.filename)
            if plane.missing is not None:
                claimants[plane.missing] = UNCLAIMED
            if claimants.min() == UNNAMED:
                raise self._unnamed(file, plane.layer, value=plane.pixels[claimants == UNNAMED][0])
            if _is_blank(claimants):
                continue
            self.claims.add(plane.start, claimants != UNCLAIMED, claimants)
            if is_named_after_a_class and len(present) < 2:
                present.update(np.unique(claimants).tolist())
                present.discard(UNCLAIMED)
        if len(present) == 1:
            self._require_own_class(source, only_label=self.labels[present.pop() - 1])

    def _note_given(self, label: Label, source: ClassFile) -> None:
        """Refuse a second file of one class, which is likely to be of another case, or another version of this one."""
        first = self.given.setdefault(label, source)
        are_regions_of_one_class = first.is_brush and source.is_brush
        if first != source and not are_regions_of_one_class:
            both = listed([first.path, source.path])
            raise LabelFileError(f"there are two files of {label.name!r}: {both}\n  Pass the files of one case.")

    def _require_own_class(self, source: ClassFile, only_label: Label) -> None:
        if only_label not in self.finder.candidates(source.name):
            headline = f"{source.path} is named after {source.name!r}, but calls its only label {only_label.name!r}"
            raise LabelError(f"{printable(headline)}\n  Mend the wrong name, or read it with the others of its case.")

    def _chain_to_claimants(self, source: ClassFile, file: LabelFile, layer: int) -> Compose:
        named_values = [named for named in file.named_values if named.layer == layer]
        claimants = self._claimant_by_value(source, named_values)
        return Compose([RemapLabels(claimants, unmapped=UNNAMED), CastLabelDtype(INT32)])

    def _claimant_by_value(self, source: ClassFile, named_values: Sequence[NamedValue]) -> dict[int, int]:
        """Two values need no name: 0, which claims nothing, and 255 if the convention ignores that."""
        values = {named.value for named in named_values}
        values_with_names = {(named.value, named.name) for named in named_values}
        if len(values_with_names) > len(values):
            raise LabelFileError(f"{printable(source.path)} gives one value of a layer two names: save it again")

        claimants = {0: UNCLAIMED}
        ignored = self.finder.legend.by_value.get(BYTE_IGNORE)
        if ignored is not None and ignored.train_id is None:
            claimants[BYTE_IGNORE] = self._claimant_of[ignored]
        for named in named_values:
            if named.name in self.finder:
                claimants[named.value] = self._claimant_named(named.name, source)
            elif named.value != 0:
                claimants[named.value] = UNNAMED
        return claimants

    def _claimant_named(self, name: str, source: ClassFile) -> int:
        """The background claims nothing, so that it never overlaps a class."""
        label = label_named(name, self.finder, source.path)
        if label is self.unclaimed:
            return UNCLAIMED
        self._note_given(label, source)
        return self._claimant_of[label]

    def _planes(self, file: LabelFile, declared: Sequence[int]) -> Iterator[Plane]:
        """Read a file in planes. Its no-data is claimed on the way and holds 0. No ``declared`` value is no-data."""
        for start, pixels, missing in _marked_pieces(file, declared):
            if file.channels:
                pixels = _as_grey(pixels, file)
            if missing is not None:
                self.claims.add(start, missing, self.no_data)
            if file.has_layer_axis:
                for layer, layer_pixels in enumerate(pixels, start[0]):
                    yield Plane(layer=layer, start=start[1:], pixels=layer_pixels, missing=None)
            else:
                yield Plane(layer=0, start=start, pixels=pixels, missing=missing)

    def _unnamed(self, file: LabelFile, layer: int, value: Array) -> LabelError:
        """The error for a value that some pixels hold, and that is not named after a class."""
        pixels = file.array
        subject = f"label {shown(value)}"
        if file.has_layer_axis:
            pixels = pixels[layer]
            subject += f" of layer {layer}"
        problem = "has no name"
        for named in file.named_values:
            if named.name and named.layer == layer and named.value == value:
                problem = f"is named {named.name!r}, which is no class of {self.finder.legend.name}"
                break
        count = counted(int(np.count_nonzero(pixels == value)), unit_for(pixels.shape))
        headline = printable(f"{subject} {problem} ({count}) in {file.filename}")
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
    """Whether all are 0, as in most pieces of an organ's file. These are NumPy's fastest ways to tell."""
    if pixels.dtype.kind == "u":
        return not pixels.max()
    return not pixels.max() and not pixels.min()


def _is_positive_whole(value: Array) -> bool:
    number = float(value)
    return bool(value >= 1 - TOLERANCE and abs(number - np.rint(number)) <= TOLERANCE)


def _not_binary(file: LabelFile, label: Label) -> LabelError:
    with naming_the_file(file.filename):
        values = take_census(file.pieces(), file.channels).values
    found = listed([shown(value) for value in values[:MOST_VALUES_SHOWN]], most=MOST_VALUES_SHOWN, total=len(values))
    return LabelError(
        printable(f"the file of {label.name!r} holds {found}, and not just 0 and one label, in {file.filename}")
        + "\n  If it is a mask of several classes, read it without by_name. If it is a probability, threshold it first."
    )


def _refuse_inverted_palette(file: LabelFile) -> None:
    palette = file.palette
    if palette is None or len(palette) < 2:
        return
    if palette[0].sum() > palette[1].sum():
        raise LabelFileError(
            f"index 0 is the brighter colour of the palette of {printable(file.filename)}, so it may be the class\n"
            "  Save it in grey, with the class in white."
        )
