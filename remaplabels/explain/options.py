"""How each remedy is spelt where advice is read, so that no message names an option that its reader lacks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

MOST_MOVES = 8  # advice spells out a mapping of up to this many entries


@dataclass(frozen=True)
class Options:
    """The words for each remedy, with ``{}`` where its argument goes."""

    # These tell the reader what to do, and fit after "If so, ".
    remap: str  # its argument is some pairs, joined by the separator
    ignore: str
    tolerance: str
    threshold: str
    nearest: str
    bgr: str
    alpha: str
    squeeze: str
    decode_colors: str
    read_indices: str
    no_data: str
    by_name: str
    channel: str
    rgb_ids: str

    # These only name an option, or are part of one.
    convention: str
    num_classes: str
    overlap: str
    pair: str  # one entry of a remap
    separator: str  # between those entries

    # These are whole sentences.
    pick: str  # how to tell the labels from the images
    otherwise: str | None  # what to do with a value of no known cause, in place of the rejecting step's own advice

    def for_unknown_cause(self, own_advice: str) -> str:
        """The advice on a value that nothing explains. ``own_advice`` is that of the step which rejected it."""
        if self.otherwise is None:
            return own_advice
        return self.otherwise

    def remapping(self, moves: Mapping[int, int]) -> str:
        """How to give each of these values its new one. A long mapping is shortened."""
        pairs = [self.pair.format(old, new) for old, new in moves.items()]
        if len(pairs) > MOST_MOVES:
            pairs = [*pairs[:2], "...", pairs[-1]]
        return self.remap.format(self.separator.join(pairs))


IN_A_TRANSFORM = Options(
    remap="use RemapLabels({{{}}})",
    pair="{}: {}",
    separator=", ",
    convention='get_convention("{}").to_train()',
    ignore="pass ignore_index={}, to the loss as well",
    num_classes="num_classes={}",
    tolerance="pass tolerance={}",
    threshold="use BinarizeLabels({})",
    nearest='pass unknown="nearest"',
    bgr='pass order="bgr" (or drop it if you did)',
    alpha='pass alpha="ignore"',
    squeeze="put SqueezeLabelChannel() first",
    decode_colors="use RGBToClassIndex(palette)",
    read_indices='use read_labels(path), or Image.open without convert("L")',
    no_data="give read_labels(path) to a convention's to_train(ignore_index=255)",
    by_name="use read_labels(path, by_name=convention)",
    overlap="overlap=",
    channel='use SelectLabelChannel("{}")',
    rgb_ids='use RGBToIds("{}")',
    pick="",
    otherwise=None,
)

IN_A_CONVENTION = replace(
    IN_A_TRANSFORM,
    ignore='use to_train(unmapped="ignore")',
    nearest='use to_train(unmapped="nearest")',
)

IN_A_READER = replace(IN_A_TRANSFORM, tolerance="write it again with remaplabels convert --tolerance {}")

# After the transforms have run, advice has to name the step that takes each option.
IN_A_DATASET = replace(
    IN_A_TRANSFORM,
    tolerance="end the transforms with CastLabelDtype(tolerance={})",
    nearest='use RGBToClassIndex(palette, unknown="nearest")',
    bgr='use RGBToClassIndex(palette, order="bgr")',
    alpha='use SqueezeLabelChannel(alpha="ignore")',
    pick="keys= names the labels.",
    otherwise="Remap it to a class or to the ignore value with RemapLabels, or give the model more classes.",
)

IN_A_LOSS = replace(IN_A_DATASET, ignore="pass ignore_index={} to the loss", num_classes="the model needs {}")

_IN_A_LOSS_WITHOUT_IGNORE = replace(
    IN_A_LOSS,
    ignore="mask them out of this loss, which cannot ignore them: target != {} gives the mask",
    otherwise="Remap it to a class with RemapLabels, or give the model more classes.",
)


def in_a_loss_of_indices(classes: int, *, offers_ignore: bool) -> Options:
    """For a loss whose target is class indices. ``offers_ignore`` says whether it has an ignore value to set."""
    if offers_ignore:
        return IN_A_LOSS
    one_hot = f"OneHotLabels({classes}, ignore_index={{}}, valid_channel=True)"
    return replace(
        _IN_A_LOSS_WITHOUT_IGNORE,
        ignore=f"mask them out of this loss, which cannot ignore them: {one_hot} gives the mask as its last channel",
    )


def in_a_loss_of_channels(*, offers_ignore: bool) -> Options:
    """For a loss whose target has a channel for each class."""
    options = _IN_A_LOSS_WITHOUT_IGNORE
    if offers_ignore:
        options = IN_A_LOSS
    return replace(
        options,
        num_classes="this loss needs a channel for each, in the model and from OneHotLabels({})",
        otherwise="This loss takes 0 or 1 in each channel. If these are classes, give each a channel with "
        "OneHotLabels or LabelsToRegions. If all are one foreground, use BinarizeLabels(1).",
    )


IN_CHECK = Options(
    remap="use convert --map={}",
    pair="{}:{}",
    separator=",",
    convention="--convention {}",
    ignore="pass --ignore-index={}, and give the loss the same value",
    num_classes="--num-classes {}",
    tolerance="use convert --tolerance {}",
    threshold="use convert --threshold {} on these files alone",
    nearest="use convert --unmapped nearest",
    bgr="use convert --order bgr on these files alone",
    alpha="use convert --alpha ignore",
    squeeze="convert writes one",
    decode_colors="pass a table that has them as --convention",
    read_indices="export the masks again from the palette files, without making them grey",
    no_data="use convert --ignore-index 255",
    by_name="use convert --from names with the table of the classes, or load them with by_name in Python",
    overlap="convert --overlap",
    channel="use convert --channel {}",
    rgb_ids="use convert --rgb-ids {}",
    pick="Give the labels' own folder, or pick them by name with --pattern.",
    otherwise="If it is a slip, correct the file or use convert --map. If it is a class, declare it.",
)

IN_CONVERT = replace(
    IN_CHECK,
    remap="first convert them with --map={}",
    convention="--from {}",
    ignore="pass --ignore-index={}",
    num_classes="the table needs {}",
    tolerance="pass --tolerance {}",
    threshold="first convert these files alone with --threshold {}",
    nearest="pass --unmapped nearest",
    bgr="pass --order bgr for these files alone (or drop it if you did)",
    alpha="pass --alpha ignore",
    decode_colors="pass a table that has them as --from",
    no_data="pass --ignore-index 255",
    by_name="pass --from names",
    overlap="--overlap",
    channel="pass --channel {}",
    rgb_ids="pass --rgb-ids {}",
    otherwise="Check the dataset and its edition. If it is a slip, correct the file.",
)
