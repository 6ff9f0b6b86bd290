"""Trains a small GPT-2 for ever, with checkpoints: gpt2.py gloo|nccl CHECKPOINT SECONDS_A_STEP.

Each step's batch and dropout follow from its number, so a resumed run must repeat every loss.
"""

from marks import RANK, mark  # isort: skip (its import is the first mark)

import itertools
import os
import sys
import time
from pydoc_data.topics import topics

import torch
from group import join
from torch.nn.parallel import DistributedDataParallel
from transformers import GPT2Config, GPT2LMHeadModel

LENGTH, BATCH, CHECKPOINT_EVERY = 128, 8, 5

backend, checkpoint, pace = sys.argv[1], sys.argv[2], float(sys.argv[3])
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.use_deterministic_algorithms(True)
device = join(backend)

text = torch.frombuffer(bytearray("".join(topics.values()).encode()), dtype=torch.uint8)
torch.manual_seed(0)
sizes = {"vocab_size": 256, "n_positions": LENGTH, "n_embd": 128, "n_layer": 4, "n_head": 4}
config = GPT2Config(**sizes, bos_token_id=0, eos_token_id=0, attn_implementation="eager")
gpt2 = GPT2LMHeadModel(config).to(device)
optimizer = torch.optim.AdamW(gpt2.parameters(), lr=1e-3)
done = 0
if os.path.exists(checkpoint):
    saved = torch.load(checkpoint, map_location="cpu")
    gpt2.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    done = saved["step"]
model = DistributedDataParallel(gpt2)

for step in itertools.count(done + 1):
    due = time.monotonic() + pace
    torch.manual_seed(2 * step + RANK)
    starts = torch.randint(len(text) - LENGTH - 1, (BATCH, 1))
    tokens = text[starts + torch.arange(LENGTH + 1)].long().to(device)
    logits = model(tokens[:, :-1], use_cache=False).logits
    loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if RANK == 0:
        mark("stepped", f"{step} {loss.item()!r}")
        if step % CHECKPOINT_EVERY == 0:
            state = {"model": gpt2.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
            torch.save(state, f"{checkpoint}.new")
            os.replace(f"{checkpoint}.new", checkpoint)
    time.sleep(max(0.0, due - time.monotonic()))
