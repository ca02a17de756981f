"""Ends a command that the add-on started when Anki ends, however that happens."""

import os
import signal
import threading
import time
from typing import Annotated

import typer

Managed = Annotated[
    bool, typer.Option("--managed", hidden=True, help="Exit when standard input closes.")
]

_CLEANUP_SECONDS = 5


def exit_when_input_closes() -> None:
    """The system closes the parent's end of the pipe even after a crash."""
    # On Windows, a pending read of standard input itself would block the loading of libraries.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        while os.read(pipe, 1024):
            pass
        signal.raise_signal(signal.SIGTERM)
        time.sleep(_CLEANUP_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
