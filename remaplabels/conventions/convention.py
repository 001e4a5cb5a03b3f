"""``Convention``, the public face of a dataset's legend. Its methods explain the chains, and other modules build them.

The modules that rest on meanings are imported at their first use, so that ``to_train`` does not pay for the vocabulary.
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from remaplabels.catalog import built_tables, exports
from remaplabels.catalog.files import read_legend, resolve_legend
from remaplabels.catalog.legend import Legend, as_names
from remaplabels.catalog.registry import find_legend
from remaplabels.conventions import chains
from remaplabels.conventions.chains import ReadingOptions
from remaplabels.engine.plan import TOLERANCE
from remaplabels.errors import ConventionError
from remaplabels.transforms.arguments import choice
from remaplabels.transforms.compose import Compose
from remaplabels.transforms.regions import LabelsToRegions, RegionsToLabels

if TYPE_CHECKING:
    import torch
    from numpy.typing import DTypeLike

Table = str | os.PathLike[str] | Legend  # a convention, its name, or the path of its table


class Convention(Legend):
    """What the values in a dataset's label files mean, and the chains of transforms that follow from that.

    Most come from ``get_convention`` or ``Convention.from_file``:

    >>> import remaplabels as rl
    >>> brats = rl.get_convention("brats2021")
    >>> brats.class_names
    ('background', 'necrotic_core', 'edema', 'enhancing_tumor')
    >>> brats.to_train()([0, 1, 2, 4]).tolist()
    [0, 1, 2, 3]

    To make one in code, give it a name and its labels. All the other arguments are optional:

    >>> labels = [rl.Label("background", value=0, train_id=0), rl.Label("liver", value=60, train_id=1)]
    >>> rl.Convention("clinic", labels).to_train()([0, 60]).tolist()
    [0, 1]

    A convention never changes, so methods such as ``keep`` give a new one. Each argument is also an attribute, and a
    field of the JSON file. Every chain is strict: a value that the convention does not declare is an error.

    Args:
        name: What messages call it, and what ``get_convention`` finds it by once it is registered.
        labels: A ``Label`` for each stored value or colour. Their train ids must run from 0 with no gap, and several
            labels may share one.
        title: The dataset's full name, for display.
        aliases: Other names that ``get_convention`` finds it by.
        family: A name that the editions of one dataset share, such as ``"brats"``. An error may then point to the
            edition that a mask does fit.
        dims: 2 for a dataset of pictures, or 3 for one of volumes. It only helps to guess a dataset from its files.
        patterns: How its label files are named, such as ``("*_seg.nii.gz",)``, so that the commands can tell them
            from images. They are matched from the right, in any letter case.
        stored: How a file holds a label. ``"index"`` is one number for each pixel. ``"grey"`` is one channel or
            several equal ones, and ``"red"`` is the first channel. ``"rgb"`` is a colour. ``"index_or_rgb"`` is a
            colour if the mask has 3 or 4 channels, and otherwise a number.
        bits: The bits of each value or channel that count. 65535 keeps the low 16, and 128 makes a channel on or off.
        jpeg: Whether its files are lossy by design, so that the commands do not report them for it.
        classes: The name of each class index. By default a class has the name of its first label.
        back: The names of the labels that ``from_train`` writes where it has a choice: for ignored pixels, and for a
            class of several labels none of which has the name of the class.
        regions: The stored values of each region, by its name and in the order of the channels of ``to_regions``.
            Regions may overlap.
        region_values: The stored value that ``from_regions`` paints for a region, where it could be several.
        orders: The class orders of frameworks that number the classes differently, by name. Each is a dict with
            ``"train_ids"``, one for each label, and perhaps ``"classes"``. ``get_convention`` chooses one.
        pitfalls: The mistakes that people make with this dataset, as text for ``remaplabels show``.
        disputed: What its sources disagree on, as text for ``remaplabels show``.
        sources: Where these facts come from.
        absent: Classes of which nothing occurs but what its labels name, such as a cavity before surgery. Its
            background is known not to hide them.
        ignores: Classes that the dataset is known to leave to its ignored label. ``to`` sends them there.

    Attributes:
        class_names: The name of each class index.
        by_value: The ``Label`` of each stored value.

    Raises:
        ConventionError: If two labels are stored alike, the train ids have a gap, a region holds a value that no
            label has, or an argument is of the wrong type.
    """

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], *, name: str | None = None) -> Convention:
        r"""Read a table of classes: our JSON, a ``dataset.json``, a CSV, or what an annotation tool exports.

        >>> import pathlib
        >>> import remaplabels as rl
        >>> _ = pathlib.Path("classes.csv").write_text("id,name\n0,background\n20,water\n255,void\n")
        >>> rl.Convention.from_file("classes.csv").to_train()([0, 20, 255]).tolist()
        [0, 1, 255]

        Args:
            path: The table's file, in UTF-8. Its content tells which tool wrote it.
            name: What to call the convention, in place of the name that the file has or gives.

        Returns:
            The convention.

        Raises:
            ConventionError: If the file cannot be read, is no table that we know, or has a faulty row.
        """
        return as_convention(read_legend(path, name))

    @classmethod
    def from_names(cls, names: Iterable[str], *, name: str = built_tables.DEFAULT_NAME) -> Convention:
        """Make a convention in which each class is stored as its position in a list.

        >>> import remaplabels as rl
        >>> rl.Convention.from_names(["background", "shed"]).label2id
        {'background': 0, 'shed': 1}

        Args:
            names: The classes, from value 0 on. One that is called ``ignore`` is not trained on.
            name: What messages call the convention.

        Returns:
            The convention.

        Raises:
            ConventionError: If there is no name, or one is repeated or is not text.
            TypeError: If ``names`` is one string, a dict or a set.
        """
        return as_convention(built_tables.from_names(names, name))

    @classmethod
    def from_colors(
        cls, colors: Mapping[str, Sequence[int] | str], *, name: str = built_tables.DEFAULT_NAME
    ) -> Convention:
        """Make a convention for masks in colour.

        >>> import numpy as np
        >>> import remaplabels as rl
        >>> yard = rl.Convention.from_colors({"background": (0, 0, 0), "shed": "#fa3253"})
        >>> yard.to_train()(np.uint8([[(0, 0, 0), (250, 50, 83)]])).tolist()
        [[0, 1]]

        Args:
            colors: The RGB colour of each class, in class order, as three numbers or ``"#rrggbb"``. No background is
                implied. A class that is called ``ignore`` is not trained on.
            name: What messages call the convention.

        Returns:
            The convention.

        Raises:
            ConventionError: If a name or a colour is repeated, or a colour is not three numbers in 0..255.
            TypeError: If ``colors`` is no dict.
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
        """Give the entries of an nnU-Net v2 ``dataset.json`` that describe labels.

        >>> import remaplabels as rl
        >>> rl.get_convention("brats2021").to_nnunet()
        {'labels': {'background': 0, 'WT': [1, 2, 3], 'TC': [1, 3], 'ET': 3}, 'regions_class_order': [2, 1, 3]}

        They are for masks of class indices, because nnU-Net needs values without gaps. Ignored pixels must hold
        ``labels["ignore"]``, which follows the last class. Write the entries without sorting their keys.

        Args:
            values: The stored value that a region paints, by the region's name, where it could be several.

        Returns:
            A dict with ``"labels"``. If the convention has regions, that lists them from the largest down, and
            ``"regions_class_order"`` has the class that each one paints.

        Raises:
            ConventionError: If class 0 is no background, two classes have one name, or a region could paint several.
        """
        return exports.to_nnunet(self, values)

    def to_file(self, path: str | os.PathLike[str]) -> None:
        """Save the convention as JSON, which ``from_file`` and the commands read.

        >>> import remaplabels as rl
        >>> livers = rl.get_convention("btcv").keep("liver")
        >>> livers.to_file("livers.json")
        >>> rl.Convention.from_file("livers.json") == livers
        True

        Args:
            path: The file to write. One that exists is replaced.
        """
        Path(path).write_text(self.to_json(), encoding="utf-8")

    def to_train(
        self,
        dtype: DTypeLike | torch.dtype = "int64",
        *,
        ignore_index: int | None = None,
        unmapped: Literal["error", "ignore", "nearest"] | int = "error",
        tolerance: float = TOLERANCE,
        channel_axis: int | Literal["none"] | None = None,
        order: Literal["rgb", "bgr"] = "rgb",
        alpha: Literal["error", "ignore"] = "error",
    ) -> Compose:
        """Make the transform that turns this dataset's masks into class indices 0..n-1.

        >>> import remaplabels as rl
        >>> to_train = rl.get_convention("brats2021").to_train()
        >>> to_train([0, 1, 2, 4]).tolist()
        [0, 1, 2, 3]

        A value that the dataset does not declare is an error. It often means that the mask is of another edition:

        >>> to_train([0, 1, 2, 3])
        Traceback (most recent call last):
        remaplabels.errors.UnknownLabelError: label 3 is not declared by brats2017_2021 ...

        Args:
            dtype: The dtype of the result. PyTorch's cross entropy needs int64.
            ignore_index: What ignored pixels become; give your loss the same value. The default is 255, or -100 if
                255 is a class.
            unmapped: What to do with a value that the dataset does not declare: raise an ``"error"``, ``"ignore"``
                the pixel, take the class of the ``"nearest"`` colour, or give it this class index.
            tolerance: How far a float may lie from a whole number.
            channel_axis: Where a colour mask keeps its channels, if its shape does not tell. Pass ``"none"`` for a
                batch or a volume whose three masks or slices would be taken for channels.
            order: Pass ``"bgr"`` for colour masks that OpenCV has read.
            alpha: Pass ``"ignore"`` to accept a mask with transparent pixels.

        Returns:
            A transform whose result has ``dtype`` and the mask's shape, less any axis of colours. It raises
            ``UnknownLabelError`` on a value that is not declared. It ignores a file's no-data if the convention has
            an ignored label, ``ignore_index`` is given or ``unmapped`` is ``"ignore"``, and otherwise raises on it.

        Raises:
            ValueError: If ``ignore_index`` is one of the classes, or ``dtype`` cannot hold it.
        """
        return chains.chain_to_numbers(
            self,
            range(self.num_classes),
            dtype,
            ReadingOptions(tolerance=tolerance, channel_axis=channel_axis, order=order, alpha=alpha),
            unmapped=unmapped,
            ignore=chains.checked_ignore(ignore_index, self.num_classes),
            expects_ignored=self.ignore_index is not None or ignore_index is not None,
        )

    def from_train(self, *, ignore_index: int | None = None) -> Compose:
        """Make the transform that turns class indices, such as a prediction, back into what this dataset stores.

        >>> import remaplabels as rl
        >>> rl.get_convention("brats2021").from_train()([0, 1, 2, 3]).tolist()
        [0, 1, 2, 4]

        A class of several labels is written as the one that ``back`` names, or else as the one with its own name.

        Args:
            ignore_index: The index that becomes the dataset's ignored label, if it has one. The default is that of
                ``to_train``.

        Returns:
            A transform whose result has the narrowest integer dtype that holds the dataset's values, or is uint8 with
            an axis of 3 colours. It raises ``LabelRangeError`` on an index that is no class.

        Raises:
            ConventionError: If some class has no one label to write, as after ``keep("kidney")`` of two kidneys.
        """
        written = chains.labels_for_classes(self)
        return chains.chain_from_indices(
            self, written, refused={}, num_classes=self.num_classes, ignore_index=ignore_index
        )

    def to(
        self,
        other: Convention | str | os.PathLike[str],
        *,
        missing: Mapping[str, str | int] | str | int | None = None,
        unmapped: Literal["error", "nearest"] | int = "error",
        tolerance: float = TOLERANCE,
        channel_axis: int | Literal["none"] | None = None,
        order: Literal["rgb", "bgr"] = "rgb",
        alpha: Literal["error", "ignore"] = "error",
    ) -> Compose:
        """Make the transform that turns this dataset's masks into those of another, by what the classes mean.

        >>> import remaplabels as rl
        >>> rl.get_convention("brats2021").to("msd_task01_brain")([0, 1, 2, 4]).tolist()
        [0, 2, 1, 3]

        A part goes to its whole, so LiTS's tumour becomes BTCV's liver. A label that has no one counterpart is an
        error when it occurs, until ``missing`` says where it goes. So is background, if it may hold a class that the
        other dataset labels:

        >>> lits = rl.get_convention("lits")
        >>> lits.to("btcv")([0, 1, 2])
        Traceback (most recent call last):
        remaplabels.errors.UnknownLabelError: label 0 has no counterpart in btcv ...
        >>> lits.to("btcv", missing={"background": "ignore"})([0, 1, 2]).tolist()
        [255, 6, 6]

        Args:
            other: The convention to write in, its name, or the path of its table.
            missing: A dict from names of classes to destinations, in which the key ``"*"`` gives a default for the
                rest, or that default alone. A destination is a label of ``other``, by name or value, or
                ``"ignore"``. A default never puts into a class what is ignored, or what may be another class.
            unmapped: What to do with a value that this dataset does not declare: raise an ``"error"``, read it as
                the ``"nearest"`` colour, or read it as this stored value.
            tolerance: How far a float may lie from a whole number.
            channel_axis: Where a colour mask keeps its channels, if its shape does not tell, or ``"none"``.
            order: Pass ``"bgr"`` for colour masks that OpenCV has read.
            alpha: Pass ``"ignore"`` to accept a mask with transparent pixels.

        Returns:
            A transform whose result has the narrowest integer dtype that holds the values of ``other``, or is uint8
            with an axis of 3 colours. It raises ``UnknownLabelError`` on a label that has nowhere to go.

        Raises:
            ConventionError: If ``missing`` names a class that does not exist, or asks to ignore pixels where the value
                for that is a class of ``other``.
        """
        from remaplabels.conventions.translation import chain_between

        options = ReadingOptions(
            unmapped=unmapped, tolerance=tolerance, channel_axis=channel_axis, order=order, alpha=alpha
        )
        return chain_between(self, as_convention(other), missing, options)

    def to_regions(
        self,
        dtype: DTypeLike | torch.dtype = "uint8",
        *,
        axis: int | None = None,
        valid_channel: bool = False,
        ignore_channel: bool = False,
        ignored: Literal["error", "background"] = "error",
        unmapped: Literal["error", "nearest"] | int = "error",
        tolerance: float = TOLERANCE,
        channel_axis: int | Literal["none"] | None = None,
        order: Literal["rgb", "bgr"] = "rgb",
        alpha: Literal["error", "ignore"] = "error",
    ) -> Compose:
        """Make the transform that turns this dataset's masks into a channel for each region, for a sigmoid loss.

        >>> import remaplabels as rl
        >>> brats = rl.get_convention("brats2021")
        >>> brats.region_names
        ('TC', 'WT', 'ET')
        >>> brats.to_regions()([0, 1, 2, 4]).tolist()
        [[0, 1, 0, 1], [0, 1, 1, 1], [0, 0, 0, 1]]

        An ignored pixel would be 0 in every region, as background is. So it is an error, as is a file's no-data, until
        ``valid_channel``, ``ignore_channel`` or ``ignored`` says what to do with it.

        Args:
            dtype: The dtype of the result.
            axis: Where the channels go, if not first.
            valid_channel: Whether to add a last channel that is 0 at ignored pixels and 1 elsewhere.
            ignore_channel: Whether to add its inverse, as nnU-Net's losses take it.
            ignored: Pass ``"background"`` to train on ignored pixels as background, with no added channel.
            unmapped: What to do with a value that the dataset does not declare: raise an ``"error"``, read it as the
                ``"nearest"`` colour, or read it as this stored value.
            tolerance: How far a float may lie from a whole number.
            channel_axis: Where a colour mask keeps its channels, if its shape does not tell, or ``"none"``.
            order: Pass ``"bgr"`` for colour masks that OpenCV has read.
            alpha: Pass ``"ignore"`` to accept a mask with transparent pixels.

        Returns:
            A transform whose result holds 0 and 1 in ``dtype``, with a channel for each of ``region_names``. It raises
            ``UnknownLabelError`` on a value that is not declared.

        Raises:
            ConventionError: If the convention has no regions.
        """
        ignored_is_background = choice(ignored, "ignored", "error", "background") == "background"
        ignore = None
        if valid_channel or ignore_channel or ignored_is_background:
            ignore = max(self.by_value, default=0) + 1  # No label has this value.
        split = LabelsToRegions(
            self._required_regions(),
            ignore_index=ignore,
            axis=axis,
            dtype=dtype,
            valid_channel=valid_channel,
            ignore_channel=ignore_channel,
        )
        options = ReadingOptions(
            unmapped=unmapped, tolerance=tolerance, channel_axis=channel_axis, order=order, alpha=alpha
        )
        return Compose([*chains.steps_before_regions(self, options, ignore=ignore), split])

    def from_regions(
        self, *, axis: int | None = None, threshold: float | None = None, values: Mapping[str, int] | None = None
    ) -> Compose:
        """Make the transform that turns a channel for each region, such as a prediction, back into stored values.

        >>> import numpy as np
        >>> import remaplabels as rl
        >>> core, whole, enhancing = [0.1, 0.9, 0.2, 0.8], [0.2, 0.9, 0.7, 0.9], [0.0, 0.3, 0.1, 0.6]
        >>> rl.get_convention("brats2021").from_regions(threshold=0.5)(np.array([core, whole, enhancing])).tolist()
        [0, 1, 2, 4]

        Args:
            axis: Where the channels are, if not first. They must be in the order of ``region_names``.
            threshold: The score from which a channel counts as on. Without it, the channels must hold 0 and 1.
            values: The stored value that a region paints, by the region's name, where it could be several.

        Returns:
            A transform whose result holds integers, and has no axis of channels.

        Raises:
            ConventionError: If the convention has no regions.
            ValueError: If a region could paint several values, and ``values`` does not say which.
        """
        regions = {}
        for name, members in self._required_regions().items():
            regions[name] = [chains.value_to_paint(self, value) for value in members]
        painted = {name: chains.value_to_paint(self, value) for name, value in self.region_values.items()}
        if values:
            painted.update(values)
        background = chains.value_outside_regions(self)
        paint = RegionsToLabels(regions, values=painted, background=background, axis=axis, threshold=threshold)
        return Compose([paint])

    def shared_with(self, other: Convention | str | os.PathLike[str]) -> list[str]:
        """Name the finest classes that both conventions label. Given these, ``keep`` makes the same classes of each.

        >>> import remaplabels as rl
        >>> kits, btcv = rl.get_convention("kits23"), rl.get_convention("btcv")
        >>> shared = kits.shared_with(btcv)
        >>> shared
        ['background', 'kidney']
        >>> kits.keep(shared).class_names == btcv.keep(shared).class_names
        True

        Args:
            other: A convention, its name, or the path of its table.

        Returns:
            The names, after ``"background"`` if either has one. The list is empty if they share no other class.
        """
        from remaplabels.conventions.shared_classes import shared_names

        return shared_names(self, as_convention(other))

    def keep(self, *names: str | Iterable[str], rest: Literal["background", "ignore"] | None = None) -> Convention:
        """Make a convention that reads the same files, and has only these classes.

        >>> import remaplabels as rl
        >>> organs = rl.get_convention("btcv").keep("liver", "spleen")
        >>> organs.class_names
        ('background', 'liver', 'spleen')
        >>> organs.to_train()([0, 1, 6, 8]).tolist()
        [0, 2, 1, 0]

        A class takes in its parts, unless they are named too. So LiTS's tumours become liver, and not background:

        >>> rl.get_convention("lits").keep("liver").to_train()([0, 1, 2]).tolist()
        [0, 1, 1]

        Args:
            names: The classes, one by one or in a list. Each is a class of this convention, or one of the vocabulary
                that the dataset labels all of, as BTCV does ``"kidney"``. Naming ``"background"`` makes one where
                there is none.
            rest: What the other classes become. By default that is background, or ignored where there is none. A class
                that may be one of those kept is always ignored.

        Returns:
            A convention whose classes are named as given, and numbered in that order after any background. It has the
            regions that are made of whole kept classes.

        Raises:
            ConventionError: If a name is unknown, the dataset labels only a part of it, or the other names leave
                nothing of it.
        """
        from remaplabels.conventions.regrouping import kept

        all_names: list[str] = []
        for given in names:
            all_names += as_names(given)
        return kept(self, all_names, rest)

    def merge(self, groups: Mapping[str, str | Iterable[str]]) -> Convention:
        """Make a convention that reads the same files, and in which some classes are joined.

        >>> import remaplabels as rl
        >>> kits = rl.get_convention("kits23").merge({"mass": ["kidney_tumor", "kidney_cyst"]})
        >>> kits.class_names
        ('background', 'kidney', 'mass')
        >>> kits.to_train()([0, 1, 2, 3]).tolist()
        [0, 1, 2, 2]

        Args:
            groups: The members of each new class, by its name. ``from_train`` writes it as the first of them.

        Returns:
            A convention in which each new class stands where its earliest member stood, and the others close the gaps.
            It has the regions that are made of whole new classes.

        Raises:
            ConventionError: If a member is no class, a class is in two groups, or a group is empty.
        """
        from remaplabels.conventions.regrouping import merged

        return merged(self, groups)

    def relate(self, *, means: Mapping[str, str] | None = None, part_of: Mapping[str, str] | None = None) -> Convention:
        """Say how the labels relate to the classes of the vocabulary, or to those of other conventions.

        Names are never matched by similar spelling, so ``to``, ``keep`` and ``LabelSpace`` need this for your own:

        >>> import remaplabels as rl
        >>> clinic = rl.Convention.from_names(["background", "Leber", "HCC"])
        >>> clinic = clinic.relate(means={"Leber": "liver"}, part_of={"HCC": "liver_tumor"})
        >>> clinic.to("lits")([0, 1, 2]).tolist()
        [0, 1, 2]

        Args:
            means: For the name of a label, the class that it is. Several are joined as in ``"truck + bus"``.
            part_of: For the name of a label, the class of which it is a part or a kind.

        Returns:
            A convention with the same values and classes, which knows these relations.

        Raises:
            ConventionError: If a key is no label, or a class would be a part of itself.
        """
        from remaplabels.conventions.regrouping import related

        return related(self, means or {}, part_of or {})

    def _repr_html_(self) -> str:
        from remaplabels.catalog import display

        return display.as_html(self)

    def _required_regions(self) -> Mapping[str, tuple[int, ...]]:
        if not self.regions:
            raise ConventionError(f"{self.name} declares no regions: use LabelsToRegions with your own")
        return self.regions


def get_convention(name: str, *, order: str | None = None) -> Convention:
    """Find the convention of a dataset by its name.

    >>> import remaplabels as rl
    >>> rl.get_convention("BraTS-2021").to_train()([0, 1, 2, 4]).tolist()
    [0, 1, 2, 3]

    Some frameworks number a dataset's classes differently. To use nnU-Net's numbering of BraTS, ask for it:

    >>> rl.get_convention("brats2021:nnunet").to_train()([0, 1, 2, 4]).tolist()
    [0, 2, 1, 3]

    Args:
        name: One of ``list_conventions()`` or an alias, in any letter case and with any separators. A colon and a
            class order may follow.
        order: The class order, if it is not in ``name``. It is a key of the convention's ``orders``.

    Returns:
        The convention.

    Raises:
        ConventionError: If the name or the class order is unknown, or the name fits several editions, as ``"brats"``
            does. The message lists the choices.
    """
    legend = find_legend(name)
    if order:
        legend = legend.with_class_order(order)
    return as_convention(legend)


def as_convention(given: Table) -> Convention:
    """Take a convention, a legend, a name or the path of a table, and give the convention."""
    if isinstance(given, Convention):
        return given
    if not isinstance(given, Legend):
        return as_convention(resolve_legend(given))
    return Convention(**{field.name: getattr(given, field.name) for field in dataclasses.fields(given)})
