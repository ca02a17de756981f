"""Where KAR³L keeps its files. Anki ships no platformdirs, so the folders are named here."""

import os
import sys
from pathlib import Path

SERVER_FILE = "server.json"
TOKEN_FILE = "token"  # Only a server that was started by hand leaves one.


def karl_home() -> Path:
    """`KARL_HOME`, or else a folder in the platform's place for application data."""
    if chosen := os.environ.get("KARL_HOME"):
        return Path(chosen).expanduser()
    return data_folder(sys.platform) / "anki-karl"


def data_folder(platform: str) -> Path:
    if platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")
    if platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
