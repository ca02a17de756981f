"""Ending along with the add-on, however Anki ends."""

import os
import signal
import threading
import time
from typing import Annotated

import typer

Managed = Annotated[
    bool, typer.Option("--managed", hidden=True, help="Exit when standard input closes.")
]

_SECONDS_TO_TIDY = 5


def exit_when_input_closes() -> None:
    """The system closes the parent's end of the pipe even after a crash."""
    # On Windows, a pending read of standard input itself would block the loading of libraries.
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        while os.read(lifeline, 1024):
            pass
        signal.raise_signal(signal.SIGTERM)
        time.sleep(_SECONDS_TO_TIDY)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
