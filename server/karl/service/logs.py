"""The server's log. An error's own words may quote a card, so tracebacks go without them."""

import logging
import threading
import traceback
from typing import Any

_ERRORS_WITHOUT_CARD_TEXT = (ImportError, MemoryError, OSError)


class _WithoutMessages(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        error, parts, seen = ei[1], [], set()
        while error is not None and id(error) not in seen:
            seen.add(id(error))
            frames = "".join(traceback.format_tb(error.__traceback__))
            words = f": {error}" if isinstance(error, _ERRORS_WITHOUT_CARD_TEXT) else ""
            name = type(error).__name__
            parts.append(f"Traceback (most recent call last):\n{frames}{name}{words}")
            error = error.__cause__ or error.__context__
        return "\nwhich led to\n".join(reversed(parts))


def start_logging() -> None:
    """Sends this process's log to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_WithoutMessages("%(asctime)s %(message)s"))
    logging.basicConfig(handlers=[handler], force=True)
    log = logging.getLogger("karl")
    log.setLevel(logging.INFO)
    threading.excepthook = lambda ended: log.error("A thread failed", exc_info=ended.exc_value)
