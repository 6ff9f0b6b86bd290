"""What a benchmark is. A module under benchmarks/cases lists its own in CASES."""

from __future__ import annotations

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable


class Unavailable(Exception):
    """A contestant will not run here. The message says why, and appears under the table."""


@dataclass(frozen=True)
class Measure:
    """One row of the table."""

    key: str
    title: str
    unit: str  # "s" and "B" are scaled for display; any other is shown as it is.
    ours: str = "muster"  # The row's ratio is between the medians of these two contestants.
    peer: str | None = "torchrun"
    target_ratio: float | None = None  # We aim to be this many times better than the peer,
    target_value: float | None = None  # and to be no worse than this.
    higher_is_better: bool = False


@dataclass(frozen=True)
class Context:
    """What one turn of one contestant may use."""

    build: Path  # The CMake build folder.
    scratch: Path  # Empty at the start of the turn, and removed after it.
    out: Path  # For files to keep, beside the results.
    quick: bool = False  # Only prove that the case works: use small sizes.
    settings: dict[str, str] = field(default_factory=dict)  # From --set NAME=VALUE.
    figures: dict[str, str] = field(default_factory=dict)  # SVG to keep in the results, by file.

    def figures_from(self, name: str, *arguments: object) -> dict[str, float]:
        """Runs one of the built programs, which prints them as JSON."""
        command = [str(word) for word in (self.program(name), *arguments)]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=300).stdout
        return dict(json.loads(output))

    def program(self, name: str) -> Path:
        """A program that the build made."""
        path = self.build / "bin" / name
        if not path.exists():
            raise Unavailable(f"{path} is missing; build with -DMUSTER_TESTS=ON")
        return path


@dataclass(frozen=True)
class Case:
    """Contestants take turns at `run(context, contestant)`, which returns samples by measure key.

    It may leave out a measure that does not apply. Any exception ends that contestant's part.
    """

    name: str
    measures: tuple[Measure, ...]
    contestants: tuple[str, ...]
    run: Callable[[Context, str], dict[str, float]]
    repeats: int = 5
    needs_gpu: bool = False
    by_default: bool = True  # False for a long case, which runs only when it is named.
