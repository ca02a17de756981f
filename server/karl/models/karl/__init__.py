"""KAR³L: retrieval over the learner's history, and a neural forgetting curve."""

from karl.models.karl.model import KarlModel
from karl.models.karl.training import personalise
from karl.models.karl.weights import DEFAULT_WEIGHTS, load_weights, save_weights

__all__ = ["DEFAULT_WEIGHTS", "KarlModel", "load_weights", "personalise", "save_weights"]
