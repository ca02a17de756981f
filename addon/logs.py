"""The add-on's log, which Anki keeps in its own logs folder."""

import logging
import traceback

_NAME = f"addon.{__name__}"  # Anki gives such a name a file.


def log_fault(what: str, error: BaseException) -> None:
    """Logs an error's type and frames, but not its message, which might quote a card or token."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    kind = f"{type(error).__name__} {getattr(error, 'strerror', None) or ''}"
    # On a full disk, logging would complain to stderr, and Anki shows that in an error dialog.
    complains, logging.raiseExceptions = logging.raiseExceptions, False
    try:
        logging.getLogger(_NAME).error("%s\nTraceback:\n%s%s", what, frames, kind)
    except OSError:  # The file could not be made.
        pass
    finally:
        logging.raiseExceptions = complains
