"""What the worker does for a profile. After each chore, the server builds its model again."""

import os
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from karl.history.store import Store
from karl.service.heap import give_back
from karl.service.jobs.background import Tell
from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder
from karl_shared.encoders import PAPER_ENCODER

if TYPE_CHECKING:
    from karl.retrieval.embeddings import Tier

_FEWEST_NEW_REVIEWS, _MOST_NEW_REVIEWS = 200, 2000


class Job(Protocol):
    def __call__(self, folder: ProfileFolder, options: ModelOptions, tell: Tell) -> None: ...


def training_is_due(store: Store) -> bool:
    """Once the revlog has grown by a tenth since the last try, within limits."""
    reviews, trained_on = store.review_counts()
    needed = min(max(trained_on // 10, _FEWEST_NEW_REVIEWS), _MOST_NEW_REVIEWS)
    return abs(reviews - trained_on) >= needed


def read_closely(folder: ProfileFolder, options: ModelOptions, tell: Tell) -> None:
    with closing(Store(folder.store)) as store:
        texts = store.cards().texts
    _fill(folder.embeddings, options, texts, "full", "Reading cards closely", tell)


def fetch_bert(folder: ProfileFolder, options: ModelOptions, tell: Tell) -> None:
    """For `karl-paper`, whose choice is the consent to this download."""
    with closing(Store(folder.store)) as store:
        if store.model() != "karl-paper":
            return
    if options.managed:
        os.environ["HF_HUB_OFFLINE"] = "0"
        for cut_short in Path(os.environ["HF_HUB_CACHE"]).glob("*bert*/blobs/*.incomplete"):
            cut_short.unlink()
    from karl.retrieval.encoder import load_encoder

    tell("Downloading BERT for the paper's model")
    load_encoder(PAPER_ENCODER, layers=1)


def read_as_published(folder: ProfileFolder, options: ModelOptions, tell: Tell) -> None:
    with closing(Store(folder.store)) as store:
        fronts = store.cards().fronts if store.model() == "karl-paper" else []
    paper, doing = replace(options, encoder=PAPER_ENCODER), "Reading cards for the paper's model"
    _fill(folder.paper_embeddings, paper, fronts, "cls", doing, tell)


JOB_FOR: dict[str, Job] = {
    "embeddings": read_closely,
    "bert": fetch_bert,
    "paper-embeddings": read_as_published,
}


def learn(folder: ProfileFolder, options: ModelOptions, tell: Tell) -> None:
    from karl.service.profiles.indexing import train_profile

    tell("Learning from your reviews")
    train_profile(folder, options, time.time())


def _fill(
    cache: Path, options: ModelOptions, texts: list[str], tier: "Tier", doing: str, tell: Tell
) -> None:
    from karl.service.profiles.vectors import open_embeddings

    give_back()
    with open_embeddings(cache, options) as embeddings:
        embeddings.fill(texts, tier, lambda done, total: tell(f"{doing}: {done:,} of {total:,}"))
