from contextlib import closing

import pytest

from addon.files import ProfileFiles
from karl.history.store import Store
from karl.service.profiles.folders import ProfileFolder
from tests.study_records import CREATED, card, changes, review


@pytest.fixture
def shared_home(karl_home):
    return karl_home


def stored(home, profile_id, front):
    folder = ProfileFolder(home, profile_id)
    folder.create()
    with closing(Store(folder.store)) as store:
        store.apply(changes([card(1, "first"), card(2, front)], [review(2, CREATED)]))
    return folder


def test_profiles_are_listed_and_removed_with_no_server(run, karl_home, tmp_path):
    assert "holds no profile" in run("profiles").out
    (tmp_path / "Español").mkdir()
    named = ProfileFiles(tmp_path / "Español").claim_id(karl_home)
    folder = stored(karl_home, named, "[red]el\ngato\x1b")
    stored(karl_home, "d" * 32, "").store.write_bytes(b"damaged" * 100)

    first, second = [line.split() for line in run("profiles").out.splitlines() if " MB " in line]
    assert first[:6] == [named[:8], "Español", "0.1", "MB", "2", "1"]
    assert (first[6][:7], first[7:]) == ("2020-09", ["[red]el", "gato"])
    assert second == ["dddddddd", "0.1", "MB", "?", "?"]

    assert run("profiles", "remove", named[:8].upper()).exit == 0
    assert not any(file.stat().st_size for file in folder.path.iterdir())
    assert "Español" not in run("profiles").out
    assert run("profiles", "remove", "d" * 32).exit == 0
    assert "holds no profile" in run("profiles").out


@pytest.mark.parametrize(
    ("given", "cause"), [("", "no profile"), ("a", "no profile"), ("a" * 8, "more than one")]
)
def test_an_unclear_id_removes_nothing(run, karl_home, given, cause):
    folders = [stored(karl_home, "a" * 31 + last, "front") for last in "01"]
    assert cause in run("profiles", "remove", given).exit
    assert all(folder.store.exists() for folder in folders)
