"""What is remembered of a learner's reviews. Its size depends on the cards alone."""

from typing import Any, NamedTuple

import numpy as np

from karl.arrays import Bools, Floats, Ints
from karl.history.history import Cards

UNSEEN, SEEN, SAME_DAY, ANY = range(4)  # Kinds of review.
WHOLE, DECK, TEMPLATE, STAGE = range(4)  # The pools that a card is in.
STAGES = 13  # Unseen, then six degrees of maturity, each steady or shaky.
FORM_RATES = (1 / 3, 1 / 12, 1 / 60)  # How fast each measure of recent form forgets.

PAST, TRAITS = 38, 6  # How many features sum up a card's reviews, and the card itself.


def _record(reals: str, integers: str = "", **arrays: tuple[int, ...]) -> np.dtype[np.void]:
    scalars = [(name, "f8") for name in reals.split()] + [(name, "i8") for name in integers.split()]
    return np.dtype([(name, "f8", shape) for name, shape in arrays.items()] + scalars)


# "Surprise" is an outcome less a rough expectation of it, and "variance" is that expectation's.
# "Slowness" is log answer time, less what is usual for the learner, deck and template.
# "Turn" is how many reviews the learner had done before the card's last one.
# "Day" fields are of the last day on which the card was studied.
# What related cards read lies together, from `surprise` to `last_surprise`, to be fetched at once.
CARD = _record(
    """time turn reviews mean_slowness first_slowness later_reviews last_surprise
    first_time gap failures lapses streak longest_pass recent_failures hard easy
    first_day_failures day_reviews day_failures previous_day_failures day_gap
    stability difficulty slowness pass_slowness day_slowness day_pace""",
    "rating first_rating stage",
    past=(PAST,),
    surprise=(4,),
    variance=(4,),
)
POOL = _record(
    "time",
    level=(3,),
    information=(3,),
    pace=(3,),
    timed=(3,),
    surprise=(4, len(FORM_RATES)),
    variance=(4, len(FORM_RATES)),
)
LEARNER = _record(
    """day_origin time reviews slowness hard easy
    sitting_reviews sitting_surprise sitting_variance""",
    "studied rating kind",
)


class State(NamedTuple):
    cards: Any  # CARD for each card.
    pools: Any  # POOL for each stage, then for the whole collection, then decks and templates.
    learner: Any  # One LEARNER.
    studied: Ints  # Cards by first review; `learner.studied` of them are filled in.


class Layout(NamedTuple):
    """What is known of each card before any review."""

    traits: Floats
    pools: Ints  # Its WHOLE, DECK and TEMPLATE pools.
    by_note: Ints  # Cards, with siblings together.
    note_span: Ints  # Where its note starts and stops in `by_note`, and where it is itself.


def layout_of(cards: Cards, has_text: Bools) -> Layout:
    by_note = np.argsort(cards.note, kind="stable")
    start, stop = (np.searchsorted(cards.note[by_note], cards.note + end) for end in (0, 1))
    lengths = has_text * np.log1p([list(map(len, cards.fronts)), list(map(len, cards.backs))])
    own = np.argsort(by_note)
    traits = [*lengths, *(lengths > 0), np.log(stop - start), np.log1p(own - start)]
    # Decks and templates alternate, so that a new deck moves no other pool.
    pools = STAGES + np.stack([0 * cards.deck, 1 + 2 * cards.deck, 2 + 2 * cards.template], axis=1)
    return Layout(np.stack(traits, axis=1), pools, by_note, np.stack([start, stop, own], axis=1))


def empty_state(layout: Layout, day_origin: float) -> State:
    count = len(layout.pools)
    learner = np.zeros(1, LEARNER)
    learner["day_origin"] = day_origin
    pools = np.zeros(layout.pools.max(initial=STAGES) + 1, POOL)
    return State(np.zeros(count, CARD), pools, learner, np.zeros(count, np.int64))
