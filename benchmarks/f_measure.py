"""A row's mean F1 under each loss, with ridge on rows of unit length, and the times."""

from time import process_time

import numpy as np
from protocol import parser
from sklearn.datasets import load_svmlight_file
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer, normalize

import reductions as rd

SHAPES = {
    "bibtex": (1836, 159),
    "medical": (1449, 45),
    "enron": (1001, 53),
    "delicious": (500, 983),
}
"""The numbers of features and of labels."""


def load(path, features: int, labels: int):
    X, sets = load_svmlight_file(path, multilabel=True, zero_based=True, n_features=features)
    binarizer = MultiLabelBinarizer(classes=range(labels), sparse_output=True)
    return normalize(X), binarizer.fit_transform(sets)


def seconds(function, *arguments) -> float:
    """The least CPU time of three runs."""
    times = []
    for _ in range(3):
        start = process_time()
        function(*arguments)
        times.append(process_time() - start)
    return min(times)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("names", nargs="+", choices=SHAPES)
    given = arguments.parse_args()
    print("| Data | Loss | F1 | No label | Fit, s | Predict, s |\n|---|---|--:|--:|--:|--:|")
    for name in given.names:
        train, (X, Y) = (
            load(given.data / "multilabel" / f"{name}.{side}.svm.gz", *SHAPES[name])
            for side in ("train", "test")
        )
        for loss in ("hamming", "f1"):
            model = rd.MultilabelClassifier(estimator="ridge", loss=loss)
            times = f"{seconds(model.fit, *train):.2f} | {seconds(model.predict, X):.2f}"
            predicted = model.predict(X)
            f1 = f1_score(Y, predicted, average="samples", zero_division=1)
            empty = np.mean(predicted.sum(axis=1) == 0)
            print(f"| {name} | {loss} | {f1:.3f} | {empty:.0%} | {times} |", flush=True)


if __name__ == "__main__":
    main()
