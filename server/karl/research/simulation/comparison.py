"""Runs every queue in every scenario, for each learner and seed, and sums up the results."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from karl.arrays import Floats
from karl.models.interface import StudentModel
from karl.research.parallel import spread
from karl.research.simulation.baselines import (
    BASELINES,
    DEFAULT,
    baseline,
    keep_up,
    seconds_to_keep_up,
)
from karl.research.simulation.collection import Start
from karl.research.simulation.learner import SimulatedLearner
from karl.research.simulation.product import KarlQueue
from karl.research.simulation.scenarios import (
    SCENARIOS,
    Queue,
    Result,
    Setting,
    run,
    setting_for,
    usual_pace,
)
from karl.research.simulation.students import StudentMaker
from karl.research.simulation.time_saved import Estimate, time_saved
from karl.research.simulation.traits import LEARNERS
from karl_shared.errors import KarlError
from karl_shared.settings import PolicySettings

PLANNED, ORDER_ALONE = "karl", "karl-order-alone"
TIME_SHARES = (0.6, 0.8, 1.0)  # Of the scenario's daily time. The last is the baselines' own.
_LEAD_IN_DAYS, _LEAD_IN_DAYS_WITH_A_PAST = 120, 14

# For each queue, [seed, time share, Result's field].
Curves = dict[str, Floats]
Runs = dict[str, dict[str, Curves]]  # By scenario, then learner.


def compare(
    start: Start,
    make_model: StudentMaker,
    policy: PolicySettings,
    seeds: Sequence[int],
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Runs:
    cases = list(product(LEARNERS, seeds))
    work = spread(partial(_one_learner, start, make_model, policy), cases)
    found = {}
    for case, curves in zip(cases, work, strict=True):
        found[case] = curves
        progress(len(found), len(cases))
    return {
        scenario: {
            learner: {
                queue: np.array([found[learner, seed][scenario][queue] for seed in seeds])
                for queue in (PLANNED, ORDER_ALONE, *BASELINES)
            }
            for learner in LEARNERS
        }
        for scenario in SCENARIOS
    }


def summary(runs: Runs) -> dict[str, Any]:
    """Gathers what --json prints. Each figure is by scenario and then by learner."""

    def each(figure: Callable[[Curves], object]) -> dict[str, dict[str, object]]:
        return {
            scenario: {learner: figure(curves) for learner, curves in learners.items()}
            for scenario, learners in runs.items()
        }

    def saved(queue: str, curves: Curves, **options: Any) -> dict[str, Estimate]:
        return {
            name: time_saved(curves[queue], curves[name][:, -1], **options) for name in BASELINES
        }

    def means(curves: Curves, field: str) -> dict[str, float]:
        column = Result._fields.index(field)
        return {queue: float(curve[:, -1, column].mean()) for queue, curve in curves.items()}

    def points(curve: Floats) -> list[dict[str, float]]:
        return [Result(*point)._asdict() for point in curve.mean(axis=0).tolist()]

    def by_measure(curves: Curves) -> dict[str, dict[str, float]]:
        return {
            measure: {n: e.value for n, e in saved(PLANNED, curves, measures=(measure,)).items()}
            for measure in ("known", "known_after", "known_mean")
        }

    return {
        "simulated": True,
        "time_saved": each(lambda c: {n: e.value for n, e in saved(PLANNED, c).items()}),
        "time_saved_interval": each(lambda c: {n: e[1:] for n, e in saved(PLANNED, c).items()}),
        "time_saved_by_measure": each(by_measure),
        "time_saved_by_order_alone": each(lambda c: saved(ORDER_ALONE, c)[DEFAULT]._asdict()),
        "longest_overdue_days": each(partial(means, field="overdue_max")),
        "pass_rate": each(partial(means, field="pass_rate")),
        "curves": each(lambda curves: {queue: points(curve) for queue, curve in curves.items()}),
    }


def _one_learner(
    start: Start,
    make_model: StudentMaker,
    policy: PolicySettings,
    case: tuple[str, int],
) -> dict[str, Curves]:
    history, (name, seed) = start.history, case
    learner = SimulatedLearner(
        history, start.relations, start.parameters, start.habits, LEARNERS[name], seed
    )
    pace = usual_pace(learner)
    has_past = learner.seen.mean() >= 0.5
    days = _LEAD_IN_DAYS_WITH_A_PAST if has_past else _LEAD_IN_DAYS
    past = history.reviews + keep_up(learner, days, pace)
    model = make_model(replace(history, reviews=past))
    model.observe(past)
    model.recall(np.arange(len(history.cards)), learner.now)  # Each copy inherits the search.
    return {
        title: _curves(setting_for(scenario, learner, past, pace), model, policy)
        for title, scenario in SCENARIOS.items()
    }


def _curves(setting: Setting, model: StudentModel, policy: PolicySettings) -> Curves:
    whole = setting.scenario.time_share * seconds_to_keep_up(setting)
    if not whole:
        raise KarlError("Nothing in this collection falls due soon enough to simulate")

    def result(name: str, share: float) -> Result:
        finishes = setting.scenario.keeps_up and share == 1 and name != PLANNED
        seconds = np.inf if finishes else share * whole
        queue: Queue = (
            baseline(name, setting, seconds)
            if name in BASELINES
            else KarlQueue(setting, model, policy, planned=name == PLANNED)
        )
        return run(setting, queue, seconds)

    return {
        name: np.array([result(name, share) for share in TIME_SHARES])
        for name in (PLANNED, ORDER_ALONE, *BASELINES)
    }
