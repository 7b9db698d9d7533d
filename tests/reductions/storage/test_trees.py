"""Trees are saved without skops, and checked when loaded."""

import io
import zipfile

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import reductions as rd
from reductions.plugins.learners import Trees


def needs_skops(path):
    with zipfile.ZipFile(path) as file:
        return "scikit-learn.skops" in file.namelist()


@pytest.mark.parametrize("name", ["forest", "extra-trees", "boosting"])
def test_a_registered_learner_given_as_an_oracle_needs_no_skops(name, X, classes, path):
    model = rd.ReductionClassifier("AllPairs", rd.as_oracle(name), random_state=0)
    rd.save(model.fit(X, classes == classes[0]), path)
    loaded = rd.load(path)
    assert not needs_skops(path)
    assert repr(loaded.estimator) == repr(model.estimator)
    assert np.array_equal(loaded.decision_function(X), model.decision_function(X))


def test_ones_own_forest_keeps_its_settings(X, classes, path):
    forest = RandomForestClassifier(2, class_weight={0: 1, 1: 3}, max_features=None)
    rd.save(rd.ReductionClassifier("AllPairs", forest).fit(X, classes), path)
    assert not needs_skops(path)
    assert rd.load(path).estimator.get_params() == forest.get_params()


@pytest.mark.filterwarnings("ignore::reductions.ReductionsWarning")
@pytest.mark.slow
def test_the_default_policy_needs_no_skops_even_to_estimate_propensities(X, path):
    action = np.arange(len(X)) % 2
    rd.save(
        rd.PolicyLearner().fit(X, rd.feedback(action, action == (X[:, 0] > 0), "estimate")), path
    )
    assert not needs_skops(path)


@pytest.mark.parametrize("index", [-2, 100])
def test_any_index_out_of_range_is_refused_on_loading(index, X, classes, path, rewrite):
    model = rd.ReductionClassifier("AllPairs", Trees(DecisionTreeClassifier(max_depth=2)))
    tasks = model.fit(X, classes).predictor_.solutions[0].predictor
    first, sound = tasks.models[0], path.with_name("sound")
    rd.save(model, sound)
    for array in (
        tasks.model_of,
        first.tasks,
        first.estimator.classes_,
        first.estimator.trees.features,
    ):
        damaged = array.copy()
        damaged[0] = index
        with zipfile.ZipFile(sound) as file:
            same = [name for name in file.namelist() if file.read(name) == as_bytes(array)]
        path.write_bytes(sound.read_bytes())
        rewrite(members=dict.fromkeys(same, as_bytes(damaged)))
        with pytest.raises(rd.InputError, match=r"damaged(?!: its contents)"):
            rd.load(path)


def as_bytes(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()
