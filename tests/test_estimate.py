"""`estimate` counts weights, offsets and strata as the fit did."""

import numpy as np
import pandas as pd
import pytest

from llfr import LLFRClassifier, LLFRCox, LLFRRegressor, estimate, survival_target
from llfr.models.cox import concordance
from llfr.models.estimate import summarize

PLAIN = {"alpha": 0, "gamma": 0.01}


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 3)), rng


def fitted_estimate(model, X, y, **by_row):
    return estimate(model.fit(X, y, **by_row), X, y, **by_row)


@pytest.mark.parametrize("kind", ["classes", "numbers", "survival"])
def test_weights_decide_both_the_fit_and_the_score(kind):
    X, rng = sample(300)
    heavy = np.arange(300) < 100
    f = np.where(heavy, 3, -3) * X[:, 0] + rng.normal(size=300) / 3  # most rows say the opposite
    model, y = {
        "classes": (LLFRClassifier(**PLAIN), f > 0),
        "numbers": (LLFRRegressor(**PLAIN), f),
        "survival": (LLFRCox(**PLAIN), survival_target(np.ones(300), np.exp(-f))),
    }[kind]
    alone = fitted_estimate(model, X[heavy], y[heavy])
    assert fitted_estimate(model, X, y).value < 0.75 and alone.value > 0.85
    nearly = fitted_estimate(model, X, y, sample_weight=np.where(heavy, 1, 1e-6))
    np.testing.assert_allclose(nearly[1:4], alone[1:4], atol=0.05)
    exactly = fitted_estimate(model, X, y, sample_weight=7.0 * heavy)
    np.testing.assert_allclose(exactly[1:], alone[1:], atol=0.05)  # the folds differ


def test_unequal_weights_widen_the_interval_enough():
    rng, held = np.random.default_rng(0), []
    for _ in range(400):
        right, weights = rng.random(100) < 0.8, rng.lognormal(size=100)
        found = summarize(np.ones(100, bool), right, weights=weights)
        if not np.isnan(found.value):
            assert found.value == pytest.approx(np.average(right, weights=weights))
            held.append(found.low < 0.8 < found.high)
    assert len(held) > 380 and np.mean(held) > 0.95
    assert np.isnan(summarize(right, right, weights=np.r_[1e4, np.ones(99)]).value)


@pytest.mark.parametrize("kind", ["squared", "two outputs", "poisson", "survival"])
def test_with_an_offset_it_matches_new_rows(kind):
    X, rng = sample(4400)
    offset = rng.normal(size=4400) / 2
    f = X[:, 0] / 2 + offset
    model, y = {
        "squared": (LLFRRegressor(**PLAIN), f + rng.normal(size=4400) / 4),
        "two outputs": (LLFRRegressor(**PLAIN), f[:, None] + rng.normal(size=(4400, 2)) / 4),
        "poisson": (LLFRRegressor(loss="poisson", **PLAIN), rng.poisson(np.exp(f + 3))),
        "survival": (LLFRCox(**PLAIN), survival_target(np.ones(4400), rng.exponential(np.exp(-f)))),
    }[kind]
    found = fitted_estimate(model, X[:400], y[:400], offset=offset[:400])
    predicted, y = model.predict(X[400:], offset[400:]), y[400:]
    truth = concordance(y, predicted) if y.dtype.names else 1 - np.var(y - predicted) / np.var(y)
    assert found.low < truth < found.high and "offset alone" in str(found)
    assert found.baseline == pytest.approx(0.63 if y.dtype.names else 0.43, abs=0.12)


def test_a_difference_between_strata_earns_no_concordance():
    X, rng = sample(200)
    site = np.where(np.arange(200) % 2, "north", "south")
    X[:, 0] += 3 * (site == "north")
    y = survival_target(np.ones(200), rng.exponential(np.where(site == "north", 1, 30)))
    assert fitted_estimate(LLFRCox(**PLAIN), X, y).low > 0.6
    within = fitted_estimate(model := LLFRCox(**PLAIN), X, y, strata=site)
    assert within.low < 0.5 < within.high
    with pytest.raises(ValueError, match="fitted with them"):
        estimate(model, X, y)


def test_a_weighted_concordance_is_that_of_repeated_rows():
    rng = np.random.default_rng(0)
    events, risk, strata, counts = rng.integers([2, 5, 2, 4], size=(60, 4)).T
    y = survival_target(events, rng.integers(8, size=60))
    repeated = concordance(*(values.repeat(counts) for values in (y, risk, strata)))
    assert concordance(y, risk, strata, counts) == pytest.approx(repeated)


def test_they_are_paired_by_id_and_checked():
    X, rng = sample(40)
    X = pd.DataFrame(X, [f"p{i}" for i in range(40)], [*"abc"])
    offset, weights = (pd.Series(rng.uniform(1, 3, 40), X.index) for _ in range(2))
    model = LLFRRegressor(**PLAIN)
    found = fitted_estimate(model, X, y := X.a + offset, offset=offset, sample_weight=weights)
    assert estimate(model, X, y, offset=offset[::-1], sample_weight=weights[::-1]) == found
    with pytest.raises(ValueError, match="sample_weight must have shape"):
        estimate(model, X, y, sample_weight=np.ones(3))
    with pytest.raises(ValueError, match="no offset"):
        estimate(LLFRClassifier(**PLAIN).fit(X, y > 2), X, y > 2, offset=offset)
