"""A transformers model under Accelerate, on all GPUs: it learns to tell praise from blame.

    muster examples/train_accelerate.py
    muster examples/train_accelerate.py --model bert-base-uncased --rate 2e-5

muster stands in for `accelerate launch`, and no `accelerate config` is needed: Accelerator() reads
the rank and the size of the job from the environment.
"""

from __future__ import annotations

import argparse
import tempfile
from typing import Any

import tiny_bert
import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from torch.utils.data import DataLoader
from transformers import AutoModelForSequenceClassification, AutoTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a classifier under Accelerate.")
    parser.add_argument("--model", help="a name or a folder; by default a tiny one is made")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--rate", type=float, default=5e-3)
    arguments = parser.parse_args()

    set_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        name = arguments.model or tiny_bert.save_to(folder)
        tokenizer = AutoTokenizer.from_pretrained(name)
        # No device_map="auto": that spreads one copy over all GPUs, and each rank needs its own.
        model = AutoModelForSequenceClassification.from_pretrained(name, num_labels=2)

    def collate(reviews: list[tuple[str, str, int]]) -> dict[str, Any]:
        texts, _, labels = zip(*reviews)
        tokens = tokenizer(list(texts), padding=True, return_tensors="pt")
        return {**tokens, "labels": torch.tensor(labels)}

    loader = DataLoader(tiny_bert.reviews(512), batch_size=16, shuffle=True, collate_fn=collate)
    optimizer = torch.optim.AdamW(model.parameters(), lr=arguments.rate)
    # Without a GPU, Accelerate joins the workers only if it is told to use the CPU.
    accelerator = Accelerator(cpu=not torch.cuda.is_available())
    # This puts the model on the rank's GPU, shares its gradients, and deals the batches out.
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    accelerator.print(f"{accelerator.num_processes} ranks, {len(loader)} batches each an epoch")

    model.train()
    for epoch in range(arguments.epochs):
        hits = []
        for batch in loader:
            output = model(**batch)
            accelerator.backward(output.loss)
            optimizer.step()
            optimizer.zero_grad()
            correct = (output.logits.argmax(-1) == batch["labels"]).float()
            hits.append(accelerator.gather_for_metrics(correct))
        accelerator.print(f"epoch {epoch}: accuracy {torch.cat(hits).mean():.2f}")
    del model  # Over gloo, a model that outlives its group can hang the exit.
    accelerator.free_memory()
    accelerator.end_training()


if __name__ == "__main__":
    main()
