"""A collection that holds the sample deck and a simulated learner's reviews of it."""

import random
import time
import tomllib
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from anki.collection import Collection
from anki.consts import CARD_TYPE_REV, QUEUE_TYPE_REV, REVLOG_LRN, REVLOG_RELRN, REVLOG_REV

from karl_shared.anki_data.records import AGAIN, DAY_SECONDS, GOOD
from karl_shared.errors import KarlError

DECK_NAME = "Sample"

_NOTETYPES = {"basic": "Basic", "reversed": "Basic (and reversed card)", "cloze": "Cloze"}
_SEED = 7
_STUDIED_SHARE = 0.62
_STARTING_DAYS, _LAST_STUDY_DAY, _TODAY = 40, 60, 86  # The break leaves a backlog.
_ROLLOVER_HOUR, _STUDY_HOUR = 4, 18
_STEP_SECONDS = 600
_EASE = 2500


class _Review(NamedTuple):
    day: int
    step: int  # How many answers the card has had earlier that day.
    ease: int
    type: int
    interval: int  # Days, or as in the revlog, seconds if negative.


def create_sample_collection(path: Path | str, now: float) -> None:
    """Writes a new collection in which about 60 cards are due on the day of `now`."""
    if Path(path).exists():
        raise KarlError(f"Cannot create {path}: it already exists")
    today = datetime.fromtimestamp(now) - timedelta(hours=_ROLLOVER_HOUR)
    start = today.replace(hour=_ROLLOVER_HOUR, minute=0, second=0) - timedelta(days=_TODAY)
    rng = random.Random(_SEED)
    with closing(Collection(str(path))) as col:
        assert col.db
        col.crt = int(start.timestamp())
        minutes_west = -(start.astimezone().utcoffset() or timedelta()) // timedelta(minutes=1)
        col.set_config("creationOffset", minutes_west)
        col.set_config("rollover", _ROLLOVER_HOUR)
        col.set_config("localOffset", -time.localtime(now).tm_gmtoff // 60)
        for place, (added_id, ability) in enumerate(list(_add_notes(col))):
            # A card's id is the time it was made, which has to precede its reviews.
            card_id = col.crt * 1000 + place
            col.db.execute("update cards set id = ? where id = ?", card_id, added_id)
            if rng.random() < _STUDIED_SHARE:
                _record(col, card_id, place, list(_simulate(ability, rng)), rng)
        col.decks.select(col.decks.id_for_name(DECK_NAME) or col.decks.selected())


def _add_notes(col: Collection) -> Iterator[tuple[int, float]]:
    """Yields each new card's id, with the learner's ability in its topic."""
    topics = tomllib.loads(files(__package__).joinpath("sample_deck.toml").read_text("utf-8"))
    for name, topic in topics.items():
        deck_id = col.decks.id(f"{DECK_NAME}::{name}")
        for kind, notetype_name in _NOTETYPES.items():
            notetype = col.models.by_name(notetype_name)
            assert deck_id
            assert notetype
            for content in topic.get(kind, []):
                note = col.new_note(notetype)
                note.fields = [content, ""] if kind == "cloze" else content
                col.add_note(note, deck_id)
                yield from ((card_id, topic["ability"]) for card_id in note.card_ids())


def _simulate(ability: float, rng: random.Random) -> Iterator[_Review]:
    """Yields one card's reviews, on intervals like SM-2's."""
    known = min(max(rng.gauss(ability, 0.15), 0), 1)
    day, interval = rng.randrange(_STARTING_DAYS), 0
    while day <= _LAST_STUDY_DAY:
        passed = rng.random() < (0.65 + 0.33 * known if interval else known)
        kind = REVLOG_REV if interval else REVLOG_LRN
        if passed and interval:
            interval = round(interval * _EASE / 1000 * rng.uniform(0.9, 1.1))
            yield _Review(day, 0, GOOD, kind, interval)
        else:
            yield _Review(day, 0, GOOD if passed else AGAIN, kind, -_STEP_SECONDS)
            yield _Review(day, 1, GOOD, REVLOG_RELRN if interval else REVLOG_LRN, 1)
            interval = 1
        day += interval


def _record(
    col: Collection, card_id: int, place: int, reviews: list[_Review], rng: random.Random
) -> None:
    """Anki answers only at the present time, so past reviews are written as rows."""
    assert col.db
    session = col.crt + (_STUDY_HOUR - _ROLLOVER_HOUR) * 3600 + rng.randrange(1800)
    rows, previous = [], 0
    for day, step, ease, kind, interval in reviews:
        review_id = (session + day * DAY_SECONDS + step * _STEP_SECONDS) * 1000 + place
        taken_ms = round(rng.lognormvariate(0, 0.4) * (9000 if ease == AGAIN else 5000))
        rows.append((review_id, card_id, -1, ease, interval, previous, _EASE, taken_ms, kind))
        previous = interval
    col.db.executemany("insert into revlog values (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    col.db.execute(
        f"""update cards set type = {CARD_TYPE_REV}, queue = {QUEUE_TYPE_REV}, factor = {_EASE},
        ivl = ?, due = ?, reps = ?, lapses = ? where id = ?""",
        previous,
        reviews[-1].day + previous,
        len(reviews),
        sum(review.type == REVLOG_RELRN for review in reviews),
        card_id,
    )
