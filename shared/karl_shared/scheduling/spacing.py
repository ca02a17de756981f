"""Keeps look-alikes apart and breaks up runs of likely failures, where another card can be had."""

from collections.abc import Callable, Iterator, Sequence

from ..api.messages import ALIKE_WITHIN
from .ordering import Ranked

LIKELY_FAILURE = 0.6  # A recall below this.
LONGEST_RUN = 3


def preferences(
    ranked: Ranked, recent_recall: Sequence[float | None]
) -> Iterator[Callable[[int], bool]]:
    """Tests of a card's id, strictest first, of which the last passes any card.

    `recent_recall` is what was predicted for the cards shown so far, the latest last.
    """

    def apart(answers: int) -> Callable[[int], bool]:
        return lambda card: ranked.alike.get(card, answers + 1) > answers

    run = recent_recall[-LONGEST_RUN:]
    if len(run) == LONGEST_RUN and all(map(_likely_failure, run)):
        yield lambda card: apart(1)(card) and not _likely_failure(ranked.recall_of(card))
    if ranked.alike:
        yield from map(apart, range(ALIKE_WITHIN, 0, -1))
    yield lambda card: True


def _likely_failure(recall: float | None) -> bool:
    return recall is not None and recall < LIKELY_FAILURE
