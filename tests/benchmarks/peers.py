"""What the figures are compared with. None of it runs the product's code."""

import random
import statistics
from contextlib import closing
from functools import cache

import faiss
import numpy as np
import torch
import transformers
from anki.collection import Collection
from torch import nn

from karl_shared.encoders import DEFAULT_ENCODER, PINNED_REVISIONS
from tests.benchmarks.subject import timed

SAMPLED_CARDS = 400
_BY_RETRIEVABILITY = 7
_BERT, _RETRIEVED, _FEATURES = 768, 5, 25


def sampled(cards):
    return random.Random(0).sample(range(len(cards)), min(SAMPLED_CARDS, len(cards)))


def sample(cards):
    return tuple(f"{cards.fronts[row]} {cards.backs[row]}" for row in sampled(cards))


@cache
def _plain_encoder():
    transformers.logging.disable_progress_bar()
    cached = {"revision": PINNED_REVISIONS[DEFAULT_ENCODER], "local_files_only": True}
    tokenizer = transformers.AutoTokenizer.from_pretrained(DEFAULT_ENCODER, **cached)
    model = transformers.AutoModel.from_pretrained(DEFAULT_ENCODER, **cached)
    return tokenizer, model.eval()


@cache
@torch.inference_mode()
def plain_cards_a_second(texts, threads=None):
    """The same encoder through plain transformers, in length-sorted batches, already loaded."""
    tokenizer, model = _plain_encoder()

    def embed(texts):
        lengths = map(len, tokenizer(list(texts))["input_ids"])
        texts = [text for _, text in sorted(zip(lengths, texts, strict=True))]
        for start in range(0, len(texts), 16):
            options = {"padding": True, "truncation": True, "max_length": 256}
            batch = tokenizer(texts[start : start + 16], return_tensors="pt", **options)
            mask = batch["attention_mask"][..., None]
            (model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)

    usual = torch.get_num_threads()
    torch.set_num_threads(threads or usual)
    embed(texts[:8])
    seconds = timed(lambda: embed(texts))
    torch.set_num_threads(usual)
    return len(texts) / seconds


@torch.inference_mode()
def paper_delta_seconds(count, studied):
    """Retrieval and scoring times of the paper's model (sections 4 and A.8), with BERT cached.

    Its weights were never published, and its speed does not depend on them or on the vectors.
    """
    vectors, features = torch.randn(count, _BERT), torch.randn(count, _FEATURES)
    width = (1 + _RETRIEVED) * _BERT + _FEATURES
    layers = nn.Linear(width, _BERT), nn.GELU(), nn.LayerNorm(_BERT), nn.Linear(_BERT, 1)
    classifier, found = nn.Sequential(*layers).eval(), []

    def retrieve():
        index = faiss.IndexFlatIP(_BERT)
        index.add(vectors[:studied].numpy())
        found.append(torch.from_numpy(index.search(vectors.numpy(), _RETRIEVED)[1]))

    def score():
        for rows in torch.arange(count).split(1024):
            text = torch.cat([vectors[rows], vectors[found[0][rows]].flatten(1)], 1)
            now, left, passed, failed = (
                classifier(torch.cat([text, features[rows] + case], 1)).sigmoid()
                for case in range(4)
            )
            now * passed + (1 - now) * failed - left

    return timed(retrieve), min(timed(score) for _ in range(2))


def ankis_rebuild_seconds(path):
    """The median time for Anki to build the selected deck's queue, sorted by retrievability."""
    with closing(Collection(str(path))) as col:
        col.set_config("fsrs", True)
        for preset in col.decks.all_config():
            col.decks.update_config(preset | {"reviewOrder": _BY_RETRIEVABILITY})
        seconds = []
        for _ in range(15):
            col.update_card(col.get_card(col.sched.get_queued_cards().cards[0].card.id))
            seconds.append(timed(col.sched.get_queued_cards))  # Saving a card drops the queue.
    return statistics.median(seconds)


def fsrs_fit_seconds(history):
    """The library's fit alone, with its items already made."""
    from fsrs_rs_python import DEFAULT_PARAMETERS, FSRS, FSRSItem, FSRSReview

    reviews, runs, items = history.reviews, {}, []
    previous = reviews.previous()
    elapsed = np.where(previous < 0, 0, history.days - history.days[previous])
    for card, rating, days in np.stack([reviews.card, reviews.rating, elapsed], 1).tolist():
        runs.setdefault(card, []).append(FSRSReview(rating, days))
        if days:
            items.append(FSRSItem(runs[card]))
    return timed(lambda: FSRS(DEFAULT_PARAMETERS).compute_parameters(items))
