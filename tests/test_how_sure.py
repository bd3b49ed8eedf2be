"""Intervals, stable features and pathway tests keep their promises."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from reference import make_task, random_weights, roughness_matrix, row_hessians
from scipy import sparse, stats
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import llfr
from llfr import LLFRClassifier, LLFRCox, LLFRRegressor, pathway_report, stable_features
from llfr.models import intervals
from llfr.models.hyperprior import likely_penalties
from llfr.objective.penalty import Penalty

SETS = {f"set{s}": [f"g{s}_{j}" for j in range(10)] for s in range(20)}
GRAPH = llfr.group_graph(SETS)


def expression(n, seed=0):
    """Genes that are correlated within their sets."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n, 200)) + rng.normal(size=(n, 20)).repeat(10, axis=1)
    return pd.DataFrame(values, columns=np.ravel([*SETS.values()])), rng


@pytest.mark.parametrize("kind", ["logistic", "softmax", "poisson"])
def test_intervals_are_the_laplace_approximation(model_for, kind):
    (X, y, K), W = make_task(kind), random_weights(25)
    model = model_for(kind, W, alpha=0.02, gamma=0.01).fit(X, y)
    rows = row_hessians(kind, X @ np.atleast_2d(model.coef_).T + model.intercept_)
    X, Q = np.c_[X, np.ones(40)], np.pad(0.02 * roughness_matrix(W) + 0.01 * np.eye(25), (0, 1))
    H = np.einsum("ij,icd,ik->jckd", X, rows, X).reshape(26 * K, -1) + 80 * np.kron(Q, np.eye(K))
    centre = np.kron(np.eye(26), np.eye(K) - (K > 1) / K)
    sd = np.sqrt(np.diag(centre @ np.linalg.pinv(H, 1e-10) @ centre)).reshape(26, K)[:25]
    table = model.coef_intervals(0.9)
    np.testing.assert_allclose(table.high - table.coef, stats.norm.ppf(0.95) * sd.T.ravel(), 1e-6)


def test_without_a_penalty_they_are_the_textbook_intervals():
    X, y, _ = make_task("squared", d=1)
    line = stats.linregress(X[:, 0], y)
    row = LLFRRegressor(alpha=0, gamma=0).fit(X + 1e3, y).coef_intervals().iloc[0]
    assert row.high == pytest.approx(line.slope + stats.t.ppf(0.975, 38) * line.stderr)


@pytest.mark.parametrize(
    ("kind", "penalty"),
    [
        ("logistic", "llfr"),
        ("softmax", "laplacian"),
        ("multi", "normalized_laplacian"),
        ("cox", "llfr"),
    ],
)
def test_draws_agree_with_the_inverse(model_for, monkeypatch, kind, penalty):
    X, y, _ = make_task("squared" if kind == "cox" else kind, 30, 80)
    params = {
        "alpha": 0.1,
        "gamma": 0.01,
        "penalty": penalty,
        "penalty_factor": np.linspace(0.1, 3, 80),
    }
    W = random_weights(80, signed=True)
    model = LLFRCox(W, **params) if kind == "cox" else model_for(kind, W, **params)
    model.fit(sparse.csr_array(X), llfr.survival_target(y > 2.5, np.exp(y)) if kind == "cox" else y)
    exact = model.coef_intervals().eval("high - low")
    monkeypatch.setattr(intervals, "FEW_COEFFICIENTS", 0)
    errors = model.coef_intervals().eval("high - low") / exact - 1
    assert abs(errors.mean()) < 0.015 and 0 < errors.abs().max() < 0.2


@pytest.mark.parametrize("kind", ["squared", "logistic"])
def test_intervals_cover_draws_from_the_prior(model_for, kind):
    W, covered = np.eye(60, k=1) + np.eye(60, k=-1), []
    root = np.linalg.cholesky(np.linalg.inv(40 * (0.5 * roughness_matrix(W) + 0.1 * np.eye(60))))
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X, beta = rng.normal(size=(40, 60)), root @ rng.normal(size=60)
        if kind == "squared":
            beta *= 7  # the noise's standard deviation
            y = X @ beta + 7 * rng.normal(size=40)
        else:
            beta /= 2**0.5
            y = X @ beta + rng.logistic(size=40) > 0
        table = model_for(kind, W, alpha=0.5, gamma=0.1).fit(X, y).coef_intervals()
        covered.append((table.low < beta) & (beta < table.high))
    assert 0.93 < np.mean(covered) < 0.97


def drawn_study(kind, n, d, variance, rng):
    """A model, its data and true coefficients from a chain's prior, for scores of `variance`."""
    W, X = np.eye(d, k=1) + np.eye(d, k=-1), rng.normal(size=(n, d))
    root = np.linalg.cholesky(np.linalg.inv(roughness_matrix(W) + 0.1 * np.eye(d)))
    B = root @ rng.normal(size=(d, 3)) * np.sqrt(variance / np.sum(root**2))
    beta, f = B[:, 0], X @ B[:, 0]
    if kind == "softmax":
        y = np.argmax(X @ B + rng.gumbel(size=(n, 3)), axis=1)
        return LLFRClassifier(W), X, y, np.ravel(B.T - B.mean(axis=1))
    if kind == "poisson":
        return LLFRRegressor(W, loss="poisson"), X, rng.poisson(2 * np.exp(f / 3)), beta / 3
    if kind == "cox":
        death, seen = rng.exponential(np.exp(-f)), rng.exponential(4, n)
        return LLFRCox(W), X, llfr.survival_target(death < seen, np.minimum(death, seen)), beta
    if kind == "logistic":
        return LLFRClassifier(W), X, f + rng.logistic(size=n) > 0, beta
    return LLFRRegressor(W), X, f + rng.normal(size=n), beta


@pytest.mark.parametrize("kind", ["squared", "logistic", "softmax", "poisson", "cox"])
def test_self_tuned_intervals_cover_weak_and_strong_signals(kind):
    rng, covered = np.random.default_rng(0), np.zeros((2, 20))
    for i, shape in enumerate([(50, 100), (120, 30)]):
        for j, variance in enumerate(np.geomspace(0.5, 16, 20)):
            model, X, y, beta = drawn_study(kind, *shape, variance, rng)
            table = model.fit(X, y).coef_intervals()
            covered[i, j] = np.mean((table.low < beta) & (beta < table.high))
    assert 0.92 < covered.mean() < 0.98
    assert covered.mean(axis=1).min() > 0.9 and covered[:, 10:].mean() > 0.9


@pytest.mark.parametrize("strata", [None, np.arange(80) % 3])
def test_the_chosen_width_does_not_show_in_the_intervals(strata):
    _, X, y, _ = drawn_study("cox", 80, 40, 2, np.random.default_rng(0))
    loss = LLFRCox(alpha=0, gamma=1)._problem(X, y, strata=strata)[0].loss
    tight, wide = (
        [p.gamma for p in likely_penalties(X, loss, Penalty(gamma=gamma), np.arange(80), 40, True)]
        for gamma in (100, 1e-4)
    )
    np.testing.assert_allclose(tight, wide, rtol=1e-6)


def test_self_tuned_intervals_follow_the_units_and_not_the_rows_order():
    model, X, y, _ = drawn_study("squared", 40, 30, 4, rng := np.random.default_rng(0))
    once, rows = model.fit(X, y).coef_intervals(), rng.permutation(80) % 40
    again = model.fit(sparse.csr_array(1e3 * X[rows]), 1e5 * y[rows]).coef_intervals()
    np.testing.assert_allclose(again / 100, once, atol=0.01)


def test_a_strong_offset_and_strata_do_not_hide_the_signal():
    rng, covered = np.random.default_rng(0), []
    for _ in range(15):
        X, beta, offset = rng.normal(size=(100, 80)), rng.normal(size=80) / 4, rng.normal(0, 3, 100)
        death, seen = rng.exponential(np.exp(-X @ beta - offset)), rng.exponential(20, 100)
        y = llfr.survival_target(death < seen, np.minimum(death, seen))
        model = LLFRCox(alpha=0).fit(X, y, offset=offset, strata=np.arange(100) % 4)
        table = model.coef_intervals()
        covered.append((table.low < beta) & (beta < table.high))
    assert np.mean(covered) > 0.92


def test_many_exact_measurements_give_narrow_intervals():
    rng = np.random.default_rng(0)
    X, beta = rng.normal(size=(1500, 700)), rng.normal(size=700)
    table = LLFRRegressor(alpha=0).fit(X, X @ beta + rng.normal(size=1500) / 10).coef_intervals()
    assert 0.92 < np.mean((table.low < beta) & (beta < table.high)) < 0.98


@pytest.mark.parametrize("case", ["two rows", "constant X", "constant y", "unpenalised", "no mean"])
def test_self_tuned_intervals_on_data_that_say_little(case):
    X, y, _ = make_task("squared", 20, 3)
    model, X, y = {
        "two rows": (LLFRClassifier(alpha=0), X[:2], [0, 1]),
        "constant X": (LLFRRegressor(alpha=0), np.ones((20, 3)), y),
        "constant y": (LLFRRegressor(alpha=0), X, np.ones(20)),
        "unpenalised": (LLFRRegressor(alpha=0, penalty_factor=0), X, y),
        "no mean": (LLFRRegressor(alpha=0, fit_intercept=False), X, y),
    }[case]
    table = model.fit(X, y).coef_intervals()
    assert (table.low <= table.high).all() and np.isfinite(table).all(axis=None)


def test_replicates_do_not_narrow_the_intervals():
    X, y, _ = make_task("squared")
    model = LLFRRegressor(alpha=0, gamma=0.1)
    once = model.fit(X, y).coef_intervals()
    for groups in (np.arange(120) // 3, None):
        thrice = model.fit(X.repeat(3, axis=0), y.repeat(3), groups=groups).coef_intervals()
        np.testing.assert_allclose(thrice, once, atol=1e-6)


def test_intervals_need_no_square_array():
    X, y, _ = make_task("squared", 10, 8000)
    model = LLFRRegressor(llfr.grid_graph(8000), alpha=1, gamma=1).fit(X, y)
    tracemalloc.start()
    table, peak = model.coef_intervals(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(table) == 8000 and peak < 8000**2 * 4


def test_intervals_refuse_what_they_cannot_promise():
    X, y, _ = make_task("squared")
    model = LLFRRegressor(alpha=0, gamma=0.1).fit(X, y)
    stored = pickle.dumps(model)
    assert X.tobytes() not in stored
    with pytest.raises(ValueError, match="Fit it again"):
        pickle.loads(stored).coef_intervals()
    with pytest.raises(ValueError, match="level"):
        model.coef_intervals(95)
    X *= 2
    with pytest.raises(ValueError, match="has been changed"):
        model.coef_intervals()
    with pytest.raises(ValueError, match="stable_features"):
        model.set_params(l1=0.1).fit(X, y).coef_intervals()


@pytest.mark.parametrize("kind", ["plain", "replicates", "confounded"])
def test_unrelated_outcomes_keep_to_the_stated_errors(kind):
    finds, alarms = [], []
    for seed in range(100):
        X, rng = expression(30, seed)
        y, groups, model = rng.permutation(30) % 2, None, LLFRClassifier(GRAPH)
        if kind == "replicates":
            groups = np.arange(90) // 3
            X, y = X.iloc[groups] + rng.normal(size=(90, 200)), y[groups]
        if kind == "confounded":
            age = y + rng.normal(size=30)
            X, model = (
                X.add(age, axis=0).assign(age=age),
                model.set_params(covariates=["age"]),
            )
        finds.append(stable_features(model, X, y, 2, groups=groups).selected.sum())
        alarms.append((pathway_report(model, X, y, SETS, groups=groups).q < 0.05).any())
    assert np.mean(finds) <= 2 and sum(alarms) <= 10


@pytest.mark.parametrize("n", [100, 300], ids=["wide", "tall"])
@pytest.mark.parametrize("kind", ["classes", "counts", "survival"])
def test_a_planted_pathway_is_found(kind, n):
    X, rng = expression(n)
    f = X[SETS["set3"]].mean(axis=1).to_numpy()
    model, y = {
        "classes": (LLFRClassifier(GRAPH), np.digitize(f + rng.normal(size=n) / 2, [-0.5, 0.5])),
        "counts": (LLFRRegressor(GRAPH, loss="poisson"), rng.poisson(np.exp(f))),
        "survival": (
            LLFRCox(GRAPH),
            llfr.survival_target(np.ones(n), rng.exponential(np.exp(-2 * f))),
        ),
    }[kind]
    model = make_pipeline(StandardScaler(), model)
    selected = stable_features(model, X, y).query("selected").index
    assert selected.isin(SETS["set3"]).sum() >= 7 and (~selected.isin(SETS["set3"])).sum() <= 5
    report = pathway_report(model, X, y, SETS | {"absent": ["nothing"]})
    assert report.index[0] == "set3" and report.q.iloc[0] < 0.05 and len(report) == 20


def test_covariates_get_intervals_and_are_not_selected():
    X, rng = expression(120)
    stage = rng.choice(["I", "IV"], 120)
    X["g0_0"] += 5 * (stage == "IV")
    X.insert(3, "stage", stage)
    y = 10 * (stage == "IV") + X["g5_5"] + rng.normal(size=120) / 2
    model = LLFRRegressor(GRAPH, covariates=["stage"], penalty_factor={"g9_9": 0}).fit(X, y)
    table = model.coef_intervals()
    assert "stage" not in table.index and table.low["stage=iv"] > 0 and len(table) == 202
    assert table.coef["g5_5"] == model.coef_[X.columns.get_loc("g5_5")]
    stable = stable_features(model.set_params(max_features=3), X, y)
    assert len(stable) == 199 and stable.selected["g5_5"] and not stable.selected["g0_0"]


def test_learned_scales_give_no_false_certainty():
    rng = np.random.default_rng(0)
    X, beta = rng.normal(size=(60, 300)), np.r_[2, 2, 0.1 * rng.choice([-1, 1], 298)]
    model = LLFRRegressor(alpha=0).fit(X, X @ beta + rng.normal(size=60))
    table = model.coef_intervals()
    assert np.ptp(model.penalty_factor_) > 0
    assert np.mean((table.low < beta) & (beta < table.high)) > 0.95


def test_a_difference_between_strata_is_no_find():
    X, rng = expression(80)
    site = np.arange(80) % 2
    X[SETS["set0"]] += 3 * site[:, None]
    y = llfr.survival_target(np.ones(80), rng.exponential(1 + 30 * site))
    pooled, within = (pathway_report(LLFRCox(), X, y, SETS, strata=s).q for s in (None, site))
    assert pooled["set0"] < 0.05 < within["set0"]


def test_bad_input_names_its_cause():
    X, rng = expression(20)
    y, model = rng.normal(size=20), LLFRRegressor(GRAPH)
    for call, cause in [
        (lambda: stable_features(model, X, y, false_finds=0), "positive"),
        (lambda: stable_features(model, X[:5], y[:5]), "independent samples"),
        (lambda: stable_features(make_pipeline(SelectKBest(), model), X, y), "without the labels"),
        (lambda: stable_features(StandardScaler(), X, y), "Expected an LLFR"),
        (lambda: pathway_report(model, X, y, "sets.gmt"), "set name"),
        (lambda: pathway_report(model, X, y, {"set": "g0_0"}), "list of genes"),
        (lambda: pathway_report(model, X, y, {"set": ["TP53"]}), "No column"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            call()
