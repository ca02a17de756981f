"""A ranker with the default model, from vectors and a network that a test chooses."""

from karl.models.karl import KarlModel
from karl.retrieval.neighbours import StudiedIndex
from karl.service.profiles.ranker import Ranker


def ranker_at(history, vectors, network, at):
    index = StudiedIndex(vectors)
    model = KarlModel(history.cards, history.day_origin, vectors, network, index)
    return Ranker(history.cards, model, index, history.before(at).reviews)
