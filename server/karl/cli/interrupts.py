"""Ending a command tidily when it is terminated or its terminal closes, as after Ctrl-C."""

import atexit
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

from karl_shared.atomic import remove_abandoned_scratch

_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Within the block, those signals raise `SystemExit`, so that temporary files are removed."""
    atexit.register(remove_abandoned_scratch)  # By then, parallel workers have been killed.
    with ExitStack() as stack:
        for number in _ENDINGS:
            if signal.getsignal(number) is signal.SIG_DFL:  # nohup has SIGHUP ignored.
                stack.callback(_restore, number)
                signal.signal(number, _exit)
        yield


def _exit(number: int, frame: FrameType | None) -> None:
    if number != signal.SIGTERM:  # A closing terminal signals twice, which would stop the tidying.
        signal.signal(number, signal.SIG_IGN)
    raise SystemExit(128 + number)


def _restore(number: int) -> None:
    if signal.getsignal(number) is _exit:
        signal.signal(number, signal.SIG_DFL)
