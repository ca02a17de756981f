"""Other models, other starting weights and hints, on a real server with the real encoders."""

import ast
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from karl import service
from karl.history.history import History
from karl.models.catalogue import family_of
from karl.models.family import Setup
from karl.models.karl import load_weights, save_weights
from karl.retrieval.embeddings import Embeddings
from karl_shared.anki_data.records import DAY_SECONDS
from karl_shared.api.messages import Outcome, RankRequest, ReviewDay, Status
from karl_shared.encoders import PAPER_ENCODER
from karl_shared.settings import MODEL_NAMES
from tests.live_server import karl, wait_for
from tests.study_records import (
    CARD_IDS,
    CARDS,
    CREATED,
    NOW,
    card,
    changes,
    day_of,
    past_reviews,
    review,
)

PAST = past_reviews(100)
LATER = NOW + DAY_SECONDS


def served(profile):
    ranking = profile.rank(RankRequest(LATER, CARD_IDS)).now
    return [recall for _, recall in sorted(zip(ranking.card_ids, ranking.recall, strict=True))]


def choose(profile, model):
    profile.send(changes(model=model))
    wait_for(lambda: profile.status() == Status("ready", "", model), model)


@pytest.mark.parametrize("model", ["mofacts", "karl-paper"])
def test_a_chosen_model_predicts_through_an_answer_and_its_undo(profile, model):
    by_default, answer = served(profile), review(35, NOW)
    choose(profile, model)
    history = History.from_records(CARDS, [*PAST, answer], CREATED)
    family = family_of(model, Setup(profile.folder / "paper-embeddings.sqlite"))
    student = family.fit([history.before(NOW)] * (model == "mofacts")).student(history)
    rows = history.cards.rows(CARD_IDS)

    student.observe(history.reviews[:-1])
    before = pytest.approx(student.recall(rows, LATER).tolist(), abs=1e-4)
    assert served(profile) == before != by_default
    profile.send(changes(reviews=[answer]))
    student.observe(history.reviews[-1:])
    assert served(profile) == pytest.approx(student.recall(rows, LATER).tolist(), abs=1e-4)
    profile.send(changes(review_days=[ReviewDay(day_of(answer), [])]))
    assert served(profile) == before

    profile.send(changes([card(50, "Who wrote Faust?")]))
    in_use = set()
    wait_for(lambda: in_use.add((now := profile.status()).model) or not now.detail, "the new card")
    assert in_use == {model}

    profile.send(changes([replace(CARDS[0], front=CARDS[1].front)], model="karl"))
    profile.wait_until_idle()
    with closing(Embeddings(PAPER_ENCODER, profile.folder / "paper-embeddings.sqlite")) as cache:
        assert cache.missing([CARDS[0].front], "cls"), "the old front's vector is erased"


@pytest.mark.parametrize("model", ["karl", "mofacts"])
def test_a_hint_enters_the_prediction_even_if_it_is_told_late(profile, model):
    choose(profile, model)
    answer = review(3, NOW)
    profile.send(changes(reviews=[answer]))
    unaided = served(profile)[2]
    profile.send(changes(outcomes=[Outcome(answer.id, 3, answer.ease, "gain", hint=2)]))
    hinted = served(profile)[2]
    assert hinted < unaided if model == "karl" else hinted != pytest.approx(unaided, abs=1e-4)


def test_given_weights_serve_until_they_are_taken_back(profile, tmp_path):
    def give(*arguments):
        done = karl("weights", *arguments, "--profile", profile.id, home=profile.server.home)
        profile.wait_until_idle()
        return done

    shipped, gloomy = served(profile), load_weights(device="cpu")
    with torch.no_grad():
        gloomy.constants -= 2
    save_weights(gloomy, tmp_path / "study.safetensors")
    assert give(tmp_path / "study.safetensors").returncode == 0
    given = served(profile)
    assert sum(given) < sum(shipped) - 1

    torch.save(gloomy.state_dict(), tmp_path / "pickled.safetensors")
    assert "holds no KAR³L weights" in give(tmp_path / "pickled.safetensors").stderr
    assert served(profile) == given
    assert give("--shipped").returncode == 0
    assert served(profile) == pytest.approx(shipped, abs=1e-5)


def test_the_service_never_branches_on_a_models_name():
    spellings = {"DEFAULT_MODEL", *map(repr, MODEL_NAMES)}
    for file in Path(service.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Compare | ast.MatchValue):
                assert spellings.isdisjoint(map(ast.unparse, ast.walk(node))), (file, node.lineno)
