"""As sitecustomize.py, it records each process's unpickling, and records and stops its traffic."""

import os
import sys

_NETWORK = ("socket.connect", "socket.sendto", "socket.sendmsg", "socket.gethostbyname")


def _watch(event, arguments):
    if event == "pickle.find_class":
        caller = sys._getframe(1).f_globals["__name__"]
        _record(f"unpickled by {caller.partition('.')[0]}")
    elif event == "socket.getaddrinfo" and arguments[0] in ("127.0.0.1", "0.0.0.0"):
        _record("parsed an address to listen on")
    elif event in (*_NETWORK, "socket.getaddrinfo"):
        _record(f"{event} {arguments}")
        raise OSError("there is no network")


def _record(line):
    with open(os.environ["KARL_WATCHED"], "a") as events:  # noqa: PTH123
        print(line, file=events)


sys.addaudithook(_watch)
os.nice = os.sched_setscheduler = lambda *_: 0  # On a busy machine, the worker would hardly run.
