"""The measure by which weights are chosen and models compared."""

import numpy as np

from karl.arrays import Bools, Floats

_SURE = 1e-6  # No prediction is taken as nearer to 0 or 1 than this.


def log_loss(passed: Bools, p: Floats) -> float:
    return float(-np.log(np.where(passed, p, 1 - p).clip(_SURE, 1 - _SURE)).mean())
