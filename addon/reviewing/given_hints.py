"""The hints given for each attempt. They outlast an undo, but not the card's next step."""

from anki.cards import Card
from anki.collection import Collection

from ..karl_shared.anki_data.decks import database
from ..karl_shared.settings import AnswerField


class GivenHints:
    def __init__(self, col: Collection) -> None:
        self._col = col
        self._given: dict[tuple[int, int, int], list[str]] = {}

    def give(self, card: Card, named: tuple[AnswerField, ...] = ()) -> str:
        """Returns a hint of one syllable more than before, if the answer has one to spare."""
        from .hints import hints_for  # Off by default, so kept out of Anki's start-up.

        self._given[self._attempt(card.id)] = hints_for(card, named)[: len(self._of(card.id)) + 1]
        return self.latest(card)

    def latest(self, card: Card) -> str:
        return "".join(self._of(card.id)[-1:])

    def count(self, card_id: int, review_id: int) -> int:
        return len(self._of(card_id, review_id))

    def _of(self, card_id: int, review_id: int | None = None) -> list[str]:
        return self._given.get(self._attempt(card_id, review_id), []) if self._given else []

    def _attempt(self, card_id: int, review_id: int | None = None) -> tuple[int, int, int]:
        """Identifies an attempt by its card, the count of its other answers, and the day."""
        query = "select count() from revlog where cid = ? and id is not ?"
        return card_id, database(self._col).scalar(query, card_id, review_id), self._col.sched.today
