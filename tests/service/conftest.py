import shutil

import pytest

from tests.study_records import CARDS, changes, past_reviews


@pytest.fixture(scope="session")
def embedded(live_server):
    """A profile whose cards have been through both tiers."""
    profile = live_server.profile()
    profile.send(changes(CARDS))
    profile.wait_until_idle()
    return profile


@pytest.fixture
def new_profile(live_server, embedded):
    """Makes empty profiles that need no encoder for CARDS."""

    def make(server=live_server):
        profile = server.profile()
        profile.folder.mkdir(parents=True)
        shutil.copy(embedded.folder / "embeddings.sqlite", profile.folder)
        return profile

    return make


@pytest.fixture
def profile(new_profile):
    profile = new_profile()
    profile.send(changes(CARDS, past_reviews(100)))
    profile.wait_until_idle()
    return profile


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from tests.tiny_encoder import save_tiny_encoder

    return save_tiny_encoder(tmp_path_factory.mktemp("encoder"))
