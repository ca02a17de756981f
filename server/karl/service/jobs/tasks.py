"""The work of a profile's background jobs. Each imports its heavy libraries only when it runs."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from karl.history.history import Cards, History
from karl.history.store import Store
from karl.service.heap import give_back
from karl.service.jobs.worker import Report
from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder
from karl_shared.anki_data.records import CardRecord
from karl_shared.encoders import PAPER_ENCODER
from karl_shared.settings import ModelName

if TYPE_CHECKING:
    from karl.retrieval.embeddings import Progress, Tier
    from karl.service.profiles.indexing import Indexed


def build_ranker(folder: ProfileFolder, options: ModelOptions, report: Report) -> "Indexed":
    def read() -> tuple[History, ModelName]:
        with closing(Store(folder.store)) as store:
            return store.history().before(time.time()), store.model()

    with ThreadPoolExecutor(1) as reader:  # Meanwhile, torch takes a second to import.
        stored = reader.submit(read)
        from karl.service.profiles.indexing import index_profile
    return index_profile(folder, options, *stored.result(), _counting("Reading cards", report))


def embed_cards(folder: ProfileFolder, options: ModelOptions, report: Report) -> None:
    """Runs the transformer on the cards that have no full-tier vector yet."""
    with closing(Store(folder.store)) as store:
        texts = store.cards().texts
    _embed(folder.embeddings, options, texts, "full", _counting("Reading cards closely", report))


def embed_fronts(folder: ProfileFolder, options: ModelOptions, report: Report) -> None:
    """Runs BERT on the cards' fronts, as the paper does."""
    with closing(Store(folder.store)) as store:
        fronts = store.cards().fronts
    progress = _counting("Reading cards for the paper's model", report)
    _embed(folder.paper_embeddings, _with_bert(options), fronts, "cls", progress)


def download_bert(folder: ProfileFolder, options: ModelOptions, report: Report) -> None:
    """Choosing a model that needs BERT is the user's consent to this download."""
    if options.managed:
        os.environ["HF_HUB_OFFLINE"] = "0"  # The hub's client reads it when it is imported.
        for cut_short in Path(os.environ["HF_HUB_CACHE"]).glob("*bert*/blobs/*.incomplete"):
            cut_short.unlink()
    from karl.retrieval.encoder import load_encoder

    report("Downloading BERT for the paper's model")
    load_encoder(PAPER_ENCODER, layers=1)


def fine_tune(folder: ProfileFolder, options: ModelOptions, report: Report) -> None:
    from karl.service.profiles.indexing import train_profile

    report("Learning from your reviews")
    train_profile(folder, options, time.time())


# The work that meets each need that `index_profile` can name.
FOR_NEED = {"embeddings": embed_cards, "bert": download_bert, "paper-embeddings": embed_fronts}


def erase_vectors(folder: ProfileFolder, options: ModelOptions, old: Sequence[CardRecord]) -> None:
    """Erases the vectors of deleted or replaced text, as a vector can be turned back into text."""
    from karl.service.profiles.vectors import open_embeddings

    cards = Cards.from_records(old)
    folder.vectors.unlink(missing_ok=True)
    with open_embeddings(folder.embeddings, options) as embeddings:
        embeddings.erase(cards.texts)
    if folder.paper_embeddings.exists():
        with open_embeddings(folder.paper_embeddings, _with_bert(options)) as embeddings:
            embeddings.erase(cards.fronts)


def _with_bert(options: ModelOptions) -> ModelOptions:
    return replace(options, encoder=PAPER_ENCODER)


def _counting(activity: str, report: Report) -> "Progress":
    return lambda done, total: report(f"{activity}: {done:,} of {total:,}")


def _embed(
    cache: Path, options: ModelOptions, texts: list[str], tier: "Tier", progress: "Progress"
) -> None:
    from karl.service.profiles.vectors import open_embeddings

    give_back()
    with open_embeddings(cache, options) as embeddings:
        embeddings.fill(texts, tier, progress)
