"""The results as plain SVG."""

from __future__ import annotations

from html import escape
from typing import Mapping, Sequence, Tuple

from benchmarks.runner.results import CaseResult
from benchmarks.runner.table import format_number, format_value

WIDTH = 760
OURS, OTHERS = "#1f6feb", "#9aa4af"
Curves = Mapping[str, Sequence[Tuple[float, float]]]  # Points, by contestant.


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


def _panel(left: int, title: str, across: str, curves: Curves) -> list[str]:
    top, width, height = 40, 300, 200
    points = [point for curve in curves.values() for point in curve]
    most_x, most_y = (max((point[axis] for point in points), default=0) or 1 for axis in (0, 1))
    shapes = [
        text(left, top - 14, title, 'font-weight="bold"'),
        f'<path d="M{left} {top}v{height}h{width}" fill="none" stroke="#1f2328"/>',
        text(left - 6, top + 8, format_number(most_y), 'text-anchor="end"'),
        text(left - 6, top + height + 14, "0", 'text-anchor="end"'),
        text(left + width / 2, top + height + 16, across, 'text-anchor="middle"'),
        text(left + width, top + height + 16, format_number(most_x), 'text-anchor="end"'),
    ]
    # Each line is thinner than the one beneath, so that equal curves all show.
    pens = [("#c9d1d9", 4), (OURS, 1.6), ("#d1242f", 0.7)]
    for index, ((name, curve), (colour, thickness)) in enumerate(zip(curves.items(), pens)):
        places = (
            f"{left + width * x / most_x:.0f},{top + height * (1 - y / most_y):.0f}"
            for x, y in curve
        )
        pen = f'fill="none" stroke="{colour}" stroke-width="{thickness}" stroke-linejoin="round"'
        x = left - 10 + sum(34 + 7 * len(earlier) for earlier in list(curves)[:index])
        y = top + height + 40
        shapes += [
            f'<polyline points="{" ".join(dict.fromkeys(places))}" {pen}/>',
            f'<path d="M{x} {y - 4}h14" {pen}/>',
            text(x + 18, y, name),
        ]
    return shapes


def draw_curves(panels: Mapping[tuple[str, str], Curves]) -> str:
    """Two panels, each under its title and the name of its x axis, of up to three curves."""
    drawn = [_panel(55 + 380 * i, *names, c) for i, (names, c) in enumerate(panels.items())]
    return document(296, [shape for shapes in drawn for shape in shapes])
