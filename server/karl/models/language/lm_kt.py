"""`lm-kt`: GPT-2, fine-tuned on transcripts of reviews (Srivastava and Goodman 2021)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
import torch
from msgspec import Meta
from torch.nn import functional

from karl.history.history import History
from karl.models.family import Setup
from karl.models.language.prefix_tree import Tokens
from karl.models.language.reader import (
    Layout,
    Loaded,
    Reader,
    check_length,
    front_tokens,
    load,
    outcome_logits,
    quick_arithmetic,
)
from karl.models.language.student import Prompted, sampled_runs

_SHOTS = 16  # A prompt holds from this many reviews to twice as many.
_LEARNING_RATE = 5e-5
_MARKER_WORDS = ("\n", "?", " no", " yes")  # <Q>, <A>, <N> and <Y> start with their embeddings.


@dataclass(frozen=True)
class Options:
    model: str = "distilbert/distilgpt2"
    # Reviews trained on, and reviews predicted, for each learner; or 0 for all.
    sample: Annotated[int, Meta(ge=0)] = 192
    seed: Annotated[int, Meta(ge=0)] = 0
    epochs: Annotated[int, Meta(ge=0)] = 1
    loss: Literal["outcomes", "all"] = "outcomes"  # Which tokens the model learns to predict.
    card_tokens: Annotated[int, Meta(ge=1)] = 24


class Family:
    def __init__(self, options: Options, setup: Setup) -> None:
        self._options = options
        self._source = partial(load, options.model, setup.device, _add_markers)

    def fit(self, histories: Sequence[History]) -> Prompted:
        options, tuned = self._options, {}
        if options.epochs and any(len(history.reviews) for history in histories):
            loaded = self._source()
            transcripts = [t for h in histories for t in _transcripts(loaded, h, options)]
            with torch.random.fork_rng():  # For dropout.
                torch.manual_seed(options.seed)
                tuned = _fine_tune(loaded, transcripts, options)
        reader = Reader(self._source, tuned)
        return Prompted(reader, _SHOTS, _SHOTS, options.card_tokens, options.sample, options.seed)


def _add_markers(tokenizer: Any, network: Any) -> Layout:
    """Adds four tokens to the network. The tokenizer lacks them, so no text can become one."""
    known = network.get_input_embeddings().weight.detach()
    word_ids = [row[-1] for row in tokenizer(_MARKER_WORDS, add_special_tokens=False).input_ids]
    weight = torch.cat([known, known[word_ids]])
    network.set_input_embeddings(torch.nn.Embedding.from_pretrained(weight, freeze=False))
    question, answer, failed, passed = range(len(known), len(weight))
    return Layout((tokenizer.eos_token_id, question), (answer,), (failed, passed), (question,))


def _transcripts(loaded: Loaded, history: History, options: Options) -> Iterator[Tokens]:
    tokenizer, _, layout = loaded
    for run in sampled_runs(len(history.reviews), options.sample, 2 * _SHOTS, options.seed):
        reviews = history.reviews[run]
        texts = [history.cards.fronts[card] for card in reviews.card]
        fronts = front_tokens(tokenizer, texts, options.card_tokens)
        yield (*layout.opening, *chain(*map(layout.answered, fronts, reviews.passed.tolist())))


@torch.enable_grad()
def _fine_tune(
    loaded: Loaded, transcripts: list[Tokens], options: Options
) -> dict[str, torch.Tensor]:
    """Trains on one transcript a step. Returns the weights that were trained."""
    network = loaded.network.train()
    check_length(network, max(map(len, transcripts)))
    network.get_input_embeddings().requires_grad_(options.loss == "all")
    trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    optimiser = torch.optim.AdamW(trained.values(), _LEARNING_RATE, fused=True)
    rng = np.random.default_rng(options.seed)
    order = np.concatenate([rng.permutation(len(transcripts)) for _ in range(options.epochs)])
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(order))
    for place in order:
        tokens = torch.tensor(transcripts[place], device=network.device)
        _loss(loaded, tokens, options).backward()
        torch.nn.utils.clip_grad_norm_(trained.values(), 1)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return {name: weight.detach().cpu() for name, weight in trained.items()}


def _loss(loaded: Loaded, tokens: torch.Tensor, options: Options) -> torch.Tensor:
    network, following = loaded.network, tokens[1:]
    with quick_arithmetic(network):
        states = network(input_ids=tokens[None, :-1], use_cache=False).last_hidden_state[0]
    if options.loss == "all":
        logits = states.float() @ network.get_input_embeddings().weight.T
        return functional.cross_entropy(logits, following)
    failed, passed = (following == outcome for outcome in loaded.layout.outcomes)
    logits = outcome_logits(loaded, states[failed | passed])
    return functional.binary_cross_entropy_with_logits(logits, passed[failed | passed].float())
