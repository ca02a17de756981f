"""The papers' models, for a profile that has chosen one. Imports torch."""

from dataclasses import replace
from typing import Literal, NamedTuple

from karl.history.history import History
from karl.models.family import Setup
from karl.models.interface import LiveModel
from karl.retrieval.hub import is_downloaded, revision_of
from karl.retrieval.projection import are_few
from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder
from karl.service.profiles.vectors import open_embeddings
from karl_shared.encoders import PAPER_ENCODER
from karl_shared.settings import ModelName

# Background work that a ranker is waiting for.
Need = Literal["embeddings", "bert", "paper-embeddings"]


class Chosen(NamedTuple):
    student: LiveModel | None  # With no review taken in. None where the default model predicts.
    need: Need | None = None


def chosen(
    name: ModelName, history: History, folder: ProfileFolder, options: ModelOptions
) -> Chosen:
    fronts, setup = history.cards.fronts, Setup(folder.paper_embeddings, options.device)
    unread = None
    if folder.paper_embeddings.exists():  # Whichever model is chosen, deleted text must go.
        with open_embeddings(folder.paper_embeddings, ModelOptions(PAPER_ENCODER)) as embeddings:
            embeddings.keep_only(fronts)
            unread = embeddings.missing(fronts, "cls")
    if name == "mofacts":
        return _mofacts(history, setup)
    if name == "karl-paper":
        return _paper(history, setup, set(filter(None, fronts) if unread is None else unread))
    return Chosen(None)


def _mofacts(history: History, setup: Setup) -> Chosen:
    """Its few parameters are fitted to each learner."""
    from karl.models.mofacts.family import Family, Options

    return Chosen(Family(Options(), setup).fit([history]).student(history))


def _paper(history: History, setup: Setup, unread: set[str]) -> Chosen:
    from karl.models.paper.family import Family, Options

    fronts = history.cards.fronts
    at_hand = is_downloaded(PAPER_ENCODER, revision_of(PAPER_ENCODER))
    need: Need | None = ("paper-embeddings" if at_hand else "bert") if unread else None
    if not are_few(len(unread), len(set(fronts))):
        return Chosen(None, need)
    cards = replace(history.cards, fronts=["" if front in unread else front for front in fronts])
    return Chosen(Family(Options(), setup).fit([]).student(replace(history, cards=cards)), need)
