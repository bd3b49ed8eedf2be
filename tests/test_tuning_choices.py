"""How tuning chooses among a graph, learned scales and plain ridge, and when it stops."""

import numpy as np
import pytest

import llfr

PATHWAYS = llfr.group_graph(np.arange(400).reshape(20, 20)).align(range(400))


def pathway_task(seed, truth, n=100):
    rng = np.random.default_rng(seed)
    X = 0.6 * rng.normal(size=(n, 20)).repeat(20, axis=1) + rng.normal(size=(n, 400))
    return X, X @ truth + (X @ truth).std() / 2 * rng.normal(size=n)


@pytest.mark.parametrize("seed", range(4))
def test_whole_pathways_get_the_graph_and_single_genes_the_scales(seed):
    whole = np.r_[1, -1, 1, np.zeros(17)].repeat(20)
    single = whole * (np.arange(400) % 20 == 0)
    smooth, sparse = (
        llfr.LLFRRegressor(PATHWAYS).fit(*pathway_task(seed, truth)) for truth in (whole, single)
    )
    assert smooth.alpha_ > 0 and np.ptp(smooth.penalty_factor_) == 0
    assert sparse.alpha_ == 0 and sparse.penalty_factor_.argmin() in (0, 20, 40)


def test_the_held_out_loss_of_learned_scales_is_the_error_on_new_rows():
    X, y = pathway_task(0, 1.0 * (np.arange(400) % 100 == 0), n=1200)
    model = llfr.LLFRRegressor(alpha=0).fit(X[:200], y[:200])
    error = np.mean((model.predict(X[200:]) - y[200:]) ** 2)
    assert np.ptp(model.penalty_factor_) > 0
    assert 0.7 < model.cv_results_["loss"].min() / error < 1.5


def test_a_rough_signal_does_not_get_a_chain():
    truth, chain = np.random.default_rng(0).choice([-1, 1], 200), llfr.grid_graph(200)
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=(64, 200))
        assert llfr.LLFRRegressor(chain).fit(X, X @ truth).alpha_ == 0


def test_tuning_stops_early_on_tall_data_and_loses_nothing():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 10))
    y = X @ np.sin(np.arange(10)) + rng.normal(size=len(X))
    model = llfr.LLFRRegressor(llfr.grid_graph(10)).fit(X, y)
    exact = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
    assert len(model.cv_results_["loss"]) <= 8
    np.testing.assert_allclose(model.coef_, exact, atol=0.005)
