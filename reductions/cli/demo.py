"""The demo: both papers, end to end, on scikit-learn's bundled digits."""

from time import perf_counter
from typing import Any

import click

from reductions.cli.conventions import BROKEN_BOUND, json_option, print_json

_FROM_A_LOG = (
    "OffsetTree ∘ Costing",
    "PartialRegression",
    "ImportanceWeighting ∘ Costing ∘ AllPairs",
)
_FROM_LABELS = ("OneHot ∘ OutputCode", "OneHot ∘ OutputCode(code='hadamard')")
_AUDIT_K = 4


@click.command()
@json_option
def demo(as_json: bool) -> None:
    """Train, audit and prove five chains on handwritten digits."""
    import numpy as np
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    from reductions import Model, feedback
    from reductions._text import table

    pixels, digits = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(pixels / 16, digits, test_size=0.3, random_state=0)
    guess = np.random.default_rng(0).integers(10, size=len(y))
    parts: dict[str, tuple[str, list[Any]]] = {
        "bandit_log": (
            f"From a bandit log: {len(y):,} random guesses at a digit, each marked right or wrong",
            [(chain, feedback(guess, guess == y, 0.1)) for chain in _FROM_A_LOG],
        ),
        "full_labels": (
            "From full labels: the identity and Hadamard codes, which ridge makes equivalent",
            [(chain, y) for chain in _FROM_LABELS],
        ),
    }
    results = {}
    for name, (title, runs) in parts.items():
        results[name] = [
            _trial(Model(chain, "linear", random_state=0), X, targets, X_test, y_test)
            for chain, targets in runs
        ]
        if not as_json:
            header = ["chain", "bound", "audit", "proof", "test error", "fit"]
            click.echo(f"{title}\n\n{table(header, map(_row, results[name]))}\n")
    if as_json:
        print_json(results)
    else:
        click.echo(
            "reg is the chain's regret and r its learner's: logistic regression, or ridge.\n"
            f"The audit tries to break the bound at k = {_AUDIT_K}; its figure is the worst "
            "regret ÷ bound it found.\n"
            "The proof derives the bound from the code, for every k.\n"
            'Next: reductions prove "OffsetTree @ Costing" -k all'
        )
    if not all(trial["holds"] for trials in results.values() for trial in trials):
        raise SystemExit(BROKEN_BOUND)


def _trial(model: Any, X: Any, y: Any, X_test: Any, y_test: Any) -> dict[str, Any]:
    from reductions.check.audit import audit
    from reductions.check.proof import prove

    start = perf_counter()
    model.fit(X, y)
    seconds = perf_counter() - start
    found = audit(model.chain_, k=_AUDIT_K, effort=0.15)
    proof = prove(model.chain_, k="all")
    facts = found.to_dict()
    return {
        **{name: facts[name] for name in ("chain", "bound", "verdict", "holds", "worst_ratio")},
        "proved": proof.proved,
        "proved_bound": str(proof.bound),
        "test_error": float((model.predict(X_test) != y_test).mean()),
        "seconds": seconds,
    }


def _row(trial: dict[str, Any]) -> list[str]:
    verdict = f"{trial['verdict']} ({float(trial['worst_ratio']):.2f})"
    proof = "for every k" if trial["proved"] else "not proved"
    error, time = f"{trial['test_error']:.3f}", f"{trial['seconds']:.2f} s"
    return [trial["chain"], trial["bound"], verdict, proof, error, time]
