"""not_distributed, unsharded_data, input_bound and self_spawning, from real PyTorch jobs."""

import re
from pathlib import Path

import pytest
from support.findings import findings_of
from support.nodes import free_port

TRAINER = Path(__file__).with_name("trainer.py")
LOOP = 1 + [line.endswith("# The loop.") for line in TRAINER.read_text().splitlines()].index(True)


def test_three_mistakes_give_three_findings_and_end_nothing(muster):
    mistakes = ("no_group", "same_order", "no_loader_workers")
    job = muster.run("--nproc-per-node=2", TRAINER, *mistakes, report=True)
    assert job.out == "trained\n" * 2
    found = findings_of(job)
    assert set(found) == {"not_distributed", "unsharded_data", "input_bound"}
    assert "without a process group" in found["not_distributed"]["summary"]
    assert "init_process_group" in job.err
    assert f"at trainer.py:{LOOP} are equal on every rank" in found["unsharded_data"]["summary"]
    assert "DistributedSampler" in job.err
    assert re.search(rf"at trainer.py:{LOOP} for \d+% of the time", found["input_bound"]["summary"])
    assert "num_workers from 0 to" in job.err


def test_the_same_script_without_them_gives_none(muster):
    assert findings_of(muster.run("--nproc-per-node=2", TRAINER, report=True)) == {}


def test_ranks_on_two_nodes_are_compared_and_both_nodes_are_told(muster):
    flags = ("--nnodes=2", f"--master-port={free_port()}", "--silence=input_bound")
    mistakes = ("data_parallel", "same_order", "no_loader_workers")
    nodes = [
        muster.start(*flags, f"--node-rank={node}", TRAINER, *mistakes, report=True)
        for node in (0, 1)
    ]
    for node in nodes:
        found = findings_of(node.wait(0))
        assert set(found) == {"not_distributed", "unsharded_data"}
        assert "nn.DataParallel at trainer.py:" in found["not_distributed"]["summary"]


@pytest.mark.gpu
def test_a_real_gpu_that_waits_for_its_loader(muster):
    starved = muster.run("--nproc-per-node=1", TRAINER, "no_loader_workers", report=True)
    print(starved.err)  # It gives the GPU's use only if no other test is on the GPU.
    assert set(findings_of(starved)) == {"input_bound"}
    assert findings_of(muster.run("--nproc-per-node=1", TRAINER, report=True)) == {}


SPAWNER = """
import sys, torch.distributed as dist, torch.multiprocessing as mp

def worker(rank):
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{sys.argv[1]}", rank=rank, world_size=2)
    dist.barrier()
    sys.stdout.write("joined\\n")  # In one piece, since both share the pipe.

mp.start_processes(worker, nprocs=2, start_method="fork")
"""


def test_a_script_that_spawns_its_own_workers_is_told_to_be_launched_once(muster):
    script = muster.script(SPAWNER)
    twice = muster.start("--nproc-per-node=2", script, free_port())
    twice.expect(r"finding self_spawning.*2 launches of 2 workers")
    twice.expect("launch it once, with --nproc-per-node 1")
    twice.kill()

    once = muster.run("--nproc-per-node=1", script, free_port(), report=True)
    assert once.out == "joined\n" * 2
    assert findings_of(once) == {}
