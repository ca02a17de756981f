"""The [CLS] vectors of cards' fronts: from the frozen encoder, or from one that is trained."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np
import torch
from torch import Tensor, nn

from karl.arrays import Floats
from karl.models.family import Setup
from karl.retrieval.embeddings import Embeddings
from karl.retrieval.quick import MAX_TOKENS

_AT_ONCE = 64


def open_cache(encoder: str, setup: Setup) -> closing[Embeddings]:
    return closing(Embeddings(encoder, setup.cache, setup.device))


def frozen_vectors(encoder: str, setup: Setup, fronts: Sequence[str], width: int = 0) -> Floats:
    """Zeros for an empty front. `width`, if it is known, spares an encoder with nothing to read."""
    if not any(fronts):
        width = width or frozen_vectors(encoder, setup, ["any text"]).shape[1]
        return np.zeros((len(fronts), width), np.float32)
    with open_cache(encoder, setup) as embeddings:
        return embeddings.vectors(fronts, "cls")


class TrainedEncoder(nn.Module):
    """For the classifier alone. Retrieval keeps to the pretrained vectors, as in section 4.1."""

    def __init__(self, name: str) -> None:
        from karl.retrieval.encoder import load_encoder  # Seconds to import.

        super().__init__()
        self._tokenizer, self.model = load_encoder(name, layers=None)

    def forward(self, fronts: Sequence[str]) -> Tensor:
        vectors = torch.zeros(len(fronts), self.model.config.hidden_size, device=self.model.device)
        rows = sorted(filter(fronts.__getitem__, range(len(fronts))), key=lambda r: len(fronts[r]))
        for start in range(0, len(rows), _AT_ONCE):
            some = rows[start : start + _AT_ONCE]
            tokens = self._tokenizer(
                [fronts[row] for row in some],
                padding=True,
                truncation=True,
                max_length=min(MAX_TOKENS, self._tokenizer.model_max_length),
                return_tensors="pt",
            )
            vectors[some] = self.model(**tokens.to(self.model.device)).last_hidden_state[:, 0]
        return vectors
