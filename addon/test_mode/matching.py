"""Draws two matched sets from a search: the closest pairs of cards, each split at random."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from random import Random
from statistics import pstdev

from anki.collection import Collection
from anki.errors import SearchError
from anki.utils import ids2str

from ..karl_shared.anki_data.collection import read_cards
from ..karl_shared.anki_data.decks import database
from ..karl_shared.anki_data.records import CardRecord
from ..karl_shared.errors import KarlError
from ..karl_shared.experiment_report import ARMS, SET_SIZE
from .experiment import Item

_POOL_SIZE, _MOST_READ = 100, 1000
_RECALL_WEIGHT = 2  # The length of each side, the deck and the template each weigh 1.


def read_pool(col: Collection, search: str) -> list[CardRecord]:
    """Returns the first cards that could take part: one of each note that was never studied."""
    try:
        found = col.find_cards(col.build_search_string(search or "deck:*", "is:new"))
    except SearchError as error:
        raise KarlError(str(error)) from error
    rows = database(col).all(
        f"""select id, nid from cards c where id in {ids2str(found)} and +queue = 0 and not odid
        and not exists (select 1 from cards sibling where nid = c.nid and (type != 0
            or exists (select 1 from revlog where cid = sibling.id and ease > 0)))
        order by due, ord, id limit {_MOST_READ}"""
    )
    first_of_note = {note: card for card, note in reversed(rows)}
    place = {card: place for place, (card, _) in enumerate(rows)}
    # A note that repeats or reverses another would teach across the sets, as a sibling would.
    distinct: dict[frozenset[str], CardRecord] = {}
    for card in sorted(read_cards(col, first_of_note.values()), key=lambda card: place[card.id]):
        if card.front or card.back:
            distinct.setdefault(frozenset({card.front.casefold(), card.back.casefold()}), card)
    if len(distinct) < len(ARMS) * SET_SIZE:
        raise KarlError(
            f"The test needs {len(ARMS) * SET_SIZE} different notes with text that you have never"
            f" studied, and this has {len(distinct)}."
        )
    return list(distinct.values())[:_POOL_SIZE]


def match(pool: Sequence[CardRecord], recall: Mapping[int, float], rng: Random) -> tuple[Item, ...]:
    traits = zip(
        _scaled([recall[card.id] for card in pool], _RECALL_WEIGHT),
        _scaled([math.log1p(len(card.front)) for card in pool]),
        _scaled([math.log1p(len(card.back)) for card in pool]),
        strict=True,
    )
    points = dict(zip((card.id for card in pool), traits, strict=True))

    def distance(pair: tuple[CardRecord, CardRecord]) -> float:
        a, b = pair
        other_template = (a.notetype_id, a.ordinal) != (b.notetype_id, b.ordinal)
        return math.dist(points[a.id], points[b.id]) + (a.deck_id != b.deck_id) + other_template

    items: dict[int, Item] = {}
    for a, b in sorted(combinations(pool, 2), key=distance):
        if len(items) < len(ARMS) * SET_SIZE and a.id not in items and b.id not in items:
            for arm, card in zip(ARMS, rng.sample((a, b), 2), strict=True):
                items[card.id] = Item(card.id, card.note_id, arm, recall[card.id])
    return tuple(items.values())


def _scaled(values: list[float], weight: float = 1) -> list[float]:
    spread = pstdev(values) or 1
    return [weight * value / spread for value in values]
