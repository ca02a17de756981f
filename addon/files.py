"""The add-on's own files, in Anki's folder for the profile.

There they follow a rename, stay out of the collection and its syncs, and outlive an update.
"""

import re
import secrets
import shutil
from pathlib import Path

from .karl_shared.errors import KarlError
from .karl_shared.settings import Settings

_FOLDER = "karl"


def replace_file(path: Path, text: str) -> None:
    """A crash leaves either the old text or the new."""
    draft = path.with_suffix(".tmp")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


class ProfileFiles:
    def __init__(self, anki_profile: Path) -> None:
        self._folder = anki_profile / _FOLDER
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self.outbox = self._folder / "outbox.jsonl"
        self.progress = self._folder / "progress.json"
        self.settings = self._folder / "settings.json"

    @staticmethod
    def remove_from(anki_profile: Path) -> None:
        shutil.rmtree(anki_profile / _FOLDER, ignore_errors=True)

    def profile_id(self) -> str:
        """What the server knows this profile by, made up on first use."""
        path = self._folder / "id"
        if path.exists() and (found := re.search(b"[0-9a-f]{32}", path.read_bytes())):
            return found[0].decode()
        replace_file(path, made_up := secrets.token_hex(16))
        return made_up

    def read_settings(self) -> Settings:
        """Raises `KarlError` if they cannot be used."""
        try:
            return Settings.from_json(self.settings.read_bytes())
        except FileNotFoundError:
            return Settings()
        except OSError as error:
            raise KarlError(f"The settings cannot be read: {error.strerror}") from error

    def save_settings(self, settings: Settings) -> None:
        replace_file(self.settings, settings.to_json())
