"""JAX alone, across processes: a line is fitted to data of which each process holds a share.

    muster examples/train_jax.py
    muster --nproc-per-node 2 examples/train_jax.py

JAX runs a coordinator of its own in process 0, so it needs a port beside muster's store.
MUSTER_FREE_PORT is one that is free on that host, and the same in every worker.
"""

from __future__ import annotations

import argparse
import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

TRUTH = np.array([2.0, -3.0, 0.5], np.float32)


def join() -> None:
    """Comes before any other use of JAX, which would take all of the node's GPUs."""
    host = os.environ["MASTER_ADDR"]
    address = f"{f'[{host}]' if ':' in host else host}:{os.environ['MUSTER_FREE_PORT']}"
    jax.distributed.initialize(
        coordinator_address=address,
        coordinator_bind_address=address,
        num_processes=int(os.environ["WORLD_SIZE"]),
        process_id=int(os.environ["RANK"]),
        local_device_ids=[int(os.environ["LOCAL_RANK"])],
    )


@jax.jit
def step(weights: Any, inputs: Any, wanted: Any) -> tuple[Any, Any]:
    """The mean is over all processes' rows: JAX adds the all-reduce."""
    loss, gradient = jax.value_and_grad(lambda w: jnp.mean((inputs @ w - wanted) ** 2))(weights)
    return weights - 0.2 * gradient, loss


def main() -> None:
    parser = argparse.ArgumentParser(description="Fits a line with JAX, across processes.")
    parser.add_argument("--steps", type=int, default=40)
    arguments = parser.parse_args()

    join()
    mesh = Mesh(np.array(jax.devices()), ("data",))
    by_rows = NamedSharding(mesh, PartitionSpec("data"))
    everywhere = NamedSharding(mesh, PartitionSpec())
    weights = jax.make_array_from_process_local_data(everywhere, np.zeros_like(TRUTH))

    random = np.random.default_rng(jax.process_index())
    for _ in range(arguments.steps):
        rows = random.standard_normal((64, len(TRUTH)), np.float32)
        inputs = jax.make_array_from_process_local_data(by_rows, rows)
        wanted = jax.make_array_from_process_local_data(by_rows, rows @ TRUTH)
        weights, loss = step(weights, inputs, wanted)
        loss.block_until_ready()

    found = " ".join(f"{weight:.2f}" for weight in np.asarray(weights))
    print(f"process {jax.process_index()} of {jax.process_count()}: weights {found}")
    jax.distributed.shutdown()


if __name__ == "__main__":
    main()
