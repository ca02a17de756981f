"""An encoder's token embeddings, left in its file, since they are most of its size."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from safetensors import safe_open
from torch.nn import functional

_ROWS_A_MAPPING = 16_384


class Tokens(NamedTuple):
    """Some texts' tokens, with the part of the table that they use."""

    table: torch.Tensor
    rows: torch.Tensor  # Of that part: each text's in turn.
    lengths: list[int]

    def means(self) -> torch.Tensor:
        starts = torch.tensor([0, *self.lengths[:-1]]).cumsum(0)
        return functional.embedding_bag(self.rows, self.table, starts)


class TokenTable:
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
