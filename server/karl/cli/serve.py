"""`karl serve`."""

import logging
import os
import signal
from contextlib import suppress
from typing import Annotated

import typer

from karl.cli.options import Device, Encoder
from karl_shared.home import karl_home


def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1; 0 lets the system pick.")
    ] = 0,
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Run the server that the add-on talks to."""
    from karl.service import server
    from karl.service.options import ModelOptions

    if device not in ("auto", "cpu"):  # These two always work, and checking imports torch.
        from karl.device import resolve_device

        resolve_device(device)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("karl").setLevel(logging.INFO)
    os.umask(0o077)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server.serve(karl_home(), port, ModelOptions(encoder, device))
    # Everything is saved. A normal exit would abort under a thread that is still inside torch.
    os._exit(0)
