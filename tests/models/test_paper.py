import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from karl.history.anki_file import load_history
from karl.history.history import Cards, History, Reviews
from karl.models.catalogue import family_of
from karl.models.family import Setup
from karl.models.paper.crowd import Crowd
from karl.models.paper.design import Design
from karl.models.paper.features import OF_CARD, OF_LEARNER, past_inputs
from karl.models.paper.network import Classifier, _kept_like
from karl.models.paper.retrievers import retriever_of
from karl.research.evaluation import auc, predict
from karl_shared.anki_data.records import DAY_SECONDS, CardRecord
from karl_shared.errors import KarlError
from tests.made_up_learner import ORIGIN, answer, made_up_learner, with_reviews
from tests.models import students
from tests.tiny_encoder import save_tiny_encoder


@pytest.fixture(scope="module")
def setup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    return Setup(folder / "cache.sqlite", "cpu", str(save_tiny_encoder(folder / "encoder")))


@pytest.fixture(scope="module")
def history():
    """Every tenth card has the same front."""
    history, _ = made_up_learner(cards=150, reviews=300)
    fronts = ["the same" if n % 10 == 0 else text for n, text in enumerate(history.cards.fronts)]
    return replace(history, cards=replace(history.cards, fronts=fronts))


@pytest.fixture(scope="module")
def other(history):
    """Another learner of the same cards."""
    return replace(history, reviews=made_up_learner(1, cards=150, reviews=300)[0].reviews)


def learner(fronts, *answers):
    """Each answer is a card, a day, a rating, and perhaps its seconds."""
    cards = Cards.from_records(CardRecord(n, n, 0, 0, 0, f, "", 0) for n, f in enumerate(fronts))
    reviews = [answer(card, ORIGIN + day * DAY_SECONDS, *rest) for card, day, *rest in answers]
    return History(cards, Reviews.joined(reviews), ORIGIN)


def recall_of(fitted, history):
    every = np.arange(len(history.reviews))
    return fitted.past_recall(history, every, every)


def last_features(history, *others):
    """Of the last review, by row of Table 7."""
    last, crowd = np.array([len(history.reviews) - 1]), Crowd([history, *others])
    inputs = past_inputs(Design(k=0), history, None, crowd.others(history), last, last)
    values = [*inputs.learner[0], *inputs.cards[0, 0]]
    return dict(zip(OF_LEARNER["all"] + OF_CARD["all"], values, strict=True))


@pytest.mark.parametrize(
    "options", ["", "k=0,features=offline", "retrieval=past,bert=false", "retrieval=bm25,k=12"]
)
def test_the_student(setup, history, other, options):
    fitted = family_of(f"karl-paper:epochs=1,{options}", setup).fit([history, other])
    students.assert_past_equals_live(fitted, history)
    students.assert_blind_to_the_answer(fitted, history)
    students.assert_forecast_equals_supposing(fitted, history)
    students.assert_rewinds_and_copies(fitted, history)


def test_a_forecast_ahead_knows_nothing_after_the_cards_previous_review(setup, history):
    family = family_of("karl-paper:epochs=1", setup)
    students.assert_ahead_is_blind_to_later_reviews(lambda h: predict(family, h), history)


def test_table_7():
    answers = (0, 0, 1, 30), (1, 1, 3, 60), (0, 2, 3, 24), (0, 5, 4, 6), (0, 9, 1, 59)
    another = learner(["b", "a"], (1, 1.5, 1), (0, 2.5, 3), (1, 8, 3), (1, 9.5, 3))
    features = last_features(learner(["a", "b"], *answers), another)
    assert features == pytest.approx(
        {1: 0, 2: 3, 3: 1, 4: 4, 5: 3, 6: 2, 7: 5, 8: 2, 9: 1, 10: 3, 11: 3 / 4, 12: 3 / 5}
        | {13: 2 / 3, 14: 96, 15: 72, 16: 1, 17: 3, 18: 1.96, 19: 6, 20: 2, 21: -3, 22: 2}
        | {23: 6000, 24: 2, 25: 0}
    )
    assert sorted(OF_LEARNER["offline"] + OF_CARD["offline"]) == [1, 4, 7, 10, 11, 12, 13, 14, 16]


def test_a_first_review_of_all_has_only_zeros_besides_being_new():
    features = last_features(learner(["a"], (0, 3, 3, 5)))
    assert {row for row, value in features.items() if value} == {1}


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [(["a", "b"], ["c", "d"]), (["", "b"], ["", "d"]), (["a", "a"], ["a"]), (["a"], ["a", "a"])],
)
def test_a_card_is_not_shared_by_its_id_or_by_a_text_that_could_be_another_cards(mine, theirs):
    assert last_features(learner(mine, (0, 5, 3)), learner(theirs, (0, 1, 3)))[7] == 0


def test_a_learner_given_twice_is_not_their_own_crowd():
    history = learner(["a"], (0, 0, 3), (0, 1, 3))
    assert last_features(history, history)[7] == 1


def test_retrieval_is_the_top_k_by_inner_product_among_cards_studied_before():
    history, vectors = made_up_learner(cards=400, reviews=1500)
    vectors = np.rint(vectors[np.arange(400) % 150] * 128) / 128  # With many equals.
    cards, retriever = history.reviews.card, retriever_of(Design(), history.cards, vectors)
    retriever.observe(cards)
    found, fronts = retriever.retrieve(cards, np.arange(1500)), history.cards.fronts
    for place, card in enumerate(cards):
        studied = [
            c for c in dict.fromkeys(cards[:place]) if c != card and fronts[c] and fronts[card]
        ]
        order = np.argsort(-(vectors[studied] @ vectors[card]), kind="stable")
        assert found[place].tolist() == [*np.array(studied)[order], *[-1] * 5][:5]


@pytest.mark.parametrize(("retrieval", "expected"), [("bm25", [3, 0, 1]), ("past", [2, 1, 3])])
def test_other_retrievers(retrieval, expected):
    fronts = ["the cat", "the dog barks", "fish", "a Heron flies off", "the heron"]
    cards = learner(fronts, (0, 0, 3)).cards
    retriever = retriever_of(Design(k=3, retrieval=retrieval), cards, None)
    retriever.observe(np.array([0, 1, 2, 3, 1, 4, 2, 2]))
    assert retriever.retrieve(np.array([4]), np.array([8])).tolist() == [expected]


def test_the_classifier_is_that_of_appendix_a8_on_everything_concatenated():
    torch.manual_seed(0)
    ours = Classifier(Design(k=2), width=8).eval()
    inputs = torch.randn(7, 5), torch.randn(7, 3, 20), torch.randn(7, 3, 8)
    nn = torch.nn
    plain = nn.Sequential(nn.Linear(89, 768), nn.GELU(), nn.LayerNorm(768), ours.head[3])
    weights = torch.cat([ours.learner, ours.card.flatten(0, 1), ours.text.flatten(0, 1)])
    plain[0].load_state_dict({"weight": weights.T, "bias": ours.bias})
    expected = plain(torch.cat([part.flatten(1) for part in inputs], dim=1))[:, 0]
    torch.testing.assert_close(ours(*inputs), expected)
    assert float(_kept_like(torch.empty(301, 331)).mean()) == pytest.approx(0.9, abs=0.005)


def test_it_learns_from_the_retrieved_cards_which_topics_a_learner_knows(setup):
    def topical(seed):
        rng = np.random.default_rng(seed)
        knows, topics = rng.random(10) < 0.5, rng.integers(0, 10, 300)
        answers = ((n, seed + n / 9, 1 + 2 * knows[topic]) for n, topic in enumerate(topics))
        return learner([f"topic{topic} card{n}" for n, topic in enumerate(topics)], *answers)

    training, tested = [topical(seed) for seed in range(3)], topical(9)
    scores = {}
    for retrieval in ("bm25", "past"):
        family = family_of(f"karl-paper:bert=false,epochs=3,retrieval={retrieval}", setup)
        scores[retrieval] = auc(tested.reviews.passed, recall_of(family.fit(training), tested))
    assert scores["bm25"] > 0.8 > 0.65 > scores["past"]


def test_cards_retrieved_from_a_sitting_long_ago_do_not_drown_the_other_features(setup):
    """Each card is only ever repeated at once, and half of them are always failed."""

    def crammer(seed):
        knows = np.random.default_rng(seed).random(60) < 0.5
        answers = (
            (n // 5, seed + 7 * (n // 20) + n % 20 / 8640, 1 + 2 * knows[n // 5])
            for n in range(300)
        )
        return learner([f"word {n}" for n in range(60)], *answers)

    family = family_of("karl-paper:bert=false,epochs=3,retrieval=bm25", setup)
    fitted, tested = family.fit([crammer(seed) for seed in range(3)]), crammer(9)
    assert auc(tested.reviews.passed, recall_of(fitted, tested)) > 0.9


def test_training_repeats_and_leaves_torchs_generator_alone(setup, history):
    state = torch.get_rng_state()
    first, again, reseeded = (
        recall_of(family_of(f"karl-paper:epochs=1,seed={seed}", setup).fit([history]), history)
        for seed in (0, 0, 1)
    )
    assert first.tolist() == again.tolist() != reseeded.tolist()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("model", ["karl-paper:epochs=1", "karl-paper:epochs=1,end-to-end=true"])
def test_saved_weights_serve_others_and_never_score_their_own(
    setup, history, other, model, tmp_path
):
    fitted, path = family_of(model, setup).fit([history]), tmp_path / "weights.safetensors"
    fitted.save(path)
    stored = family_of(model, replace(setup, weights=path))
    expected = recall_of(fitted.among([]), other)
    assert recall_of(stored.fit([]), other) == pytest.approx(expected, abs=2e-3)
    assert np.isnan(recall_of(stored.fit([]), history)).all()
    assert np.isnan(recall_of(stored.fit([other]), history)).all()

    start = replace(history, reviews=history.reviews[:100])
    afresh = recall_of(family_of(model, setup).fit([start]), history)
    assert recall_of(stored.fit([start]), history).tolist() == afresh.tolist()


def test_end_to_end_trains_the_encoder(setup, history):
    family = family_of("karl-paper:epochs=1,end-to-end=true", setup)
    before, fitted = family.fit([]).weights.encoder.state_dict(), family.fit([history])
    after = fitted.weights.encoder.state_dict()
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert any("word_embeddings" in name for name in changed)
    assert any("attention" in name for name in changed)
    students.assert_past_equals_live(fitted, replace(history, reviews=history.reviews[:60]))


def test_unfit_weights_are_refused(setup, history, tmp_path):
    path = tmp_path / "weights.safetensors"

    def refused(message, model="karl-paper"):
        with pytest.raises(KarlError, match=message):
            family_of(model, replace(setup, weights=path)).fit([])

    refused("does not exist")
    family_of("karl-paper", setup).fit([]).save(path)
    refused("weights for karl-paper with k=5", "karl-paper:k=3")
    good = path.read_bytes()
    path.write_bytes(good[:-1] + bytes([good[-1] ^ 1]))
    refused("damaged")
    with safe_open(path, "pt") as file:
        facts = json.loads(file.metadata()["karl-paper"]) | {"format": 2}
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file(tensors, path, {"karl-paper": json.dumps(facts)})
    refused("another version")
    save_file(tensors, path)
    refused("no karl-paper weights")


@pytest.mark.parametrize(
    "options", ["k=-1", "bert=false,features=none", "bert=false,end-to-end=true", "retrieval=x"]
)
def test_senseless_options_are_refused(setup, options):
    with pytest.raises(KarlError, match="karl-paper"):
        family_of(f"karl-paper:{options}", setup)


def test_learners_with_no_text_no_durations_or_no_cards(setup, history):
    blank = replace(history, cards=replace(history.cards, fronts=[""] * 150))
    blank = with_reviews(blank, seconds=np.full(300, np.nan))
    for options in ("", "retrieval=bm25"):
        fitted = family_of(f"karl-paper:epochs=1,{options}", setup).fit([blank])
        assert np.isfinite([recall_of(fitted, blank), recall_of(fitted, history)]).all()
        empty = fitted.student(History.from_records([], [], ORIGIN))
        assert empty.recall(np.arange(0), ORIGIN).shape == (0,)


def test_the_shipped_weights_with_the_real_bert(karl_data, tmp_path):
    setup = Setup(tmp_path / "cache.sqlite", "cpu")
    fitted = family_of("karl-paper", setup).fit([])
    trained_on = load_history(karl_data / "collections" / "a27.apkg")
    assert np.isnan(recall_of(fitted, trained_on)).all()

    # Without the first review it goes unrecognised, and shows that the file suits the code.
    stranger = replace(trained_on, reviews=trained_on.reviews[1:])
    p, passed = recall_of(fitted, stranger), stranger.reviews.passed
    assert auc(passed, p) > 0.75
    assert p.mean() == pytest.approx(passed.mean(), abs=0.05)
    students.assert_past_equals_live(fitted, stranger)
    assert fitted.weights.classifier.text.shape == (6, 768, 768)
