"""The codebook, the encoder and several labels a text, on corpora with known structure."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer
from test_text import make_corpus

import llfr
from llfr import LLFRTextClassifier

KEYWORDS = {c: [f"w{100 + 40 * c}", f"w{101 + 40 * c}"] for c in range(4)}


class Oracle:
    """An encoder that knows each word's class, or with `noise` knows nothing."""

    calls = 0

    def __init__(self, noise=False, seed=0):
        rng = np.random.default_rng(seed)
        self.table = rng.normal(size=(5000, 16))
        if not noise:
            self.table[:100] *= 0.3
            self.table[100:] = 0.3 * self.table[100:] + np.eye(16)[np.arange(4900) % 4] * 3

    def encode(self, texts):
        Oracle.calls += len(texts)
        ids = ([int(w[1:]) for w in text.split() if w[1:].isdigit()] for text in texts)
        return np.array([self.table[row].sum(axis=0) + self.table[0] / 100 for row in ids])


def rare_words(n=400, per_class=3, seed=0):
    """Short texts whose one telling word is nearly always new. Its number gives the class."""
    rng = np.random.default_rng(seed)
    telling = rng.integers(100, 5000, n)
    texts = [f"w{t} w{a} w{b}" for t, (a, b) in zip(telling, rng.integers(100, size=(n, 2)))]
    y = telling % 4
    shown = np.concatenate([np.flatnonzero(y == c)[:per_class] for c in range(4)])
    return texts, y, [c if i in shown else None for i, c in enumerate(y)]


@pytest.fixture(scope="module")
def corpus():
    return make_corpus([80] * 4, length=15, per_class=5)


@pytest.fixture(scope="module")
def encoded():
    texts, _, labels = rare_words()
    return LLFRTextClassifier(encoder=Oracle()).fit(texts, labels)


def test_a_codebook_alone_finds_the_classes(corpus):
    texts, y, _ = corpus
    model = LLFRTextClassifier(codebook=KEYWORDS).fit(texts)
    assert model.score(texts, y) > 0.95 and not model.seen_.any()
    assert np.array_equal(clone(model).fit(texts, [None] * len(y)).coef_, model.coef_)


@pytest.mark.parametrize(
    "codebook",
    [
        {c: KEYWORDS[(c + 1) % 4] for c in range(4)},
        KEYWORDS | {0: KEYWORDS[1], 1: KEYWORDS[0]},
        {c: f"w{c}" for c in range(4)},
        {0: KEYWORDS[3]},
    ],
)
def test_a_misleading_codebook_does_no_harm(corpus, codebook):
    texts, y, labels = corpus
    plain = LLFRTextClassifier().fit(texts, labels).score(texts, y)
    assert LLFRTextClassifier(codebook=codebook).fit(texts, labels).score(texts, y) > plain - 0.01


def test_a_meaningless_codebook_loses_its_share(corpus):
    texts, _, labels = corpus
    right, meaningless = (
        LLFRTextClassifier(codebook=codebook).fit(texts, labels).sources_["codebook"]
        for codebook in (KEYWORDS, {c: f"w{c}" for c in range(4)})
    )
    assert meaningless < 0.05 and right > 0.3


def test_names_that_run_two_words_together_are_understood():
    texts = [
        f"{verb} the {thing} {state}"
        for verb in ("turn", "put", "switch")
        for thing in ("light", "lights")
        for state in ("on", "off")
    ]
    model = LLFRTextClassifier(codebook=["lighton", "lightoff"]).fit(texts)
    assert model.predict(texts).tolist() == ["lighton", "lightoff"] * 6
    assert not model.missing_keywords_


@pytest.mark.parametrize("labelled", [[0], [0, 1], [0, 1, 2]])
def test_labels_and_codebook_may_each_cover_some_classes(corpus, labelled):
    texts, y, labels = corpus
    labels = [c if c in labelled else None for c in labels]
    for codebook in KEYWORDS, {c: KEYWORDS[c] for c in KEYWORDS if c not in labelled}:
        assert LLFRTextClassifier(codebook=codebook).fit(texts, labels).score(texts, y) > 0.9


def test_missing_keywords_are_named_and_stems_stand_in():
    texts = ["shipping delays at the port", "port shipping", "grain harvest", "harvest rain"]
    codebook = {"ship": "shipped", "Grain": ["grain", "quinoa"]}
    with pytest.warns(UserWarning, match="lacks.*quinoa"):
        model = LLFRTextClassifier(codebook=codebook).fit(texts, [None, None, "grain", None])
    assert model.missing_keywords_ == {"ship": ["shipped"], "Grain": ["quinoa"]}
    assert model.predict(texts).tolist() == ["ship", "ship", "Grain", "Grain"]


@pytest.mark.parametrize(
    ("codebook", "message"),
    [
        ("a, b", "list of class names"),
        (pd.DataFrame({"label": ["a"], "description": ["b"]}), "dict\\(zip"),
        (["a", "A"], "two ways"),
        (["a"], "two classes"),
        ({"a": [1], "b": "b"}, "Describe 'a'"),
        (["x", "y"], "none of the codebook's words"),
    ],
)
def test_a_bad_codebook_is_named(codebook, message):
    with pytest.raises((TypeError, ValueError), match=message):
        LLFRTextClassifier(codebook=codebook).fit(["a c", "b d"])


def test_the_encoder_knows_words_that_the_corpus_cannot_teach(encoded):
    texts, y, labels = rare_words()
    new, truth, _ = rare_words(seed=1)
    assert (
        encoded.score(new, truth)
        > 0.9
        > 0.5
        > LLFRTextClassifier().fit(texts, labels).score(new, truth)
    )
    named = LLFRTextClassifier(encoder=Oracle(), codebook={c: f"w{100 + c}" for c in range(4)})
    assert named.fit(texts).score(texts, y) > 0.9


def test_a_useless_encoder_is_distrusted():
    texts, y, labels = make_corpus([80] * 4, length=15, per_class=15)
    noise = Oracle(noise=True)
    noise.table[100:] = 0  # it reads only the words that all classes share
    model = LLFRTextClassifier(encoder=noise).fit(texts, labels)
    assert model.sources_["embedding"] + model.sources_["neighbours"] < 0.25  # from about 0.7
    assert model.score(texts, y) > 0.97


@pytest.mark.parametrize("classes", [2, 4])
def test_explanations_add_up_with_an_encoder(classes):
    texts, _, labels = rare_words(100)
    labels = [None if c is None else c % classes for c in labels]
    model = LLFRTextClassifier(encoder=Oracle()).fit(texts, labels)
    for text in [texts[0], "w4999 w4999 unheard", ""]:
        scores = [model.explain(text, label).score for label in model.classes_]
        assert np.allclose(
            scores[-1] if classes == 2 else scores, model.decision_function([text])[0], atol=1e-4
        )


def test_words_only_needs_no_encoder(encoded):
    (texts, y, _), calls = rare_words(), Oracle.calls
    assert encoded.words_only().score(texts, y) > 0.9 and Oracle.calls == calls
    assert encoded.encoder_coef_ is not None


def test_a_saved_model_needs_its_own_encoder(encoded, tmp_path):
    texts = rare_words()[0]
    llfr.save(encoded, tmp_path / "model")
    loaded = llfr.load(tmp_path / "model")
    with pytest.raises(ValueError, match="fitted with an encoder"):
        loaded.predict(texts)
    with pytest.raises(ValueError, match="another encoder"):
        loaded.set_params(encoder=Oracle(seed=1)).predict(texts)
    loaded.set_params(encoder=Oracle())
    assert np.array_equal(loaded.predict_proba(texts), encoded.predict_proba(texts))
    assert np.array_equal(loaded.words_only().coef_, encoded.words_only().coef_)


def test_fitting_again_reuses_the_words_and_the_embeddings(encoded):
    (texts, _, labels), calls = rare_words(per_class=4), Oracle.calls
    again = LLFRTextClassifier(encoder=encoded.encoder).fit(texts, labels)
    assert again.words_ is encoded.words_ and Oracle.calls - calls < 10  # but for a few probes


@pytest.fixture(scope="module")
def tagged():
    """Texts with two of ten words for each of their tags, among common words."""
    rng = np.random.default_rng(0)
    Y = rng.random((500, 4)) < [0.4, 0.3, 0.2, 0.1]
    tags = [np.flatnonzero(row).tolist() for row in Y]
    own = ([100 + c + 4 * j for c in row for j in rng.permutation(10)[:2]] for row in tags)
    texts = [" ".join(f"w{i}" for i in [*ids, *rng.integers(100, size=4)]) for ids in own]
    return texts, tags, tags[:60] + [None] * 440


@pytest.mark.parametrize("knows", [{}, {"encoder": Oracle()}, {"codebook": {3: "w103 w107"}}])
def test_several_labels_a_text(tagged, knows, tmp_path):
    texts, tags, labels = tagged
    model = LLFRTextClassifier(**knows).fit(texts, labels)
    given = model.predict(texts)
    truth, found = map(MultiLabelBinarizer(classes=range(4)).fit_transform, (tags, given))
    assert model.score(texts, tags) == pytest.approx(f1_score(truth, found, average="micro"))
    assert model.score(texts, tags) > 0.85 and [] in given
    assert model.explain(texts[0], 2).score == pytest.approx(
        model.decision_function(texts)[0, 2], abs=1e-4
    )
    assert len(set(model.suggest(texts[60:], 5))) == 5
    llfr.save(model.words_only(), tmp_path / "model")
    assert llfr.load(tmp_path / "model").predict(texts) == model.words_only().predict(texts)


def test_lists_of_labels_may_come_in_any_container(tagged):
    texts, _, labels = tagged
    coef = LLFRTextClassifier().fit(texts, labels).coef_
    sets = [None if row is None else set(row) for row in labels]
    for column in sets, pd.Series(labels), pl.Series(labels), pl.Series(labels).to_arrow():
        assert np.array_equal(LLFRTextClassifier().fit(texts, column).coef_, coef)


def test_two_labels_are_two_questions():
    texts = ["red", "big", "big red", "neither"]
    labels = [["red"], ["big"], ["big", "red"], []]
    assert LLFRTextClassifier().fit(texts, labels).predict(texts) == labels
