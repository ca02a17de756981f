"""The same work on many items: on every core of this machine, or on a Dask cluster."""

import hashlib
import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config

from karl.models.family import Setup
from karl.research import require
from karl_shared.atomic import replace_file
from karl_shared.errors import KarlError
from karl_shared.home import karl_home

Item = TypeVar("Item")
Result = TypeVar("Result")

_ITEMS_A_WORKER = 6  # Each worker gets this many a round. Two rounds are in memory at a time.
_START_UP_SECONDS = 20  # Less work than this ends sooner without workers, which import torch.
_CONNECT_SECONDS = 10

_on_cluster = ContextVar("on_cluster", default=False)
# Models seed torch's one generator, so the threads of a Dask worker must take turns.
_TORCH_LOCK = threading.RLock()


def spread(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    seconds: Callable[[Item], float] = lambda item: math.inf,
) -> Iterator[Result]:
    """Maps in parallel and in order. `seconds` guesses an item's work, so small jobs stay here.

    The function, the items and the results are pickled, and a worker may have another disk.
    """
    rest = iter(items)
    if _on_cluster.get():
        yield from _in_rounds(function, rest, Parallel(-1, return_as="generator", batch_size=1))
        return
    first, work = [], 0.0
    for item in rest:
        first.append(item)
        work += seconds(item)
        if len(first) > 1 and work > _START_UP_SECONDS:
            break
    else:
        yield from map(function, first)
        return
    # Without max_nbytes, large arrays would arrive read-only, and numba would compile again.
    with parallel_config("loky", inner_max_num_threads=1):
        workers = Parallel(-1, return_as="generator", batch_size=1, max_nbytes=None)
    yield from _in_rounds(function, chain(first, rest), workers)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Within the block, `spread` uses the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    require("distributed", "--cluster")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise KarlError(f"found no Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
        except TimeoutError:
            raise KarlError(f"the Dask cluster at {address} has no workers") from None
        token = _on_cluster.set(True)
        try:
            with parallel_config("dask", client=client):
                yield
        finally:
            _on_cluster.reset(token)


def _in_rounds(
    function: Callable[[Item], Result], items: Iterator[Item], workers: Parallel
) -> Iterator[Result]:
    """Bounds the work in flight. joblib would let results pile up, and draw items on a thread."""
    size = _ITEMS_A_WORKER * effective_n_jobs(-1)
    waiting = list(islice(items, size))
    while waiting:
        results = workers([delayed(_run_locked)(function, item) for item in waiting])
        waiting = list(islice(items, size))
        yield from results


def _run_locked(function: Callable[[Item], Result], item: Item) -> Result:
    with _TORCH_LOCK:
        if torch := sys.modules.get("torch"):  # A cluster's worker may have been started with more.
            torch.set_num_threads(1)
        return function(item)


@dataclass(frozen=True)
class WorkerSetup:
    """A `Setup` on its way to a worker, which on a cluster has a disk of its own."""

    original: Setup
    on_cluster: bool = False
    weights: bytes | None = None

    @classmethod
    def of(cls, setup: Setup) -> "WorkerSetup":
        """Call this within the `cluster` block, where it also reads the weights to send along."""
        if not _on_cluster.get():
            return cls(setup)
        return cls(setup, True, setup.weights.read_bytes() if setup.weights else None)

    def setup(self) -> Setup:
        """A cluster's worker keeps its embeddings, and the weights, under its own KARL_HOME."""
        if not self.on_cluster:
            return self.original
        folder, weights = karl_home() / "cache", None
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.weights is not None:
            weights = folder / f"{hashlib.sha256(self.weights).hexdigest()[:16]}.safetensors"
            replace_file(weights, self.weights)
        return replace(self.original, cache=folder / self.original.cache.name, weights=weights)
