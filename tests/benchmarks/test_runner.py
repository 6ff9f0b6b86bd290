"""The benchmark runner's own sums and words. No speed is judged here."""

import json
import sys
from xml.etree import ElementTree

from support.jobs import BUILD, ROOT


def benchmarks(muster, *arguments, status=0):
    words = [sys.executable, "-m", "benchmarks", "--build", BUILD, "--out", muster.folder]
    return muster.spawn(*words, *arguments, cwd=ROOT).wait(status)


def test_a_case_runs_and_a_missing_peer_is_named(muster):
    job = benchmarks(muster, "launch", "--quick", "--skip=torchrun", "--set=ft_launcher=./absent")
    assert "| start and finish 8 trivial workers | muster: " in job.out
    assert "ft_launcher did not run: install nvidia-resiliency-ext" in job.out
    (case,) = json.loads((muster.folder / "results.json").read_text())["cases"]
    assert all(row["samples"]["muster"][0] > 0 for row in case["rows"])
    assert job.processes() == []


def test_stored_samples_become_medians_verdicts_and_a_chart(muster):
    def row(title, **targets):
        measure = {"key": title, "title": title, "unit": "s", **targets}
        return {"measure": measure, "samples": {"muster": [0.1, 0.2, 0.9], "torchrun": [6]}}

    rows = [row("a <b>", target_ratio=25), row("c", target_ratio=25, target_value=0.1)]
    stored = {"cases": [{"name": "case", "machine": "here", "rows": rows}]}
    job = benchmarks(muster, "--show", muster.script(json.dumps(stored), "old.json"))
    figures = "muster: 200 ms (100 ms to 900 ms) | torchrun: 6 s | 30×"
    assert f"| a <b> | {figures} | 25×: met |" in job.out
    assert f"| c | {figures} | 25× and 100 ms: **missed** |" in job.out
    assert "a <b>" in ElementTree.parse(muster.folder / "chart.svg").getroot().itertext()


def test_a_wrong_case_is_refused(muster):
    assert "there is no case 'glue'; choose from" in benchmarks(muster, "glue", status=2).err
