import numpy as np
import pytest
from reference import make_task, random_weights
from scipy import sparse
from sklearn.linear_model import RidgeCV

from llfr import LLFRClassifier, LLFRRegressor
from llfr.evidence import verdict

D = 80
CHAIN = np.eye(D, k=1) + np.eye(D, k=-1)
SMOOTH, JAGGED = np.sin(np.arange(D) / 6), (-1.0) ** np.arange(D)


def regression(truth, n, noise=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, D))
    return X, X @ truth + noise * rng.normal(size=n)


@pytest.mark.parametrize("n", [6, 40, 700])
@pytest.mark.parametrize("graph", [None, random_weights(25)], ids=["learned", "given"])
@pytest.mark.parametrize("kind", ["logistic", "softmax", "squared", "poisson"])
def test_the_units_of_x_do_not_matter(model_for, kind, graph, n):
    X, y, _ = make_task(kind, n + 50)
    one, other = (model_for(kind, graph).fit(scale * X[:n], y[:n]) for scale in (1, 1000))
    np.testing.assert_allclose(one.predict(X), other.predict(1000 * X), rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(("n", "noise"), [(60, 1), (700, 15)])
def test_a_right_graph_is_used_and_a_wrong_one_dropped(n, noise):
    right = LLFRRegressor(CHAIN).fit(*regression(SMOOTH, n, noise))
    plain = LLFRRegressor(alpha=0).fit(*regression(SMOOTH, n, noise))
    assert np.sum((right.coef_ - SMOOTH) ** 2) < np.sum((plain.coef_ - SMOOTH) ** 2) / 2
    assert LLFRRegressor(CHAIN).fit(*regression(JAGGED, n, noise)).alpha_ == 0


def test_leave_one_out_scores_are_scikit_learns():
    X, y = regression(SMOOTH, 50, noise=3)
    scores = LLFRRegressor(alpha=0).fit(X, y).cv_results_
    peer = RidgeCV(50 * scores["gamma"][:15], store_cv_results=True).fit(X, y)
    np.testing.assert_allclose(scores["loss"][:15], peer.cv_results_.mean(axis=0), rtol=1e-6)


@pytest.mark.parametrize("sizes", [(1, 1), (1, 1, 1), (1, 2), (2, 2), (1, 9), (1, 2, 30)])
def test_tiny_classes(sizes):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = 3 * rng.normal(size=(len(sizes), D))[y] + rng.normal(size=(len(y), D))
    assert LLFRClassifier(CHAIN).fit(sparse.csr_array(X), y).score(X, y) == 1


@pytest.mark.parametrize("fixed", [{"alpha": 3.0}, {"gamma": 0.01}, {"gamma": 0.0}, {"l1": 0.01}])
def test_a_fixed_strength_is_kept_and_the_rest_tuned(fixed):
    model = LLFRRegressor(CHAIN, **fixed).fit(*regression(SMOOTH, 50))
    assert all(getattr(model, name + "_") == value for name, value in fixed.items())
    assert len(model.cv_results_["loss"]) > 2 and np.mean((model.coef_ - SMOOTH) ** 2) < 0.05


def test_self_tuned_l1_finds_a_sparse_truth():
    truth = np.where(np.arange(D) % 20 == 0, 3.0, 0)
    model = LLFRRegressor(CHAIN, l1="auto").fit(*regression(truth, 50))
    assert np.sum((model.coef_ - truth) ** 2) < 1 and np.mean(model.coef_ == 0) > 0.5


def test_the_units_of_an_unpenalised_column_do_not_matter():
    X, y = regression(SMOOTH, 50)
    v, units = np.r_[0, np.ones(D - 1)], np.r_[1e4, np.ones(D - 1)]
    one, other = (LLFRRegressor(CHAIN, penalty_factor=v).fit(A, y) for A in (X, X * units))
    np.testing.assert_allclose(one.coef_, other.coef_ * units, atol=1e-3)


@pytest.mark.parametrize("n", [30, 700])
def test_nothing_to_learn(n):
    X, y = regression(SMOOTH, n)
    assert np.allclose(LLFRRegressor(CHAIN).fit(X, 0 * y + 4).predict(X), 4)
    assert np.allclose(LLFRRegressor(CHAIN).fit(0 * X + 0.1, y).predict(X), y.mean())


@pytest.mark.parametrize("n", [18, 700])
def test_the_names_of_the_classes_do_not_matter(n):
    X, y = regression(SMOOTH, n, noise=5)
    one, other = (LLFRClassifier(CHAIN).fit(X, labels) for labels in (y > 0, y <= 0))
    np.testing.assert_allclose(one.coef_, -other.coef_, atol=1e-4)


def test_a_ratio_is_judged_by_how_far_it_moves_the_kernel():
    """At even odds, a ratio that changes nothing is no compromise, but one halfway is."""
    rng = np.random.default_rng(0)
    plain, smooth = rng.normal(size=(2, 30, 5))
    halfway, evidences = np.c_[plain, smooth], [0, -9, -9, -9, np.log(8)]
    assert verdict(evidences, [plain, plain, plain, halfway, smooth]) == 3
    assert verdict(evidences, [plain, halfway, smooth, smooth, smooth]) == 1
