"""A report as HTML."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterator, Mapping, Sequence

from remaplabels.inspection.findings import Finding
from remaplabels.reporting.subject import Figure, Subject
from remaplabels.text import install_hint, printable

Painter = Callable[[Subject], Figure | None]  # It gives None for a mask that cannot be drawn.

# These limits keep the page of a large dataset small. The first four are for each kind of finding.
MOST_ROWS = 200
OPEN_ROWS = 5  # The other rows are folded away.
MOST_PICTURES = 8
MOST_ADVICE = 3
MOST_CLASSES = 200

FULL_BAR_PIXELS = 300  # The bar of a class that fills the dataset is this wide.
# The masks of these kinds of finding are worth seeing, even with no bad pixels to mark.
ALWAYS_DRAWN = {"interpolation", "unlike", "lossy", "scan", "all_ignored", "channels", "geometry", "missing_class"}

STYLE = """<style>
.rl {font: 15px/1.5 system-ui, sans-serif; max-width: 66rem; margin: auto; overflow-wrap: anywhere}
.rl section {border-left: 4px solid #d97706; padding: 0 1em; margin: 1.5em 0}
.rl section.error {border-color: #dc2626}
.rl h2 {font-size: 1.1em; margin: .3em 0}
.rl pre {background: #8882; padding: .5em; white-space: pre-wrap}
.rl figure {display: inline-block; vertical-align: top; width: 236px; margin: 0 12px 12px 0; font-size: 12px}
.rl img {width: 236px; height: 236px; object-fit: contain; image-rendering: pixelated; background: #111}
.rl td {padding: 0 1em 0 0; text-align: right; white-space: nowrap}
.rl td:first-child {text-align: left}
.rl .bar {background: #2563eb; height: .8em; min-width: 1px}
</style>"""


def whole_page(body: str) -> str:
    """Wrap a fragment as a page that can load nothing and run no script."""
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    head = f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
    return f'<!doctype html><html lang="en">{head}<title>Label report</title><body>{body}</html>'


def load_painter() -> Painter:
    """Import the function that draws masks, or say how to install what it needs."""
    try:
        from remaplabels.reporting.pictures import draw
    except ModuleNotFoundError as error:
        raise ValueError(f"the HTML report needs scikit-image: {install_hint('html')}") from error
    return draw


def fragment(
    *,
    verdict: str,
    summary: Sequence[str],
    groups: Sequence[Sequence[Finding]],
    classes: Mapping[str, int],
    pairs: Mapping[str, Subject],
    draw: Painter | None,
) -> str:
    """A report as HTML, for a page or a notebook. The arguments are as in ``Report``. Without ``draw`` it is text."""
    parts = [f"<h1>{verdict}</h1>{_paragraph(summary)}"]
    for findings in groups:
        parts += _section(findings, pairs, draw)
    step = max(1, len(pairs) // MOST_PICTURES)
    figures = list(_figures(list(pairs.values())[::step], draw))
    if figures:
        parts += ["<h2>Some of the masks, over their images</h2>", *figures]
    return f'{STYLE}<div class="rl">{"".join(parts)}{_frequencies(classes)}</div>'


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _paragraph(lines: Sequence[str]) -> str:
    return f"<p>{'<br>'.join(map(_escaped, lines))}</p>"


def _section(findings: Sequence[Finding], pairs: Mapping[str, Subject], draw: Painter | None) -> Iterator[str]:
    """The findings of one kind: their advice, their fixes, some pictures, and the files."""
    first = findings[0]
    yield f'<section class="{first.severity}"><h2>{first.heading} ({len(findings):,})</h2>'
    distinct_advice = list(dict.fromkeys(finding.advice for finding in findings))
    for advice in distinct_advice[:MOST_ADVICE]:
        yield _paragraph(advice.splitlines())
    for fix in dict.fromkeys(finding.fix for finding in findings if finding.fix):
        yield f"<pre>{_escaped(fix)}</pre>"
    yield from _figures(_subjects_of(findings[:MOST_PICTURES], pairs), draw)
    yield from _file_lists(findings)
    yield "</section>"


def _subjects_of(findings: Sequence[Finding], pairs: Mapping[str, Subject]) -> list[Subject]:
    subjects = []
    for finding in findings:
        if finding.bad is not None or finding.kind in ALWAYS_DRAWN:
            without_image = Subject(finding.file, finding.key)
            subjects.append(pairs.get(finding.file, without_image)._replace(bad=finding.bad))
    return subjects


def _figures(subjects: Sequence[Subject], draw: Painter | None) -> Iterator[str]:
    if draw is None:
        return
    for subject in subjects[:MOST_PICTURES]:
        figure = draw(subject)
        if figure is not None:
            caption = f"<figcaption>{_escaped(figure.caption)}</figcaption>"
            yield f'<figure><img alt="mask" src="{figure.address}">{caption}</figure>'


def _file_lists(findings: Sequence[Finding]) -> Iterator[str]:
    rows = [f"<li><b>{_escaped(finding.file)}</b>: {_escaped(finding.detail)}</li>" for finding in findings[:MOST_ROWS]]
    if len(findings) > MOST_ROWS:
        rows.append(f"<li>and {len(findings) - MOST_ROWS:,} more</li>")
    yield f"<ul>{''.join(rows[:OPEN_ROWS])}</ul>"
    if len(rows) > OPEN_ROWS:
        yield f"<details><summary>The rest</summary><ul>{''.join(rows[OPEN_ROWS:])}</ul></details>"


def _frequencies(classes: Mapping[str, int]) -> str:
    total = sum(classes.values())
    if not total:
        return ""
    rows = []
    for name, count in list(classes.items())[:MOST_CLASSES]:
        bar = f'<div class="bar" style="width:{FULL_BAR_PIXELS * count / total:.0f}px"></div>'
        rows.append(f"<tr><td>{_escaped(name)}</td><td>{count:,}</td><td>{count / total:.2%}</td><td>{bar}</td></tr>")
    table = f"<h2>Class frequencies, in pixels</h2><table>{''.join(rows)}</table>"
    if len(classes) > MOST_CLASSES:
        table += f"<p>and {len(classes) - MOST_CLASSES:,} more</p>"
    return table
