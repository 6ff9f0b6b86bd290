"""A model under Accelerate that loses only its last few steps to a failure, with muster.State.

    muster --standby --max-restarts 10 examples/train_accelerate_state.py checkpoints

Kill a worker, or press Ctrl-C and run it again: it goes on where it was.
"""

from __future__ import annotations

import argparse
import os

import muster
import torch
from accelerate import Accelerator
from accelerate.utils import set_seed


def train(accelerator: Accelerator, arguments: argparse.Namespace) -> None:
    set_seed(0, device_specific=True)
    model = torch.nn.Sequential(torch.nn.Linear(1, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9995)
    model, optimizer, scheduler = accelerator.prepare(model, optimizer, scheduler)

    # Give State what prepare() has returned. The scaler is None without mixed precision.
    state = muster.State(
        arguments.folder,
        model=model,
        optimizer=optimizer,
        scheduler=scheduler,
        scaler=accelerator.scaler,
    )
    done = state.restore()
    print(f"rank {accelerator.process_index} (pid {os.getpid()}) starts at step {done}")
    for step in range(done + 1, arguments.steps + 1):
        inputs = torch.randn(64, 1, device=accelerator.device)
        loss = (model(inputs) - torch.sin(2 * inputs)).square().mean()
        accelerator.backward(loss)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        state.commit(step)
        if step % 100 == 0:
            accelerator.print(f"step {step} loss {loss.item():.6f}")
    state.close()


def main() -> None:
    parser = argparse.ArgumentParser(description="Fits a curve under Accelerate.")
    parser.add_argument("folder", help="for the checkpoints")
    parser.add_argument("--steps", type=int, default=2000)
    arguments = parser.parse_args()

    accelerator = Accelerator(cpu=not torch.cuda.is_available())
    train(accelerator, arguments)
    accelerator.wait_for_everyone()
    accelerator.free_memory()  # A DDP model that outlives its gloo group can hang as it is freed.
    accelerator.end_training()


if __name__ == "__main__":
    main()
