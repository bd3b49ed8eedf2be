"""The labelling loop: novelty, suspects, suggestions, the estimate, audits and their commands."""

import warnings
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import llfr
from llfr.io.cli import main
from llfr.text.intervals import accuracy_interval, class_intervals, routing_threshold


def make_corpus(shares, n=900, clarity=0.45, seed=0):
    """Texts of twelve words, each from its class's forty with probability `clarity`."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n, p=shares)
    kinds = np.where(rng.random((n, 12)) < clarity, y[:, None], 9)
    texts = [" ".join(f"k{kind}w{rng.integers(40)}" for kind in row) for row in kinds]
    return np.array(texts, object), np.array([*"abcde"], object)[y]


def only(labels, rows):
    return np.where(np.isin(np.arange(len(labels)), rows), labels, None)


@pytest.fixture(scope="module")
def fitted():
    texts, y = make_corpus([0.5, 0.3, 0.2], clarity=0.2)
    return texts, y, llfr.LLFRTextClassifier().fit(texts, only(y, range(45)))


@pytest.fixture(scope="module")
def lacking():
    """A model that was never shown class d."""
    texts, y = make_corpus([0.2, 0.2, 0.2, 0.4])
    with pytest.warns(UserWarning, match="unlike every class"):
        model = llfr.LLFRTextClassifier().fit(texts, only(y, np.flatnonzero(y != "d")[:45]))
    return texts, y, model


def test_a_missing_class_is_novel_suggested_and_found_by_an_audit(lacking):
    texts, y, model = lacking
    assert roc_auc_score(y == "d", model.novelty(texts)) > 0.9
    assert "d" in y[model.suggest(texts, 5)] and "cannot be known" in str(model.estimate())
    result = llfr.audit(model, texts, only(y, range(500, 700)))
    assert result.accuracy[2] < 0.7 and "'d'" in result.caveats[0]
    assert result.classes.loc["d", "share"] == pytest.approx(0.4, abs=0.1)
    assert result.classes.loc["d", "recall"] == result.classes.loc["d", "counted"] == 0


def test_labelling_typical_texts_raises_no_alarm():
    texts, y = make_corpus([0.5, 0.5])
    rng = np.random.default_rng(0)
    oddities = rng.integers(12, size=len(y))  # words that hardly any other text has
    texts = [" ".join([t, *map(str, rng.integers(9999, size=k))]) for t, k in zip(texts, oddities)]
    model = llfr.LLFRTextClassifier().fit(texts, only(y, np.argsort(oddities)[:200:4]))
    assert model.unknown_share_ == 0 and model.is_novel(texts).mean() < 0.15


def test_novelty_survives_saving_and_follows_words_only(fitted, tmp_path):
    class Kinds:
        def encode(self, texts):
            return [[text.count(f"k{kind}") + 0.1 for kind in range(10)] for text in texts]

    texts, y, plain = fitted
    assert plain.unknown_share_ == 0
    llfr.save(plain, tmp_path / "model")
    assert np.array_equal(llfr.load(tmp_path / "model").novelty(texts), plain.novelty(texts))
    model = llfr.LLFRTextClassifier(encoder=Kinds()).fit(texts, only(y, range(45)))
    assert model.novelty(["k5w1 k5w2"])[0] > np.quantile(model.novelty(texts), 0.95)
    assert np.allclose(model.words_only().novelty(texts), plain.novelty(texts))


def test_a_codebook_alone_has_novelty_and_suggestions_but_no_estimate(fitted):
    codebook = {name: [f"k{kind}w0", f"k{kind}w1"] for kind, name in enumerate("abc")}
    model = llfr.LLFRTextClassifier(codebook=codebook).fit(texts := fitted[0])
    assert np.isfinite(model.novelty(texts)).all() and len(set(model.suggest(texts, 9))) == 9
    assert np.isnan(model.estimate().value) and "audit" in str(model.estimate())


def test_suggestions_skip_copies_and_labelled_texts_in_any_order(fitted):
    texts, _, model = fitted
    untidy = np.r_[texts, [f"Re: {text}" for text in texts]][::-1]
    chosen = model.suggest(texts, 20)
    assert chosen.min() >= 45
    assert [untidy[i].removeprefix("Re: ") for i in model.suggest(untidy, 20)] == [*texts[chosen]]


def test_suspects_are_judged_by_fits_that_did_not_see_them():
    texts, y = make_corpus([0.4, 0.3, 0.3])
    labels = only(y, range(100))
    labels[:10] = np.where(y[:10] == "a", "b", "a")
    model = llfr.LLFRTextClassifier().fit(texts, labels)
    assert (model.suspects(texts, labels)[:10] < 10).sum() >= 8
    assert sorted(model.suspects(texts, labels)) == list(range(100))
    backwards = 899 - model.suspects(texts[::-1], labels[::-1])
    assert set(backwards[:10]) == set(model.suspects(texts, labels)[:10])
    labels[500] = "b" if y[500] == "a" else "a"  # added since the fit
    assert 500 in model.suspects(texts, labels)[:15]


def test_the_estimate_holds_when_only_hard_texts_are_labelled(fitted):
    texts, y, first = fitted
    rows = np.r_[:9, np.argsort(first.predict_proba(texts).max(axis=1))[:120]]
    model = llfr.LLFRTextClassifier().fit(texts, only(y, rows))
    truth, held = model.score(np.delete(texts, rows), np.delete(y, rows)), model.held_out_
    hidden = np.mean(held["truth"].argmax(axis=1) == held["probabilities"].argmax(axis=1))
    assert hidden < truth - 0.15 and abs(model.estimate().value - truth) < 0.1


@pytest.mark.parametrize("power", [0.3, 1, 3])
def test_intervals_cover_the_truth_whatever_the_confidence_claims(power):
    rng = np.random.default_rng(0)
    y, confidence = rng.choice(3, 5000, p=[0.7, 0.25, 0.05]), rng.beta(3, 1, 5000)
    right = rng.random(5000) < confidence**power
    truth, guessed = (
        np.eye(3, dtype=bool)[y],
        np.eye(3, dtype=bool)[np.where(right, y, (y + 1) % 3)],
    )
    hits = (truth & guessed).sum(axis=0)
    true = {
        "share": truth.mean(0),
        "precision": hits / guessed.sum(0),
        "recall": hits / truth.sum(0),
    }
    held = []
    for rows in rng.integers(5000, size=(150, 100)):
        _, low, high = accuracy_interval(right[rows], confidence[rows], confidence)
        found = class_intervals(truth[rows], guessed[rows], guessed)
        routed = confidence >= routing_threshold(right[rows], confidence[rows], 0.8)
        inside = [found[f"{k}_low"].le(v) & found[f"{k}_high"].ge(v) for k, v in true.items()]
        kept = not routed.any() or right[routed].mean() >= 0.8
        held.append([low <= right.mean() <= high, kept, *np.mean(inside, axis=1)])
    assert np.mean(held, axis=0).min() >= 0.92


def test_fitted_texts_and_their_copies_are_no_test(fitted):
    texts, y, model = fitted
    copies = [f"FWD: {text.upper()}" for text in texts[:45]]
    with pytest.raises(ValueError, match="no labelled text that the model was not fitted on"):
        llfr.audit(model, copies, y[:45])
    labels = only(y, [*range(45), *range(300, 450)])
    result = llfr.audit(model, [*texts, *copies], [*labels, *y[:45]])
    assert result.sample.index.tolist() == list(range(300, 450)) and result.n_fitted == 90
    assert result.accuracy == llfr.audit(model, texts, labels).accuracy


def test_a_fully_labelled_corpus_gives_the_plain_figures(fitted):
    texts, y, model = fitted
    result = llfr.audit(model, texts, [label.upper() for label in y])
    assert result.accuracy[0] == pytest.approx(model.score(texts[45:], y[45:]))
    assert np.allclose(result.classes["share"], [np.mean(y == name) for name in "abc"])
    with pytest.raises(ValueError, match="between 0 and 1"):
        result.threshold(95)


def test_repeated_rows_do_not_narrow_an_audit(fitted):
    texts, y, model = fitted
    labels = only(y, range(300, 450))
    once, thrice = (llfr.audit(model, texts.repeat(k), labels.repeat(k)) for k in (1, 3))
    assert np.allclose(once.accuracy, thrice.accuracy, atol=0.002)
    assert np.allclose(once.classes.iloc[:, :9], thrice.classes.iloc[:, :9], atol=0.01)
    assert once.threshold(0.8) == thrice.threshold(0.8) and not thrice.caveats


def test_a_sample_that_is_not_random_is_noticed(fitted):
    texts, y, model = fitted
    with pytest.warns(UserWarning, match="do not look like a random sample"):
        llfr.audit(model, texts, only(y, model.suggest(texts, 100)))


def test_several_labels_a_text():
    (first, a), (second, b) = make_corpus([0.5, 0.5]), make_corpus([0, 0, 0.5, 0.5], seed=1)
    texts, sets = first + " " + second, [[x for x in pair if x in "acd"] for pair in zip(a, b)]
    labels = sets[:100] + [None] * 800
    labels[0] = [x for x in "acd" if x not in sets[0]]
    model = llfr.LLFRTextClassifier().fit(texts, labels)
    assert 0 in model.suspects(texts, labels)[:3] and len(set(model.suggest(texts, 9))) == 9
    assert model.estimate().value == pytest.approx(model.score(texts[100:], sets[100:]), abs=0.06)
    result = llfr.audit(model, texts, sets[:400] + [None] * 500)
    exact = np.mean([x == y for x, y in zip(model.predict(texts[100:]), sets[100:])])
    assert result.accuracy[0] == pytest.approx(exact, abs=0.06)
    assert np.allclose(result.classes["share"], 0.5, atol=0.06)
    assert result.confusions.sum() == (~result.sample["right"]).sum()


def test_a_model_of_the_first_format_says_what_it_lacks():
    model = llfr.load(Path(__file__).parent / "samples/format1.llfr")["text"]
    assert len(model.suggest(list(model.words_), 2)) == 2
    for job in (lambda: model.novelty(["a"]), lambda: llfr.audit(model, ["a"], ["b"])):
        with pytest.raises(ValueError, match="Fit the model again"):
            job()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        assert main(command.split()) == status, capsys.readouterr().err
        return capsys.readouterr()[status > 0]

    return run


def fill_in(file, column, truth, most=None):
    table = llfr.read_table(file)
    marked = [i for i, cell in enumerate(table.texts(column)) if cell]
    frame = table.frame.reset_index(drop=True).astype(object)
    frame.loc[marked[:most], "team"] = truth[marked[:most]]
    llfr.write_table(frame, file, overwrite=True)
    return marked


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("kind", ["csv", "xlsx", "jsonl"])
def test_the_loop_on_the_command_line(run, kind):
    texts, y = make_corpus([0.5, 0.3, 0.2], n=400, clarity=0.3)
    texts, y = "=<img src=x onerror=f()> " + texts, "</td><script>" + y
    frame = pd.DataFrame({"body": texts, "team": np.where(np.arange(400) < 30, y, "todo")})
    llfr.write_table(frame, f"1.{kind}")
    fit = "--text body --label team --unlabeled todo -o m.llfr"
    run(f"fit 1.{kind} {fit}")
    run(f"suggest m.llfr 1.{kind} -n 20 -o 2.{kind}")
    assert len(chosen := fill_in(f"2.{kind}", "to_label", y)) == 20 and min(chosen) >= 30
    assert "on the texts without a label, from hiding 50" in run(f"fit 2.{kind} {fit}")
    assert "no labelled text that" in run(f"audit m.llfr 2.{kind} -o r.html", 1)

    run(f"suggest m.llfr 2.{kind} --random -n 100 -o 3.{kind}")
    sample = fill_in(f"3.{kind}", "to_audit", y, most=97)
    assert not set(sample) & {*chosen, *range(30)}
    said = run(f"audit m.llfr 3.{kind} -o r.html")
    assert "from 97 of the 350 texts" in said and "3 rows of the random sample have no" in said
    page = Tags(Path("r.html").read_text("utf-8"))
    assert not page.tags & {"script", "img", "link", "a"} and "src" not in page.attributes
    assert "</td><script>a" in page.text and "=<img src=x" in page.text
    assert "should end in .html" in run(f"audit m.llfr 3.{kind} -o r.csv", 1)
    assert "is also an input" in run(f"suggest m.llfr 3.{kind} -o 3.{kind}", 1)


def test_predict_adds_details_and_mentions_novel_texts(run, lacking):
    texts, y, model = lacking
    labels = only(y, known := np.flatnonzero(y != "d")[:60])
    labels[known[-1]] = "a" if y[known[-1]] == "b" else "b"
    llfr.save(model, "m.llfr")
    pd.DataFrame({"text": texts, "label": labels}).to_csv("all.csv", index=False)
    pd.DataFrame({"text": texts[y != "d"]}).to_csv("known.csv", index=False)
    assert "unlike every class" not in run("predict m.llfr known.csv -o out.csv")
    assert "unlike every class" in run("predict m.llfr all.csv --details -o out.csv")

    out = pd.read_csv("out.csv")
    assert (out["runner_up"] == model.classes_[model.predict_proba(texts).argsort()[:, -2]]).all()
    assert out["deciding_words"][0] == ", ".join(
        model.explain(texts[0]).words["contribution"].nlargest(3).index
    )
    assert out["novel"][y == "d"].notna().mean() > 0.6 > 0.2 > out["novel"][y != "d"].notna().mean()
    assert out["doubtful_label"][known[-1]] <= 2 and out["doubtful_label"].count() < 6


def test_the_commands_with_several_labels_a_cell(run):
    (first, a), (second, b) = (
        make_corpus([0.5, 0.5], 300),
        make_corpus([0, 0, 0.5, 0.5], 300, seed=1),
    )
    cells = np.array([";".join(x for x in pair if x in "ac") or "[]" for pair in zip(a, b)], object)
    frame = pd.DataFrame({"subject": first, "body": second, "team": only(cells, range(60))})
    frame.to_csv("1.csv", index=False)
    with warnings.catch_warnings(action="ignore"):
        said = run("fit 1.csv --text subject --text body --label team --multi ; -o m.llfr")
    assert "Estimated micro-F1" in said
    run("suggest m.llfr 1.csv --random -n 80 -o 2.csv")
    fill_in("2.csv", "to_audit", cells)
    assert "from 80 of the 240 texts" in run("audit m.llfr 2.csv -o r.html")
    run("predict m.llfr 2.csv --details -o out.csv")
    out = pd.read_csv("out.csv", keep_default_na=False)
    assert all(x not in y.split(";") for x, y in zip(out["runner_up"], out["predicted"]) if x)
