"""The add-on and the server keep to Anki's day."""

from contextlib import closing
from datetime import date, datetime
from types import SimpleNamespace

import pytest

from addon.reviewing.exams import anki_date
from karl.history.store import Store
from tests.addon.plain_reviewer import PlainReviewer
from tests.collection_builder import add_deck, add_notes
from tests.live_server import wait_for
from tests.time_zone import in_zone


def set_rollover(col, hour):
    preferences = col.get_preferences()
    preferences.scheduling.rollover = hour
    return col.set_preferences(preferences)


def test_the_servers_day_follows_the_rollover_hour_and_the_zone(col, live_server):
    def start_hour():
        with closing(Store(profile.folder / "store.sqlite")) as store:
            return store.history().day_origin % 86_400 / 3600

    def at_home():
        set_rollover(col, 7)
        wait_for(lambda: reviewer.link.catch_up() and reviewer.link.rankings, "rankings")
        assert start_hour() == 1.5
        reviewer.after(set_rollover(col, 2))
        assert start_hour() == 20.5

    def abroad():
        col.close()  # Anki itself notices a new zone on opening, or at its next rollover.
        col.reopen()
        reviewer.study(deck)
        assert start_hour() == 17

    col.decks.select(deck := add_deck(col, "Deck"))
    add_notes(col, deck, 2)
    reviewer = PlainReviewer(col, live_server.home)
    profile = live_server.profile(reviewer.files.profile_id())
    in_zone("Asia/Kolkata", at_home)
    in_zone("Asia/Tokyo", abroad)


@pytest.mark.parametrize(
    ("rollover", "cutoff", "today"),
    [
        (4, "2024-06-02T04:00+02:00", date(2024, 6, 1)),
        (0, "2024-10-28T00:00+02:00", date(2024, 10, 27)),  # Clocks go back before the cutoff.
        (23, "2024-03-31T23:00+01:00", date(2024, 3, 30)),  # Clocks go forward before it.
    ],
)
def test_todays_date_holds_when_the_clocks_change(rollover, cutoff, today):
    """Anki's clock cannot be set, so its cutoff is given: it is in the offset of the moment."""
    sched = SimpleNamespace(day_cutoff=datetime.fromisoformat(cutoff).timestamp())
    col = SimpleNamespace(sched=sched, get_config=lambda *_: rollover)
    assert in_zone("Europe/Berlin", anki_date, col) == today
