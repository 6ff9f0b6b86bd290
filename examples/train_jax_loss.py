"""A PyTorch model whose loss is computed by JAX, on a GPU that is kept free of ranks.

    muster --reserve-gpus 0 examples/train_jax_loss.py

Left alone, JAX takes three quarters of every GPU in every worker, and PyTorch or JAX then runs out
of memory. With --reserve-gpus, GPU 0 gets no rank, JAX sees that GPU only, and it takes memory as
it needs it. Without a reserved GPU, this script keeps JAX on the CPU.
"""

from __future__ import annotations

import argparse
import os
from typing import Any

import jax
import jax.numpy as jnp
import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


@jax.jit
@jax.value_and_grad
def loss_and_gradient(predicted: Any, wanted: Any) -> Any:
    """The logarithm of the hyperbolic cosine. Put your simulator or solver here."""
    error = predicted - wanted
    return jnp.mean(jnp.logaddexp(error, -error) - jnp.log(2.0))


class JaxLoss(torch.autograd.Function):
    """The two are on different GPUs, so the values cross by way of the host."""

    @staticmethod
    def forward(context: Any, predicted: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        loss, gradient = jax.device_get(
            loss_and_gradient(predicted.detach().cpu().numpy(), wanted.cpu().numpy())
        )
        context.save_for_backward(torch.tensor(gradient, device=predicted.device))
        return torch.tensor(loss, device=predicted.device)

    @staticmethod
    def backward(context: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, None]:
        return upstream * context.saved_tensors[0], None


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a PyTorch model on a JAX loss.")
    parser.add_argument("--epochs", type=int, default=4)
    arguments = parser.parse_args()

    if not os.environ.get("MUSTER_RESERVED_DEVICES"):
        jax.config.update("jax_platforms", "cpu")
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    print(f"rank {dist.get_rank()}: PyTorch on {device}, JAX on {jax.devices()[0]}")

    torch.manual_seed(0)
    inputs = torch.randn(1024, 8)
    dataset = TensorDataset(inputs, inputs[:, :1] - 2 * inputs[:, 1:2])
    sampler = DistributedSampler(dataset)
    loader = DataLoader(dataset, batch_size=32, sampler=sampler)
    network = nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 1)).to(device)
    model = nn.parallel.DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    for epoch in range(arguments.epochs):
        sampler.set_epoch(epoch)
        total = 0.0
        for batch, wanted in loader:
            loss = JaxLoss.apply(model(batch.to(device)), wanted)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: loss {total / len(loader):.4f}")
    del model  # Over gloo, a model that outlives its group can hang the exit.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
