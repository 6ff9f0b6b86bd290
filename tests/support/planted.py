"""The programs with planted hangs, in tests/agent/watchdog, and the lines that they hang at."""

import re

from support.jobs import BUILD, ROOT

FOLDER = ROOT / "tests" / "agent" / "watchdog"
SCRIPT = FOLDER / "planted.py"
SOURCE = FOLDER / "planted.cpp"
PROGRAM = BUILD / "bin" / "planted"


def place(source, fault):
    """As in "planted.py:41 in": the line whose comment names the fault."""
    lines = enumerate(source.read_text().splitlines(), 1)
    (number,) = (number for number, line in lines if re.search(rf"planted:.*\b{fault}\b", line))
    return f"{source.name}:{number} in"


def assert_named(incident, rank, where):
    """The hang is that rank's, and its place is the first that the verdict names."""
    summary = incident["summary"]
    assert (incident["kind"], incident["rank"]) == ("hang", rank), summary
    assert summary.startswith(f"rank {rank} "), summary
    assert re.findall(r"\S+:\d+ in", summary)[:1] == [where], summary
