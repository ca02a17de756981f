"""What the set-up dialog and the indicator say in each state, with no Qt."""

from dataclasses import dataclass, replace
from typing import Literal

from ..client.link import LinkState
from ..karl_shared.encoders import KNOWN_ENCODERS
from ..notices import ABSENT, Notice, link_notice
from .installer import disk_bytes, download_bytes
from .platforms import SUPPORTED
from .problems import size_text
from .runtime import Runtime, RuntimeState

Action = Literal[
    "agree", "continue", "later", "cancel", "hide", "retry", "repair", "remove", "settings", "copy"
]
STEPS = {
    "python": "Download Python",
    "libraries": "Download libraries",
    "encoder": "Download the encoder, which reads cards",
    "model": "Prepare the model",
    "collection": "Read your collection",
}
_MEANWHILE = "Meanwhile you can study as usual, in Anki's order."


@dataclass(frozen=True)
class Page:
    title: str
    text: str
    actions: tuple[Action, ...]  # The first is the likeliest.
    step: str | None = None  # A key of STEPS.
    percent: int | None = None


NOT_STARTED = Page(
    "KAR³L is not running",
    "It needs an open profile, and a version of Anki that it supports. An update of the add-on may"
    " help.",
    ("copy",),
)


def page(runtime: Runtime, link: LinkState, why_off: Notice | None = None) -> Page:
    state, choices = runtime.state, runtime.choices
    if state.problem:
        remedy, text = state.problem.remedy, state.problem.advice
        if remedy == "repair" and runtime.bundle:
            text += (
                f" The download is {size_text(download_bytes(runtime.bundle, choices.encoder))}."
            )
        text += "\n\nYour collection is unharmed, and cards come in Anki's order."
        return Page(state.problem.title, text, (remedy, "settings", "remove", "copy"))
    if state.name == "removing":
        return Page("Removing the download", "This takes a moment.", ("hide",))
    if state.progress:
        resumed = "The last set-up was interrupted, and now goes on from where it stopped. "
        text = f"{resumed if runtime.resumed else ''}{_MEANWHILE}"
        step, percent = state.progress.step, state.progress.percent
        return Page("Setting up KAR³L", text, ("hide", "cancel", "copy"), step, percent)
    if link.name == "absent" and not (choices.own_server or (choices.agreed and runtime.bundle)):
        return _offer(runtime)
    return _server_page(runtime, link, why_off)


def _offer(runtime: Runtime) -> Page:
    bundle, encoder = runtime.bundle, runtime.choices.encoder
    if not bundle:
        text = (
            f"It needs {SUPPORTED}. Nothing has been downloaded.\n\nYou can run KAR³L's server"
            " yourself, on another computer for instance, and enter its address in the settings."
            " Until then, cards come in Anki's order."
        )
        return Page("KAR³L cannot set itself up on this computer", text, ("settings", "copy"))
    extra = "" if encoder in KNOWN_ENCODERS else " and the encoder that you chose"
    download = f"{size_text(download_bytes(bundle, encoder))}{extra}"
    if runtime.folder.path.exists():
        text = (
            f"Files that have arrived are kept, out of a download of {download}. Until set-up has"
            " finished, cards come in Anki's order."
        )
        return Page("Set-up is paused", text, ("continue", "remove", "copy"))
    text = (
        "KAR³L reads your cards and learns from your answers, to show first the cards that help"
        f" you most.\n\nIt needs a one-time download of {download} (Python, PyTorch and a"
        f" language model), and {size_text(disk_bytes(bundle, encoder))} of disk space. After that"
        " it works offline, and your cards stay on this computer.\n\nYou can study while it"
        " downloads."
    )
    return Page("Set up KAR³L", text, ("agree", "later", "settings", *_removal(runtime)))


def _server_page(runtime: Runtime, link: LinkState, why_off: Notice | None) -> Page:
    ours = runtime.state.name != "elsewhere"
    others: tuple[Action, ...] = ("settings", "copy", *_removal(runtime))
    if why_off:
        return Page("KAR³L is not choosing cards", why_off.detail, others)
    if link.name == "ready":
        where = "on this computer" if ours else "on a server that it did not start itself"
        text = (
            f"It is running {where}, and chooses among your due and new cards. Anki still sets the"
            " intervals.\n\nThe corner of Anki's toolbar says whose order is in use."
        )
        return Page("KAR³L is ready", text, others)
    if link.name == "indexing" or (ours and link.name == "absent"):
        text = f"{link.detail or 'Starting the server'}. {_MEANWHILE}"
        return Page("KAR³L is getting ready", text, ("hide",), "collection" if ours else None)
    detail = link_notice(link).detail
    if link.name == "absent":
        detail = f"{link.detail} Check that your server, and any tunnel to it, is running."
    title = "The versions differ" if link.name == "mismatched" else "The server is not working"
    return Page(title, f"{detail.strip()}\n\n{_MEANWHILE}", others)


def _removal(runtime: Runtime) -> tuple[Action, ...]:
    folder = runtime.folder
    return ("remove",) if folder.path.exists() or folder.profiles.exists() else ()


def explained(notice: Notice, runtime: Runtime) -> Notice:
    """Where the link knows only that there is no server, the runtime may know why."""
    better = _runtime_notice(runtime.state) if notice.reason == ABSENT.reason else None
    return replace(better, progress=notice.progress) if better else notice


def _runtime_notice(state: RuntimeState) -> Notice | None:
    if state.problem:
        return Notice("needs attention", f"{state.problem.title}. Click for help.")
    if state.progress:
        step, percent = state.progress.step, state.progress.percent
        share = "" if percent is None else f": {percent}%"
        place = f"{list(STEPS).index(step) + 1}/{len(STEPS)}"
        return Notice(f"setting up {place}", f"{STEPS[step]}{share}. Click for details.")
    if state.name in ("starting", "running"):
        return Notice("starting", "KAR³L's server is starting.")
    if state.name == "removing":
        return Notice("removing", "KAR³L is removing what it downloaded.")
    if state.name == "elsewhere":
        return None
    return Notice("not set up", "Click to set up KAR³L.")
