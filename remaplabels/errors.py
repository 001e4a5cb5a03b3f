"""Exception types. Each takes one string that holds every fact, so it survives a DataLoader worker."""

from remaplabels.text import printable


class LabelError(ValueError):
    """The base of every error about label data.

    Catch it to handle any bad label. Its message gives the value, how often and where it occurs, the step that
    rejected it, the likely cause and the fix. A mistake in an argument is a plain ``ValueError`` or ``TypeError``.

    >>> import remaplabels as rl
    >>> try:
    ...     rl.AssertLabelRange(2)([0, 1, 7])
    ... except rl.LabelError as error:
    ...     print(type(error).__name__)
    LabelRangeError

    Attributes:
        args: A tuple of one string, the message. Its first line says what is wrong, and the rest is context and
            advice. No error has any other attribute, because PyTorch rebuilds a worker's error from its text alone.
    """


class LabelRangeError(LabelError):
    """Raised when a value is neither a class index nor the ignore value.

    ``AssertLabelRange`` raises it, as do the other steps that take class indices, and the guard of a loss.

    >>> import remaplabels as rl
    >>> rl.AssertLabelRange(2)([0, 1, 7])
    Traceback (most recent call last):
    remaplabels.errors.LabelRangeError: label 7 is outside 0..1 (1 element, first at (2,))
    ...
    """


class UnknownLabelError(LabelError):
    """Raised when a value or colour is not in the mapping, palette or convention.

    ``AssertNoNewLabels`` also raises it, when the step that it watches invents a value.

    >>> import remaplabels as rl
    >>> rl.RemapLabels({0: 0, 4: 3}, unmapped="error")([0, 4, 9])
    Traceback (most recent call last):
    remaplabels.errors.UnknownLabelError: label 9 is not in the mapping (1 element, first at (2,))
    ...
    """


class LabelFractionError(LabelError):
    """Raised when a float is not a whole number, within the tolerance.

    The usual causes are interpolation, and a label that was scaled like an image. NaN and infinity raise it too.

    >>> import remaplabels as rl
    >>> rl.CastLabelDtype()([0.0, 0.5, 1.0])
    Traceback (most recent call last):
    remaplabels.errors.LabelFractionError: value 0.5 is not a whole number (1 element, first at (1,))
    ...
    """


class LabelDtypeError(LabelError):
    """Raised when a value does not fit a dtype, or the dtype is wrong for its use.

    That includes an id so large that the float which holds it may have rounded it.

    >>> import remaplabels as rl
    >>> rl.CastLabelDtype("uint8")([0, -100])
    Traceback (most recent call last):
    remaplabels.errors.LabelDtypeError: label -100 does not fit uint8, 0..255 (1 element, first at (1,))
    ...
    """


class LabelShapeError(LabelError):
    """Raised when the axes or channels are not those of a label, or are ambiguous.

    Here a picture of one row has a red pixel, so its channels cannot be taken for one grey mask:

    >>> import remaplabels as rl
    >>> rl.SqueezeLabelChannel(axis=-1)([[(0, 0, 0), (9, 0, 0)]])
    Traceback (most recent call last):
    remaplabels.errors.LabelShapeError: colour (9, 0, 0) has channels that differ (1 pixel, first at (0, 1))
    ...
    """


class LabelFileError(LabelError):
    """Raised when a file cannot be read or written as labels.

    The file may be damaged, in a format that is not supported, or hold more than can be read as one label.
    ``audit`` and ``convert`` report such a file as a finding, and do not raise.

    >>> import pathlib
    >>> import remaplabels as rl
    >>> _ = pathlib.Path("mask.png").write_text("no picture")
    >>> rl.read_labels("mask.png")
    Traceback (most recent call last):
    remaplabels.errors.LabelFileError: cannot read mask.png: ...
    """


class ConventionError(LabelError):
    """Raised when a convention's name is unknown or ambiguous, or its table is faulty.

    >>> import remaplabels as rl
    >>> rl.get_convention("brats")
    Traceback (most recent call last):
    remaplabels.errors.ConventionError: 'brats' has several editions, whose values differ in meaning. Name one:
    ...
    """


def placed(error: LabelError, name: str | None, step: str) -> LabelError:
    """The error again, with its file's name added to the first line, and its step on a line before the advice."""
    lines = [line for line in str(error).split("\n") if line]
    headline, *advice = lines
    if name:
        headline += f" in {printable(name)}"
    return type(error)("\n  ".join([headline, step, *advice]))
