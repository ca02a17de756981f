import shutil
from contextlib import closing

import pytest
from anki.collection import Collection

from karl.history.store import Store
from karl.service.profiles.folders import ProfileFolder
from tests.study_records import card, changes, past_reviews


def test_weights_from_a_file_change_its_queue(run, sample_file, tmp_path):
    file, weights = shutil.copy(sample_file, tmp_path), tmp_path / "mine.safetensors"
    with closing(Collection(file)) as col:  # Unlike most, this learner keeps what took them long.
        cards, slow = col.db.list("select id from cards where type = 2"), {}
        for row in past_reviews(1500, pass_rate=0.5):
            ease, slow[row.card_id] = 3 if slow.get(row.card_id) else 1, row.ease > 1
            values = (row.id, cards[row.card_id], ease, 20_000 if slow[row.card_id] else 2000)
            col.db.execute("insert into revlog values (?, ?, -1, ?, 1, 1, 2500, ?, 1)", *values)
        col.db.execute("delete from revlog where id > ?", row.id)
    result = run("train", file, "--out", weights)
    assert "held out" in result.out
    assert "Wrote the new weights" in result.out
    queue = ("queue", file, "--json", "--at", "2040-01-01")
    assert run(*queue, "--weights", weights).out not in ("", run(*queue).out)


def test_out_never_overwrites_a_collection(run, sample_file):
    before = sample_file.read_bytes()
    assert "overwrite" in run("train", sample_file, "--out", sample_file).exit
    assert sample_file.read_bytes() == before


@pytest.mark.parametrize("arguments", [["a.apkg"], ["--out", "weights"]])
def test_file_and_out_go_together(run, arguments):
    assert "go together" in run("train", *arguments).exit


def test_stored_profiles_are_each_tried(run, shared_home):
    assert "no profile yet" in run("train").exit
    damaged, sparse = (ProfileFolder(shared_home, digit * 32) for digit in "ab")
    damaged.create()
    damaged.store.write_text("This is not a database. " * 100)
    sparse.create()
    with closing(Store(sparse.store)) as store:
        store.apply(changes([card(1, "")], past_reviews(10)))

    result = run("train")
    assert "damaged" in result.exit
    assert result.out.startswith(f"{sparse.id}: Too few reviews")
    assert not sparse.weights.exists()
    assert sparse.id in run("train", "--profile", "User 1").exit
