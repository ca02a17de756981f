"""Runs a causal model on many prompts, reading each shared beginning only once."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import DynamicCache

Tokens = tuple[int, ...]
_PASS_TOKENS = 384  # Attention is over all of a pass, though most of it is masked.


class _Pass(NamedTuple):
    """Branches of the prompts' prefix tree, laid end to end after the cached tokens."""

    tokens: list[int]
    paths: list[list[int]]  # For each prompt, the places of its tokens, the cached ones included.


def last_states(network: Any, prompts: Sequence[Tokens]) -> torch.Tensor:
    """Returns the state after each prompt, as [prompt, width]. Prompts are sorted and unique."""
    cache, states = DynamicCache(), []
    for tokens, paths in _passes(prompts):
        cached = cache.get_seq_length()
        mask = np.full((len(tokens), cached + len(tokens)), -np.inf, np.float32)
        positions, done = np.empty(len(tokens), np.int64), cached
        for path in paths:
            for position in range(len(path) - (path[-1] + 1 - done), len(path)):
                mask[path[position] - cached, path[: position + 1]] = 0
                positions[path[position] - cached] = position
            done = path[-1] + 1
        output = network(
            input_ids=torch.tensor([tokens], device=network.device),
            position_ids=torch.tensor(positions[None], device=network.device),
            attention_mask=torch.tensor(mask[None, None], device=network.device),
            cache=cache,
            use_cache=True,
        )
        states.append(output.last_hidden_state[0, [path[-1] - cached for path in paths]])
        layer: Any
        for layer in cache.layers:  # In sorted order, no earlier prompt shares more with the next.
            layer.keys, layer.values = layer.keys[:, :, paths[-1]], layer.values[:, :, paths[-1]]
    return torch.cat(states)


def _passes(prompts: Sequence[Tokens]) -> Iterator[_Pass]:
    current, cached = _Pass([], []), 0
    before: Tokens = ()
    path: list[int] = []
    for prompt in prompts:
        differing = (n for n, (a, b) in enumerate(zip(before, prompt, strict=False)) if a != b)
        shared = next(differing, len(before))
        if len(current.tokens) >= _PASS_TOKENS:
            yield current
            current, cached, path = _Pass([], []), len(before), list(range(len(before)))
        start = cached + len(current.tokens)
        path = [*path[:shared], *range(start, start + len(prompt) - shared)]
        current.tokens.extend(prompt[shared:])
        current.paths.append(path)
        before = prompt
    yield current
