"""What each check of one label is given."""

from __future__ import annotations

from typing import NamedTuple

from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.explain.causes import Cause, Remedy
from remaplabels.explain.faults import unit_for
from remaplabels.explain.options import Options
from remaplabels.inspection.expectation import Expectation
from remaplabels.inspection.findings import ERROR, WARNING, Finding, Severity
from remaplabels.inspection.record import Record


class Inspected(NamedTuple):
    """A label that has been looked at, and what it was held to."""

    record: Record
    expected: Expectation
    cause: Cause | None  # of its rejected values, or one that it shares with the labels that have some

    @property
    def options(self) -> Options:
        return self.expected.say

    @property
    def error_if_strict(self) -> Severity:
        """The severity of a fault that is only remarked on where nothing was expected."""
        if self.expected.strict:
            return ERROR
        return WARNING

    @property
    def shape(self) -> Shape:
        """Its shape with its channels, as the user knows it."""
        traits = self.record.traits
        if traits is None or traits.channels == 1:
            return self.record.space
        return (*self.record.space, traits.channels)

    @property
    def rejected_pixels(self) -> Array | None:
        """The distinct values or colours that are at fault, for a picture to highlight."""
        fault = self.record.judgement.fault
        if fault is None:
            return None
        return fault.bad

    def describe_rejected(self) -> str:
        """What was rejected, how often and where, on one line. The label must have a fault."""
        fault = self.record.judgement.fault
        assert fault is not None
        unit = unit_for(self.record.space)
        headline = fault.headline(self.record.position, unit)
        if len(fault.offenders) == 1:
            return headline
        return f"{headline}; {fault.others(unit)}"

    def finding(
        self,
        severity: Severity,
        kind: str,
        detail: str,
        advice: str,
        remedy: Remedy | None = None,
        bad: Array | None = None,
    ) -> Finding:
        """A finding about this label."""
        key = None
        if self.record.file is not None:
            key = self.record.file.key
        return Finding(self.record.name, severity, kind, detail, advice, remedy=remedy, bad=bad, key=key)
