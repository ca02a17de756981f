"""`python -m karl.demo [ADDON]`: study the sample deck in Anki, or without ADDON, rank it."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from karl.demo.sample_deck import DECK_NAME, create_sample_collection
from karl_shared.atomic import scratch_folder
from karl_shared.home import SERVER_FILE

_KARL = [sys.executable, "-m", "karl"]
_SECONDS_TO_STOP = 15


def main(addon: Path | None) -> int:
    with scratch_folder() as folder:
        os.environ["KARL_HOME"] = str(folder / "karl")
        collection = folder / "sample.anki2"
        create_sample_collection(collection, time.time())
        if addon:
            return _study(folder, collection, addon)
        with _running([*_KARL, "queue", str(collection)]) as queue:
            return queue.wait()


def _study(folder: Path, collection: Path, addon: Path) -> int:
    # This loads Qt, which a machine with no display may be unable to.
    from karl.demo.profile import anki_command, anki_environment, create_profile, install_addon

    base, log = folder / "anki", folder / "anki.log"
    with _running([*_KARL, "serve"]) as server, log.open("wb") as output:
        create_profile(base, collection)
        install_addon(base, addon)
        while not (folder / "karl" / SERVER_FILE).exists():
            if server.poll() is not None:
                return server.returncode or 1
            time.sleep(0.1)
        print(f"Starting Anki. Study the {DECK_NAME} deck, whose past reviews are simulated.")
        print("Closing Anki ends the demo and deletes its files.", flush=True)
        with _running(
            anki_command(base), env=anki_environment(base), stdout=output, stderr=output
        ) as anki:
            if status := anki.wait():
                print(log.read_text(errors="replace"), file=sys.stderr)
            return status


@contextmanager
def _running(command: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(_SECONDS_TO_STOP)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            process.kill()
            process.wait()


if __name__ == "__main__":
    for ending in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[ending], signal.default_int_handler)
    try:
        sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else None))
    except KeyboardInterrupt:
        sys.exit(130)
