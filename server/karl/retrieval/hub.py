"""Which revision of a hub model is used, and where its downloaded files are."""

from functools import cache
from pathlib import Path

from huggingface_hub import constants as hub_settings
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from karl_shared.encoders import PINNED_REVISIONS

_FILES = "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"

# With telemetry on, the hub's client goes online even to read a cached file.
hub_settings.HF_HUB_DISABLE_TELEMETRY = True


def revision_of(name: str) -> str | None:
    """The commit to load. None for a folder, or an unpinned model that is yet to be downloaded.

    A copy of another commit stands in for the pinned one while that cannot be downloaded.
    """
    if Path(name).is_dir():
        return None
    config = cached_file(name, "config.json", "main")
    downloaded, pinned = config.parent.name if config else None, PINNED_REVISIONS.get(name)
    if pinned and (not downloaded or is_downloaded(name, pinned) or _could_download(name, pinned)):
        return pinned
    return downloaded


def is_downloaded(name: str, revision: str | None) -> bool:
    return all(cached_file(name, file, revision) for file in _FILES)


def cached_file(name: str, file: str, revision: str | None) -> Path | None:
    if Path(name).is_dir():
        return Path(name, file)
    try:
        found = try_to_load_from_cache(name, file, revision=revision)
    except ValueError:  # The name is malformed, which loading it will report.
        return None
    return Path(found) if isinstance(found, str) else None


@cache
def _could_download(name: str, revision: str) -> bool:
    """Tried once in a process, since failing can take long."""
    try:
        for file in _FILES:
            hf_hub_download(name, file, revision=revision)
    except Exception:  # The hub's client and its HTTP library each have their own errors.
        return False
    return True
