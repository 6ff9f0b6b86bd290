"""The results as Markdown."""

from __future__ import annotations

from benchmarks.runner.results import CaseResult, Row

_SCALES = {
    "s": ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    "B": ((2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B")),
}


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def format_value(value: float, unit: str) -> str:
    scales = _SCALES.get(unit, ((1.0, unit),))
    size, name = next((scale for scale in scales if abs(value) >= scale[0]), scales[-1])
    return f"{format_number(value / size)} {name}".strip()


def _cell(row: Row, contestant: str | None) -> str:
    median = row.median(contestant)
    if contestant is None or median is None:
        return ""
    samples, unit = row.samples[contestant], row.measure.unit
    text = f"{contestant}: {format_value(median, unit)}"
    if len(samples) > 1:
        text += f" ({format_value(min(samples), unit)} to {format_value(max(samples), unit)})"
    return text


def _target(row: Row) -> str:
    measure = row.measure
    parts = []
    if measure.target_ratio is not None:
        parts.append(f"{measure.target_ratio:g}×")
    if measure.target_value is not None:
        parts.append(format_value(measure.target_value, measure.unit))
    return " and ".join(parts) + {True: ": met", False: ": **missed**", None: ""}[row.target_met()]


def _line(row: Row) -> str:
    ours, peer, ratio = row.measure.ours, row.measure.peer, row.ratio()
    cells = [
        row.measure.title,
        _cell(row, ours),
        _cell(row, peer),
        "" if ratio is None else f"{format_number(ratio)}×",
        _target(row),
        "; ".join(_cell(row, name) for name in row.samples if name not in (ours, peer)),
    ]
    return f"| {' | '.join(cells)} |"


def format_table(results: list[CaseResult]) -> str:
    """One table for each machine: medians, with the range of the samples."""
    lines = []
    for machine in dict.fromkeys(result.machine for result in results):
        cases = [result for result in results if result.machine == machine]
        lines += [f"{machine}.", "", "| measure | ours | peer | ratio | target | others |"]
        lines += ["|---" * 6 + "|"]
        lines += [_line(row) for case in cases for row in case.rows if row.samples]
        notes = [
            f"- `{case.name}`: {contestant} did not run: {why}"
            for case in cases
            for contestant, why in case.absent.items()
        ]
        lines += ["", *notes, ""] if notes else [""]
    return "\n".join(lines)
