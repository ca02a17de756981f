import pytest

from tests.addon.plain_reviewer import PlainReviewer
from tests.addon.scripted_server import ScriptedServer, reverse_order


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
