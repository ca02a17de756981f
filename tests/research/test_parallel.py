import itertools
import os
import socket
import sys

import pytest
from joblib import cpu_count

from karl.research.parallel import cluster, spread
from karl_shared.errors import KarlError


def test_endless_items_come_back_in_order_with_few_drawn():
    drawn = itertools.count()
    results = spread(lambda n: (n, os.getpid(), os.environ["OMP_NUM_THREADS"]), drawn)
    numbers, processes, threads = zip(*itertools.islice(results, 40), strict=True)
    assert numbers == tuple(range(40))
    assert next(drawn) <= 40 + 12 * cpu_count()
    assert set(threads) == {"1"}
    assert os.getpid() not in processes


def test_one_item_or_little_work_starts_no_worker():
    assert list(spread(lambda _: os.getpid(), [])) == []
    assert list(spread(lambda _: os.getpid(), [1])) == [os.getpid()]
    assert set(spread(lambda _: os.getpid(), range(50), lambda _: 0.01)) == {os.getpid()}


def test_a_workers_error_keeps_its_kind():
    def refuse(item):
        raise KarlError(f"not {item}")

    with pytest.raises(KarlError, match="not a"):
        list(spread(refuse, "aa"))


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("karl.research.parallel._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(KarlError, match="no Dask scheduler"), cluster(address):
            pass


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(KarlError, match=r"\[cluster\]"), cluster("unused"):
        pass
