"""The defaults on very many labels and classes, beside omikuji and a nearest centroid.

Times are CPU time on one thread. Run it with OMP_NUM_THREADS=1, after `pip install omikuji`.
"""

import gzip
import resource
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
import pandas as pd
from label_data import TEST_ROWS, Split, power_law, precision, wordnet
from protocol import parser
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

import reductions as rd


def timed(function, *arguments, **options):
    start = process_time()
    return function(*arguments, **options), process_time() - start


def ours(split: Split, folder: Path):
    model, fit = timed(rd.MultilabelClassifier(random_state=0).fit, split.X, split.Y)
    top, asking = timed(model.predict_top, split.X_test, 5)
    rd.save(model, folder / "model")
    return top, fit, asking


def peer(split: Split, folder: Path, trees: int):
    """Its fit includes reading its own file format, which takes under a second."""
    import omikuji

    def pairs(X):
        return [[*zip(row.indices.tolist(), row.data.tolist(), strict=True)] for row in X]

    lines = [f"{split.X.shape[0]} {split.X.shape[1]} {split.Y.shape[1]}"]
    for labels, row in zip(split.Y.tolil().rows, pairs(split.X), strict=True):
        lines.append(" ".join([",".join(map(str, labels)), *(f"{j}:{x:.6g}" for j, x in row)]))
    (data := folder / "train.txt").write_text("\n".join(lines))
    settings = omikuji.Model.default_hyper_param()
    settings.n_trees = trees
    model, fit = timed(omikuji.Model.train_on_data, str(data), settings, n_threads=1)
    data.unlink()
    model.init_prediction_thread_pool(1)
    rows = pairs(split.X_test)
    found, asking = timed(lambda: [model.predict(row, top_k=5) for row in rows])
    model.save(str(folder / "model"))
    return np.array([[label for label, _ in row] for row in found]), fit, asking


def label_sets(split: Split, contenders: dict) -> None:
    print("| | P@1 | P@5 | Fit, s | µs a row | File, MB |\n|---|--:|--:|--:|--:|--:|")
    for name, contender in contenders.items():
        with TemporaryDirectory() as folder:
            top, fit, asking = contender(split, Path(folder))
            size = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e6
        quality = f"{precision(split, top[:, :1]):.1f} | {precision(split, top):.1f}"
        print(f"| {name} | {quality} | {fit:.1f} | {asking / len(top) * 1e6:.0f} | {size:.0f} |")
        if contender is ours:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"Peak memory so far, data included: {peak:.0f} MB", flush=True)


def hypernyms(data: Path):
    """A concept's names and definition, and the first concept directly above it."""
    with gzip.open(data / "wordnet/synsets.tsv.gz", "rt", encoding="utf-8") as file:
        table = [line.rstrip("\n").split("\t") for line in file if line[0] != "\t"]
    table = [table[i] for i in np.random.default_rng(0).permutation(len(table))]
    return [f"{row[1]} {row[2]}" for row in table], [row[0].split(",")[0] for row in table]


def keywords(vocabulary: int = 5000, k: int = 20_000):
    """A class has 6 words and 4 training rows. A row has 3 of those, and 4 from a Zipf law."""
    rng = np.random.default_rng(1)
    y = np.r_[np.arange(k).repeat(4), rng.integers(k, size=TEST_ROWS)]
    own = rng.permuted(rng.integers(vocabulary, size=(k, 6))[y], axis=1)[:, :3]
    odds = 1 / (np.arange(vocabulary) + 10)
    noise = rng.choice(vocabulary, p=odds / odds.sum(), size=(len(y), 4))
    return [" ".join(f"w{word}" for word in row) for row in np.hstack([own, noise])], y


def attributes(k: int = 20_000):
    """A class has 4 of 180 attributes, and 3 training rows. A row has 85% of them, and 2 words."""
    rng, sizes = np.random.default_rng(1), (40, 60, 50, 30)
    y = np.r_[np.arange(k).repeat(3), rng.integers(k, size=TEST_ROWS)]
    codes = np.transpose(np.unravel_index(rng.choice(np.prod(sizes), k, replace=False), sizes))
    texts = []
    for code in codes[y]:
        own = [f"a{place}x{value}" for place, value in enumerate(code) if rng.random() < 0.85]
        texts.append(" ".join(own + [f"w{word}" for word in rng.integers(300, size=2)]))
    return texts, y


def classes(name: str, texts: list[str], y) -> None:
    y, n = np.unique(y, return_inverse=True)[1], len(texts) - TEST_ROWS
    frame = pd.DataFrame({"text": texts})
    model, fit = timed(rd.ReductionClassifier(random_state=0).fit, frame[:n], y[:n])
    X = TfidfVectorizer().fit(texts[:n]).transform(texts)
    centroids = normalize(sparse.csr_array((np.ones(n), (y[:n], np.arange(n)))) @ X[:n])
    blocks = (X[start : start + 500] @ centroids.T for start in range(n, len(y), 500))
    nearest = np.concatenate([block.toarray().argmax(axis=1) for block in blocks])
    figures = 100 * model.score(frame[n:], y[n:]), 100 * np.mean(nearest == y[n:]), fit
    print(f"| {name} | {len(model.classes_):,} | {' | '.join(f'{x:.1f}' for x in figures)} |")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("name", choices=["wordnet", "synthetic", "scaling", "classes"])
    arguments.add_argument("--trees", type=int, nargs="*", default=[1], help="For omikuji.")
    given = arguments.parse_args()
    if given.name == "classes":
        print("| | Classes | Accuracy | Centroid's | Fit, s |\n|---|--:|--:|--:|--:|")
        classes("WordNet", *hypernyms(given.data))
        classes("Keywords", *keywords())
        classes("Attributes", *attributes())
    elif given.name == "scaling":
        for labels in (4000, 40_000):
            label_sets(power_law(labels=labels), {f"{labels:,} labels": ours})
    else:
        split = wordnet(given.data / "wordnet") if given.name == "wordnet" else power_law()
        peers = {f"omikuji, {n} trees": partial(peer, trees=n) for n in given.trees}
        label_sets(split, {"Default": ours, **peers})


if __name__ == "__main__":
    main()
