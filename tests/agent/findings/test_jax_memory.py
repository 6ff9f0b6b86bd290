"""A GPU that is full is explained by the JAX beside PyTorch."""

import importlib.util

import pytest


@pytest.mark.parametrize("preallocate", [None, "false"])
def test_jax_is_named_only_if_it_takes_memory_up_front(muster, preallocate):
    muster.script("", "jax/__init__.py")
    script = muster.script(
        "import jax; raise RuntimeError('CUDA out of memory. Tried to allocate')"
    )
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": preallocate, "JAX_PLATFORMS": None}
    job = muster.run(script, env=env, status=1)
    assert "the GPU's memory is full" in job.err
    assert ("has loaded JAX" in job.err) == (preallocate is None)


@pytest.mark.gpu
@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="jax is not installed")
@pytest.mark.parametrize(
    ("allocation", "remedy"),
    [
        ("import torch; torch.empty(1 << 40, device='cuda')", "has loaded JAX"),
        ("jax.numpy.ones((1 << 16, 1 << 16)).block_until_ready()", "JAX takes 75%"),
    ],
    ids=["torch", "jax"],
)
def test_either_runs_out_on_a_real_gpu(muster, allocation, remedy):
    script = muster.script(f"import jax; jax.devices('gpu'); {allocation}")
    # A small share, since other tests may be using the GPU.
    env = {"XLA_PYTHON_CLIENT_PREALLOCATE": None, "XLA_PYTHON_CLIENT_MEM_FRACTION": 0.01}
    job = muster.run("--nproc-per-node=1", script, env=env, status=1)
    assert remedy in job.err
    assert "--reserve-gpus" in job.err
