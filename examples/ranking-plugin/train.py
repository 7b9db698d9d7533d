"""Train the plugin's parts on generated data, with and without the built-in ones."""

from label_ranking import RankByDegree
from sklearn.datasets import load_iris, make_multilabel_classification

import reductions as rd

X, Y = make_multilabel_classification(2000, n_classes=6, random_state=0)
for learner in ("logistic", "centroid"):
    ranker = rd.Model(RankByDegree(), learner).fit(X[:1500], {"relevant": Y[:1500]})
    print(f"ranking with {learner}: {1 + ranker.score(X[1500:], {'relevant': Y[1500:]}):.3f}")

X, y = load_iris(return_X_y=True)
model = rd.ReductionClassifier("OneHot ∘ OutputCode(code='staircase') ∘ Probing ∘ Costing")
print(f"classes by the staircase code: {model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]):.3f}")
