"""Weights, seeds and labels reach the models within any scikit-learn estimator."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, model_selection as selection, multiclass, multioutput
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE, RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.tree import DecisionTreeClassifier

import reductions as rd
from reductions.core import Binary, LearnerError, Multiclass, ReductionsWarning
from reductions.plugins.learners import ScikitLearn

pytestmark = pytest.mark.filterwarnings(
    "ignore:y contains no unlabeled", "ignore:The scoring", "ignore::FutureWarning"
)

FITS = []
"""For each fit of a spy, whether every row came with its own weight."""


def record(y, weight):
    FITS.append(weight is not None and np.allclose(weight, np.where(np.ravel(y) == 1, 1.6, 0.4)))


class Classifier(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        record(y, sample_weight)
        return super().fit(X, y, sample_weight)


class Regressor(Ridge):
    def fit(self, X, y, sample_weight=None):
        record(y, sample_weight)
        return super().fit(X, y, sample_weight)


def piped(model):
    return make_pipeline(StandardScaler(), model)


def searched(model, **settings):
    return selection.GridSearchCV(model, {}, cv=2, **settings)


def voting(*models):
    return ensemble.VotingClassifier([(f"m{i}", m) for i, m in enumerate(models)], voting="soft")


CLASSIFIERS = {
    "pipeline": piped,
    "search": searched,
    "scored search": lambda m: searched(m, scoring="accuracy"),
    "search with two scores": lambda m: searched(m, scoring=["accuracy", "f1"], refit="f1"),
    "voting": voting,
    "stacking": lambda m: ensemble.StackingClassifier([("m", m)], Classifier(), cv=2),
    "stacking by default": lambda m: ensemble.StackingClassifier([("m", m)], cv=2),
    "calibrated": lambda m: CalibratedClassifierCV(m, cv=2),
    "one against the rest": multiclass.OneVsRestClassifier,
    "one against one": multiclass.OneVsOneClassifier,
    "self-training": SelfTrainingClassifier,
    "fixed threshold": selection.FixedThresholdClassifier,
    "tuned threshold": lambda m: selection.TunedThresholdClassifierCV(m, cv=2, thresholds=3),
}
REGRESSORS = {
    "transformed": TransformedTargetRegressor,
    "multi-output": multioutput.MultiOutputRegressor,
    "voting": lambda m: ensemble.VotingRegressor([("m", m)]),
}
WRAPPED = {
    f"{name} of {inner.__name__}": wrap(inner(spy()))
    for wrappers, spy in ((CLASSIFIERS, Classifier), (REGRESSORS, Regressor))
    for name, wrap in wrappers.items()
    for inner in (piped, searched)
} | {
    "voting": voting(Classifier()),
    "elimination": RFE(Classifier()),
    "elimination by folds": RFECV(Classifier(), cv=2),
    "multi-output classes": multioutput.MultiOutputClassifier(Classifier()),
    "deep": piped(searched(voting(piped(Classifier()), Classifier()), scoring="accuracy")),
    "two scores, deep": searched(voting(piped(Classifier())), scoring=["f1"], refit="f1"),
}


@pytest.fixture
def problem(rng, pose):
    label = np.arange(40) % 2
    return pose(Binary, rng.normal(size=(40, 2)) + label[:, None], mass=1 + 3 * label, label=label)


@pytest.mark.filterwarnings("error::reductions.core.ReductionsWarning")
@pytest.mark.parametrize("name", WRAPPED)
@pytest.mark.slow
def test_weights_reach_every_model(name, problem, ask):
    FITS.clear()
    predictor = ScikitLearn(WRAPPED[name]).train(problem, 0)
    assert FITS
    assert all(FITS)
    assert predictor.predict(ask(problem.X)).shape == (40,)


@pytest.mark.filterwarnings("error::reductions.core.ReductionsWarning")
@pytest.mark.parametrize(
    "model",
    [
        ensemble.AdaBoostClassifier(n_estimators=2),
        multiclass.OneVsRestClassifier(LogisticRegressionCV(Cs=1, cv=2)),
        ensemble.VotingRegressor([("m", piped(RidgeCV()))]),
        piped(ensemble.AdaBoostRegressor(KNeighborsRegressor(), n_estimators=2)),
        ensemble.BaggingClassifier(LogisticRegression(), 20),
        ensemble.BaggingClassifier(piped(LogisticRegression()), 20),
        voting(ensemble.AdaBoostClassifier(n_estimators=2), LogisticRegression()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_estimators_that_resample_or_tune_themselves_follow_the_weights(model, pose, ask):
    label = (np.arange(200) % 10 < 3).astype(int)  # Three in ten, but nine tenths of the weight.
    problem = pose(Binary, np.zeros((200, 1)), mass=1 + 20 * label, label=label)
    assert ScikitLearn(model).train(problem, 0).predict(ask(problem.X)).all()


def test_a_committee_of_one_is_its_member(problem, ask):
    bare = LogisticRegression().fit(problem.X, problem.label, problem.mass / problem.mass.mean())
    scores = ScikitLearn(voting(LogisticRegression())).train(problem, 0).scores(ask(problem.X))
    assert_allclose(scores, bare.predict_proba(problem.X))


def test_routing_leaves_the_callers_estimators_alone_and_the_model_saves(problem, tmp_path):
    scaler = StandardScaler().fit(problem.X)
    steps = make_pipeline(FrozenEstimator(scaler), LogisticRegression())
    learner = multiclass.OneVsRestClassifier(steps)
    model = rd.ReductionClassifier("AllPairs", learner).fit(problem.X, problem.label, problem.mass)
    assert not any(hasattr(each, "_metadata_request") for each in (scaler, steps[-1]))
    rd.save(model, tmp_path / "model")
    assert_array_equal(rd.load(tmp_path / "model").predict(problem.X), model.predict(problem.X))


class Vague(KNeighborsClassifier):
    def fit(self, X, y, **ignored):
        return super().fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        voting(LogisticRegression(), KNeighborsClassifier(1)),
        CalibratedClassifierCV(KNeighborsClassifier(1), cv=2),
        selection.GridSearchCV(
            piped(LogisticRegression()), {"logisticregression": [KNeighborsClassifier(1)]}, cv=2
        ),
        Vague(1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_sampling_warns_where_weights_might_be_expected_to_work(model, problem):
    with pytest.warns(ReductionsWarning, match="sampled by weight"):
        ScikitLearn(model).train(problem, 0)


def test_a_learner_that_plainly_takes_no_weights_warns_only_if_few_rows_are_left(problem, pose):
    oracle = ScikitLearn(piped(KNeighborsClassifier(1)))
    with warnings.catch_warnings(action="error"):
        oracle.train(problem, 0)
    with pytest.warns(ReductionsWarning, match="under a tenth"):
        oracle.train(pose(Binary, problem.X, mass=[1e6] * 2 + [1] * 38, label=problem.label), 0)


class Gapless(DecisionTreeClassifier):
    """As strict about labels as XGBoost."""

    def fit(self, X, y):
        if not np.bincount(y).all():
            raise ValueError("Invalid classes inferred from unique values of `y`")
        return super().fit(X, y)


@pytest.mark.parametrize("model", [Gapless(), piped(Gapless())], ids=["bare", "pipeline"])
def test_labels_are_renumbered_for_a_learner_that_takes_no_gaps(model, pose, ask):
    predictor = ScikitLearn(model).train(pose(Multiclass, np.eye(3), label=[3, 0, 2], k=5), 0)
    assert predictor.predict(ask(np.eye(3))).tolist() == [3, 0, 2]
    assert predictor.scores(ask(np.eye(3))).argmax(axis=1).tolist() == [3, 0, 2]


def test_settings_that_name_a_label_keep_their_meaning(pose, ask):
    problem = pose(Multiclass, np.zeros((3, 1)), label=[0, 2, 3], k=4)
    oracle = ScikitLearn(DecisionTreeClassifier(class_weight={0: 1, 2: 9, 3: 1}))
    assert oracle.train(problem, 0).predict(ask(problem.X)).tolist() == [2, 2, 2]
    with pytest.raises(LearnerError, match="class_weight"):
        ScikitLearn(DecisionTreeClassifier(class_weight={1: 9})).train(problem, 0)


@pytest.mark.parametrize("cv", [selection.KFold(2, shuffle=True), selection.ShuffleSplit(2)])
def test_splitters_are_seeded(cv, problem, ask):
    oracle = ScikitLearn(piped(CalibratedClassifierCV(Classifier(), cv=cv)))
    first, again, other = (oracle.train(problem, s).scores(ask(problem.X)) for s in (0, 0, 1))
    assert_array_equal(first, again)
    assert (first != other).any()
    assert cv.random_state is None


def test_the_candidates_of_a_search_are_seeded(problem):
    grid = {"logisticregression": [DecisionTreeClassifier()]}
    search = selection.GridSearchCV(piped(LogisticRegression()), grid, cv=2)
    [model] = ScikitLearn(search).train(problem, 0).models
    assert model.estimator.best_estimator_[-1].random_state is not None
