"""The rows and the questions behind ``tests/released/db91997``.

The recorded answers depend on every number here, so add to this file but change nothing. It uses
only what the manual shows, and ``RandomState``, whose draws NumPy never changes.
"""

import json
import lzma
from contextlib import chdir
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy import sparse

import reductions as rd
from reductions.storage import read_manifest

FOLDER = Path(__file__).parents[1] / "released" / "db91997"
FILES = FOLDER / "files"
CHOICES = np.array(["rail", "road", "van", "air", "sea"])
"""The last two come late, and sort before and among the others."""
CITIES = np.array(["Oslo", "Zürich", "007", "Lima", "Pune"], dtype=object)
WORDS = np.array(["red", "fast", "box", "late", "the", "big", "new", "glass"])

# For each batch: its seed, its number of rows, and how many cities and choices it has.
BATCHES = {
    "first": (1, 60, 3, 3),
    "many": (2, 320, 3, 3),
    "second": (3, 24, 4, 4),
    "known": (4, 18, 3, 3),
    "new category": (5, 20, 5, 3),
    "new choice": (6, 25, 5, 5),
    "asked": (7, 6, 5, 3),
    "probes": (8, 100, 5, 3),
}


class Batch:
    """Rows, as each kind of features and of outcomes."""

    def __init__(self, name):
        self.seed, self.n, self.cities, self.k = BATCHES[name]
        rng, self.row = np.random.RandomState(self.seed), np.arange(self.n)
        self.x, self.noise = rng.normal(size=(self.n, 3)).round(3), rng.rand(self.n).round(3)
        self.city = rng.permutation(self.row % self.cities)
        self.taken = rng.permutation(self.row % self.k)
        self.words = rng.randint(6 if self.cities == 3 else 8, size=(self.n, 6))
        signal = self.x[:, 0] + 0.5 * self.city + 0.3 * self.noise
        self.best = signal.argsort(kind="stable").argsort() * self.k // self.n
        self.reward = 0.7 * (self.taken == self.best) + 0.3 * self.noise

    def features(self, kind):
        return getattr(self, kind.replace("-", "_"))()

    outcomes = features

    def array(self):
        return self.x.copy()

    def sparse(self, width=48):
        columns = np.c_[self.city, 5 + self.words[:, 0], 14 + (self.row * self.seed) % 30]
        values = np.c_[np.ones(self.n), self.x[:, :2]]
        return sparse.csr_matrix(
            (values.ravel(), columns.ravel(), 3 * np.arange(self.n + 1)), (self.n, width)
        )

    def wide(self):
        return self.sparse(2**19)

    def table(self):
        """Later batches bring the first gaps of ``x``, and the first values of ``blank``."""
        is_late = self.cities > 3
        return pd.DataFrame(
            {
                "x": np.where(is_late & (self.row % 7 == 5), np.nan, self.x[:, 0]),
                "y": np.where(self.row % 9 == 4, np.nan, 100 + 20 * self.x[:, 1]),
                "city": np.where(self.row % 11 == 3, None, CITIES[self.city]),
                "blank": np.where(is_late, self.x[:, 2], np.nan),
            }
        )

    def plain(self):
        return pd.DataFrame(self.x, columns=["x", "y", "z"])

    def typed(self):
        day = pd.Timestamp("2024-03-01", tz="Europe/Oslo") + pd.to_timedelta(self.row, "D")
        return self.plain().assign(tier=pd.Categorical(self.city % 2, [1, 0]), day=day)

    def frame(self):
        """Every type of column."""
        start, days = pd.Timestamp("2023-01-02"), self.row * 8 + self.seed
        moment = start + pd.to_timedelta(days * 24 + self.row % 2 * 9, "h")
        return self.table().assign(
            count=pd.array([None if w == 0 else w for w in self.words[:, 1]], dtype="Int64"),
            member=self.x[:, 2] > 0,
            tier=pd.Categorical(self.city + 1),
            user=[f"u{w:03}" for w in self.words[:, 2]],
            note=[" ".join(each) for each in WORDS[self.words]],
            seen=moment.tz_localize("UTC").tz_convert("Europe/Oslo").where(self.row % 13 != 2),
            wait=pd.to_timedelta(self.words[:, 3] * 7, "h"),
        )

    def dates(self):
        """The first batch spans under a week, so weekdays come late."""
        days = self.row % 3 if self.cities == 3 else self.row + 13
        day = pd.Timestamp("2024-05-01") + pd.to_timedelta(days, "D")
        return pd.DataFrame({"x": self.x[:, 0], "day": day.strftime("%d.%m.%Y")})

    def ids(self):
        """In the batch of many rows, enough values to be encoded as a sparse matrix."""
        user = [f"u{i % 270 + 100 * (self.cities - 3)}" for i in self.row]
        return pd.DataFrame({"x": self.x[:, 0], "user": user})

    def dicts(self):
        return self.table()

    def documents(self):
        return [" ".join(each) for each in WORDS[self.words]]

    def offered(self):
        return [[t, (t + 1) % self.k, (t + 2) % self.k][: 2 + t % 2][::-1] for t in self.taken]

    def _items(self):
        return np.array([[1, 0.5], [0, 2], [-1, 1], [2, -1], [0.5, 0]])[: self.k]

    def candidates(self):
        items = {"size": self._items()[:, 0], "sort": ["a", "b", "a", "c", "d"][: self.k]}
        offered = [CHOICES[each].tolist() for each in self.offered()]
        return rd.Candidates(self.table(), pd.DataFrame(items, CHOICES[: self.k]), offered)

    def candidate_arrays(self):
        return rd.Candidates(self.x, self._items(), self.offered())

    def candidate_sparse(self):
        return rd.Candidates(self.sparse(), sparse.csr_matrix(self._items()), self.offered())

    def classes(self):
        return CHOICES[self.best]

    def integers(self):
        return np.array([10, 30, 50, -1, 40])[self.best]

    def booleans(self):
        return self.x[:, 0] > 0

    def days(self):
        return np.datetime64("2024-02-28") + np.array([1, 2, 4, 0, 3])[self.best]

    def costs(self):
        gaps = abs(np.arange(self.k) - self.best[:, None] - 0.4 * self.noise[:, None] + 0.1)
        return pd.DataFrame(gaps / 5, columns=CHOICES[: self.k])

    def cost_array(self):
        return self.costs().to_numpy()

    def labels(self):
        return np.eye(8, dtype=int)[self.best] | np.eye(8, dtype=int)[3 + self.city]

    def sparse_labels(self):
        return sparse.csr_matrix(self.labels())

    def named_labels(self):
        return pd.DataFrame(self.labels(), columns=WORDS)

    def numbers(self):
        return self.x[:, 0] + self.city + self.noise

    def vectors(self):
        return pd.DataFrame({"up": self.numbers(), "down": self.noise - self.x[:, 1]})

    def log(self, **more):
        return rd.feedback(CHOICES[self.taken], self.reward, 1 / self.k, **more)

    def numbered_log(self):
        return rd.feedback(self.taken, self.reward, 1 / self.k)

    def two_actions(self):
        action = self.row % 2
        return rd.feedback(action, 0.7 * (action == self.booleans()) + 0.3 * self.noise, 0.5)

    def masked_log(self):
        allowed = [CHOICES[each].tolist() for each in self.offered()]
        chance = [1 / len(each) for each in allowed]
        return rd.feedback(CHOICES[self.taken], self.reward, chance, allowed=allowed)

    def grouped_log(self):
        return self.log(group=self.row // 2, time=self.row)

    def estimated_log(self):
        return rd.feedback(CHOICES[self.taken], cost=-40 * self.reward, propensity="estimate")

    def doses(self):
        dose = 10 + 20 * self.noise
        reward = np.exp(-abs(dose - 20 - 4 * self.x[:, 0]) / 5)
        return rd.feedback(dose, reward, density=1 / 20, action_range=(10, 30))

    def rounds(self, kind):
        """Each row as a bandit takes it."""
        if kind == "nothing":
            return [None] * self.n
        if kind == "dicts":  # Later ones have more keys.
            late = [{"age": x, "app": "yes"} if self.cities > 4 else {} for x in self.x[:, 2]]
            rows = self.table().dropna(axis=1, how="all").to_dict("records")
            return [row | more for row, more in zip(rows, late, strict=True)]
        X = self.features(kind)
        return list(X) if kind == "array" else [X[i : i + 1] for i in self.row]


batch = cache(Batch)


def shell(*arguments):
    """What a command prints, when run among the committed files."""
    with chdir(FILES):
        result = CliRunner().invoke(_command(), [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@cache
def _command():
    return entry_points(group="console_scripts")["reductions"].load()


def unpacked(name, folder):
    path = folder / f"{name}.model"
    path.write_bytes(lzma.decompress((FOLDER / f"{name}.xz").read_bytes()))
    return path


def plain(value):
    """As JSON holds it, with any other type of label spelled out."""
    if sparse.issparse(value):
        return {"sparse": plain(value.toarray())}
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "M":
        return value.astype("datetime64[s]").astype(str).tolist()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.9g}") if np.isfinite(value) else str(value)
    return value if isinstance(value, int | str | None) else f"{type(value).__name__} {value}"


class Stored:
    """A model file. Each public method of a subclass is a question, or an update and a question."""

    def __init__(self, path, about):
        self.path, self.about, self.model = path, about, rd.load(path)

    def answer(self, question):
        return plain(getattr(self, question)())

    def manifest(self):
        manifest = read_manifest(self.path)
        return {"chain": manifest.chain, "harvest": manifest.notes.get("harvest")}


class Estimator(Stored):
    SETTINGS = (
        *("n_jobs", "random_state", "actions", "estimator__alpha", "estimator__C"),
        *("estimator__gamma", "estimator__landmarks", "estimator__depth", "estimator__waves"),
        *("chain__OffsetTree__offset", "chain__OffsetTree__tree", "chain__Tournament__m"),
    )

    def _rows(self, name="asked"):
        return batch(name).features(self.about["X"])

    def _outcomes(self, name):
        return batch(name).outcomes(self.about["y"])

    def classes(self):
        return self.model.classes_

    def chain(self):
        return str(self.model.chain_)

    def settings(self):
        settings = self.model.get_params()
        return {name: settings[name] for name in self.SETTINGS if name in settings}

    def predict(self):
        return self.model.predict(self._rows())

    def scores(self):
        return self._scores(self.model)

    def _scores(self, model):
        """Votes on a few rows would hide a small change, so there are also totals over many."""
        totals = model.decision_function(self._rows("probes")).sum(axis=0)
        return {"rows": model.decision_function(self._rows()), "totals": totals}

    def probabilities(self):
        return self.model.predict_proba(self._rows())

    def top(self):
        return self.model.predict_top(self._rows(), 2)

    def allowed(self):
        mask = np.arange(len(self.model.classes_)) != np.arange(6)[:, None] % 3
        return self.model.predict(self._rows(), allowed=mask)

    def one_dict(self):
        return self.model.predict(dict(reversed(self._rows().to_dict("records")[0].items())))

    def score(self):
        return self.model.score(self._rows("known"), self._outcomes("known"))

    def explored(self):
        """The chance of the best action, which depends on how many rows have been learned."""
        rows = self._rows()
        copies = getattr(rows, "iloc", rows)[np.zeros(80, dtype=int)]
        return self.model.decide(copies, explorer="inverse-gap")[1].max()

    def bandwidth(self):
        return [self.model.bandwidth_, self.model.decide(self._rows(), epsilon=1)[1]]

    def rules(self):
        return self.model.rules().to_dict()

    def leaderboard(self):
        return self.model.leaderboard_.to_dict()

    def knows_its_rows(self):
        """Whether evaluation notices the training rows. That release said so in its report."""
        name = self.about.get("batch", "first")
        X, y = self._rows(name), self._outcomes(name)
        try:
            report = rd.evaluate(self.model, X, y, **self.about["judge"])
        except rd.InputError as refusal:
            report = refusal
        return "fitted on" in " ".join(str(report).split())

    def in_the_shell(self):
        """A file is read by the types of the frame on which the model was fitted."""
        self._rows().to_csv(rows := self.path.with_suffix(".csv"), index=False)
        return json.loads(shell("predict", self.path, rows, "--json"))

    def _updated(self, name, **options):
        model = rd.load(self.path).partial_fit(self._rows(name), self._outcomes(name), **options)
        mask = {"allowed": [[*model.classes_]] * 6} if self.about["y"] == "masked-log" else {}
        found = {"predict": model.predict(self._rows(), **mask)}
        if self.about["y"] not in ("numbers", "vectors", "doses"):
            found |= {"classes": model.classes_, "scores": self._scores(model)}
        return found

    def after_known_rows(self):
        return self._updated("known", half_life=30)

    def after_a_new_category(self):
        return self._updated("new category")

    def after_a_new_choice(self):
        return self._updated("new choice")

    def after_an_update_in_the_shell(self):
        rows, new = self.path.with_suffix(".csv"), self.path.with_name("updated.model")
        self._rows("new choice").assign(label=self._outcomes("new choice")).to_csv(
            rows, index=False
        )
        shell("train", rows, *self.about["flags"], "--update", self.path, "-o", new)
        return self._scores(rd.load(new))


class WithAttributes(Estimator):
    """An estimator on which its user has set further attributes."""

    def own_predictors(self):
        return [predictor.predict(problem.query) for predictor, problem in self.model.solved_]

    def own_explorer(self):
        return self.model.explorer_.predict(self.model.solved_[0][1].query)

    def own_problems(self):
        return [[problem.X, problem.mass, problem.k] for problem in self.model.problems_]

    def own_names(self):
        return list(self.model.names_)

    def own_bounds(self):
        return [str(bound) for bound in self.model.bounds_]

    def own_reports(self):
        return [report.to_dict() for report in self.model.reports_]


def played(bandit, about, name, count=None):
    """The decisions of a bandit that learns from each."""
    rows, decisions = batch(name), []
    for i, x in enumerate(rows.rounds(about["X"])[:count]):
        mask = {"allowed": CHOICES[[i % 3, (i + 1) % 3]].tolist()} if about.get("masks") else {}
        action, propensity = bandit.decide(x, **mask)
        is_best = action in (CHOICES[rows.best[i]], rows.best[i])
        bandit.learn(x, action, 40 * is_best + 5 * rows.noise[i] - 10, propensity, **mask)
        decisions.append((action, propensity))
    return decisions


class Bandit(Stored):
    def _rounds(self):
        return batch("asked").rounds(self.about["X"])

    def predict(self):
        return self.model.predict(batch("asked").features(self.about["X"]))

    def probabilities(self):
        return [self.model.probabilities(x) for x in self._rounds()]

    def decisions(self):
        bandit = rd.load(self.path)
        return [bandit.decide(x) for x in self._rounds()]

    def after_more_rounds(self):
        """They bring new categories, keys and candidates."""
        bandit = rd.load(self.path)
        decisions = played(bandit, self.about, "new choice", self.about.get("more", 10))
        return [decisions, [bandit.probabilities(x) for x in self._rounds()]]


def _figures(report):
    """The estimates in a report, without its words."""
    found = {key: _figures(part) for key, part in report.items() if isinstance(part, dict)}
    return found | {key: report[key] for key in ("value", "rows", "groups") if key in report}


class FromTheShell(Stored):
    """No command repeats training's options, so the file must remember them."""

    def _printed(self, command, path, *options):
        return json.loads(shell(command, path, self.about["later"], *options, "--json"))

    def _predicted(self, path):
        return self._printed("predict", path, *([] if self.about.get("doses") else ["--scores"]))

    def in_python(self):
        data = rd.read(FILES / self.about["later"], schema=read_manifest(self.path).schema)
        return [str(self.model.chain_), self.model.classes_, self.model.predict(data.X)]

    def predict(self):
        return self._predicted(self.path)

    def other_actions(self):
        return self._printed("predict", self.path, "--actions", self.about["actions"], "--scores")

    def evaluate(self):
        method = ["--method", "ips"] if isinstance(self.model, rd.PolicyLearner) else []
        return _figures(self._printed("evaluate", self.path, *method))

    def after_an_update(self):
        new = self.path.with_name("updated.model")
        shell("train", self.about["update"], "--update", self.path, "-o", new)
        return self._predicted(new)


KINDS = {kind.__name__: kind for kind in (Estimator, WithAttributes, Bandit, FromTheShell)}
