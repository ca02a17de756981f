"""The worker, with real processes."""

import multiprocessing
import time
from contextlib import closing
from functools import partial

import pytest

from karl.service.jobs.background import Report
from karl.service.jobs.worker import Task, Worker
from tests.live_server import wait_for

STARTED = Report("working", "started")


def work(seconds, tell):
    tell("started")
    time.sleep(seconds)


@pytest.fixture
def worker():
    with closing(Worker()) as worker:
        yield worker


def submit(worker, seconds, wanted=True, **options):
    heard = []
    worker.submit(Task(partial(work, seconds), heard.append, lambda: wanted, **options))
    return heard


def test_no_process_runs_while_it_is_held(worker):
    others = set(multiprocessing.active_children())
    long = submit(worker, 600)
    wait_for(lambda: long, "the first task")
    dropped, waiting = submit(worker, 0, wanted=False), submit(worker, 0)
    with worker.held():
        wait_for(lambda: long == [STARTED, Report("stopped")], "the first task to stop")
        assert set(multiprocessing.active_children()) <= others
        assert waiting == []
    wait_for(lambda: waiting == [STARTED, Report("finished")], "the last task")
    assert dropped == []


def test_a_pressing_task_goes_first_and_is_not_stopped_by_the_next(worker):
    long = submit(worker, 600)
    wait_for(lambda: long, "the first task")
    first = submit(worker, 0.3, pressing=True)
    wait_for(lambda: first, "the pressing task")
    second = submit(worker, 0, pressing=True)
    wait_for(lambda: Report("finished") in second, "the second pressing task")
    assert (long[-1], first[-1]) == (Report("stopped"), Report("finished"))
