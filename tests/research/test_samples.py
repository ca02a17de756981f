"""A model that predicts only some reviews is set against the others on those alone."""

import numpy as np
import pytest

from karl.models.protocol import SEEN, Predictions
from karl.research.evaluation import Scored, summarise
from karl.research.evaluation_output import learner_tables, overall_tables

PLACES = np.arange(400)
PASSED = PLACES % 4 > 0
# Sure and right on the first hundred reviews, and a coin on the rest.
WHOLE = np.where(PLACES < 100, np.where(PASSED, 0.9, 0.1), 0.5)


def figures(name, sampled):
    some = np.where(sampled > PLACES, np.where(PASSED, 0.8, 0.2), np.nan)
    predictions = {"some": Predictions(some, some), "whole": Predictions(WHOLE, WHOLE)}
    return Scored(name, PLACES, np.full(400, SEEN), PLACES // 50, PASSED, predictions).figures()


def test_an_easy_sample_does_not_flatter_its_model():
    summary = summarise([figures("a", 100), figures("b", 40), figures("c", 0)], ["some", "whole"])
    seen = summary["overall"]["seen"]
    assert (seen["learners"], list(seen["models"]), seen["differences"]) == (3, ["whole"], [])
    sample = seen["samples"]["some"]
    assert (sample["learners"], sample["reviews"], sample["of_reviews"]) == (2, 140, 1200)
    assert sample["differences"][0]["log_loss"]["mean"] == pytest.approx(np.log(0.9 / 0.8))
    assert "sample of some (140 of 1,200 reviews)" in list(overall_tables(summary))[1].title
    assert ["b", "whole, on the sample of some", "40"] in [
        row[:3] for row in next(learner_tables(summary)).rows
    ]


def test_a_model_that_skips_a_learner_is_compared_on_the_others():
    summary = summarise([figures("a", 400), figures("b", 0)], ["some", "whole"])
    sample = summary["overall"]["seen"]["samples"]["some"]
    assert (sample["learners"], list(sample["models"])) == (1, ["some", "whole"])


def test_queue_auc_leaves_out_mornings_with_no_prediction():
    predictions = {"late": Predictions(WHOLE, np.where(PLACES < 100, WHOLE, np.nan))}
    scored = Scored("a", PLACES, np.full(400, SEEN), PLACES // 50, PASSED, predictions)
    assert scored.figures()["seen"]["models"]["late"]["queue_auc"] == 1
