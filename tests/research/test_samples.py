"""Figures from given predictions. A model with a sample is compared on that sample alone."""

import numpy as np
import pytest

from karl.models.protocol import BANDS, SEEN, Predictions
from karl.research.evaluation import Scored, summarise
from karl.research.evaluation_output import headlines, learner_tables, overall_tables

PLACES = np.arange(400)
PASSED = PLACES % 4 > 0
# Sure and right on the first hundred reviews, and a coin on the rest.
WHOLE = np.where(PLACES < 100, np.where(PASSED, 0.9, 0.1), 0.5)


def figures_of(predictions, name="a", in_band=400):
    bands = dict.fromkeys(BANDS, in_band > PLACES)
    return Scored(
        name, PLACES, np.full(400, SEEN), PLACES // 50, PASSED, predictions, bands
    ).figures()


def figures(name, sampled):
    some = np.where(sampled > PLACES, np.where(PASSED, 0.8, 0.2), np.nan)
    predictions = {"some": Predictions(some, some, some), "whole": Predictions(WHOLE, WHOLE, WHOLE)}
    return figures_of(predictions, name)


def test_an_easy_sample_does_not_flatter_its_model():
    summary = summarise([figures("a", 100), figures("b", 40), figures("c", 0)], ["some", "whole"])
    seen = summary["overall"]["seen"]
    assert (seen["learners"], list(seen["models"]), seen["differences"]) == (3, ["whole"], [])
    sample = seen["samples"]["some"]
    assert (sample["learners"], sample["reviews"], sample["of_reviews"]) == (2, 140, 1200)
    assert sample["differences"][0]["log_loss"]["mean"] == pytest.approx(np.log(0.9 / 0.8))
    assert "sample of some (140 of 1,200 reviews)" in list(overall_tables(summary))[-1].title
    assert ["b", "whole, on the sample of some", "40"] in [
        row[:3] for row in next(learner_tables(summary)).rows
    ]


def test_a_model_that_skips_a_learner_is_compared_on_the_others():
    summary = summarise([figures("a", 400), figures("b", 0)], ["some", "whole"])
    sample = summary["overall"]["seen"]["samples"]["some"]
    assert (sample["learners"], list(sample["models"])) == (1, ["some", "whole"])


def test_queue_auc_leaves_out_mornings_with_no_prediction():
    predictions = {"late": Predictions(WHOLE, np.where(PLACES < 100, WHOLE, np.nan), WHOLE)}
    assert figures_of(predictions)["seen"]["models"]["late"]["queue_auc"] == 1


def constant(*horizons):
    return Predictions(*(np.full(400, p) for p in horizons))


def test_each_horizon_is_scored_on_its_own_prediction_and_the_forecast_ahead_leads():
    predictions = {
        "ours": constant(0.75, 0.7, 0.5),
        "blank": constant(0.6, 0.6, np.nan),
        "base": constant(0.6, 0.6, 0.6),
    }
    summary = summarise([figures_of(predictions)], list(predictions))
    means = summary["overall"]["seen"]["models"]
    biases = [means["ours"][name]["mean"] for name in ("bias", "bias_day_start", "bias_ahead")]
    assert biases == pytest.approx([0, -0.05, -0.25])
    assert means["ours"]["log_loss_ahead"]["mean"] == pytest.approx(np.log(2))
    assert means["blank"]["log_loss_ahead"] is None
    assert [row[0] for row in next(overall_tables(summary)).rows] == ["ours", "base", "ours − base"]
    first, *_, now, _ = headlines(summary)
    assert "ahead, the log loss of ours is 13.2% above that of base, and lower for 0 of 1" in first
    assert "review, the log loss of ours is 8.1% below that of base, and lower for 1 of 1" in now


def test_a_bands_bias_is_the_mean_over_learners_with_fifty_reviews_in_it():
    each = [
        figures_of({"m": constant(0.9, 0.8, ahead)}, in_band=count)
        for ahead, count in ((0.5, 50), (0.7, 400), (0.1, 49))
    ]
    band = summarise(each, ["m"])["overall"]["seen"]["bands"]["after_break"]
    assert band["learners"] == 2
    assert band["models"]["m"]["bias_ahead"]["mean"] == pytest.approx(0.6 - (0.74 + 0.75) / 2)
    assert band["models"]["m"]["bias_day_start"]["mean"] == pytest.approx(0.8 - (0.74 + 0.75) / 2)
