"""Makes the add-on's handlers safe for Anki, and for other add-ons, to call from any thread."""

import threading
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from aqt import mw

from .. import notices
from ..logs import log_fault
from ..reviewing import private
from . import indicator

P = ParamSpec("P")
T = TypeVar("T")


def guarded(handler: Callable[P, T]) -> Callable[P, T | None]:
    """Logs a fault and returns None, where Anki would show a dialog and drop the handler.

    No card is chosen or answered on another thread while the handler runs.
    """

    @wraps(handler)
    def run(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            with private.REVIEWER_LOCK:
                return handler(*args, **kwargs)
        except Exception as error:
            log_fault(f"{handler.__name__} failed", error)
            on_main_thread(partial(indicator.show, notices.BROKEN))
            return None

    return run


def register(hook: Any, handler: Callable[..., object]) -> None:
    """Adds a handler that is guarded, and that runs only on the main thread."""
    safe = guarded(handler)

    @wraps(handler)
    def run_hook(*args: object) -> None:
        on_main_thread(partial(safe, *args))

    @wraps(handler)
    def run_filter(value: object, *args: object) -> object:
        """A filter cannot be put off, so on another thread it leaves its value as it is."""
        result = safe(value, *args) if _is_main_thread() else None
        return value if result is None else result

    hook.append(run_filter if type(hook).__name__.endswith("Filter") else run_hook)


def on_main_thread(step: Callable[[], Any]) -> None:
    """Runs the step now if this is the main thread, which alone may touch Qt, or else soon."""
    if _is_main_thread():
        step()
    else:
        mw.taskman.run_on_main(step)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
