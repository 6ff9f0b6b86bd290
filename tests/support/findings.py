"""Reads a job's findings."""


def findings_of(job):
    """Those in the report, by id. Each must have been said on screen, and once."""
    found = {finding["id"]: finding for finding in job.report["findings"]}
    said = [line for line in job.err.splitlines() if "--silence" in line]
    assert len(said) == len(found) == len(job.report["findings"]), job
    for name in found:
        assert job.err.count(f"finding {name}") == 1, job
    return found
