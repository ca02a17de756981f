"""Makes a hook's handler safe to call from any thread, as other add-ons may fire it from one."""

import threading
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from aqt.main import AnkiQt

from ..logs import log_fault


def on_main_thread(mw: AnkiQt, step: Callable[[], object]) -> None:
    """Runs it now if this is the main thread, which alone may touch Qt, and otherwise soon."""
    if _is_main_thread():
        step()
    else:
        mw.taskman.run_on_main(step)  # type: ignore[arg-type]


def register(mw: AnkiQt, on_fault: Callable[[], None], hook: Any, handler: Any) -> None:
    """The handler then runs only on the main thread, and a fault in it is logged.

    Anki would show such a fault in a dialog, and drop the handler.
    """
    # A filter must return its first argument, changed or not, and so cannot be put off.
    is_filter = type(hook).__name__.endswith("Filter")

    @wraps(handler)
    def guarded(*args: Any) -> Any:
        if _is_main_thread():
            try:
                return handler(*args)
            except Exception as error:
                log_fault(f"{handler.__name__} failed", error)
                on_fault()
        elif not is_filter:
            mw.taskman.run_on_main(partial(guarded, *args))
        return args[0] if is_filter else None

    hook.append(guarded)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
