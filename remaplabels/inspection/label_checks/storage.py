"""The checks of how a label is stored: its compression, palette, channels, layers and tags."""

from __future__ import annotations

from remaplabels.explain import appearance, causes
from remaplabels.explain.causes import Remedy
from remaplabels.explain.levels import MID_GREY, WHITE
from remaplabels.inspection.findings import ERROR, WARNING, Finding
from remaplabels.inspection.label_checks.inspected import Inspected
from remaplabels.inspection.record import Tally

BLACK_ENTRY = bytes([0, 0, 0])
WHITE_ENTRY = bytes([WHITE, WHITE, WHITE])


def failure(label: Inspected) -> Finding | None:
    """It could not be looked at."""
    failed = label.record.failure
    if failed is None:
        return None
    return label.finding(ERROR, failed.kind, failed.detail, failed.advice)


def lossy(label: Inspected) -> Finding | None:
    """It is a JPEG. What can restore it depends on what it should hold."""
    record = label.record
    expected = label.expected
    if record.file is None or not record.file.lossy:
        return None
    if expected.takes_lossy or record.judgement.variant == "denoised":
        return None
    detail = "it is stored as JPEG"
    if record.judgement.fault is not None:
        detail += f", and {label.describe_rejected()}"

    advice = "Lossy compression changes values along edges. Use the lossless originals"
    remedy = None
    if expected.reads_colors:
        advice += f", or {label.options.nearest}."
        if isinstance(label.cause, causes.NoisyColors):
            remedy = label.cause.remedy
    elif expected.num_classes not in (None, 2):
        advice += ": no threshold can restore more than two classes."
    elif _holds_only_dark_greys(record.tally):
        advice += ": its values are too close together for a threshold to restore them."
    else:
        advice += f" or, for black and white, {label.options.threshold.format(MID_GREY)}."
        if _is_surely_black_and_white(label):
            remedy = Remedy(threshold=MID_GREY)
    return label.finding(label.error_if_strict, "lossy", detail, advice, remedy, bad=label.rejected_pixels)


def _holds_only_dark_greys(tally: Tally | None) -> bool:
    if tally is None:
        return False
    return bool(0 < tally.census().values.max() < appearance.NEAR_WHITE)


def _is_surely_black_and_white(label: Inspected) -> bool:
    """Whether white is the one foreground class, and every pixel is plainly either that or black."""
    tally = label.record.tally
    if tally is None or label.expected.num_classes != 2 or label.expected.given_ignore == WHITE:
        return False
    return not appearance.has_mid_greys(tally.census())


def missing_colors(label: Inspected) -> Finding | None:
    """Its convention stores colours, and it has none."""
    if label.record.judgement.channels != "missing":
        return None
    return label.finding(ERROR, "channels", "it has one channel, not colours", "It may have been converted already.")


def equal_channels(label: Inspected) -> Finding | None:
    """It is a grey mask that was saved with the channels of a picture."""
    if label.record.judgement.channels != "equal":
        return None
    detail = f"the channels of shape {label.shape} are equal"
    advice = f"A loss wants one: {label.options.squeeze}."
    return label.finding(label.error_if_strict, "channels", detail, advice, causes.WRITE_AGAIN)


def white_first(label: Inspected) -> Finding | None:
    """The indices of a black and white palette are the opposite of what one sees if white comes first."""
    file = label.record.file
    if file is None or len(file.colors) != 2:
        return None
    (first_index, first_color), (second_index, second_color) = file.colors
    if first_color != WHITE_ENTRY or second_color != BLACK_ENTRY:
        return None
    detail = f"its palette makes index {first_index} white and index {second_index} black"
    advice = "Its indices are the opposite of what one sees. If white is the foreground, save it as greyscale."
    severity = WARNING
    if label.cause is not None:  # as an error it outranks that cause, whose fix would swap the classes
        severity = ERROR
    return label.finding(severity, "palette", detail, advice)


def layers(label: Inspected) -> Finding | None:
    """One of its axes holds classes, not space."""
    found = label.record.layers
    if found is None:
        return None
    if found.style == "segments":
        detail = f"shape {label.shape} has {found.length} layers on its first axis"
        advice = f"Each layer numbers its segments anew, and they may overlap. To join them, {label.options.by_name}."
        return label.finding(ERROR, "layers", detail, advice)
    if found.style == "one_hot":
        detail = f"shape {label.shape} looks one-hot, with {found.length} classes on axis {found.axis}"
        advice = f"No classes overlap, so argmax({found.axis}) gives its indices."
        return label.finding(label.error_if_strict, "layers", detail, advice)
    detail = f"shape {label.shape} looks like layers of 0 and 1"
    advice = "If these are regions that overlap, RegionsToLabels paints them in order; argmax would lose some."
    return label.finding(WARNING, "layers", detail, advice)


def inverted(label: Inspected) -> Finding | None:
    """Readers disagree on which of its two values is white."""
    if label.record.file is None or not label.record.file.inverted:
        return None
    detail = "it says that 0 is white, as tifffile writes an array of booleans"
    advice = "White is read as 1, as Pillow and OpenCV do, and tifffile and GDAL give the opposite. Look at it."
    return label.finding(WARNING, "inverted", detail, advice)


def rotated(label: Inspected) -> Finding | None:
    """Readers disagree on which way up it is."""
    if label.record.file is None or not label.record.file.rotated:
        return None
    advice = "OpenCV applies the tag and Pillow does not, so image and label may not line up. Save both upright."
    return label.finding(WARNING, "rotated", "it has an EXIF orientation tag", advice)
