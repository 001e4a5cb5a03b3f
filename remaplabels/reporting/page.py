"""A report as HTML."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterator, Mapping, Sequence

from remaplabels.inspection.findings import Finding
from remaplabels.text import install_hint, printable

Painter = Callable[[Finding], tuple[str, str] | None]  # which gives a picture's address and its caption
MOST_ROWS, OPEN_ROWS, MOST_PICTURES, MOST_CLASSES, MOST_ADVICE = 200, 5, 8, 200, 3
BAR = 300  # pixels, for all of a dataset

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


def _text(text: str) -> str:
    return html.escape(printable(text))


def whole_page(body: str) -> str:
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    head = f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
    return f'<!doctype html><html lang="en">{head}<title>Label report</title><body>{body}</html>'


def painter() -> Painter:
    try:
        from remaplabels.reporting.pictures import draw
    except ModuleNotFoundError as error:
        raise ValueError(f"the HTML report needs scikit-image: {install_hint('html')}") from error
    return draw


def fragment(
    verdict: str,
    summary: Sequence[str],
    groups: Sequence[Sequence[Finding]],
    classes: Mapping[str, int],
    draw: Painter | None,
) -> str:
    parts = [f"<h1>{verdict}</h1>{_paragraph(summary)}"]
    for findings in groups:
        parts += _section(findings, draw)
    return f'{STYLE}<div class="rl">{"".join(parts)}{_frequencies(classes)}</div>'


def _paragraph(lines: Sequence[str]) -> str:
    return f"<p>{'<br>'.join(map(_text, lines))}</p>"


def _section(findings: Sequence[Finding], draw: Painter | None) -> Iterator[str]:
    yield f'<section class="{findings[0].severity}"><h2>{findings[0].heading} ({len(findings):,})</h2>'
    for advice in list(dict.fromkeys(finding.advice for finding in findings))[:MOST_ADVICE]:
        yield _paragraph(advice.splitlines())
    for fix in dict.fromkeys(finding.fix for finding in findings if finding.fix):
        yield f"<pre>{_text(fix)}</pre>"
    if draw is not None:
        for source, caption in filter(None, map(draw, findings[:MOST_PICTURES])):
            yield f'<figure><img alt="mask" src="{source}"><figcaption>{_text(caption)}</figcaption></figure>'
    rows = [f"<li><b>{_text(finding.file)}</b>: {_text(finding.detail)}</li>" for finding in findings[:MOST_ROWS]]
    if len(findings) > MOST_ROWS:
        rows.append(f"<li>and {len(findings) - MOST_ROWS:,} more</li>")
    yield f"<ul>{''.join(rows[:OPEN_ROWS])}</ul>"
    if len(rows) > OPEN_ROWS:
        yield f"<details><summary>The rest</summary><ul>{''.join(rows[OPEN_ROWS:])}</ul></details>"
    yield "</section>"


def _frequencies(classes: Mapping[str, int]) -> str:
    total = sum(classes.values())
    if not total:
        return ""
    rows = [
        f"<tr><td>{_text(name)}</td><td>{count:,}</td><td>{count / total:.2%}</td>"
        f'<td><div class="bar" style="width:{BAR * count / total:.0f}px"></div></td></tr>'
        for name, count in list(classes.items())[:MOST_CLASSES]
    ]
    table = f"<h2>Class frequencies, in pixels</h2><table>{''.join(rows)}</table>"
    if len(classes) > MOST_CLASSES:
        table += f"<p>and {len(classes) - MOST_CLASSES:,} more</p>"
    return table
