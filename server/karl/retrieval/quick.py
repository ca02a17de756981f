"""The quick tier straight from an encoder's files, as transformers takes seconds to load."""

from collections.abc import Callable, Sequence
from itertools import chain

import torch
from tokenizers import Tokenizer
from torch.nn import functional

from karl.arrays import Floats
from karl.history.history import SIDE_BREAK
from karl.retrieval.hub import cached_file, revision_of
from karl.retrieval.token_table import TokenTable

MAX_TOKENS = 128  # For each side.
_BACK_WEIGHT = 0.7


class QuickEncoder:
    def __init__(self, tokenizer: Tokenizer, table: TokenTable) -> None:
        self._tokenizer, self._table = tokenizer, table
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)

    @classmethod
    def if_at_hand(cls, name: str) -> "QuickEncoder | None":
        """None leaves it to `Encoder` to fetch the files, convert them, or say what is wrong."""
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
