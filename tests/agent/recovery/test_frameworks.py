"""Real training under --warm, with DataLoader workers."""

import json
import sys
from pathlib import Path

import pytest
from wording import messages

FRAMEWORKS = ["ddp", "fsdp", "accelerate", "trainer", "lightning"]
HEAVY = {
    "torch",
    "torch._dynamo",
    "torch.distributed.fsdp",
    "accelerate",
    "transformers.trainer",
    "lightning_utilities",  # Lightning itself reads the rank when imported.
}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_each_framework_trains_in_forked_workers(muster, device):
    script = Path(__file__).with_name("frameworks.py")
    flags = ["--warm", "--nproc-per-node=2", "--max-restarts=4"]
    flags += ["--share-gpu"] if device == "cuda" else []
    job = muster.run(*flags, script, device, env={"MUSTER_TRACE": 1})
    assert not job.said(messages.TRACE_HOOK_FAILED)  # Though their modules were already loaded.
    seeds = set()
    for generation, framework in enumerate(FRAMEWORKS):
        files = sorted(muster.folder.glob(f"result-{generation}-*.json"))
        assert len(files) == 2, f"{framework} failed: {job.err}"
        first, second = (json.loads(file.read_text()) for file in files)
        assert first["weights"] == second["weights"] == pytest.approx([1] * 8, abs=0.4), framework
        for result in (first, second):
            assert result["framework"] == f"with_{framework}"
            assert result["world"] == 2
            assert result["loaders"] >= 2
            assert HEAVY - set(result["inherited"]) == set(), job.err
            seeds.add(result["seed"])
    assert "lightning" in dict(job.said(messages.KEPT_OUT))
    assert len(seeds) == 2 * len(FRAMEWORKS)


@pytest.mark.gpu
def test_a_module_that_starts_the_real_cuda_stays_out(muster, install):
    install("eager", "import ctypes; assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0")
    script = muster.script("""
        import ctypes, heavy, eager
        count = ctypes.c_int()
        status = ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(count))
        print(heavy.warm(), eager.warm(), status, count.value > 0)
    """)
    job = muster.run("--warm", script)
    assert job.out == "True False 0 True\n"
    assert messages.KEPT_OUT_BECAUSE["cuda"].find(dict(job.said(messages.KEPT_OUT))["eager"])


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python's frames are on its heap")
def test_deep_calls_in_the_compiler_cost_no_page_faults(muster):
    script = muster.script("""
        import resource, torch

        def down(depth):
            return depth and down(depth - 1)

        def backend(graph, _inputs):
            before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
            for _ in range(1000):
                down(300)
            print(resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before)
            return graph

        torch.compile(lambda x: x + 1, backend=backend)(torch.ones(1))
    """)
    assert int(muster.run("--warm", script).out) < 100
