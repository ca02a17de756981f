import numpy as np
import pytest
from scipy.special import expit

from karl.research.mofacts.analysis import fit_times
from karl.research.mofacts.regression import goodness, importance, regress


def test_dominance_shares_out_what_dropping_one_term_misses():
    rng = np.random.default_rng(0)
    twin, alone, noise = rng.normal(size=(3, 4000, 1))
    passed, ones = rng.random(4000) < expit(1 + twin + alone)[:, 0], np.ones((4000, 1))
    terms = {"twin": twin, "other twin": 2 * twin, "alone": alone, "noise": noise}
    found = importance(terms, ones, passed)
    last, mean = ({n: found[n][key] for n in terms} for key in ("drop_one_r2", "dominance_r2"))
    design = np.hstack([ones, *terms.values()])
    whole = goodness(passed, design @ regress(design, passed))["mcfadden_r2"]
    assert sum(mean.values()) == pytest.approx(whole)
    assert max(last["twin"], last["noise"], mean["noise"]) < 0.001 < 0.1 < last["alone"]
    assert mean["twin"] == pytest.approx(mean["other twin"], abs=1e-5)
    assert mean["twin"] == pytest.approx(mean["alone"] / 2, rel=0.2)


def test_the_time_curve_is_found_despite_walkaways_and_untimed_answers():
    logits = np.linspace(-1, 4, 400)
    passed = np.arange(400) % 4 > 0
    seconds = np.where(passed, 5 + 0.3 * np.exp(-logits), 20)
    seconds[1::50], seconds[2::50] = 600, np.nan
    times = fit_times(seconds, passed, logits)
    assert (times.sure_pass, times.per_odds, times.failure) == pytest.approx((5, 0.3, 20), rel=0.02)
    assert times.expected_seconds(np.array([0.5])) == pytest.approx((5.3 + 20) / 2, rel=0.02)
    assert fit_times(np.where(passed, seconds, np.nan), passed, logits) is None
