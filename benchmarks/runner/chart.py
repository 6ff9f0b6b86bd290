"""The results as plain SVG."""

from __future__ import annotations

from html import escape

from benchmarks.runner.results import CaseResult
from benchmarks.runner.table import format_number, format_value

WIDTH = 760
OURS, OTHERS = "#1f6feb", "#9aa4af"


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def document(height: int, shapes: list[str]) -> str:
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        f' viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#1f2328">'
    )
    ground = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([head, ground, *shapes, "</svg>\n"])


def draw_chart(results: list[CaseResult]) -> str:
    """Bars for each measure that has a target against a peer, each group on a linear scale."""
    left, longest_bar = 170, 480
    shapes = []
    y = 0
    for row in (row for result in results for row in result.rows):
        measure, ratio = row.measure, row.ratio()
        if ratio is None or measure.target_ratio is None:
            continue
        y += 28
        shapes.append(text(12, y, measure.title, 'font-weight="bold"'))
        shapes.append(text(WIDTH - 12, y, f"{format_number(ratio)}×", 'text-anchor="end"'))
        medians = {name: row.median(name) or 0.0 for name in row.samples}
        for name, median in medians.items():
            y += 18
            length = max(1.0, longest_bar * median / max(medians.values()))
            colour = OURS if name.startswith("muster") else OTHERS
            shapes += [
                text(left - 8, y, name, 'text-anchor="end"'),
                f'<rect x="{left}" y="{y - 11}" width="{length:.1f}" height="13" fill="{colour}"/>',
                text(left + length + 6, y, format_value(median, measure.unit)),
            ]
    return document(y + 16, shapes)
