"""Listening on loopback, and telling clients where through server.json."""

import json
import logging
import os
import secrets
import socket
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from waitress.server import create_server

from karl.service.app import create_app
from karl.service.folders import make_private
from karl.service.options import ModelOptions
from karl.service.profiles import Profiles
from karl_shared.errors import KarlError
from karl_shared.home import SERVER_FILE

HOST = "127.0.0.1"

log = logging.getLogger(__name__)


def serve(home: Path, port: int, options: ModelOptions) -> None:
    """Returns on KeyboardInterrupt. Port 0 lets the system choose."""
    make_private(home)
    token = secrets.token_urlsafe(32)
    with _only_server(home), _listen(port) as listener, closing(Profiles(options)) as profiles:
        server = create_server(create_app(home, profiles, token), sockets=[listener])
        port = listener.getsockname()[1]
        with _announced(home, {"port": port, "token": token, "pid": os.getpid()}):
            log.info(
                "Listening on http://%s:%d; the token is in %s", HOST, port, home / SERVER_FILE
            )
            server.run()


@contextmanager
def _only_server(home: Path) -> Iterator[None]:
    """The system releases the lock however the process ends."""
    lock = FileLock(home / "server.lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise KarlError(f"A KAR³L server is already running on {home}") from None
    try:
        yield
    finally:
        lock.release()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise KarlError(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None


@contextmanager
def _announced(home: Path, address: dict[str, object]) -> Iterator[None]:
    with tempfile.NamedTemporaryFile("w", dir=home, delete=False) as draft:  # Owner-only.
        json.dump(address, draft)
    try:
        Path(draft.name).replace(home / SERVER_FILE)
        yield
    finally:
        (home / SERVER_FILE).unlink(missing_ok=True)
