"""A file's days are Anki's, whatever the zone of the machine that reads it."""

import time
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from anki.collection import Collection

from karl.history.anki_file import load_history, open_copy, read_history
from tests.collection_builder import add_notes
from tests.time_zone import in_zone

HOUR, DAY = 3600, 86_400
MIDNIGHT = int(datetime(2024, 1, 1, tzinfo=UTC).timestamp())
TOKYO_HOURS = [0.5, 4.5, 11.5]  # In UTC: 9:30, 13:30 and 20:30 there.


def studied(path, config, *, created_hour=18, hours=TOKYO_HOURS, days=20):
    """One card, reviewed at these hours each day. Of the day's settings, only `config` is there."""
    with closing(Collection(str(path))) as col:
        [card] = add_notes(col, 1, 1)
        col.crt = MIDNIGHT - 10 * DAY + int(created_hour * HOUR)
        times = [MIDNIGHT + day * DAY + hour * HOUR for day in range(days) for hour in hours]
        rows = [(int(at * 1000), card) for at in times]
        col.db.executemany("insert into revlog values (?, ?, 0, 3, 1, 1, 2500, 4000, 1)", rows)
        for key in ("rollover", "localOffset", "creationOffset"):
            col.remove_config(key)
        for key, value in config.items():
            col.set_config(key, value)
    return path


def read_copy(path):
    with open_copy(path) as col:
        return col.sched.day_cutoff - col.sched.today * DAY, read_history(col)


@pytest.mark.parametrize(
    ("config", "hour"),
    [
        ({"rollover": 11, "localOffset": -540, "creationOffset": 300}, 2),  # Even amid study.
        ({"rollover": 0, "localOffset": -330}, 18.5),
        ({"creationOffset": -540}, 19),
        ({"rollover": 6, "creationOffset": -540}, 21),
        ({"creationOffset": -120}, 18),  # The learner has moved, as 4:00 there is amid study.
        ({"rollover": 2}, 18),
        ({"rollover": "4", "localOffset": 10**6}, 18),
        ({}, 18),
    ],
    ids=str,
)
def test_the_day_turns_where_the_file_says_or_else_at_night(tmp_path, config, hour):
    path = studied(tmp_path / "a.anki2", config, created_hour=8)
    first_cutoff, history = in_zone("Pacific/Auckland", read_copy, path)
    assert first_cutoff % DAY == history.day_origin % DAY == hour * HOUR
    assert in_zone("America/Los_Angeles", read_copy, path)[0] == first_cutoff


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/St_Johns", "Pacific/Kiritimati"])
def test_a_copy_is_on_the_day_that_the_learners_anki_is_on(tmp_path, zone):
    def ask_anki():
        with closing(Collection(str(path))) as col:
            return col.sched.today, col.sched.day_cutoff

    path = studied(tmp_path / "a.anki2", {"rollover": 13, "creationOffset": 420})
    today, cutoff = in_zone(zone, ask_anki)
    first_cutoff, history = in_zone("America/Los_Angeles", read_copy, path)
    assert first_cutoff == cutoff - today * DAY
    days_ago = (cutoff - history.reviews.time) // DAY  # As Anki's FSRS counts them.
    assert np.diff(history.days).tolist() == (-np.diff(days_ago)).tolist()


@pytest.mark.parametrize(("created_hour", "hour"), [(20.5, 20.5), (15, 15), (13, 18), (1, 18)])
def test_with_no_zone_days_still_count_from_creation(tmp_path, created_hour, hour):
    with open_copy(studied(tmp_path / "a.anki2", {}, created_hour=created_hour)) as col:
        first_day = col.sched.day_cutoff - (col.sched.today + 1) * DAY
        assert first_day % DAY == hour * HOUR
        assert abs(first_day - col.crt) < DAY / 2
        assert col.sched.day_cutoff - DAY <= time.time() < col.sched.day_cutoff


def test_a_few_late_sittings_do_not_overrule_the_zone(tmp_path):
    path = studied(tmp_path / "a.anki2", {"creationOffset": 0}, hours=[3.5, 4.5], days=2)
    assert np.diff(load_history(path).days).tolist() == [1, 0, 1]


@pytest.mark.parametrize("name", ["a28.apkg", "a29.apkg", "a30.apkg", "a38.anki2"])
def test_real_learners_days_do_not_turn_while_they_study(karl_data, name):
    history = load_history(karl_data / "collections" / name)
    hours = (history.reviews.time - history.day_origin) % DAY / HOUR
    assert np.mean((hours < 1) | (hours > 23)) < 0.05  # An even spread would give 1/12.
