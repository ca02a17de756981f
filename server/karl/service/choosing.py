"""The papers' models, for a profile that has chosen one. Imports torch."""

from dataclasses import replace
from typing import NamedTuple, cast

from huggingface_hub import try_to_load_from_cache

from karl.history.history import History
from karl.models.catalogue import family_of
from karl.models.family import Setup
from karl.models.interface import LiveModel
from karl.service.folders import ProfileFolder
from karl.service.options import ModelOptions
from karl.service.upkeep import Chore, fetch_bert, read_as_published
from karl.service.vectors import are_few, open_embeddings
from karl_shared.encoders import PAPER_ENCODER
from karl_shared.settings import ModelName

_BERT_FILES = "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"


class Chosen(NamedTuple):
    student: LiveModel | None  # With no review taken in. None where the default model predicts.
    chore: Chore | None = None  # What the model still needs.


def chosen(
    name: ModelName, history: History, folder: ProfileFolder, options: ModelOptions
) -> Chosen:
    fronts = history.cards.fronts
    unread = set(filter(None, fronts))
    if folder.paper_embeddings.exists():  # Whichever model is chosen, deleted text must go.
        with open_embeddings(folder.paper_embeddings, ModelOptions(PAPER_ENCODER)) as embeddings:
            embeddings.keep_only(fronts)
            unread = set(embeddings.missing(fronts, "cls"))
    if name == "karl":
        return Chosen(None)
    family = family_of(name, Setup(folder.paper_embeddings, options.device))
    if name == "mofacts":  # Its few parameters are fitted to each learner.
        return Chosen(cast(LiveModel, family.fit([history]).student(history)))

    at_hand = all(isinstance(try_to_load_from_cache(PAPER_ENCODER, f), str) for f in _BERT_FILES)
    chore = (read_as_published if at_hand else fetch_bert) if unread else None
    if not are_few(unread, fronts):
        return Chosen(None, chore)
    cards = replace(history.cards, fronts=["" if front in unread else front for front in fronts])
    return Chosen(cast(LiveModel, family.fit([]).student(replace(history, cards=cards))), chore)
