"""Runs muster beside its peers, in turns; stores the samples, prints a table and draws a chart."""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import sys
import tempfile
from pathlib import Path

from benchmarks import cases
from benchmarks.runner import chart, machine, results, table
from benchmarks.runner.case import Case, Context, Unavailable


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


def run_case(case: Case, options: argparse.Namespace, where: str) -> results.CaseResult:
    result = results.CaseResult(case.name, where, [results.Row(m) for m in case.measures])
    if case.needs_gpu and not machine.gpu_name():
        result.absent["the case"] = "this machine has no GPU"
        return result
    settings = dict(setting.split("=", 1) for setting in options.set)
    for turn in range(options.repeats or (1 if options.quick else case.repeats)):
        for contestant in case.contestants:
            if contestant in result.absent or contestant in options.skip:
                continue
            print(f"{case.name}, turn {turn + 1}, {contestant}: ", end="", file=sys.stderr)
            sys.stderr.flush()
            try:
                with tempfile.TemporaryDirectory(prefix="bench") as scratch:
                    build = options.build.resolve()
                    context = Context(build, Path(scratch), options.out, options.quick, settings)
                    samples = case.run(context, contestant)
            except Exception as error:  # One contestant's failure must not cost the others' runs.
                why = str(error) if isinstance(error, Unavailable) else repr(error)
                print(why, file=sys.stderr)
                result.absent[contestant] = why.partition("\n")[0]
                continue
            print(", ".join(f"{k} {v:.4g}" for k, v in samples.items()), file=sys.stderr)
            for row in result.rows:
                if row.measure.key in samples:
                    row.samples.setdefault(contestant, []).append(samples[row.measure.key])
    return result


def main() -> int:
    known = find_cases()
    options = parse_options(known)
    options.out.mkdir(parents=True, exist_ok=True)
    done = results.load(options.show or [])
    if not options.show:
        where = machine.describe(isolated=machine.leave_network())
        for name in options.cases or [name for name, case in known.items() if case.by_default]:
            done.append(run_case(known[name], options, where))
            results.save(options.out / "results.json", done)
    print(table.format_table(done))
    (options.out / "chart.svg").write_text(chart.draw_chart(done), encoding="utf-8")
    print(f"The files are in {options.out}.", file=sys.stderr)
    return 0 if any(row.samples for result in done for row in result.rows) else 1


if __name__ == "__main__":
    sys.exit(main())
