import pytest

from karl.service.jobs.background import Report
from karl.service.jobs.scheduler import JobScheduler
from karl.service.jobs.tasks import fetch_bert, learn, read_closely


class RecordingWorker(list):
    submit = list.append

    def stop(self):
        self.append("stop")


@pytest.fixture
def rota():
    worker, fetcher, time = RecordingWorker(), RecordingWorker(), [0]
    rota = JobScheduler(worker, fetcher, lambda: time[0])
    rota.worker, rota.fetcher, rota.time = worker, fetcher, time
    return rota


def start(rota, *due):
    assert rota.is_free
    rota.start(due, lambda chore: chore)
    assert not rota.is_free


def test_a_failing_chore_rests_and_then_takes_turns_with_the_other(rota):
    for _ in range(3):
        start(rota, read_closely, learn)
        rota.hear(Report("failed", "No space left"))
        assert (rota.news, rota.is_free) == ("No space left", False)
        rota.time[0] += 600
    assert rota.worker == [read_closely, learn, read_closely]


def test_a_chore_that_was_stopped_starts_again_at_once(rota):
    start(rota, read_closely, learn)
    rota.hear(Report("stopped"))
    start(rota, read_closely, learn)
    assert rota.worker == [read_closely] * 2


def test_a_download_has_its_own_worker_and_ends_with_the_choice_that_needed_it(rota):
    start(rota, fetch_bert, learn)
    rota.model_changed()
    assert (rota.worker, rota.fetcher) == ([], [fetch_bert, "stop"])


def test_another_choice_forgets_a_failed_download_and_stops_no_other_profiles(rota):
    start(rota, fetch_bert)
    rota.hear(Report("failed", "No network"))
    rota.model_changed()
    assert (rota.news, rota.is_free, rota.fetcher) == ("", True, [fetch_bert])
