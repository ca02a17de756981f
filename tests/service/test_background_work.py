"""Which jobs a real server runs, what it writes, and what its rankings do not wait for."""

import re
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import psutil
import pytest

from karl.models.karl.weights import NO_TEXT_WEIGHTS
from karl_shared.anki_data.records import AGAIN, DAY_SECONDS
from karl_shared.api.messages import Outcome, RankRequest, Status
from tests.forked_server import ForkedServer
from tests.live_server import wait_for
from tests.study_records import CREATED, NOW, card, changes, past_reviews, review

CARDS = [card(number, f"What is {number} squared?") for number in range(1, 201)]
FIRST_JOBS = ["rebuild", "embeddings", "rebuild"]


def log_jobs():
    from karl.service.jobs.scheduler import Scheduler

    def run(scheduler, job, cancelled, run=Scheduler._run):
        print(f"job {job.profile_id} {job.name}", file=sys.stderr, flush=True)
        run(scheduler, job, cancelled)
        wait_for(lambda: not scheduler._woken.is_set(), "the scheduler to look for more")
        print(f"ended {job.profile_id}", file=sys.stderr, flush=True)

    Scheduler._run = run


def never_poll():
    from karl.service.jobs import scheduler

    log_jobs()
    scheduler._POLL_SECONDS = 3600


def pause_briefly():
    from karl.service.profiles import profile

    log_jobs()
    profile._EDIT_PAUSE_SECONDS = 0.5


def save_neighbours_slowly():
    from karl.retrieval import persistent

    def save(path, *arrays, save=persistent.save_arrays):
        if (hold := path.with_name("hold")).exists():
            hold.rename(held := path.with_name("held"))
            wait_for(lambda: not held.exists(), "the test to let the write end")
        save(path, *arrays)

    persistent._WORTH_SAVING, persistent.save_arrays = 0, save


@pytest.fixture(scope="module")
def server(tmp_path_factory, tiny_encoder):
    with ForkedServer(tmp_path_factory.mktemp("jobs") / "home", tiny_encoder, never_poll) as server:
        yield server


def jobs_of(profile):
    """Those that have started since the profile first became idle."""
    jobs = re.findall(f"job {profile.id} (.+)", profile.server.log.read_text())
    assert jobs[:3] == FIRST_JOBS
    return jobs[3:]


def idle_profile(server):
    profile = server.profile()
    profile.send(changes(CARDS, past_reviews(100)))
    profile.wait_until_idle()
    return profile


def recalls(profile, card_ids):
    ranking = profile.rank(RankRequest(NOW, card_ids)).now
    return dict(zip(ranking.card_ids, ranking.recall, strict=True))


def files_but_the_store(profile):
    files = (path for path in profile.folder.iterdir() if not path.name.startswith("store"))
    return {path.name: path.stat().st_mtime_ns for path in files}


def test_a_few_edits_are_ranked_at_once_and_read_at_the_next_start(server):
    profile = idle_profile(server)
    before = files_but_the_store(profile)
    assert profile.send(changes([card(300, "Who wrote Faust?")])) == Status("ready")
    assert set(recalls(profile, [1, 300])) == {1, 300}
    assert (jobs_of(profile), files_but_the_store(profile)) == ([], before)

    profile.send(changes([replace(CARDS[0], front="Who wrote Hamlet?")], deleted_cards=[2]))
    assert set(recalls(profile, [1, 2, 300])) == {1, 300}
    profile.wait_until_idle()
    assert jobs_of(profile) == ["erase"]
    assert not (profile.folder / "vectors.npz").exists()

    server.stop()
    server.start()
    profile.wait_until_idle()
    assert jobs_of(profile) == ["erase", *FIRST_JOBS]


def test_edits_that_have_piled_up_are_read_together(server):
    profile = idle_profile(server)
    for number in range(11):  # The last is past a twentieth of the cards.
        assert jobs_of(profile) == []
        profile.send(changes([card(300 + number, f"Who wrote book {number}?")]))
    profile.wait_until_idle()
    assert jobs_of(profile) == FIRST_JOBS
    assert profile.send(changes([card(400, "Who wrote Faust?")])) == Status("ready")


def test_edits_are_read_once_they_have_paused(karl_home, tiny_encoder):
    with ForkedServer(karl_home, tiny_encoder, pause_briefly) as server:
        profile = idle_profile(server)
        profile.send(changes([card(300, "Who wrote Faust?")]))
        wait_for(lambda: "rebuild" in jobs_of(profile), "the rebuild, with no request made")
        profile.wait_until_idle()
        assert jobs_of(profile) == ["embeddings", "rebuild"]


def test_a_sync_of_older_reviews_runs_no_job_and_rewrites_no_file(server):
    profile = idle_profile(server)
    profile.send(changes(reviews=[review(1, NOW - 60)]))
    before, files = recalls(profile, [40]), files_but_the_store(profile)
    phone = [review(40 + n, NOW - 2 * DAY_SECONDS + 10 * n, AGAIN) for n in range(50)]
    profile.send(changes([replace(each, stamp=2) for each in CARDS[39:89]], phone, more=True))
    assert profile.send(changes()) == Status("ready")
    assert recalls(profile, [40]) != before
    assert (jobs_of(profile), files_but_the_store(profile)) == ([], files)


def test_asking_for_status_starts_no_job(server):
    profile = idle_profile(server)
    wait_for(lambda: server.log.read_text().count(f"ended {profile.id}") == 3, "the last job's end")
    (profile.folder / "weights.safetensors").write_bytes(NO_TEXT_WEIGHTS.read_bytes())
    assert {profile.status() for _ in range(20)} == {Status("ready", "Updating the model")}
    assert jobs_of(profile) == []


@pytest.mark.parametrize(
    ("of_another", "statement", "sent"),
    [
        (False, "begin immediate", changes(outcomes=[Outcome(CREATED, 1, 3, "gain")])),
        (False, "begin; select * from cards", changes(deleted_cards=[3])),
        (True, "begin exclusive", changes()),
    ],
    ids=["commit", "checkpoint", "opening"],
)
def test_a_ranking_does_not_wait_for_another_requests_disk_work(
    server, of_another, statement, sent
):
    profile = idle_profile(server)
    held_up = server.profile() if of_another else profile
    held_up.folder.mkdir(exist_ok=True)
    path = held_up.folder / "store.sqlite"
    with ThreadPoolExecutor(1) as pool, closing(sqlite3.connect(path)) as db:
        db.executescript(statement)
        sending = pool.submit(held_up.send, sent)
        opened = psutil.Process(server.process.pid).open_files
        wait_for(lambda: str(path) in {file.path for file in opened()}, "the store to open")
        time.sleep(0.2)  # For the request to reach the lock.
        assert set(recalls(profile, [1, 2])) == {1, 2}
        assert not sending.done()
    sending.result()


def test_a_request_does_not_wait_while_another_saves_neighbours(karl_home, tiny_encoder):
    with ForkedServer(karl_home, tiny_encoder, save_neighbours_slowly) as server:
        profile = idle_profile(server)
        wait_for((profile.folder / "neighbours.npz").exists, "the rebuild's own save")
        (profile.folder / "hold").touch()
        with ThreadPoolExecutor(1) as pool:
            saving = pool.submit(recalls, profile, [100, 101])
            wait_for((profile.folder / "held").exists, "the write to begin")
            assert set(recalls(profile, [1, 2])) == {1, 2}
            assert not saving.done()
            (profile.folder / "held").unlink()
        assert set(saving.result()) == {100, 101}
