"""Which vectors a history is given, and a profile's copy of them, ready for retrieval."""

import hashlib
import logging
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from karl.arrays import Floats
from karl.history.history import History
from karl.retrieval.embeddings import Embeddings, Progress, Tier
from karl.retrieval.projection import Projected, are_few, projected
from karl.service.heap import give_back
from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder, file_cache
from karl_shared.atomic import replacing
from karl_shared.encoders import DEFAULT_ENCODER

log = logging.getLogger(__name__)


class ProfileVectors(NamedTuple):
    vectors: Projected
    complete: bool  # Every text has its full-tier vector.


def open_embeddings(cache: Path, options: ModelOptions) -> closing[Embeddings]:
    return closing(Embeddings(options.encoder or DEFAULT_ENCODER, cache, options.device))


def file_vectors(
    home: Path, history: History, options: ModelOptions, progress: Progress | None
) -> Floats:
    """Returns the full tier if it is cached, or else the quick one, so no transformer is run."""
    texts = history.cards.texts
    with open_embeddings(file_cache(home), options) as embeddings:
        return embeddings.vectors(texts, embeddings.best_tier_at_hand(texts), progress)


def profile_vectors(
    folder: ProfileFolder,
    options: ModelOptions,
    texts: list[str],
    progress: Progress | None = None,
    *,
    keep: bool = False,
) -> ProfileVectors:
    """Returns the full tier if few texts lack it, with zeros for those, or else the quick tier.

    `keep` saves them, and erases those of any other text, as a vector can be turned into text.
    """
    with open_embeddings(folder.embeddings, options) as embeddings:
        missing = set(embeddings.missing(texts, "full"))
        few = are_few(len(missing), len(set(texts)))
        tier: Tier = "full" if few else "quick"
        wanted = ["" if few and text in missing else text for text in texts]
        digest = _digest([embeddings.recipe(tier), *wanted, *(sorted(missing) if few else ())])
        with suppress(Exception), np.load(folder.vectors) as saved:  # Its format has checksums.
            if saved["arr_0"] == digest:
                return ProfileVectors(Projected(saved["arr_1"]), not missing)
        if keep:
            for stale in folder.path.glob(f"{folder.vectors.name}*"):
                stale.unlink()
            embeddings.keep_only(texts)
        embeddings.fill(wanted, tier, progress)
    give_back()  # The encoder's memory is freed before the vectors take theirs.
    with open_embeddings(folder.embeddings, options) as embeddings:
        vectors = projected(embeddings.vectors(wanted, tier))
    if keep:
        _save(folder.vectors, digest, vectors)
    return ProfileVectors(vectors, not missing)


def _save(path: Path, digest: str, vectors: Projected) -> None:
    try:
        with replacing(path) as file:
            np.savez(file, digest, vectors.values)
    except OSError as error:
        log.warning("The vectors could not be saved: %s", error)


def _digest(texts: list[str]) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(texts)).hexdigest()
