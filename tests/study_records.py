"""Made-up cards and reviews, as the add-on would send them."""

import itertools
import random

from karl_shared.anki_data.records import AGAIN, DAY_SECONDS, GOOD, CardRecord, ReviewRecord
from karl_shared.api.messages import REVIEW_DAY_MS, Changes, ReviewDay

CREATED = 1_600_000_000
NOW = CREATED + 100 * DAY_SECONDS

_PLACES = ["France", "Peru", "Kenya", "Japan", "Norway", "Egypt", "Chile", "Nepal"]
_FACTS = ["capital", "longest river", "currency", "highest mountain", "main export"]


def card(card_id, front, back="", stamp=1):
    return CardRecord(card_id, card_id, 1, 1, 0, front, back, stamp)


CARDS = [
    card(number, f"What is the {fact} of {place}?")
    for number, (place, fact) in enumerate(itertools.product(_PLACES, _FACTS), 1)
]
CARD_IDS = [each.id for each in CARDS]


def review(card_id, at, ease=GOOD, kind=1, factor=2500, duration_ms=4000):
    return ReviewRecord(int(at * 1000), card_id, ease, kind, factor, duration_ms)


def past_reviews(count, pass_rate=0.8):
    """Of the first 30 cards, spread over the 90 days after CREATED."""
    rng = random.Random(0)
    return [
        review(
            rng.choice(CARD_IDS[:30]),
            CREATED + 90 * DAY_SECONDS * number // count,
            GOOD if rng.random() < pass_rate else AGAIN,
        )
        for number in range(count)
    ]


def day_of(row):
    return row.id // REVIEW_DAY_MS


def changes(cards=(), reviews=(), **others):
    """`reviews` replace the days that they fall on."""
    days = [ReviewDay(day, list(rows)) for day, rows in itertools.groupby(sorted(reviews), day_of)]
    return Changes(CREATED, list(cards), **{"review_days": days, **others})
