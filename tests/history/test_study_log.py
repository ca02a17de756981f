import io

import numpy as np
import pandas as pd
import pytest

from karl.history.study_log import read_study_log
from karl.research.sources import Learners
from karl_shared.errors import KarlError

CLEAN = """user_id,card_id,reviewed_at,rating,duration_ms,note_id,deck,front,back
7,2,2024-03-01T10:00:00Z,,900,1,Words,NA,café
7,2,2024-03-01T10:01:00Z,1,4000,1,Words,NA,café
7,1,2024-03-25T10:02:00Z,3,,1,Words,=1+1,two
8,1,2024-03-02T09:00:00Z,4,1500,1,Words,=1+1,two
"""
HEADER, *ROWS = CLEAN.splitlines()


def read(path):
    return {
        user: (
            history.cards.ids[history.reviews.card].tolist(),
            history.reviews.time.tolist(),
            history.reviews.rating.tolist(),
            np.nan_to_num(history.reviews.seconds, nan=-1).tolist(),
            history.reviews.learning.tolist(),
            history.cards.fronts,
            history.cards.backs,
        )
        for user, history in read_study_log(path)
    }


def saved(tmp_path, text, encoding="utf-8"):
    (tmp_path / "log.csv").write_bytes(text.encode(encoding))
    return tmp_path / "log.csv"


def test_a_card_shown_before_its_first_test_is_not_unseen(tmp_path):
    times = [1709287260.0, 1711360920.0]
    expected = [2, 1], times, [1, 3], [4, -1], [False, True], ["=1+1", "NA"], ["two", "café"]
    assert read(saved(tmp_path, CLEAN))["7"] == expected


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n".join([HEADER.title().replace("_", " "), *ROWS]),
        "My study log,,,\n\n" + CLEAN.replace("\n", "\n,,,,,,,,\n\n"),
        "\n".join([HEADER, *ROWS[::-1]]),
        CLEAN.replace("T10", " 12").replace("T09", " 11").replace("Z", "+02:00"),
        CLEAN.replace("2024-03-01T", "1.3.2024 ")
        .replace("2024-03-25T", "25.3.2024 ")
        .replace("2024-03-02T", "2.3.2024 ")
        .replace("Z", ""),
        CLEAN.replace("2024-03-25T10:02:00Z", "3/25/2024 10:02 AM"),
        CLEAN.replace("2024-03-25T10:02:00Z", "Mon Mar 25 2024 12:02:00 GMT+0200"),
        CLEAN.replace("2024-03-25T10:02:00Z", "25 march 2024 10:02"),
        CLEAN.replace("2024-03-", "2024/03/").replace("T", " ").replace("Z", ""),
        "sep=;\n" + CLEAN.replace(",", ";").replace("\n", "\r"),
        CLEAN.replace(",3,", ",3.0,").replace("7,2,", "7.0,2.0,"),
    ],
)
def test_a_log_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    assert read(saved(tmp_path, text)) == read(saved(tmp_path, CLEAN))


def test_parquet_reads_like_csv(tmp_path):
    options = {"keep_default_na": False, "na_values": [""], "parse_dates": ["reviewed_at"]}
    pd.read_csv(io.StringIO(CLEAN), **options).to_parquet(tmp_path / "log.parquet")
    assert read(tmp_path / "log.parquet") == read(saved(tmp_path, CLEAN))


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_an_overlong_card_is_cut(tmp_path, name):
    long = saved(tmp_path, CLEAN.replace("two", "long " * 100_000))
    pd.read_csv(long, keep_default_na=False).to_parquet(tmp_path / "log.parquet")
    assert read(tmp_path / name)["7"][-1] == [" ".join(["long"] * 400), "café"]


def test_the_columns_of_the_kar3l_data_set(tmp_path):
    columns = {
        "user_id": ["a", "a"],
        "card_id": ["x", "x"],
        "card_text": ["Who?", "Who?"],
        "deck_name": ["History", "History"],
        "utc_datetime": ["1970-01-01 00:00:01.5+00:00", "1970-01-01 00:01:00+00:00"],
        "response": [False, True],
        "elapsed_milliseconds": [2500, 0],
        "acc_user": [0.0, 0.5],
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "log.parquet")
    expected = [0, 0], [1.5, 60], [1, 3], [2.5, -1], [True, False], ["Who?"], [""]
    assert read(tmp_path / "log.parquet") == {"a": expected}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header row"),
        (HEADER, "no reviews"),
        (CLEAN.replace("rating", "mark"), "column rating is missing"),
        (CLEAN.replace("deck", "Rating"), "two columns are named rating"),
        (CLEAN.replace(",3,", ",5,"), "row 4: rating '5' is not 1, 2, 3, 4"),
        (CLEAN.replace("4000", '"4,000"'), "row 3: duration_ms '4,000' is not a plain number"),
        (CLEAN.replace("4000", "4.000"), "row 3.*thousands point"),
        (CLEAN.replace("8,1,", ",1,"), "row 5: user_id is empty"),
        (CLEAN.replace("2024-03-02T09:00:00Z", "02/03/2024 09:00"), "row 5.*day or month first"),
        (CLEAN.replace("2024-03-02T09:00:00Z", "45353.375"), "row 5.*a number, not a date"),
        (CLEAN.replace("2024-03-02T09:00:00Z", "today"), "row 5.*not a date"),
        (CLEAN.replace("2024-03-02T09:00:00Z", "09:00"), "row 5.*not a date"),
        (CLEAN.replace("two", "one,two"), "row 4 has 10 fields"),
    ],
)
def test_a_bad_log_names_its_cause(tmp_path, text, cause):
    with pytest.raises(KarlError, match=f"log.csv: .*{cause}"):
        read(saved(tmp_path, text))


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(KarlError, match="not UTF-8"):
        read(saved(tmp_path, CLEAN, "cp1252"))


@pytest.mark.parametrize(
    ("name", "learners", "graded"),
    [("mofacts-cloze", 478, 55_122), ("supermemo-no-text", 8, 70_296)],
)
def test_real_logs(karl_data, name, learners, graded):
    histories = dict(read_study_log(karl_data / "logs" / f"{name}.parquet")).values()
    assert (len(histories), sum(len(each.reviews) for each in histories)) == (learners, graded)


def test_hints_and_feedback_times(tmp_path):
    path, header = tmp_path / "log.csv", "user_id,card_id,reviewed_at,rating,Hint,feedback_ms\n"
    path.write_text(header + "1,1,2024-03-01,,,9\n1,1,2024-03-02,3,2,1500\n1,1,2024-03-03,1,,\n")
    [(_, history)] = read_study_log(path)
    assert history.reviews.hint.tolist() == [2, 0]
    assert history.feedback_seconds.tolist() == [1.5, 0]
    path.write_text(header + "1,1,2024-03-02,3,0.5,\n")
    with pytest.raises(KarlError, match=r"row 2: hint '0\.5' is not 0, 1, 2"):
        list(read_study_log(path))


def test_a_logs_day_turns_in_each_learners_night(tmp_path):
    hours = {"Sydney": ["01T22", "02T09", "02T22"], "Lima": ["01T14", "02T01", "02T14"]}
    rows = [f"{user},1,2024-03-{hour}:30Z,3" for user in hours for hour in hours[user]]
    path = saved(tmp_path, "\n".join(["user_id,card_id,reviewed_at,rating", *rows]))
    assert [np.diff(history.days).tolist() for _, history in read_study_log(path)] == [[0, 1]] * 2


def test_ids_that_differ_only_in_unicode_normalisation_are_one(tmp_path):
    rows = ["Zo\u00eb,\u00e9,2024-03-01,3", "Zoe\u0308,e\u0301,2024-03-02,1"]
    path = saved(tmp_path, "\n".join(["user_id,card_id,reviewed_at,rating", *rows]))
    [(user, history)] = read_study_log(path)
    assert (user, len(history.cards), len(history.reviews)) == ("Zo\u00eb", 1, 2)


def test_ids_that_differ_only_in_case_are_two_learners_and_are_named(tmp_path, capsys):
    path = saved(tmp_path, CLEAN.replace("\n7,", "\nAna,").replace("\n8,", "\nana,"))
    assert [learner.name for learner in Learners([path])] == ["log.csv:Ana", "log.csv:ana"]
    assert "'Ana' and 'ana' differ only in letter case" in capsys.readouterr().err


FSRS = """card_id,review_time,review_rating,review_state,review_duration
5,1700000000500,1,0,4000
6,1700000060000,3,2,0
5,1700086400000,3,1,2500
5,1700172800000,0,4,0
5,1700259200000,4,0,1000
"""


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
def test_the_revlog_of_the_fsrs_tools(tmp_path, name):
    pd.read_csv(saved(tmp_path, FSRS)).to_parquet(tmp_path / "log.parquet")
    times = [1700000000.5, 1700000060, 1700086400, 1700259200]
    reviews = [5, 6, 5, 5], times, [1, 3, 3, 4], [4, -1, 2.5, 1], [True, False, False, True]
    assert read(tmp_path / name)[""][:5] == reviews
    [learner] = Learners([tmp_path / name])
    assert learner.name == name
    assert learner.history.reviews.after_reset.tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    "text",
    [
        "card_id,review_time,review_rating\n5,1700000000000,3",
        "card_id,review_time,review_rating,review_state\n5,1700000000000,3,1",
        "card_id,review_time,review_rating\n5,2023-11-14T22:13:20Z,3",
    ],
)
def test_other_forms_of_an_fsrs_revlog(tmp_path, text):
    assert read(saved(tmp_path, text))[""][:5] == ([5], [1700000000], [3], [-1], [True])


def test_in_another_log_review_time_is_just_an_extra_column(tmp_path):
    text = "\n".join([f"{HEADER},review_time", *(f"{row},12" for row in ROWS)])
    assert read(saved(tmp_path, text)) == read(saved(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1700000060000", "1700000060", "row 3: review_time.*not a time in milliseconds"),
        ("1700000060000", "1.70000E+12", "row 3: review_time.*rounded by a spreadsheet"),
        (",3,2,", ",7,2,", "row 3: review_rating '7'"),
        ("review_rating", "grade", "column review_rating is missing"),
    ],
)
def test_a_bad_fsrs_revlog_names_its_cause(tmp_path, old, new, cause):
    with pytest.raises(KarlError, match=cause):
        read(saved(tmp_path, FSRS.replace(old, new)))
