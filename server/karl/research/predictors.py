"""Any model under the protocol: fitted before a block, and then shown its reviews in turn."""

from dataclasses import replace

import numpy as np

from karl.history.history import History
from karl.models.family import Family, Refittable
from karl.models.protocol import Predictions, blocks, day_starts, spans


def predict(family: Family, history: History) -> Predictions:
    """NaN throughout the first block, which only ever serves for fitting."""
    count, mornings = len(history.reviews), day_starts(history)
    p, p_day_start = np.full((2, count), np.nan)
    fitted = family.fit([])
    fits = {0: fitted}  # By how many reviews each was fitted on.
    for block in blocks(count):
        if isinstance(fitted, Refittable):
            fitted = fitted.refit(history, block.start)
        elif block.start:
            fitted = family.fit([replace(history, reviews=history.reviews[: block.start])])
        needed = max(start for start in fits if start <= mornings[block.start])
        fits = {start: fit for start, fit in fits.items() if start >= needed}
        fits[block.start] = fitted

        asked = np.arange(block.start, block.stop)
        p[asked] = fitted.past_recall(history, asked, asked)
        asked = asked[~np.isnan(p[asked])]  # A model that samples keeps to the same reviews.
        for start, part in spans(list(fits), mornings[asked]):
            some = asked[part]
            p_day_start[some] = fits[start].past_recall(history, some, mornings[some])
    return Predictions(p, p_day_start)
