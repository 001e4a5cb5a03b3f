"""A dataset's label table, and the chains that follow from it.

What rests on meanings is imported when it is first needed, so that ``to_train`` does not pay for the vocabulary.
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from remaplabels.catalog import built_tables, exports
from remaplabels.catalog.files import read_legend, resolve_legend
from remaplabels.catalog.legend import BACKGROUND, Legend, as_names
from remaplabels.catalog.registry import find_legend
from remaplabels.conventions.chains import ReadingOptions, Unmapped, code_of, decoding_for_regions, encoding, numbering
from remaplabels.errors import ConventionError
from remaplabels.text import listed
from remaplabels.transforms.arguments import choice, classes_and_ignore
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.regions import LabelsToRegions, RegionsToLabels
from remaplabels.transforms.values import AssertLabelRange

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from remaplabels.conventions.chains import LabelDtype
    from remaplabels.conventions.missing import Missing

Table = str | os.PathLike[str] | Legend  # a convention, its name, or the path of its table


class Convention(Legend):
    """What a dataset's stored labels mean. Every chain is strict: a value that it does not declare is an error.

    >>> get_convention("brats2021").to_train()([0, 1, 2, 4]).tolist()
    [0, 1, 2, 3]

    The chains that read stored labels take these reading options:

    - ``tolerance``: how far a float may lie from a whole number.
    - ``channel_axis``: where a colour mask keeps its channels, if its shape does not tell. Pass ``"none"`` for
      a batch or a volume whose three masks or slices would be taken for channels.
    - ``order``: ``"bgr"`` for colour masks that OpenCV has read.
    - ``alpha``: ``"ignore"`` to accept a mask with transparent pixels.
    """

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *, name: str | None = None) -> Convention:
        """Read our JSON, a ``dataset.json``, a CSV, or the table that an annotation tool exports.

        Args:
            path: The table's file.
            name: What to call the convention, in place of the name that the file has or gives.
        """
        return as_convention(read_legend(path, name))

    @classmethod
    def from_names(cls, names: Iterable[str], *, name: str = built_tables.DEFAULT_NAME) -> Convention:
        """Make a convention in which each class is stored as its position in a list.

        >>> Convention.from_names(["background", "shed"]).label2id
        {'background': 0, 'shed': 1}

        Args:
            names: The classes, from value 0 on. One that is called ``ignore`` is not trained on.
            name: What messages call the convention.
        """
        return as_convention(built_tables.from_names(names, name))

    @classmethod
    def from_colors(
        cls, colors: Mapping[str, Sequence[int] | str], *, name: str = built_tables.DEFAULT_NAME
    ) -> Convention:
        """Make a convention for masks in colour.

        >>> Convention.from_colors({"background": (0, 0, 0), "shed": "#fa3253"}).id2label
        {0: 'background', 1: 'shed'}

        Args:
            colors: The RGB colour of each class, in class order, as three numbers or ``"#rrggbb"``. No background is
                implied. A class that is called ``ignore`` is not trained on.
            name: What messages call the convention.
        """
        return as_convention(built_tables.from_colors(colors, name))

    @property
    def id2label(self) -> dict[int, str]:
        """The name of each class index, for a Hugging Face model's config."""
        return exports.id2label(self)

    @property
    def label2id(self) -> dict[str, int]:
        """The class index of each name, for a Hugging Face model's config."""
        return exports.label2id(self)

    def to_nnunet(self, values: Mapping[str, int] | None = None) -> dict[str, Any]:
        """Give the entries of an nnU-Net v2 ``dataset.json`` that describe labels. Write them without sorting the keys.

        They are for masks of class indices, whose ignored pixels hold ``labels["ignore"]``.

        Args:
            values: The stored value that a region paints, by its name, where it could be several.

        Raises:
            ConventionError: If class 0 is no background, two classes have one name, or a region could paint several.
        """
        return exports.to_nnunet(self, values)

    def to_file(self, path: str | os.PathLike[str]) -> None:
        """Write the table to ``path`` as JSON, which ``from_file`` reads."""
        Path(path).write_text(self.to_json(), encoding="utf-8")

    def to_train(
        self,
        dtype: LabelDtype = "int64",
        *,
        ignore_index: int | None = None,
        unmapped: Unmapped = "error",
        **reading: Unpack[ReadingOptions],
    ) -> Compose:
        """Make the chain from stored labels to class indices 0..n-1.

        A file's no-data is ignored, if the convention or these arguments have an ignore value.

        Args:
            dtype: The dtype of the result. PyTorch's cross entropy needs int64.
            ignore_index: What ignored labels become; give your loss the same. By default it is 255, or -100 if
                that is a class.
            unmapped: What becomes of a value that is not declared: an ``"error"``, ``"ignore"``, the class of the
                ``"nearest"`` colour, or this class index.
            reading: The reading options.
        """
        return numbering(
            self,
            range(self.num_classes),
            dtype,
            ignore=self._ignore(ignore_index),
            can_ignore=self.ignore_index is not None or ignore_index is not None,
            unmapped=unmapped,
            reading=reading,
        )

    def from_train(self, *, ignore_index: int | None = None) -> Compose:
        """Make the chain from class indices to stored labels. A class of several labels gets its declared one.

        Args:
            ignore_index: The index that becomes the dataset's ignored label, if it has one. As in ``to_train``.
        """
        void = self.written_for(None)
        targets = {}
        for index, name in enumerate(self.class_names):
            label = self.written_for(index)
            if label is None and name == BACKGROUND:
                label = void  # a dataset without a background says "none of these" by ignoring
            if label is None:
                members = listed([member.name for member in self.members(index)])
                problem = f"several labels for {name!r} ({members})" if members else f"no label for {name!r}"
                raise ConventionError(
                    f"{self.name} has {problem}: say which to write in 'back', or use merge(), which writes the first"
                )
            targets[index] = label
        ignore = None
        if void is not None:
            ignore = self._ignore(ignore_index)
            targets[ignore] = void
        return Compose([AssertLabelRange(self.num_classes, ignore_index=ignore), *encoding(self, targets, {})])

    def to(self, other: Table, *, missing: Missing = None, **reading: Unpack[ReadingOptions]) -> Compose:
        """Make the chain from stored labels to those of another convention, by meaning. A part goes to its whole.

        A label that has no one counterpart is an error when it occurs, until ``missing`` says where it goes. So is
        background, if it may hold a class that the other labels.

        >>> get_convention("lits").to("btcv", missing={"background": "ignore"})([0, 1, 2]).tolist()
        [255, 6, 6]

        Args:
            other: The target: a convention, its name, or the path of its table.
            missing: A dict from names of classes to destinations, in which the key ``"*"`` gives a default for the
                rest, or that default alone. A destination is a label of the target, by name or value, or
                ``"ignore"``. A default never puts into a class what is ignored, or what may be another class.
            reading: The reading options.

        Raises:
            ConventionError: If ``missing`` asks to ignore pixels, and the value for that is a class of the target.
        """
        from remaplabels.conventions.translation import chain_between

        return chain_between(self, as_convention(other), missing, reading)

    def to_regions(
        self,
        dtype: LabelDtype = "uint8",
        *,
        axis: int | None = None,
        valid_channel: bool = False,
        ignore_channel: bool = False,
        ignored: Literal["error", "background"] = "error",
        **reading: Unpack[ReadingOptions],
    ) -> Compose:
        """Make the chain from stored labels to a channel for each of ``region_names``.

        An ignored pixel is 0 in every region, as background is. So it is an error, as is a file's no-data, until
        ``valid_channel``, ``ignore_channel`` or ``ignored`` says what to do with it.

        Args:
            dtype: The dtype of the result.
            axis: Where the channels go, if not first.
            valid_channel: Whether to add a last channel that is 0 at ignored pixels and 1 elsewhere.
            ignore_channel: Whether to add its inverse, as nnU-Net's losses take it.
            ignored: Pass ``"background"`` to train on ignored pixels as background, with no added channel.
            reading: The reading options.
        """
        is_background = choice(ignored, "ignored", "error", "background") == "background"
        ignore = None
        if valid_channel or ignore_channel or is_background:
            ignore = max(self.by_value, default=0) + 1
        split = LabelsToRegions(
            self._regions(),
            ignore_index=ignore,
            axis=axis,
            dtype=dtype,
            valid_channel=valid_channel,
            ignore_channel=ignore_channel,
        )
        return Compose([*decoding_for_regions(self, ignore, reading), split])

    def from_regions(
        self, *, axis: int | None = None, threshold: float | None = None, values: Mapping[str, int] | None = None
    ) -> Compose:
        """Make the chain from channels in the order of ``region_names`` to stored labels.

        Args:
            axis: Where the channels are, if not first.
            threshold: The score from which a channel counts as on. Without it, they must be 0 and 1.
            values: The label that a region paints, by its name, where it could be several.
        """
        background = self.named(BACKGROUND)
        background_value = 0 if background is None else background.value or 0
        regions = {name: list(map(self._painted, members)) for name, members in self._regions().items()}
        painted = {name: self._painted(value) for name, value in self.region_values.items()} | dict(values or {})
        paint = RegionsToLabels(regions, values=painted, background=background_value, axis=axis, threshold=threshold)
        return Compose([paint])

    def shared_with(self, other: Table) -> list[str]:
        """Name the finest classes that both conventions label. Given these, ``keep`` makes the same classes of each.

        >>> get_convention("kits23").shared_with("btcv")
        ['background', 'kidney']

        Args:
            other: A convention, its name, or the path of its table.

        Returns:
            The names, after ``"background"`` if either has one. The list is empty if they share no other class.
        """
        from remaplabels.conventions.shared_classes import shared_names

        return shared_names(self, as_convention(other))

    def keep(self, *names: str | Iterable[str], rest: Literal["background", "ignore"] | None = None) -> Convention:
        """Make a convention of only these classes, named as given and numbered in this order after any background.

        A class takes in its parts, unless they are named too. Regions that are made of the kept classes stay.

        >>> get_convention("lits").keep("liver").to_train()([0, 1, 2]).tolist()
        [0, 1, 1]

        Args:
            names: Classes of this convention, or of the vocabulary if it labels all of them, as BTCV does ``"kidney"``.
                Naming ``"background"`` makes one where there is none.
            rest: What the other classes become. By default that is background, or ignored where there is none. A class
                that may be one of those kept is always ignored.
        """
        from remaplabels.conventions.regrouping import kept

        return kept(self, [name for item in names for name in as_names(item)], rest)

    def merge(self, groups: Mapping[str, str | Iterable[str]]) -> Convention:
        """Make a convention in which classes are joined, and the gaps closed. Regions of whole new classes stay.

        >>> get_convention("kits23").merge({"mass": ["kidney_tumor", "kidney_cyst"]}).class_names
        ('background', 'kidney', 'mass')

        Args:
            groups: The members of each new class, by its name. It is written back as the first of them.
        """
        from remaplabels.conventions.regrouping import merged

        return merged(self, groups)

    def relate(self, *, means: Mapping[str, str] | None = None, part_of: Mapping[str, str] | None = None) -> Convention:
        """Make a convention that says how its labels relate to the vocabulary's classes, or to those of other tables.

        >>> from remaplabels import Label
        >>> mine = Convention("mine", [Label("background", 0, 0), Label("Leber", 1, 1), Label("HCC", 2, 2)])
        >>> mine.relate(means={"Leber": "liver"}, part_of={"HCC": "liver_tumor"}).to("lits")([0, 1, 2]).tolist()
        [0, 1, 2]

        Args:
            means: For a label, the class that it is. Several are joined as in ``"truck + bus"``.
            part_of: For a label, the class of which it is a part or a kind.
        """
        from remaplabels.conventions.regrouping import related

        return related(self, means or {}, part_of or {})

    def _repr_html_(self) -> str:
        from remaplabels.catalog import display

        return display.as_html(self)

    def _ignore(self, ignore_index: int | None) -> int:
        ignore = classes_and_ignore(self.num_classes, ignore_index)[1]
        return self.default_ignore if ignore is None else ignore

    def _regions(self) -> Mapping[str, tuple[int, ...]]:
        if not self.regions:
            raise ConventionError(f"{self.name} declares no regions: use LabelsToRegions with your own")
        return self.regions

    def _painted(self, value: int) -> int:
        """Of the values that one class has under one name, as after ``merge``, only the first is written."""
        label = self.by_value.get(value)
        first = None if label is None else self.named(label.name)
        if label is None or first is None or first is label or first.train_id != label.train_id:
            return value
        return code_of(first)


def get_convention(name: str, *, order: str | None = None) -> Convention:
    """Find a convention.

    Args:
        name: One of ``list_conventions()`` or an alias, in any letter case. A colon and an order may follow.
        order: Some frameworks number a dataset's classes differently. For nnU-Net's numbering of BraTS, pass "nnunet".
    """
    legend = find_legend(name)
    return as_convention(legend.with_class_order(order) if order else legend)


def as_convention(given: Table) -> Convention:
    """From a convention, its name, or the path of its table."""
    legend = given if isinstance(given, Legend) else resolve_legend(given)
    if isinstance(legend, Convention):
        return legend
    return Convention(**{f.name: getattr(legend, f.name) for f in dataclasses.fields(legend)})
