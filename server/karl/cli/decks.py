"""Finds the deck that a command's option names, or suggests the closest."""

import difflib
from typing import TYPE_CHECKING

from karl_shared.errors import KarlError

if TYPE_CHECKING:
    from anki.collection import Collection
    from anki.decks import DeckId


def deck_named(col: "Collection", name: str) -> "DeckId":
    if deck_id := col.decks.id_for_name(name):
        return deck_id
    wanted = name.casefold()

    def likeness(other: str) -> float:
        forms = (other.casefold(), *other.casefold().split("::"))
        return max(difflib.SequenceMatcher(None, wanted, form).ratio() for form in forms)

    names = [deck.name for deck in col.decks.all_names_and_ids()]
    closest = ", ".join(f'"{other}"' for other in sorted(names, key=likeness, reverse=True)[:3])
    raise KarlError(f'There is no deck named "{name}". The closest: {closest}')
