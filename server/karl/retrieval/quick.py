"""The quick tier of embeddings, straight from an encoder's files, as transformers loads slowly."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from tokenizers import Tokenizer
from torch.nn import functional

from karl.arrays import Floats
from karl.history.history import SIDE_BREAK
from karl.retrieval.hub import cached_file, revision_of

MAX_TOKENS = 128  # For each side.
_BACK_WEIGHT = 0.7
_ROWS_A_MAPPING = 16_384


class Tokens(NamedTuple):
    """Some texts' tokens, with the part of the table that they use."""

    table: torch.Tensor
    rows: torch.Tensor  # Each token's row in `table`, text after text.
    lengths: list[int]

    def means(self) -> torch.Tensor:
        starts = torch.tensor([0, *self.lengths[:-1]]).cumsum(0)
        return functional.embedding_bag(self.rows, self.table, starts)


class TokenTable:
    """An encoder's token embeddings, left in its file, since they are most of its size."""

    def __init__(self, file: str, name_ending: str) -> None:
        self._file = file
        with safe_open(file, "pt") as weights:
            [self._name] = (name for name in weights.keys() if name.endswith(name_ending))  # noqa: SIM118

    def look_up(self, texts: list[list[int]]) -> Tokens:
        ids, rows = np.unique(np.fromiter(chain(*texts), np.int64), return_inverse=True)
        parts = np.split(ids, np.flatnonzero(np.diff(ids // _ROWS_A_MAPPING)) + 1)
        table = torch.cat([self._read(torch.from_numpy(part)) for part in parts])
        return Tokens(table, torch.from_numpy(rows), list(map(len, texts)))

    def _read(self, ids: torch.Tensor) -> torch.Tensor:
        """The pages around each row stay in this process's memory until the file is closed."""
        with safe_open(self._file, "pt") as weights:
            return weights.get_tensor(self._name)[ids].float()


class QuickEncoder:
    def __init__(self, tokenizer: Tokenizer, table: TokenTable) -> None:
        self._tokenizer, self._table = tokenizer, table
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)

    @classmethod
    def if_at_hand(cls, name: str) -> "QuickEncoder | None":
        """Returns None where `Encoder` must fetch the files, convert them or say what is wrong."""
        try:
            table = TokenTable(_file(name, "model.safetensors"), "word_embeddings.weight")
            tokenizer = Tokenizer.from_file(_file(name, "tokenizer.json"))
        except Exception:  # The tokenizer raises nothing narrower.
            return None
        has_words = len(tokenizer.get_added_tokens_decoder()) < tokenizer.get_vocab_size(False)
        return cls(tokenizer, table) if has_words else None

    def quick(self, texts: Sequence[str]) -> Floats:
        def encode(sides: list[str]) -> torch.Tensor:
            encoded = self._tokenizer.encode_batch_fast(sides, add_special_tokens=False)
            return self._table.look_up([side.ids for side in encoded]).means()

        return by_sides(texts, encode)


@torch.inference_mode()
def by_sides(texts: Sequence[str], encode: Callable[[list[str]], torch.Tensor]) -> Floats:
    """Fronts are compared with fronts and backs with backs, in a vector of one side's size.

    Shifting the back's axes by one leaves it nearly orthogonal to every front.
    """
    pairs = [text.partition(SIDE_BREAK)[::2] for text in texts]
    rows = {side: row for row, side in enumerate(dict.fromkeys(chain([""], *pairs)))}
    vectors = functional.normalize(encode(list(rows)))
    vectors[rows[""]] = 0
    fronts, backs = (vectors[[rows[side] for side in sides]] for sides in zip(*pairs, strict=True))
    return (fronts + _BACK_WEIGHT * backs.roll(1, dims=1)).numpy()


def _file(encoder: str, name: str) -> str:
    if cached := cached_file(encoder, name, revision_of(encoder)):
        return str(cached)
    raise FileNotFoundError(name)
