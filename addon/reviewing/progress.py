"""What the ordering rules remember from one day to the next."""

import json

from anki.collection import Collection
from anki.utils import ids2str

from ..karl_shared.anki_data.decks import database
from ..karl_shared.scheduling import waits
from ..karl_shared.scheduling.waits import Waits

_FORMAT = 1


class Progress(waits.Progress):
    def to_json(self) -> str:
        return json.dumps({"format": _FORMAT, "due_picks": self.due_picks, **vars(self.waits)})

    @classmethod
    def from_json(cls, data: bytes) -> "Progress":
        """Unreadable progress starts afresh: at worst, some new cards wait one window more."""
        try:
            stored = json.loads(data)
            days = {int(note): float(days) for note, days in stored["days_by_note"].items()}
            overtaken = {int(card): int(times) for card, times in stored["overtaken"].items()}
            return cls(int(stored["due_picks"]), Waits(days, overtaken))
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
            return cls()

    def pruned(self, col: Collection) -> "Progress":
        """Without the waits of cards that are no longer new."""
        days, overtaken = self.waits.days_by_note, self.waits.overtaken
        query = "select {0} from cards where type = 0 and {0} in {1}"
        notes = database(col).list(query.format("nid", ids2str(days)))
        cards = database(col).list(query.format("id", ids2str(overtaken)))
        waits = Waits({note: days[note] for note in notes}, {c: overtaken[c] for c in cards})
        return Progress(self.due_picks, waits)
