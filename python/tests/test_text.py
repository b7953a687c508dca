"""Tagging, parsing and classifying."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV

import crfkit
from crfkit import crfsuite

WORDS = [["the", "cat", "sat"], ["a", "dög", "ran", "home"], []] * 3
TAGS = [["B-NP", "I-NP", "B-VP"], ["B-NP", "I-NP", "B-VP", "B-NP"], []] * 3
DICTS = [[{"bias": 1.0, "word": word, "short": len(word) < 2} for word in words] for words in WORDS]


def test_code_for_sklearn_crfsuite_runs(tmp_path):
    crf = crfsuite.CRF(algorithm="lbfgs", c1=0.01, c2=0.1, max_iterations=100, all_possible_transitions=True)
    crf.fit(DICTS, TAGS)
    assert crf.predict(DICTS) == TAGS and crf.predict_single([{"new": "word"}])[0] in crf.classes_
    assert (
        crfsuite.metrics.flat_f1_score(TAGS, crf.predict(DICTS), average="weighted")
        == crf.score(DICTS, TAGS)
        == 1
    )
    assert "I-NP" in crfsuite.metrics.flat_classification_report(TAGS, TAGS, labels=crf.classes_, digits=3)
    assert crf.state_features_["word:cat", "I-NP"] > 0 > crf.transition_features_["B-NP", "B-NP"]
    assert sum(crf.predict_marginals(DICTS)[0][0].values()) == pytest.approx(1)
    assert pickle.loads(pickle.dumps(crf)).predict(DICTS) == TAGS
    scorer = make_scorer(crfsuite.metrics.flat_accuracy_score)
    assert GridSearchCV(crf, {"c1": [0.01, 1e3]}, cv=3, scoring=scorer).fit(DICTS, TAGS).best_params_ == {
        "c1": 0.01
    }
    crfsuite.CRF("ap", model_filename=tmp_path / "m.crf").fit(DICTS, TAGS)
    assert crfsuite.CRF(model_filename=tmp_path / "m.crf").predict(DICTS) == TAGS


def test_the_tagger_reaches_the_optimum_of_a_chain_on_the_same_numbers():
    random = np.random.default_rng(0)
    Y = [random.integers(3, size=6) for _ in range(20)]
    X = [np.eye(3)[y] + random.normal(size=(6, 3)) for y in Y]
    tagger = crfkit.Tagger(l2=2, all_transitions=True, tol=1e-8).fit(
        [[{"v": row} for row in x] for x in X], Y
    )
    chain = crfkit.ChainCRF(learner="likelihood", C=0.25, fit_intercept=False, tol=1e-8).fit(X, Y)
    assert tagger.objective_ == pytest.approx(4 * chain.objective_)
    assert tagger.predict([[{"v": row.tolist()} for row in X[0]]])[0] == chain.predict(X)[0].tolist()


def test_awkward_features_are_learned():
    for X in [{"u": -1}], [{"v": -1}]:
        assert crfkit.Tagger().fit([[{"u": -1}], [{"v": -1}]], [["u"], ["v"]]).predict([X]) == [list(X[0])]
    apart = [[{"a:b": "c"}], [{"a": "b:c"}], [["a:b:c"]], [{"a": {"b": ["c"]}}]]
    assert crfkit.Tagger().fit(apart, [[0], [1], [2], [-3]]).predict(apart) == [[0], [1], [2], [-3]]
    huge = [[{"x": 1e9}], [{"x": -1e9}]]
    tagger = crfkit.Tagger().fit(huge, [["up"], ["down"]])
    assert tagger.predict(huge) == [["up"], ["down"]] and np.allclose(tagger.predict_proba(huge)[0], [[1, 0]])
    assert crfkit.Tagger().fit([[["x"]] * 100_000], [["only"] * 100_000]).predict([[["y"]]]) == [["only"]]


def test_words_files_constraints_and_runners_up(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text(
        "\n".join(
            "".join(f"{w} {t}\n" for w, t in zip(*pair, strict=True))
            for pair in zip(WORDS, TAGS, strict=True)
        ),
        "utf-8",
    )
    tagger = crfkit.Tagger("entities").fit(WORDS, TAGS)
    assert crfkit.Tagger().fit(path).objective_ == pytest.approx(tagger.objective_)
    assert tagger.evaluate(path)["f1"] == tagger.evaluate(WORDS, TAGS, strict=True)["f1"] == 1
    assert tagger.predict(WORDS[:1], allowed=[[None, ["B-NP", "B-VP"], "I-NP"]], well_formed=True) == [
        ["B-NP", "B-NP", "I-NP"]
    ]
    best = tagger.predict_n_best(WORDS[:1], 27)[0]
    shares = np.exp([-energy for _, energy in best])
    first = sum(
        share for (tags, _), share in zip(best, shares / shares.sum(), strict=True) if tags[0] == "B-NP"
    )
    assert best[0][0] == TAGS[0] and first == pytest.approx(tagger.predict_proba(WORDS)[0][0, 0])
    tagger.save(tmp_path / "m.crf")
    copy = crfkit.Tagger.load(tmp_path / "m.crf")
    assert copy.get_params() == tagger.get_params() and copy.predict(path) == [tags for tags in TAGS if tags]
    copy.set_params(warm_start=True).fit([["up", "the", "hill"]], [["B-PP", "B-NP", None]])
    assert copy.classes_ == [*tagger.classes_, "B-PP"] and copy.predict([["up"]]) == [["B-PP"]]


@pytest.mark.parametrize(
    ("X", "y", "kind", "message"),
    [
        (WORDS, TAGS, TypeError, r"X\[0\]: token 0: a dict or a list of features"),
        (DICTS, TAGS[:8], ValueError, "X has 9 sentences, but y has 8"),
        (DICTS[:2], [TAGS[0], TAGS[0]], ValueError, r"X\[1\]: there are 3 labels for 4 tokens"),
        ([[{"x": np.nan}]], [["a"]], ValueError, 'token 0: the feature "x" is NaN'),
        ([], [], ValueError, "no labelled tokens"),
        (DICTS, None, ValueError, "with their labels"),
    ],
)
def test_bad_sentences_are_named(X, y, kind, message):
    with pytest.raises(kind, match=message):
        crfkit.Tagger().fit(X, y)


def test_the_parser_and_the_classifier_learn_from_files(tmp_path):
    rows = [("the", "DET", 2, "det"), ("cat", "NOUN", 3, "nsubj"), ("sat", "VERB", 0, "root")]
    lines = (
        f"{n}\t{word}\t_\t{tag}\t_\t_\t{head}\t{name}\t_\t_\n"
        for n, (word, tag, head, name) in enumerate(rows, 1)
    )
    (tmp_path / "a.conllu").write_text("".join(lines))
    (tmp_path / "a.csv").write_text(
        "x,a,b\n" + "".join(f"{x},{int(x > 4)},{int(x < 15)}\n" for x in range(20))
    )
    jobs = [
        (crfkit.Parser(), "a.conllu", "uas"),
        (crfkit.FileClassifier(labels=["a", "b"], C=100), "a.csv", "accuracy"),
    ]
    for blank, name, score in jobs:
        model = clone(blank).fit(tmp_path / name)
        model.save(tmp_path / "m.crf")
        for copy in pickle.loads(pickle.dumps(model)), type(model).load(tmp_path / "m.crf"):
            assert copy.get_params() == blank.get_params() and copy.evaluate(tmp_path / name)[score] == 1
    assert model.predict(tmp_path / "a.csv")[4:6] == [["b"], ["a", "b"]]
    parser = crfkit.Parser().fit(tmp_path / "a.conllu")
    assert parser.predict([[("a", "DET"), ("dog", "NOUN"), ("ran", "VERB")], []]) == [
        [row[2:] for row in rows],
        [],
    ]
