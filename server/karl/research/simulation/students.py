"""The model that a simulated learner studies with."""

from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from functools import partial

from karl.history.history import History
from karl.models.catalogue import family_of
from karl.models.family import Setup, TunableFamily
from karl.models.interface import StudentModel
from karl.research.worker_setup import WorkerSetup
from karl.retrieval.embeddings import Embeddings
from karl_shared.encoders import DEFAULT_ENCODER

# It takes the simulated learner's past, and returns a model that has not yet taken that in.
StudentMaker = Callable[[History], StudentModel]


def student_maker(model: str, setup: Setup, history: History) -> StudentMaker:
    """The default model adapts as it goes, from its pretrained weights. Others are fitted first."""
    if not isinstance(family_of(model, setup), TunableFamily):
        return partial(_fitted_student, model, WorkerSetup.of(setup))
    with closing(Embeddings(setup.encoder or DEFAULT_ENCODER, setup.cache)) as embeddings:
        setup = replace(setup, tier=embeddings.best_tier_at_hand(history.cards.texts))
    # With no reviews the learner is not recognised, and gets the weights that the server uses.
    cards_alone = replace(history, reviews=history.reviews[:0])
    return partial(_copy, family_of(model, setup).fit([]).student(cards_alone))


def _fitted_student(model: str, worker: WorkerSetup, history: History) -> StudentModel:
    return family_of(model, worker.setup()).fit([history]).student(history)


def _copy(student: StudentModel, history: History) -> StudentModel:
    return deepcopy(student)
