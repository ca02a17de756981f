"""Which vectors a history is given, and a profile's copy of them, ready for retrieval."""

import hashlib
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec

from karl.arrays import Floats, load_arrays, save_arrays
from karl.history.history import History
from karl.retrieval.embeddings import Embeddings, Progress, Tier
from karl.retrieval.projection import Projected, are_few, projected
from karl.service.heap import give_back
from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder, file_cache
from karl_shared.encoders import DEFAULT_ENCODER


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
        inputs = [embeddings.recipe(tier), *wanted, *(sorted(missing) if few else ())]
        digest = hashlib.sha256(msgspec.msgpack.encode(inputs)).hexdigest()
        if saved := load_arrays(folder.vectors, digest, remove_stale=keep):
            return ProfileVectors(Projected(saved[0]), not missing)
        if keep:
            embeddings.keep_only(texts)
        embeddings.fill(wanted, tier, progress)
    give_back()  # The encoder's memory is freed before the vectors take theirs.
    with open_embeddings(folder.embeddings, options) as embeddings:
        vectors = projected(embeddings.vectors(wanted, tier))
    if keep:
        save_arrays(folder.vectors, digest, vectors.values)
    return ProfileVectors(vectors, not missing)
