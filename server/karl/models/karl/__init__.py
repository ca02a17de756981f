"""KAR³L: a neural model of each card's lasting memory, with retrieval and the learner's form."""

from karl.models.karl.model import KarlModel
from karl.models.karl.training import personalise
from karl.models.karl.weights import DEFAULT_WEIGHTS, load_weights, save_weights

__all__ = ["DEFAULT_WEIGHTS", "KarlModel", "load_weights", "personalise", "save_weights"]
