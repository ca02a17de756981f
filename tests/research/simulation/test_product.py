"""The default policy against simulated learners, on a seed and collection used nowhere else."""

from copy import deepcopy
from functools import partial

import numpy as np
import pytest

from karl.models.karl import KarlModel, load_weights
from karl.research.simulation.baselines import DEFAULT, baseline, keep_up, seconds_to_keep_up
from karl.research.simulation.collection import built_in_history, start_from
from karl.research.simulation.learner import SimulatedLearner
from karl.research.simulation.product import KarlQueue
from karl.research.simulation.scenarios import SCENARIOS, run, setting_for
from karl.research.simulation.traits import LEARNERS
from karl_shared.settings import NewCardSettings, PolicySettings

PACE = 4
START = start_from(built_in_history(840, seed=3))
# Cards of one note are alike, and no others. It saves loading the encoder.
VECTORS = np.random.default_rng(0).normal(size=(840, 64)).astype(np.float32)[START.relations.note]


@pytest.fixture(scope="module", params=LEARNERS)
def begin(request):
    """Gives a scenario's setting, its daily seconds, and a maker of the product's queue."""
    history, kinship = START.history, LEARNERS[request.param]
    learner = SimulatedLearner(
        history, START.relations, START.parameters, START.habits, kinship, 900
    )
    past = keep_up(learner, 120, PACE)
    model = KarlModel(history.cards, history.day_origin, VECTORS, load_weights(device="cpu"))
    model.observe(past)

    def begin(scenario):
        setting = setting_for(SCENARIOS[scenario], learner, past, PACE)
        seconds = setting.scenario.time_share * seconds_to_keep_up(setting)
        return setting, seconds, partial(KarlQueue, setting, model)

    return begin


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_plan_knows_more_than_ankis_default_and_starves_no_hard_cards(begin, scenario):
    setting, seconds, queue = begin(scenario)
    ours = run(setting, queue(PolicySettings(), planned=True), seconds)
    ankis = run(setting, baseline(DEFAULT, setting, seconds), seconds)
    assert ours.minutes < 1.01 * seconds / 60
    assert ours.known > ankis.known
    assert ours.known_after > ankis.known_after
    assert ours.hard_known > ankis.hard_known - 0.06
    assert ours.overdue_max <= 45


@pytest.mark.parametrize("policy", ["gain", "delta"])
def test_hard_new_cards_wait_no_longer_than_the_window(begin, policy):
    setting, _, queue = begin("steady")
    learner, queue = deepcopy(setting.learner), queue(PolicySettings(policy), planned=False)
    order = []
    for _ in range(30):
        unseen = setting.syllabus[~learner.seen[setting.syllabus]]
        today = queue.order(learner, unseen, np.inf)
        order += today[~learner.seen[today]].tolist()
        queue.observe(learner.study_day(today, np.inf))
    place = np.searchsorted(setting.syllabus, order)
    days_late = np.arange(len(order)) // PACE - place // PACE
    assert 0 < days_late.max() <= NewCardSettings.window_days
    assert set(setting.syllabus[: -PACE * NewCardSettings.window_days + len(order)]) <= set(order)
