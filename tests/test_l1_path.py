"""Working sets and factored L1 steps change the speed, and never the optimum."""

import numpy as np
import pytest
from reference import make_task, objective, random_weights, roughness_matrix
from scipy import sparse

from llfr import LLFRRegressor
from llfr.solver import active_set, path


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", ["squared", "logistic", "softmax", "multi", "poisson"])
def test_a_working_set_that_is_too_small_is_caught(model_for, monkeypatch, kind, form):
    (X, y, _), W = make_task(kind, 30, 120), random_weights(120, signed=True)
    v = np.r_[0, np.linspace(0.5, 2, 119)]
    model = model_for(kind, W, alpha=0.5, gamma=0.01, penalty_factor=v)
    Q = np.sqrt(np.outer(v, v)) * (0.5 * roughness_matrix(W) + 0.01 * np.eye(120))
    starts, run = [], path._run
    monkeypatch.setattr(path, "_SPARE", 1)
    monkeypatch.setattr(path, "_run", lambda *args: starts.append(args[4]) or run(*args))
    found = model.l1_path(form(X), y, l1s=8)
    assert starts != [0, 4]
    for l1, coef, intercept in zip(*found):
        best = model.set_params(l1=l1, tol=1e-12).fit(X, y)
        ours = objective(kind, X, y, Q, coef, intercept, None, l1 * v)
        assert ours == pytest.approx(
            objective(kind, X, y, Q, best.coef_, best.intercept_, None, l1 * v), rel=1e-6
        )


@pytest.mark.parametrize("gamma", [0, 1e-9, 0.01])
@pytest.mark.parametrize("penalty", ["llfr", "laplacian"])
@pytest.mark.parametrize("kind", ["squared", "logistic", "poisson"])
def test_factored_steps_agree_with_conjugate_gradients(
    model_for, monkeypatch, kind, penalty, gamma
):
    (X, y, _), W = make_task(kind, 25, 80), random_weights(80)
    X[:, 1], X[:, 2], X[:, 3] = X[:, 0], 7, X[:, 3] + 1e3
    weights, Q = np.arange(25) % 4, gamma * (roughness_matrix(W, penalty) + np.eye(80))
    model, values = model_for(kind, W, alpha=gamma, gamma=gamma, l1=0.003, penalty=penalty), []
    for few in (200, 0):
        monkeypatch.setattr(active_set, "FEW_MOVING", few)
        model.fit(X, y, weights)
        values.append(objective(kind, X, y, Q, model.coef_, model.intercept_, weights, 0.003))
    assert values[0] == pytest.approx(values[1], rel=1e-6)


def test_repeated_values_and_zero_are_on_the_path():
    X, y, _ = make_task("squared", 20, 500)
    model = LLFRRegressor(alpha=0, gamma=0.1, tol=1e-12)
    found = model.l1_path(X, y, l1s=[0.1, 1e9, 0, 0.1, 0.1, 0])
    assert not found.coef[0].any()
    np.testing.assert_allclose(found.coef[1], found.coef[3], atol=1e-6)
    np.testing.assert_allclose(found.coef[-1], model.fit(X, y).coef_, atol=1e-6)
