"""Runs muster beside its peers, in turns; stores the samples, prints a table and draws a chart."""

from __future__ import annotations

import argparse
import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path
from typing import Iterator

from benchmarks import cases
from benchmarks.runner import chart, machine, results, table
from benchmarks.runner.case import Case, Context, Unavailable
from benchmarks.runner.results import CaseResult


def find_cases() -> dict[str, Case]:
    names = [f"{cases.__name__}.{module.name}" for module in pkgutil.iter_modules(cases.__path__)]
    return {case.name: case for name in names for case in importlib.import_module(name).CASES}


def parse_options(known: dict[str, Case]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"of {', '.join(known)}; default: the short ones")
    add("--repeats", type=int, metavar="N", help="turns for each contestant")
    add("--skip", action="append", default=[], metavar="CONTESTANT", help="leave this one out")
    add("--quick", action="store_true", help="small sizes and one turn, to see that all works")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="a case's own setting")
    add("--build", type=Path, default=Path("build"), metavar="DIR", help="default: build")
    add("--out", type=Path, metavar="DIR", help="for the files; default: results in the build")
    add("--show", type=Path, nargs="+", metavar="JSON", help="run nothing: show stored results")
    options = parser.parse_args()
    for name in options.cases:
        if name not in known:
            parser.error(f"there is no case {name!r}; choose from {', '.join(known)}")
    if not all("=" in setting for setting in options.set):
        parser.error("--set takes NAME=VALUE")
    if options.repeats is not None and options.repeats < 1:
        parser.error("--repeats takes a number from 1 up")
    options.out = (options.out or options.build / "results").resolve()
    return options


def take_turn(case: Case, options: argparse.Namespace, result: CaseResult, who: str) -> None:
    settings = dict(setting.split("=", 1) for setting in options.set)
    print(f"{case.name}, {who}: ", end="", file=sys.stderr, flush=True)
    try:
        with tempfile.TemporaryDirectory(prefix="bench") as scratch:
            os.environ["XDG_STATE_HOME"] = scratch  # The history is on, and is not the user's.
            build, quick = options.build.resolve(), options.quick
            context = Context(build, Path(scratch), options.out, quick, settings, result.figures)
            samples = case.run(context, who)
    except Exception as error:  # One contestant's failure must not cost the others' runs.
        why = str(error) if isinstance(error, Unavailable) else repr(error)
        print(why, file=sys.stderr)
        result.absent[who] = why.partition("\n")[0]
        return
    print(", ".join(f"{k} {v:.4g}" for k, v in samples.items()), file=sys.stderr)
    for row in result.rows:
        if row.measure.key in samples:
            row.samples.setdefault(who, []).append(samples[row.measure.key])


def run_case(case: Case, options: argparse.Namespace, result: CaseResult) -> Iterator[None]:
    """Yields whenever there is more in `result`."""
    if case.needs_gpu and not machine.gpu_name():
        result.absent["the case"] = "this machine has no GPU"
        yield
        return
    for _ in range(options.repeats or (1 if options.quick else case.repeats)):
        for who in case.contestants:
            if who not in result.absent and who not in options.skip:
                take_turn(case, options, result, who)
                yield


def main() -> int:
    known = find_cases()
    options = parse_options(known)
    options.out.mkdir(parents=True, exist_ok=True)
    try:
        done = results.load(options.show or [])
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"--show takes the results.json of earlier runs: {error!r}")
    if not options.show:
        where = machine.describe(isolated=machine.leave_network())
        for name in options.cases or [name for name, case in known.items() if case.by_default]:
            done.append(CaseResult(name, where, [results.Row(m) for m in known[name].measures]))
            for _ in run_case(known[name], options, done[-1]):
                results.save(options.out / "results.json", done)
    print(table.format_table(done))
    figures = {name: svg for result in done for name, svg in result.figures.items()}
    for name, svg in {"chart.svg": chart.draw_chart(done), **figures}.items():
        (options.out / Path(name).name).write_text(svg, encoding="utf-8")
    print(f"The files are in {options.out}.", file=sys.stderr)
    return 0 if any(row.samples for result in done for row in result.rows) else 1


if __name__ == "__main__":
    sys.exit(main())
