"""Where KAR³L keeps its files. Anki ships no platformdirs, so the folders are named here."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

SERVER_FILE = "server.json"
TOKEN_FILE = "token"  # Only a server that was started by hand leaves one.
PLACES = "places"  # A file for each profile id, which names that profile's folder.
PROFILE_GLOB = "[0-9a-f]" * 32
# These are files in a profile's folder. The last marks a lost store until its next inventory.
STORE, JOURNAL, PRIOR, EMPTIED = "store.sqlite", "outcomes.jsonl", "prior.safetensors", "emptied"


def karl_home() -> Path:
    """`KARL_HOME`, or else a folder in the platform's place for application data."""
    if chosen := os.environ.get("KARL_HOME"):
        return Path(chosen).expanduser()
    if sys.platform == "win32":
        data = os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local"
    elif sys.platform == "darwin":
        data = Path.home() / "Library" / "Application Support"
    else:
        data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data, "anki-karl")


def read_places(home: Path) -> dict[str, Path]:
    """For each profile id, the add-on's folder in the Anki profile where it was last seen."""
    places = {}
    for file in (home / PLACES).glob(PROFILE_GLOB):
        with suppress(OSError, ValueError, TypeError):
            places[file.name] = Path(json.loads(file.read_bytes()))
    return places
