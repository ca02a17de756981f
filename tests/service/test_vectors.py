import numpy as np
import pytest

from karl.service.options import ModelOptions
from karl.service.profiles.folders import ProfileFolder
from karl.service.profiles.vectors import open_embeddings, profile_vectors

TEXTS = ["capital of Peru", "capital of Chile", "", "sin x"]


@pytest.fixture
def folder(tmp_path):
    folder = ProfileFolder(tmp_path, "0" * 32)
    folder.create()
    return folder


@pytest.fixture
def options(tiny_encoder):
    return ModelOptions(str(tiny_encoder), "cpu")


def kept(folder, options, texts):
    return profile_vectors(folder, options, texts, keep=True)


def test_the_saved_copy_serves_only_the_same_texts_and_tier(folder, options):
    first = kept(folder, options, TEXTS)
    folder.embeddings.unlink()
    again = kept(folder, options, TEXTS)
    assert np.array_equal(first.vectors.values, again.vectors.values)
    with open_embeddings(folder.embeddings, options) as embeddings:
        assert embeddings.missing(TEXTS[:1], "quick"), "nothing was embedded again"
        reversed_ = profile_vectors(folder, options, TEXTS[::-1]).vectors.values
        assert reversed_[::-1] @ reversed_[-1] == pytest.approx(
            first.vectors.values @ first.vectors.values[0], abs=1e-5
        )
        embeddings.fill(TEXTS, "full")
    full = kept(folder, options, TEXTS)
    assert (first.complete, full.complete) == (False, True)
    assert not np.array_equal(first.vectors.values, full.vectors.values)


def test_a_removed_text_and_damage_leave_the_copy(folder, options):
    gone = kept(folder, options, TEXTS).vectors.values[-1].tobytes()
    assert gone in folder.vectors.read_bytes()
    sound = kept(folder, options, TEXTS[:-1]).vectors.values
    saved = bytearray(folder.vectors.read_bytes())
    assert gone not in saved

    saved[saved.index(sound[0].tobytes())] ^= 1
    folder.vectors.write_bytes(saved)
    assert np.array_equal(kept(folder, options, TEXTS[:-1]).vectors.values, sound)
