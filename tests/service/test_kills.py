"""SIGKILL at seeded moments. KARL_KILLS sets how many."""

import os
import random
import threading
import time
from collections import Counter
from contextlib import closing, suppress

import requests

from karl.history.store import Store
from karl.models.karl import load_weights
from karl_shared.anki_data.records import AGAIN, DAY_SECONDS, GOOD
from karl_shared.api.messages import Outcome, RankRequest
from tests.forked_server import ForkedServer
from tests.live_server import wait_for
from tests.study_records import CREATED, card, changes, review

KILLS = int(os.environ.get("KARL_KILLS", 6))
CARD_IDS = list(range(1, 201))
DAYS = 10
LATER = CREATED + (DAYS + 2) * DAY_SECONDS


class Client:
    """Every change that is acknowledged also goes to a store that nothing kills."""

    def __init__(self, profile, reference):
        self.profile, self.reference = profile, reference
        self.rng, self.sent, self.unanswered = random.Random(0), 0, None
        self.misses = 0  # Kills in a row that came too late.

    def send(self, *, cards=(), reviews=0, more=False):
        """Edits cards, replaces the revlog with one of this length, and adds an outcome."""
        self.sent += 1
        edited = [card(n, f"{n} {self.rng.random()} " * 4, stamp=self.sent) for n in cards]
        rows = [
            review(
                self.rng.choice(CARD_IDS),
                CREATED + DAYS * DAY_SECONDS * n // reviews,
                self.rng.choice([AGAIN, GOOD]),
            )
            for n in range(reviews)
        ]
        outcome = Outcome(self.sent, 1, GOOD, "gain", 0.5, 0.1)
        self.unanswered = changes(edited, rows, outcomes=[outcome], more=more)
        self.profile.send(self.unanswered)
        self.reference.apply(self.unanswered)
        self.unanswered = None

    def check(self):
        """An unanswered change is there whole or not at all."""
        inventory = self.profile.inventory()
        if self.unanswered and inventory != self.reference.inventory():
            self.reference.apply(self.unanswered)
        assert inventory == self.reference.inventory()
        with closing(Store(self.profile.folder / "store.sqlite")) as store:
            assert store.outcomes() == self.reference.outcomes()
        assert not list(self.profile.folder.glob("damaged-*"))
        if (weights := self.profile.folder / "weights.safetensors").exists():
            load_weights(weights)


def kill_in_a_write(client, rng):
    killer = threading.Timer(rng.uniform(0.02, 0.4), client.profile.server.kill)
    killer.start()
    with suppress(requests.RequestException):
        while True:
            client.send(cards=CARD_IDS, reviews=client.reference.review_counts()[0], more=True)
    killer.join()


def kill_in_indexing(client, rng):
    client.send(cards=CARD_IDS)
    return kill_while(client, rng, ("Updating the model", "Reading cards"), 0.15)


def kill_in_fine_tuning(client, rng):
    with closing(Store(client.profile.folder / "store.sqlite")) as store:
        _, trained_on = store.review_counts()
    client.send(reviews=800 if trained_on <= 500 else 500)
    return kill_while(client, rng, ("Learning from",), 0.6)


def kill_while(client, rng, details, within):
    """Returns False, with no kill, if the work ends before its moment. The next comes sooner."""

    def detail():
        return client.profile.status().detail

    if wait_for(lambda: not (now := detail()) or (now.startswith(details) and now), details):
        time.sleep(rng.uniform(0, within) * 0.6**client.misses)
    if not detail().startswith(details):
        client.misses += 1
        return False
    client.misses = 0
    client.profile.server.kill()
    return True


def test_kills_lose_nothing_and_the_server_recovers(karl_home, tiny_encoder, tmp_path):
    rng, landed = random.Random(7), Counter()
    with (
        ForkedServer(karl_home, tiny_encoder) as server,
        closing(Store(tmp_path / "reference.sqlite")) as reference,
    ):
        client = Client(server.profile(), reference)
        client.send(cards=CARD_IDS, reviews=500)
        client.profile.wait_until_ready()
        for number in range(KILLS):
            kill = (kill_in_fine_tuning, kill_in_a_write, kill_in_indexing)[number % 3]
            while kill(client, rng) is False:
                landed["too late, and tried again"] += 1
                assert landed["too late, and tried again"] < 20 + 2 * KILLS
            landed[kill.__name__] += 1
            server.start()
            client.check()
            client.profile.wait_until_ready()
            ranking = client.profile.rank(RankRequest(LATER, CARD_IDS)).now
            assert sorted(ranking.card_ids) == CARD_IDS
            print(dict(landed), flush=True)
        client.profile.wait_until_idle()
        assert (client.profile.folder / "weights.safetensors").exists()
    assert "Traceback" not in server.log.read_text()
