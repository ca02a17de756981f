import json
import shutil
import time
from contextlib import closing
from datetime import datetime

import pytest
from anki.collection import Collection

from karl.history.anki_file import load_history
from karl.retrieval.embeddings import Embeddings
from karl.service.profiles.folders import file_cache
from karl_shared.anki_data.records import DAY_SECONDS
from karl_shared.encoders import DEFAULT_ENCODER
from karl_shared.settings import POLICY_NAMES

MOMENT = time.time() // 1 + 60
AT = datetime.fromtimestamp(MOMENT).isoformat()


@pytest.fixture
def queue(run, sample_file):
    def queue(*arguments, file=sample_file):
        result = run("queue", file, "--json", "--at", AT, *arguments)
        assert result.exit == 0
        return json.loads(result.out)

    return queue


@pytest.fixture
def copy(sample_file, tmp_path):
    return shutil.copy(sample_file, tmp_path)


@pytest.mark.parametrize("policy", POLICY_NAMES)
def test_json_lists_due_and_new_cards_best_first(queue, sample_file, policy):
    before = sample_file.read_bytes()
    cards = queue("--policy", policy)
    assert list(cards[0]) == ["card_id", "kind", "recall", "score", "front"]
    assert {card["kind"] for card in cards} == {"due", "new"}
    assert all(0 < card["recall"] < 1 and card["front"] for card in cards)
    due = [card["score"] for card in cards if card["kind"] == "due"]
    assert due[:9] == sorted(due, reverse=True)[:9]
    assert sample_file.read_bytes() == before


def test_policy_settings_and_limit_take_effect(queue):
    cards = queue("--policy", "threshold", "--threshold", 0.4, "--limit", 5)
    assert [card["score"] for card in cards] == [-abs(card["recall"] - 0.4) for card in cards]
    assert len(cards) == 5
    assert queue("--delta-days", 1) != queue()


def test_the_table_says_how_many_more(run, queue, sample_file):
    result = run("queue", sample_file, "--at", AT)
    lines = result.out.splitlines()
    assert len(lines) == 32
    assert f"{len(queue()) - 30} more" in lines[-1]
    assert "Reading cards" in result.err


def test_reviews_from_that_time_on_do_not_count(queue, copy):
    before = queue()

    def log_failure(at):
        with closing(Collection(copy)) as col:
            row = (int(at * 1000), before[0]["card_id"])
            col.db.execute("insert into revlog values (?, ?, -1, 1, 1, 1, 2500, 9000, 1)", *row)

    log_failure(MOMENT)
    assert queue(file=copy) == before
    log_failure(MOMENT - DAY_SECONDS)
    assert queue(file=copy) != before


def test_one_deck_and_its_text_stays_text(run, queue, copy):
    with closing(Collection(copy)) as col:
        note = col.new_note(col.models.by_name("Basic"))
        note.fields = ["[red]x[/blue] :smile: \x9b2J&#27;[2J", "back"]
        col.add_note(note, col.decks.id("Odd [b]"))
    assert len(queue("--deck", "odd [B]", file=copy)) == 1
    table = run("queue", copy, "--deck", "Odd [b]").out
    assert "[red]x[/blue] :smile:" in table
    assert all(line.isprintable() for line in table.split("\n"))


def test_an_empty_collection_has_an_empty_queue(run, queue, tmp_path):
    Collection(str(tmp_path / "empty.anki2")).close()
    assert queue(file=tmp_path / "empty.anki2") == []
    assert run("queue", tmp_path / "empty.anki2").out == "No cards are due or new.\n"


def test_the_full_tier_is_used_once_it_is_cached(queue, sample_file, shared_home):
    quick = queue()
    with closing(Embeddings(DEFAULT_ENCODER, file_cache(shared_home))) as cache:
        cache.vectors(load_history(sample_file).cards.texts, "full")
    assert queue() != quick


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--deck", "Sampel"], 'closest: "Sample"'),
        (["--at", "tomorrow"], "--at"),
        (["--delta-days", "nan"], "--delta-days"),
        (["--threshold", "90"], "--threshold"),
        (["--device", "abacus"], "abacus"),
        (["--weights", __file__], "weights"),
    ],
)
def test_a_bad_option_is_named(run, sample_file, arguments, cause):
    result = run("queue", sample_file, *arguments)
    assert cause in result.exit
    assert result.out == ""
