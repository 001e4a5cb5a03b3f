"""Exception types. Each takes one string that holds every fact, so it survives a DataLoader worker."""

from remaplabels.text import printable


class LabelError(ValueError):
    """The base of every error about label data."""


class LabelRangeError(LabelError):
    """A label is neither a class index nor the ignore value."""


class UnknownLabelError(LabelError):
    """A value or colour is not in the table or convention."""


class LabelFractionError(LabelError):
    """A value is not a whole number."""


class LabelDtypeError(LabelError):
    """A label does not fit a dtype, or the dtype is wrong for its use."""


class LabelShapeError(LabelError):
    """The axes or channels are not those of a label."""


class LabelFileError(LabelError):
    """A file cannot be read or written as labels."""


class ConventionError(LabelError):
    """A convention is unknown, or its table is not sound."""


def placed(error: LabelError, name: str | None, step: str) -> LabelError:
    """The error again, with its file after the first line and its step before the advice."""
    headline, *advice = filter(None, str(error).split("\n"))
    if name:
        headline += f" in {printable(name)}"
    return type(error)("\n  ".join([headline, step, *advice]))
