"""The default model with all text hidden from it, to show what reading the cards adds."""

from pathlib import Path

import numpy as np

from karl.arrays import Floats
from karl.history.history import History
from karl.models.karl import family
from karl.models.karl.family import Options as Options
from karl.models.karl.weights import NO_TEXT_WEIGHTS


class Family(family.Family):
    @property
    def weights(self) -> Path:
        return self.setup.weights or NO_TEXT_WEIGHTS

    def vectors(self, history: History) -> Floats:
        """Vectors of zeros hide the length of the text too."""
        return np.zeros((len(history.cards), 1), np.float32)
