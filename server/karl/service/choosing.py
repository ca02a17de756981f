"""The papers' models, for a profile that has chosen one. Imports torch."""

from typing import cast

from karl.history.history import History
from karl.models.catalogue import family_of
from karl.models.family import Setup
from karl.models.interface import LiveModel
from karl.service.folders import ProfileFolder
from karl.service.options import ModelOptions
from karl.service.vectors import open_embeddings
from karl_shared.encoders import PAPER_ENCODER
from karl_shared.settings import ModelName


def chosen_student(
    name: ModelName, history: History, folder: ProfileFolder, options: ModelOptions
) -> LiveModel | None:
    """With no review taken in. None for the default, and while `karl-paper` has cards to read."""
    fronts = history.cards.fronts
    unread = any(fronts)
    if folder.paper_embeddings.exists():  # Whichever model is chosen, deleted text must go.
        with open_embeddings(folder.paper_embeddings, ModelOptions(PAPER_ENCODER)) as embeddings:
            embeddings.keep_only(fronts)
            unread = bool(embeddings.missing(fronts, "cls"))
    if name == "karl" or (name == "karl-paper" and unread):
        return None
    family = family_of(name, Setup(folder.paper_embeddings, options.device))
    # The paper's is one model for all learners. MoFaCTS's few parameters are fitted to each.
    return cast(LiveModel, family.fit([history] if name == "mofacts" else []).student(history))
