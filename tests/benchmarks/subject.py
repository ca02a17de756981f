"""One collection under measurement, and the lines that measuring it yields."""

import os
import shutil
import time
from contextlib import closing
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from anki.collection import Collection

from karl.demo.profile import create_profile
from karl.history.anki_file import load_history
from tests.benchmarks.generated import generate

REAL = {"small": "a41.apkg", "large": "a03.colpkg"}
GENERATED = {"5k": 5000, "10k": 10_000, "30k": 30_000, "100k": 100_000}
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "anki-karl-benchmarks"


class Line(NamedTuple):
    what: str
    figure: str
    peer: str = ""


def timed(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


class Subject:
    def __init__(self, size, data, scratch):
        self.size, self.scratch = size, scratch / size
        self.scratch.mkdir()
        self.file = data / "collections" / REAL[size] if size in REAL else _cached(size, data)

    @cached_property
    def history(self):
        return load_history(self.file)

    def new_profile(self, name):
        """An Anki base folder with a copy, its collection file, and the largest deck, selected."""
        base = self.scratch / name
        path = create_profile(base, self.file)
        with closing(Collection(str(path))) as col:
            col.set_config("rollover", (time.localtime().tm_hour + 12) % 24)
            for preset in col.decks.all_config():
                preset["autoplay"] = False  # Anki would warn that it has no player.
                preset["rev"]["perDay"] = 200
                col.decks.update_config(preset)
            tops = col.sched.deck_due_tree().children
            deck = max(tops, key=lambda top: top.total_including_children).deck_id
            col.decks.select(deck)
        return base, path, deck


def _cached(size, data):
    """Made anew each day, so that the same share is due."""
    folder = CACHE / size
    path = folder / f"{date.today()}.anki2"
    if not path.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        generate(folder / "draft.anki2", GENERATED[size], data)
        (folder / "draft.anki2").rename(path)
    return path
