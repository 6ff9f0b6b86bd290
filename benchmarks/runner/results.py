"""The samples of one or more runs, as they are stored."""

from __future__ import annotations

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from benchmarks.runner.case import Measure


@dataclass
class Row:
    measure: Measure
    samples: dict[str, list[float]] = field(default_factory=dict)  # By contestant.

    def median(self, contestant: str | None) -> float | None:
        samples = self.samples.get(contestant or "")
        return statistics.median(samples) if samples else None

    def ratio(self) -> float | None:
        """How many times better than the peer we are."""
        ours, peer = self.median(self.measure.ours), self.median(self.measure.peer)
        if not ours or not peer:
            return None
        return ours / peer if self.measure.higher_is_better else peer / ours

    def target_met(self) -> bool | None:
        """None where there is no target, or nothing to hold against it."""
        measure, ours, ratio = self.measure, self.median(self.measure.ours), self.ratio()
        checks = []
        if measure.target_ratio is not None:
            if ratio is None:
                return None
            checks.append(ratio >= measure.target_ratio)
        if measure.target_value is not None:
            if ours is None:
                return None
            limit = measure.target_value
            checks.append(ours >= limit if measure.higher_is_better else ours <= limit)
        return all(checks) if checks else None


@dataclass
class CaseResult:
    name: str
    machine: str
    rows: list[Row]
    absent: dict[str, str] = field(default_factory=dict)  # Why, by contestant.
    figures: dict[str, str] = field(default_factory=dict)  # SVG, by file name.


def save(path: Path, results: list[CaseResult]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        json.dumps({"format": 1, "cases": [asdict(r) for r in results]}, indent=1) + "\n"
    )


def load(paths: list[Path]) -> list[CaseResult]:
    """A case in a later file replaces the same case in an earlier one, unless it did not run."""
    results: dict[str, CaseResult] = {}
    for path in paths:
        for case in json.loads(path.read_text())["cases"]:
            rows = [Row(Measure(**row["measure"]), row["samples"]) for row in case["rows"]]
            if case["name"] not in results or any(row.samples for row in rows):
                results[case["name"]] = CaseResult(**{**case, "rows": rows})
    return list(results.values())
