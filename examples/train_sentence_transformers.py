"""sentence-transformers on several workers, and what each of them sees.

    muster --nproc-per-node 4 examples/train_sentence_transformers.py

The whole script runs once in each worker, which is why a plain print shows four times. Three
variables tell the workers apart:

    WORLD_SIZE  how many workers the job has, on all nodes
    RANK        this one's number among them, from 0
    LOCAL_RANK  its number on this node, and so the index of its GPU

Every worker loads the whole dataset. The trainer then gives each its own batches, and averages the
gradients, so that there is one model in the end. It needs the packages datasets and accelerate too.
"""

from __future__ import annotations

import argparse
import gc
import os
import tempfile
from typing import Any

import tiny_bert
import torch
from datasets import Dataset
from sentence_transformers import (
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)

try:
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss
except ImportError:  # Older versions.
    from sentence_transformers.losses import MultipleNegativesRankingLoss

RANK = int(os.environ.get("RANK", 0))
LOCAL_RANK = int(os.environ.get("LOCAL_RANK", 0))
WORLD_SIZE = int(os.environ.get("WORLD_SIZE", 1))


class TellingLoss(MultipleNegativesRankingLoss):
    """Keeps the labels that it is given. Here they are row numbers, which this loss ignores."""

    rows: tuple[int, ...] = ()

    def forward(self, features: Any, labels: torch.Tensor) -> Any:
        self.rows += tuple(labels.tolist())
        return super().forward(features, labels)


def train(name: str, output: str) -> None:
    # With no device named, the model would visit GPU 0 in every worker, and leave a context there.
    model = SentenceTransformer(name, device="cpu")
    anchors, positives, _ = zip(*tiny_bert.reviews(64))
    pairs = Dataset.from_dict({"anchor": anchors, "positive": positives, "label": range(64)})
    loss = TellingLoss(model)
    settings = SentenceTransformerTrainingArguments(
        output_dir=output,
        num_train_epochs=1,
        per_device_train_batch_size=4,  # For each rank: a step takes WORLD_SIZE times as many.
        dataloader_drop_last=True,
        ddp_find_unused_parameters=True,  # BERT's pooler is not used.
        use_cpu=not torch.cuda.is_available(),
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    trainer = SentenceTransformerTrainer(model=model, args=settings, train_dataset=pairs, loss=loss)
    trainer.train()
    print(f"rank {RANK} trained on {model.device}, with rows {sorted(loss.rows)}")
    trainer.save_model(output)  # Every rank calls this, and only rank 0 writes.


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a sentence embedding.")
    parser.add_argument("--model", help="a name or a folder; by default a tiny one is made")
    parser.add_argument("--output", help="the folder for the trained model; by default none")
    arguments = parser.parse_args()

    print(f"every worker prints this: RANK={RANK} LOCAL_RANK={LOCAL_RANK} WORLD_SIZE={WORLD_SIZE}")
    if RANK == 0:
        print("only rank 0 prints this")
    with tempfile.TemporaryDirectory() as folder:
        train(arguments.model or tiny_bert.save_to(folder), arguments.output or f"{folder}/trained")
    if torch.distributed.is_initialized():
        gc.collect()  # Over gloo, a model that outlives its group can hang the exit.
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
