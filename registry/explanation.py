"""What a chain guarantees and costs, found by running it on a typical problem."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np
from attrs import define, frozen

from reductions._text import abridged
from reductions.core import (
    Array,
    BestOracle,
    Bound,
    ChainError,
    InputError,
    Oracle,
    Predictor,
    Problem,
    Query,
    Reduction,
)
from reductions.core.checks import is_count
from reductions.core.reduction import kind_names
from reductions.core.trace import Trace
from reductions.registry.catalogue import suggestion
from reductions.registry.discovery import installed
from reductions.registry.parsing import chain_with_files

DEFAULT_K = 4
LARGEST_K = 4096
"""Typical problems have about ``k`` rows, and All-Pairs makes ``k²`` of them."""


@frozen
class Explanation:
    """A chain's composed bound, and how much work it makes for the oracle. Print it to read it.

    Args:
        chain: The chain.
        k: The number of classes, actions or coordinates.
        kinds: The source's kind, then the kind that each link makes.
        link_bounds: Each link's bound, for the problem that reaches it.
        bound: Those composed.
        subproblems: How many tasks the oracle is given.
        answers: The most answers that one prediction was seen to need.
    """

    chain: Reduction[Any, Any]
    k: int
    kinds: tuple[str, ...]
    link_bounds: tuple[Bound, ...]
    bound: Bound
    subproblems: int
    answers: int

    def to_dict(self) -> dict[str, Any]:
        """All of it as plain data, ready for JSON."""
        return {
            "chain": str(self.chain),
            "k": self.k,
            "source": self.kinds[0],
            "target": self.kinds[-1],
            "bound": str(self.bound),
            "bound_at_k": self.bound.spell(numeric=True, keep_measured=True),
            "latex": self.bound.latex(),
            "bound_type": self.bound.type,
            "consistent": self.bound.consistency,
            "subproblems": self.subproblems,
            "answers_per_prediction": self.answers,
            "where": self.bound.legend(),
            "conditions": list(self.bound.conditions),
            "assumes": [each.text for each in self.bound.assumes],
            "sources": list(self.bound.source),
            "links": [
                {"link": str(link), "from": source, "to": target, "bound": describe(bound)}
                for link, source, target, bound in zip(
                    self.chain.links, self.kinds, self.kinds[1:], self.link_bounds, strict=False
                )
            ],
        }

    def __str__(self) -> str:
        facts = self.to_dict()
        lines = [f"{abridged(self.chain)}, at k = {self.k}", ""]
        for link in facts["links"]:
            lines.append(f"  {abridged(link['link'])}: {link['from']} → {link['to']}")
            lines.append(f"      {link['bound']}")
        sections = {
            "Bound": [facts["bound"]],
            "In numbers": [facts["bound_at_k"]] * (facts["bound_at_k"] != facts["bound"]),
            "Where": facts["where"],
            "Assumes": facts["assumes"],
            "Conditions": facts["conditions"],
            "Consistent": [f"{facts['consistent']}, going by the bound; the audit tests both"],
            "Subproblems": [self.subproblems],
            "Answers a row": [self.answers],
            "Source": facts["sources"],
        }
        lines.append("")
        for title, entries in sections.items():
            lines += [f"{'' if i else title:<15}{entry}" for i, entry in enumerate(entries)]
        return "\n".join(lines)

    def _repr_latex_(self) -> str:
        return self.bound._repr_latex_()


def describe(bound: Bound) -> str:
    """One link's theorem in the unnormalised form in which it composes."""
    if bound.formula is None:
        return "no bound"
    loss = "error" if bound.regret is None else "regret"
    return f"{loss} ≤ {bound.formula}, mass × {bound.mass} at most"


def explain(
    chain: Any,
    k: int | None = None,
    *,
    source: str | type[Problem] | None = None,
) -> Explanation:
    """The bound that a chain's links compose to, and the work that it makes for the oracle.

    The bound is stated for uniform logging, and for rewards, costs and targets in [0, 1].
    ``rd.prove`` says whether the whole chain has a better constant.

    Args:
        chain: A chain or its text, in which a link may be ``file.py:Class``. A fitted model or
            estimator stands for the chain that it trained, at its own kind and size, up to 4,096.
        k: The number of classes, actions or coordinates; by default 4.
        source: The kind of problem, if the chain takes several.

    Examples:
        >>> print(explain("OffsetTree @ Costing", k=10).bound)
        reg ≤ (k−1)·r
    """
    if hasattr(chain, "fit"):
        chain, k, source = _of_model(chain, k, source)
    chain = chain_with_files(chain)
    kind = source_kind(chain, source)
    k = size_for(chain, kind, k)
    problem = kind.from_distribution(kind.typical(k))
    counter = _Counter()
    trace = Trace.of_training(chain, problem, counter, seed=0)
    counter.answers = 0
    trace.stages[0][0].predictor.predict(problem.query.take(slice(1)))
    kinds, bounds = [kind], tuple(trace.link_bounds())
    for link in chain.links:
        kinds.append(link.target_for(kinds[-1]) or kind)
    return Explanation(
        chain=chain,
        k=k,
        kinds=tuple(kind.kind for kind in kinds),
        link_bounds=bounds,
        bound=reduce(Bound.then, bounds),
        subproblems=sum(len(call.problem.tasks) for call in trace.stages[-1]),
        answers=counter.answers,
    )


def _of_model(model: Any, k: int | None, source: Any) -> tuple[Any, int | None, Any]:
    while hasattr(model, "steps"):  # A pipeline.
        model = model.steps[-1][1]
    model = getattr(model, "model_", model)
    if not (hasattr(model, "chain_") and hasattr(model, "outcomes_")):
        raise InputError(f"{type(model).__name__} is no fitted model; fit it, or explain a chain")
    own = min(getattr(model.predictor_, "k", 0), LARGEST_K)
    return model.chain_, k or (own if own > 1 else None), source or model.outcomes_.kind


def kind_named(kind: str | type[Problem]) -> type[Problem]:
    """A registered problem kind, by a name in any case and with any separator."""
    if not isinstance(kind, str):
        return kind
    kinds = installed().kinds
    letters = {name.replace("-", ""): name for name in kinds}
    name = letters.get("".join(filter(str.isalnum, kind.lower())))
    if name is None:
        raise InputError(f"no problem kind is named {kind!r}; {suggestion(kind, kinds)}")
    return kinds[name]


def source_kind(chain: Reduction[Any, Any], source: str | type[Problem] | None) -> type[Problem]:
    """The kind to run a chain on: the one asked for, or the first that it is written for."""
    own = {kind.kind: kind for kind in chain.sources}
    kind = chain.sources[0] if source is None else own.get(str(source)) or kind_named(source)
    if chain.target_for(kind) is None:
        raise ChainError(f"{chain} takes {kind_names(chain.sources)} problems, not {kind.kind}")
    return kind


def size_for(chain: Reduction[Any, Any], kind: type[Problem], k: int | None) -> int:
    if k is not None and not (is_count(k) and 2 <= k <= LARGEST_K):
        raise InputError(f"k must be a whole number from 2 to {LARGEST_K}, not {k!r}")
    return int(kind.fixed_k() or k or chain.only_k or DEFAULT_K)


@define
class _Counter(Oracle):
    """The best oracle, counting the answers that it is asked for."""

    answers: int = 0

    def train(self, problem: Problem, seed: int) -> Predictor:
        return _Counted(BestOracle().train(problem, seed), self)


@frozen
class _Counted(Predictor):
    inner: Predictor
    counter: _Counter

    def predict(self, query: Query) -> Array:
        self.counter.answers += len(query)
        return np.asarray(self.inner.predict(query))
