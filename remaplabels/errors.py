"""Exception types. Each takes one string that holds every fact, so it survives a DataLoader worker."""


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
