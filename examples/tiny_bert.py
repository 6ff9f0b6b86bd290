"""A small BERT and some sentences for it, made in place so that the examples need no network."""

from __future__ import annotations

import random

from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

THINGS = ["film", "book", "meal", "trip", "song", "game", "hotel", "show"]
VERDICTS = [["dull", "bad", "poor", "awful"], ["fine", "good", "great", "superb"]]
WORDS = ["[PAD]", "[UNK]", "the", "was", "a", *THINGS, *VERDICTS[0], *VERDICTS[1]]


def reviews(count: int) -> list[tuple[str, str, int]]:
    """A sentence, another that means the same, and 1 if they praise. Alike on every rank."""
    choose = random.Random(0).choice
    made = []
    for _ in range(count):
        thing, label = choose(THINGS), choose([0, 1])
        verdict = choose(VERDICTS[label])
        made.append((f"the {thing} was {verdict}", f"a {verdict} {thing}", label))
    return made


def save_to(folder: str) -> str:
    """Writes an untrained model and its tokenizer, and returns the name to load them by.

    Call it before the workers join: after that, transformers writes on rank 0 only.
    """
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="[PAD]", unk_token="[UNK]", model_max_length=16
    )
    tokenizer.save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(WORDS),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=16,
    )
    BertModel(config).save_pretrained(folder)
    return folder
