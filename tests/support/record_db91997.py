"""Writes ``tests/released/db91997``: files that commit db91997 stored, and what they answered.

It runs only with that commit installed. It leaves the files that exist as they are, because a test
that fails on one has found a broken promise. A question that the commit refused is not recorded.
"""

import json
import lzma
import tempfile
import warnings
import zipfile
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from db91997 import CHOICES, CITIES, FILES, FOLDER, KINDS, WORDS, batch, played, shell, unpacked
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import reductions as rd
from reductions import core
from reductions.plugins import codes, learners
from reductions.plugins.codes.plain import Given
from reductions.storage.graph import names_in
from reductions.storage.tags import TAGS

ESTIMATORS = {
    "classifier": rd.ReductionClassifier,
    "costs": rd.CostSensitiveClassifier,
    "multilabel": rd.MultilabelClassifier,
    "regressor": rd.ReductionRegressor,
    "policy": rd.PolicyLearner,
    "candidates": rd.PolicyLearner,
    "doses": rd.PolicyLearner,
}
CANDIDATES = "candidates", "log"


def recipes() -> dict:
    """Features, outcomes, chain, learner, and perhaps options. A name starts with its estimator."""
    landmarks = learners.Kernel(alpha=0.5, gamma=0.2, landmarks=6)
    hopeful, forest = learners.Optimistic(waves=4), RandomForestClassifier(3, max_depth=3)
    boosting = HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5)
    scaled = make_pipeline(
        make_column_transformer((StandardScaler(), ["x", "y"])), LogisticRegression()
    )
    table = pd.DataFrame({"pass": [0, 5, 2], "block": [3, 0, 1]}, index=CHOICES[:3])
    given = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]])
    sensing, tree = rd.CompressedSensing, "OffsetTree @ Costing"
    late, dask, many = {"how": "updated"}, {"how": "dask"}, {"batch": "many"}
    judged = {"judge": {"method": "ips"}}
    return {
        "classifier-default": ("array", "classes", None, None),
        "classifier-frame": ("frame", "classes", None, "ridge"),
        "classifier-dates": ("dates", "days", None, "ridge"),
        "classifier-ids": ("ids", "integers", None, "ridge", many | {"judge": {}}),
        "classifier-sparse": ("sparse", "integers", "OneAgainstAll", "logistic"),
        "classifier-wide": ("wide", "classes", None, "ridge"),
        "classifier-softmax": ("table", "classes", "Costing", learners.Logistic(C=2)),
        "classifier-ecoc": ("array", "classes", rd.ECOC(codes.Exhaustive()), "ridge"),
        "classifier-random-code": ("array", "classes", rd.ECOC(codes.RandomBinary(), 5), "kernel"),
        "classifier-given-code": ("array", "classes", rd.ECOC(given), "ridge"),
        "classifier-held-code": ("array", "classes", rd.ECOC(Given(given)), "ridge"),
        "classifier-one-hot": ("table", "classes", "OneHot @ OutputCode(code='hadamard')", None),
        "classifier-probabilities": ("table", "classes", "ProbabilityTree", "logistic"),
        "classifier-plain-tree": ("table", "booleans", "PlainTree", learners.Table()),
        "classifier-tournament": ("array", "classes", "Tournament(m=2) @ Costing", "ridge"),
        "classifier-hinge": ("array", "classes", "AllPairs @ HingeLoss", learners.SVM(C=2)),
        "classifier-log-odds": (
            "array",
            "classes",
            "AllPairs @ LogisticLoss",
            "logistic",
            {"how": "with room"},
        ),
        "classifier-forest": (
            "plain",
            "classes",
            "AllPairs @ LogisticLoss",
            learners.Trees(forest),
        ),
        "classifier-boosting": ("plain", "classes", "Costing", boosting),
        "classifier-named-forest": ("array", "booleans", None, "forest"),
        "classifier-named-extra-trees": ("array", "booleans", None, "extra-trees"),
        "classifier-named-boosting": ("array", "booleans", None, "boosting"),
        "classifier-landmarks": ("table", "classes", None, landmarks, late),
        "classifier-updated": (
            "table",
            "classes",
            None,
            "ridge",
            late | {"flags": ["--label", "label"]},
        ),
        "classifier-updated-logistic": ("table", "integers", None, "logistic", late),
        "classifier-updated-dates": ("dates", "classes", "FilterTree @ Costing", "ridge", late),
        "classifier-updated-sparse": ("sparse", "classes", None, "ridge", late),
        "classifier-dicts": ("dicts", "classes", None, "ridge", {"how": "by row"}),
        "classifier-one-class": ("table", "classes", None, "ridge", {"how": "one row"}),
        "classifier-dask": ("table", "classes", None, "logistic", dask),
        "classifier-pipeline": ("table", "classes", None, "ridge", {"steps": []}),
        "classifier-scikit-text": (
            "documents",
            "classes",
            None,
            None,
            {"steps": [CountVectorizer()]},
        ),
        "classifier-scikit-frame": ("typed", "booleans", "AllPairs @ LogisticLoss", scaled),
        "classifier-scikit-updated": (
            "array",
            "classes",
            None,
            learners.ScikitLearn(SGDClassifier()),
            late,
        ),
        "costs-default": ("table", "costs", None, None),
        "costs-frame": ("frame", "costs", "CostRegression", "ridge"),
        "costs-filter-tree": (
            "sparse",
            "cost-array",
            "FilterTree(tree='ladder') @ Costing",
            "kernel",
        ),
        "costs-secoc": ("array", "costs", "SECOC(thresholds=3) @ Costing", "ridge"),
        "costs-voters": (
            "array",
            "costs",
            "WeightedAllPairs @ Costing(rejection=True, voters=3)",
            "ridge",
        ),
        "costs-table": ("table", "classes", None, "ridge", {"with": {"cost_table": table}}),
        "costs-updated": ("table", "costs", None, "ridge", late),
        "costs-dask": ("array", "cost-array", "CostRegression", "kernel", dask),
        "multilabel-default": ("array", "labels", None, None),
        "multilabel-frame": ("frame", "named-labels", None, "ridge"),
        "multilabel-sparse": ("sparse", "sparse-labels", sensing(5), "ridge"),
        "multilabel-omp": (
            "array",
            "labels",
            sensing(5, codes.RandomOrthonormal(), "omp"),
            "kernel",
        ),
        "multilabel-lasso": (
            "array",
            "labels",
            sensing(5, codes.SubsampledHadamard(), "lasso"),
            None,
        ),
        "multilabel-best-fit": (
            "array",
            "labels",
            sensing(5, codes.SingularVectors(), "best-fit"),
            None,
        ),
        "multilabel-updated": (
            "table",
            "labels",
            rd.OutputCode(codes.Hadamard()),
            learners.PlainRidge(),
            late,
        ),
        "regressor-default": ("array", "numbers", None, None),
        "regressor-frame": ("frame", "vectors", rd.OutputCode(codes.Identity()), learners.Ridge(3)),
        "regressor-probing": (
            "sparse",
            "numbers",
            "Probing(thresholds=4, limits=(-4, 8)) @ Costing",
            "ridge",
        ),
        "regressor-quanting": ("table", "numbers", "Quanting(q=0.8, thresholds=4) @ Costing", None),
        "regressor-trees": ("plain", "vectors", None, ExtraTreesRegressor(2, max_depth=3)),
        "regressor-updated": ("table", "numbers", None, "kernel", late),
        "regressor-dask": ("table", "numbers", None, "ridge", dask),
        "policy-default": ("table", "log", None, None, judged),
        "policy-default-masks": ("sparse", "masked-log", None, None),
        "policy-frame": ("frame", "grouped-log", None, "ridge"),
        "policy-rules": ("table", "log", None, "rules", many),
        "policy-deep-rules": ("frame", "log", None, rd.Rules(depth=3, significance=1)),
        "policy-offset-tree": (
            "array",
            "log",
            rd.OffsetTree("ladder", offset="mean") @ rd.Costing(),
            None,
            judged,
        ),
        "policy-binary-offset": ("array", "two-actions", "BinaryOffset @ Costing", "ridge"),
        "policy-single": ("array", "numbered-log", "PartialRegression(single=True)", "kernel"),
        "policy-importance": ("sparse", "log", "ImportanceWeighting @ Costing @ AllPairs", "ridge"),
        "policy-estimated": (
            "array",
            "estimated-log",
            "InversePropensity @ CostRegression",
            "ridge",
        ),
        "policy-doubly-robust": ("table", "log", "DoublyRobust @ FilterTree @ Costing", "ridge"),
        "policy-centred": ("array", "log", f"Centering @ {tree}", "ridge", many),
        "policy-own-baseline": (
            "plain",
            "log",
            "Centering @ DoublyRobust @ CostRegression",
            DecisionTreeRegressor(max_depth=2),
        ),
        "policy-masks": ("table", "masked-log", tree, "ridge"),
        "policy-masked-costs": (
            "array",
            "masked-log",
            "InversePropensity @ FilterTree @ Costing",
            "ridge",
        ),
        "policy-untried": (
            "array",
            "log",
            None,
            "ridge",
            {"with": {"actions": CHOICES.tolist(), "n_jobs": 1}},
        ),
        "policy-optimistic": ("array", "log", None, hopeful),
        "policy-shared-boosting": ("array", "log", None, learners.SharedBoosting()),
        "policy-gain-forest": ("array", "log", None, learners.GainForest(3)),
        "policy-updated": ("table", "log", tree, "ridge", late),
        "policy-updated-robust": (
            "table",
            "log",
            "Centering @ DoublyRobust @ CostRegression",
            "ridge",
            late,
        ),
        "policy-updated-rewards": (
            "array",
            "log",
            "DoublyRobust @ CostRegression",
            "ridge",
            late | {"second": "known"},
        ),
        "policy-baseline-trees": (
            "array",
            "log",
            rd.Centering(learners.BaselineBoosting(), folds=2) @ rd.PartialRegression(),
            "ridge",
            many,
        ),
        "policy-dask": ("table", "log", "OffsetTree(offset='mean') @ Costing", "ridge", dask),
        "policy-dask-robust": (
            "array",
            "log",
            "Centering @ DoublyRobust @ CostRegression",
            "ridge",
            dask,
        ),
        "candidates-default": (*CANDIDATES, None, None),
        "candidates-frames": (*CANDIDATES, None, "ridge"),
        "candidates-pairs": (
            "candidate-arrays",
            "numbered-log",
            "CandidatePairs @ Costing",
            "logistic",
        ),
        "candidates-sparse": (
            "candidate-sparse",
            "numbered-log",
            "CandidateRegression(weighted=True)",
            "ridge",
        ),
        "candidates-network": ("candidate-arrays", "numbered-log", None, learners.Network(4, 2)),
        "candidates-updated": (*CANDIDATES, "Centering @ CandidateRegression", "ridge", late),
        "doses-default": ("array", "doses", None, None),
        "doses-binning": ("table", "doses", None, "ridge"),
        "doses-smoothing": (
            "array",
            "doses",
            "Smoothing(windows=4, bandwidth=3) @ PartialRegression",
            "kernel",
        ),
        "doses-updated": (
            "table",
            "doses",
            "SmoothedOffsetTree(windows=4) @ Costing",
            "ridge",
            late,
        ),
    }


def on_dask(model, X, y):
    if isinstance(y, np.ndarray) and y.dtype.names:
        y = pd.DataFrame({name: y[name] for name in ("action", "reward", "propensity")})
    parts = dd.from_pandas(X, 3) if isinstance(X, pd.DataFrame) else da.from_array(X, (20, -1))
    return model.fit(parts, y)


def fitted(name, features, outcomes, chain, learner, options=None):
    options = options or {}
    about = {"kind": "Estimator", "X": features, "y": outcomes}
    about |= {key: options[key] for key in ("batch", "judge", "flags") if key in options}
    given = {
        key: value
        for key, value in {"chain": chain, "estimator": learner}.items()
        if value is not None
    }
    model = ESTIMATORS[name.partition("-")[0]](**given, random_state=0, **options.get("with", {}))
    if "steps" in options:
        model = make_pipeline(*options["steps"], model)
    first, second = batch(options.get("batch", "first")), batch(options.get("second", "second"))
    X, y = first.features(features), first.outcomes(outcomes)
    match options.get("how"):
        case "dask":
            on_dask(model, X, y)
        case "updated":
            fading = {} if "scikit" in name else {"half_life": 50}
            model.partial_fit(X, y)
            model.partial_fit(second.features(features), second.outcomes(outcomes), **fading)
        case "with room":
            model.partial_fit(X, y, classes=CHOICES)
        case "by row" | "one row" as how:
            for i, row in enumerate(X.to_dict("records")[: 20 if how == "by row" else 1]):
                model.partial_fit(row, y[i : i + 1])
        case _:
            model.fit(X, y)
    return model, about


def bandits() -> dict:
    """Features, rounds played, arguments, and how it is asked."""
    three, small = CHOICES[:3].tolist(), learners.Optimistic(waves=4)
    ridge = {"actions": three, "estimator": "ridge"}
    return {
        "default": ("array", 21, {"actions": three[:2]}, {}),
        "new": ("dicts", 0, {"actions": three}, {"more": 4}),
        "dicts": ("dicts", 70, {"actions": three, "estimator": small}, {"more": 25}),
        "frame": ("frame", 12, ridge | {"explorer": rd.Softmax(temperature=0.5)}, {"more": 4}),
        "sparse": ("sparse", 12, ridge | {"explorer": rd.EpsilonGreedy(epsilon=0.3)}, {}),
        "no-context": ("nothing", 12, ridge | {"actions": [0, 1, 2], "explorer": "squarecb"}, {}),
        "masks": (
            "array",
            14,
            {"actions": three, "chain": "OffsetTree @ Costing"},
            {"masks": True, "more": 4},
        ),
        "kernel": (
            "table",
            12,
            ridge | {"estimator": "kernel", "explorer": rd.InverseGapWeighting(floor=0.05)},
            {"more": 5},
        ),
        "mature": ("array", 2200, {"actions": three, "estimator": small}, {"more": 25}),
        "candidates": ("candidates", 20, {}, {}),
        "candidate-arrays": (
            "candidate-arrays",
            12,
            {"chain": "CandidatePairs @ Costing", "estimator": "ridge"},
            {},
        ),
    }


def bandit_after(features, rounds, arguments, options):
    about = {"kind": "Bandit", "X": features} | options
    bandit = rd.Bandit(**arguments, random_state=0)
    while left := rounds - bandit.rounds:
        played(bandit, about, "first", left)
    return bandit, about


def with_attributes(name):
    """Classes that no estimator holds of its own accord, as attributes that a user has set."""
    model, about = fitted("classifier", "array", "classes", None, "ridge")
    rows, ridge = batch("asked"), rd.as_oracle("ridge")
    X, three, two, one_hot = rows.x, rows.best, rows.best % 2, np.eye(3)[rows.best]
    classes = core.Multiclass.from_sample(X, k=3, label=three)
    match name:
        case "predictors":
            oracles = [(rd.FilterTree() @ rd.Costing())(ridge), rd.as_oracle("table")]
            model.solved_ = [(oracle.train(classes, seed=0), classes) for oracle in oracles]
            model.oracles_ = [rd.AllPairs()(ridge), core.BestOracle()]
            kind = rd.SquareCB().sources[0]
            exploring = kind.from_sample(X, k=3, rewards=one_hot)
            model.explorer_ = rd.SquareCB(gamma=5)(ridge).train(exploring, seed=0)
        case "problems":
            log = {"action": three, "reward": rows.noise, "propensity": np.full(6, 1 / 3)}
            model.problems_ = [
                classes,
                core.Binary.from_sample(X, label=two),
                core.WeightedBinary.from_sample(X, label=two, weight=rows.noise),
                core.WeightedMulticlass.from_sample(X, k=3, label=three, weight=rows.noise),
                core.CostSensitive.from_sample(X, k=3, costs=1 - one_hot),
                core.PartialLabel.from_sample(X, k=3, **log),
                core.Regression.from_sample(X, target=rows.noise),
                core.Quantile.from_sample(X, target=rows.noise, q=0.8),
                core.VectorRegression.from_sample(X, k=3, vector=one_hot),
                core.ClassProbability.from_sample(X, k=3, vector=one_hot),
                rd.HingeLoss().target_for(core.Binary).from_sample(X, label=two),
                rd.LogisticLoss().target_for(core.Binary).from_sample(X, label=two),
            ]
            model.parts_ = [classes.query, classes.tally(ridge.train(classes, 0))]
        case "scikit-names":  # They hold a function, which only skops stores.
            model.names_ = core.Names(3)
        case "bounds":
            model.bounds_ = [rd.Bound(regret=core.sqrt(2 * core.M * core.R))]
        case "reports":
            model.reports_ = [rd.diagnose(model, X, rows.classes())]
    return model, about | {"kind": "WithAttributes"}


def texts(rows) -> dict:
    """A batch in each format of file."""
    name, n = CHOICES[rows.taken], rows.n
    table = rows.table().drop(columns="blank").assign(id=rows.row, zip=100 + rows.words[:, 0] % 2)
    log = table.assign(offer=name, gain=rows.reward.round(3), p=round(1 / rows.k, 4))
    log = log.assign(user=rows.row // 2, dose=(10 + 20 * rows.noise).round(2), kind=rows.classes())
    log = log.assign(may=[";".join(CHOICES[each]) for each in rows.offered()], w=1 + rows.row % 3)
    costs = rows.costs().round(3).iloc[:, :3].mask(np.eye(n, 3, dtype=bool))
    log = pd.concat([log, costs, rows.named_labels().iloc[:, :3]], axis=1)
    log["can_van"] = np.where((name == "van") | (rows.row % 2 == 0), "yes", "no")
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rows.row % 3, "D")
    local = table[["x", "city"]].assign(day=day.strftime("%d/%m/%Y"), kind=rows.classes())
    local["load"] = [f"{w} kg" for w in rows.words[:, 1]]
    local["share"] = [f"{10 * w}%" for w in rows.words[:, 2]]
    lines = {kind: [] for kind in ("log.vw", "costs.vw", "classes.vw", "doses.vw", "events.vw")}
    lines |= {kind: [] for kind in ("ldf.vw", "events.dsjson", "classes.svm", "labels.svm")}
    for i, offered in enumerate(rows.offered()):
        x, city, word = rows.x[i, 0], CITIES[rows.city[i]], WORDS[rows.words[i, 0]]
        features, taken = f"|n x:{x} |c city={city} |junk {word}", rows.taken[i]
        cost, chance = round(-float(rows.reward[i]), 3), round(1 / len(offered), 4)
        others = " ".join(str(a + 1) for a in offered if a != taken)
        lines["log.vw"] += [f"{taken + 1}:{cost}:{chance} {others} 'u{i // 2} {features}"]
        each = [f"{c}:{v:.3f}" for c, v in rows.costs().iloc[i].items()][i % 4 == 0 :]
        lines["costs.vw"] += [f"{' '.join(each)} {features}"]
        lines["classes.vw"] += [f"{rows.best[i] + 1} {1 + i % 2} {features}"]
        lines["doses.vw"] += [f"ca {log['dose'][i]}:{cost}:0.05 {features}"]
        items = {a: f"'{CHOICES[a]} |item size:{a + 1} {CHOICES[a]}" for a in offered}
        labelled = [f"0:{cost}:{chance} " * int(a == taken) + item for a, item in items.items()]
        lines["events.vw"] += [f"shared {features}", *labelled, ""]
        priced = [f"{a + 1}:{abs(a - rows.best[i])} {item}" for a, item in items.items()]
        lines["ldf.vw"] += [f"shared {features}", *priced, ""]
        multi = [{"item": {"size": int(a) + 1, "id": str(CHOICES[a])}} for a in offered]
        event = {"_label_cost": cost, "_label_probability": chance, "EventId": f"e{i}"}
        event |= {"_labelIndex": offered.index(taken), "a": [*range(1, len(offered) + 1)]}
        event |= {"c": {"user": {"x": float(x), "city": city}, "_multi": multi}}
        lines["events.dsjson"] += [json.dumps(event, separators=(",", ":"))]
        numbered = f"1:{x} {2 + rows.city[i]}:1 {10 + rows.words[i, 0]}:0.5"
        lines["classes.svm"] += [f"{rows.best[i]} {numbered}"]
        lines["labels.svm"] += [f"{rows.best[i]},{5 + rows.city[i]} {numbered}"]
    return {kind: "\n".join(each) + "\n" for kind, each in lines.items()} | {
        "log.csv": log.to_csv(index=False),
        "local.csv": local.to_csv(index=False, sep=";", decimal=","),
        "rows.jsonl": table.assign(kind=rows.integers()).to_json(orient="records", lines=True),
    }


def write_files() -> None:
    FILES.mkdir(parents=True, exist_ok=True)
    files = {
        "offers.csv": "name,price,band\nrail,2,1\nroad,1,2\nvan,3,1\nair,9,3\nsea,0.5,2\n",
        "new-offers.csv": "name,price,band\nrail,4,1\nroad,1,4\nvan,0,2\n",
    }
    for stem, name in [
        ("first", "first"),
        ("later", "asked"),
        ("second", "second"),
        ("new", "new choice"),
    ]:
        files |= {f"{stem}-{kind}": text for kind, text in texts(batch(name)).items()}
    for name, text in files.items():
        is_used = not name.startswith("second") or name.endswith(("log.csv", "log.vw"))
        if is_used and not (FILES / name).exists():
            (FILES / name).write_text(text, encoding="utf-8")


LOG = "log.csv --features x,y,city --action offer --reward gain"
DOSES = "log.csv --features x,city --action dose --reward gain --density 1/20"
OFFERS = "--actions offers.csv --action-id name --action-text band --action-features price,band"
SHELL = {
    "default": f"{LOG} --propensity p --group user --time id",
    "policy": f"{LOG} --propensity 1/3 --charge van=0.1,rail=0.05 --learner ridge",
    "cost": "log.csv --features x,zip --text zip --action offer --cost gain --propensity estimate "
    "--learner kernel",
    "allowed": f"{LOG} --propensity p --allowed may --chain OffsetTree@Costing --learner ridge",
    "allowed-flags": f"{LOG} --propensity p --allowed van=can_van --learner ridge",
    "actions": f"{LOG} --propensity p {OFFERS} --allowed may --learner ridge",
    "rules": f"{LOG} --propensity p --learner rules --depth 1 --sample 50",
    "doses": f"{DOSES} --action-range 10,30 --learner ridge",
    "classes": "log.csv --features x,city --label kind --weight w",
    "costs": "log.csv --features x,city --costs rail,road,van --unknown-cost 2 --learner ridge",
    "indicators": "log.csv --features x,city --indicators red,fast,box",
    "locale": "local.csv --label kind --delimiter ; --decimal , --date-order dmy --learner ridge",
    "json-lines": "rows.jsonl --label kind --ignore id --learner ridge",
    "streamed": f"{LOG} --propensity p --chain OffsetTree@Costing --learner ridge --stream",
    "updated": f"{LOG} --propensity p --learner ridge",
    "vw": "log.vw --ignore junk --group tag --learner ridge",
    "vw-updated": "log.vw --features n,c --learner ridge",
    "vw-costs": "costs.vw --unknown-cost 2 --learner ridge",
    "vw-streamed": "classes.vw --learner logistic --stream",
    "vw-doses": "doses.vw --action-range 10,30 --ignore junk --learner ridge",
    "vw-events": "events.vw --ignore junk --learner ridge",
    "vw-ldf": "ldf.vw --ignore junk --learner ridge",
    "dsjson": "events.dsjson --learner ridge",
    "dsjson-streamed": "events.dsjson --learner ridge --stream",
    "svmlight": "classes.svm --learner ridge",
    "svmlight-labels": "labels.svm --labels label_sets --learner ridge",
}


def trained(name, path):
    kind, *flags = SHELL[name].split()
    shell("train", f"first-{kind}", *flags, "-o", path)
    if name.endswith("updated"):
        shell("train", f"second-{kind}", "--update", path, "--half-life", 50)
    about = {"kind": "FromTheShell", "later": f"later-{kind}", "update": f"new-{kind}"}
    about |= {"update": f"later-{kind}"} if name == "allowed" else {}  # It takes no new action.
    about |= {"doses": True} if "doses" in name else {}
    return about | ({"actions": "new-offers.csv"} if name == "actions" else {})


def with_schema(path):
    data = rd.read(FILES / "first-local.csv", outcomes=["kind"], date_order="dmy")
    model = rd.ReductionClassifier("OneHot @ OutputCode", "ridge", random_state=0)
    rd.save(model.fit(data.X, data.classes("kind")), path, schema=data.schema)
    return {"kind": "FromTheShell", "later": "later-local.csv"}


def keep(name, make, *arguments) -> None:
    """``make`` gives a model and how to ask it, or else writes the file itself."""
    if (record := FOLDER / f"{name}.json").exists():
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "made.model"
        if make in (trained, with_schema):
            about = make(*arguments, path)
        else:
            model, about = make(*arguments)
            rd.save(model, path, notes={"harvest": 2024})
        record.with_suffix(".xz").write_bytes(lzma.compress(path.read_bytes()))
        kind, answers = KINDS[about["kind"]], {}
        stored = kind(unpacked(name, Path(folder)), about)
        for question in dir(kind):
            if question.islower() and question != "answer" and not question.startswith("_"):
                try:
                    answers[question] = stored.answer(question)
                except (AssertionError, AttributeError, KeyError, TypeError, ValueError) as error:
                    print(f"{name} has no {question}: {type(error).__name__}: {error}".strip())
    lines = (f"{json.dumps(q)}: {json.dumps(a)}" for q, a in ({"about": about} | answers).items())
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n")


PROOFS = {
    "multipliers": ("OffsetTree @ Costing", 3),
    "argmax": ("PartialRegression", 2),
    "linear": ("OutputCode(code='hadamard')", 2),
}
WITNESSES = {
    "classes": "PlainTree",
    "costs": "WeightedAllPairs @ Costing",
    "log": "OffsetTree @ Costing",
    "regression": "PartialRegression",
    "vectors": "OutputCode(code='hadamard')",
    "numbers": "Quanting(q=0.8, thresholds=4) @ Costing",
    "hinge": "AllPairs @ HingeLoss",
    "candidates": "CandidateRegression",
    "doses": "SmoothedOffsetTree(windows=2) @ Costing",
    "exploration": "SquareCB(gamma=100)",
}


def write_evidence() -> None:
    (folder := FOLDER / "evidence").mkdir(exist_ok=True)
    for name, (chain, k) in PROOFS.items():
        if not (path := folder / f"proof-{name}.json").exists():
            rd.prove(chain, k=k).save(path)
    for name, chain in WITNESSES.items():
        if not (path := folder / f"witness-{name}.json").exists():
            rd.audit(chain, k=3, effort=0.02).witness.save(path)


def tags_in(path) -> set:
    with lzma.open(path) as file, zipfile.ZipFile(file) as archive:
        return set(names_in(json.loads(archive.read("model.json"))))


def main() -> None:
    warnings.simplefilter("ignore", rd.ReductionsWarning)
    write_files()
    for name, recipe in recipes().items():
        keep(name, fitted, name, *recipe)
    for name, recipe in bandits().items():
        keep(f"bandit-{name}", bandit_after, *recipe)
    for name in ("predictors", "problems", "scikit-names", "bounds", "reports"):
        keep(f"own-{name}", with_attributes, name)
    for name in SHELL:
        keep(f"shell-{name}", trained, name)
    keep("classifier-with-schema", with_schema)
    write_evidence()
    held = set().union(*map(tags_in, FOLDER.glob("*.xz")))
    print("Tags that no file holds:", *sorted(TAGS.keys() - held))


if __name__ == "__main__":
    main()
