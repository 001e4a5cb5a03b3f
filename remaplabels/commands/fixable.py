"""Which findings call for a fix. It is apart from ``fix_lines``, so that a clean check need not import that."""

from __future__ import annotations

from remaplabels.inspection.findings import Finding


def calls_for_a_fix(finding: Finding) -> bool:
    """Every error does, and so does a warning that converting by name would mend."""
    if finding.is_error:
        return True
    return finding.remedy is not None and finding.remedy.by_name
