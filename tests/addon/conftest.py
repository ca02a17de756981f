import pytest

from tests.addon.plain_reviewer import PlainReviewer
from tests.addon.scripted_server import ScriptedServer, reverse_order
from tests.addon.syncing import sync_server


@pytest.fixture
def col(blank_collection):
    return blank_collection


@pytest.fixture
def server(karl_home):
    """It likes best what Anki would show last."""
    with ScriptedServer(karl_home, reverse_order) as scripted:
        yield scripted


@pytest.fixture
def reviewer(col, server):
    return PlainReviewer(col, server.home)


@pytest.fixture(scope="session")
def log_in(tmp_path_factory):
    with sync_server(tmp_path_factory.mktemp("sync")) as log_in:
        yield log_in
