"""A six-day test as it is stored: its two sets of cards, and the answers given within it."""

import json
from collections import Counter
from dataclasses import dataclass

from anki.collection import Collection
from anki.utils import ids2str

from ..karl_shared.anki_data.decks import database
from ..karl_shared.errors import KarlError
from ..karl_shared.experiment_report import Arm, Report, ReportedCard, Response
from ..karl_shared.settings import ModelName
from ..karl_shared.typed_json import from_json_value

_FORMAT = 1


class NewerExperimentError(KarlError):
    """The record is of a newer format, and is left for the release that can read it."""


@dataclass(frozen=True)
class Item:
    card_id: int
    note_id: int
    arm: Arm
    predicted_recall: float


@dataclass(frozen=True)
class Trial:
    review_id: int
    card_id: int
    response: Response


@dataclass(frozen=True)
class Experiment:
    id: str  # Random. It also seeds the order within each day.
    model: ModelName
    items: tuple[Item, ...]
    first_day: int  # Anki's day number at the first answer.
    trials: tuple[Trial, ...] = ()  # Undone ones stay until the end, as they may be redone.
    ended_ms: int | None = None
    finished: bool = False

    def kept_trials(self, col: Collection) -> list[Trial]:
        """Returns the trials that have not been undone."""
        if self.ended_ms is not None:
            return list(self.trials)
        ids = ids2str(trial.review_id for trial in self.trials)
        rows = dict(map(tuple, database(col).all(f"select id, cid from revlog where id in {ids}")))
        return [trial for trial in self.trials if rows.get(trial.review_id) == trial.card_id]

    def report(self, col: Collection) -> Report:
        """Builds the report anew each time, as a phone's reviews may be synced after the end."""
        trials = self.kept_trials(col)
        notes = {item.card_id: item.note_id for item in self.items}  # Some may be deleted.
        siblings = f"select id, nid from cards where nid in {ids2str(notes.values())}"
        notes.update(map(tuple, database(col).all(siblings)))
        others = database(col).list(
            f"""select cid from revlog where cid in {ids2str(notes)} and ease > 0 and +id <= ?
            and id not in {ids2str(trial.review_id for trial in trials)}""",
            self.ended_ms or 2**62,
        )
        outside = Counter(notes[card] for card in others)

        def reported(item: Item) -> ReportedCard:
            responses = tuple(trial.response for trial in trials if trial.card_id == item.card_id)
            return ReportedCard(item.arm, item.predicted_recall, outside[item.note_id], responses)

        return Report(self.id, self.model, self.finished, tuple(map(reported, self.items)))

    def to_json(self) -> str:
        return json.dumps({"format": _FORMAT, **vars(self)}, default=vars)

    @classmethod
    def from_json(cls, data: bytes) -> "Experiment":
        try:
            stored = {**json.loads(data)}
            if stored.pop("format") > _FORMAT:
                raise NewerExperimentError(
                    "The test was saved by a newer version of KAR³L. Update the add-on."
                )
            return from_json_value(cls, stored)
        except (KeyError, TypeError, ValueError) as error:
            raise KarlError("The record of the last test is damaged.") from error

    def check(self) -> None:
        """`from_json_value` calls this. Building a `Report` runs that class's checks too."""
        cards = (ReportedCard(item.arm, item.predicted_recall, 0, ()) for item in self.items)
        Report(self.id, self.model, self.finished, tuple(cards))
        if not {trial.card_id for trial in self.trials} <= {item.card_id for item in self.items}:
            raise ValueError("trials must be of the test's cards")
