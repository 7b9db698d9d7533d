"""Where in a fitted chain the held-out loss arises."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from attrs import asdict, evolve, frozen

from reductions._text import table
from reductions.core import InputError, Pointwise
from reductions.core.trace import Call, Trace
from reductions.data.dask_partitions import in_memory
from reductions.data.features import as_features
from reductions.evaluation.report import paragraphs
from reductions.model.model import Model
from reductions.model.nested import transformed, unwrap

_STARVED_BELOW = 10
_NODES_SHOWN = 12


@frozen
class Node:
    """One subproblem. Losses are means over its mass, and ``None`` if it has none."""

    name: str
    rows: int
    mass: float
    """With importance weights folded in; the held-out rows start with a mass of 1."""
    loss: float | None
    baseline: float | None
    """The loss of the one answer that is best for all of these rows."""

    @property
    def status(self) -> str:
        if self.rows < _STARVED_BELOW or self.loss is None or self.baseline is None:
            return "starved"
        worse = self.loss > self.baseline and not np.isclose(self.loss, self.baseline, atol=0)
        return "failing" if worse else "ok"

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "status": self.status}


@frozen
class Stage:
    """The problem that one link was given or, last, that the base learner was."""

    solver: str
    kind: str
    nodes: tuple[Node, ...]

    @property
    def total(self) -> Node:
        mass = sum(node.mass for node in self.nodes)
        loss = sum(node.mass * (node.loss or 0) for node in self.nodes)
        baseline = sum(node.mass * (node.baseline or 0) for node in self.nodes)
        return _node("all", sum(node.rows for node in self.nodes), mass, loss, baseline)

    def to_dict(self) -> dict[str, Any]:
        nodes = [node.to_dict() for node in self.nodes]
        total = self.total.to_dict()
        return {"solver": self.solver, "kind": self.kind, "total": total, "nodes": nodes}


@frozen(repr=False)
class Diagnosis:
    """Held-out losses, link by link and node by node. Unlike regrets, they include noise.

    Args:
        stages: One for each link, and last one for the base learner. Each has a ``solver``, a
            problem ``kind``, its subproblems as ``nodes``, and their ``total``. A node has a
            ``name``, ``rows``, ``mass``, ``loss``, ``baseline`` and ``status``.
        is_held_out: False if the model knows the rows from training, which flatters it.
    """

    stages: tuple[Stage, ...]
    is_held_out: bool = True

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain data, ready for JSON."""
        return {"stages": [each.to_dict() for each in self.stages], "is_held_out": self.is_held_out}

    def __str__(self) -> str:
        figures = ["rows", "mass", "loss", "baseline"]
        links = [[s.solver, s.kind, len(s.nodes), *_figures(s.total)] for s in self.stages]
        nodes = sorted(self.stages[-1].nodes, key=_urgency)
        shown = [[node.name, *_figures(node), node.status] for node in nodes[:_NODES_SHOWN]]
        some = f"{len(shown)} of {len(nodes):,}, " if len(shown) < len(nodes) else ""
        key = (
            "The baseline is the loss of a node's best constant answer on these rows. A failing "
            f"node does worse than that; a starved one has under {_STARVED_BELOW} rows."
        )
        title = "Held-out loss" if self.is_held_out else "Loss on training rows"
        parts = [
            f"{title} of the problem that each link is given",
            table(["link", "problem", "nodes", *figures], links),
            f"The base learner's nodes ({some}worst first)",
            table(["node", *figures, "status"], shown),
        ]
        return "\n\n".join([*parts, paragraphs([key])])

    __repr__ = __str__


def diagnose(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Diagnosis:
    """Send held-out rows through a fitted estimator's chain, and measure every subproblem.

    Args:
        model: A fitted estimator of this library, or a pipeline or search that ends in one.
        X: Features of rows that it was not fitted on.
        y: Their outcomes, as its ``fit`` takes them.
        sample_weight: How much each row counts. By default all count alike.

    Returns:
        A `Diagnosis`, which prints as tables. It marks the subproblems that have too few rows, or
        do worse than a constant answer.
    """
    steps, model = unwrap(model)
    if not isinstance(model, Model):
        raise InputError(
            f"diagnose takes a fitted estimator of this library, not a {type(model).__name__}"
        )
    problem = model.problem(rows := in_memory(transformed(steps, X), y, sample_weight, "diagnose"))
    hashed = model.hashed(evolve(rows, X=as_features(rows.X), y=model.outcomes_.read(rows.y)))
    problem = evolve(problem, mass=problem.mass / problem.mass.sum())
    trace = Trace.of_replay(model.predictor_, problem)
    solvers = [*(type(link).__name__ for link in trace.links), "base learner"]
    stages = (
        Stage(solver, calls[0].problem.kind, tuple(node for call in calls for node in _nodes(call)))
        for solver, calls in zip(solvers, trace.stages, strict=True)
    )
    return Diagnosis(tuple(stages), not model.fingerprint_.recognises(hashed))


def _nodes(call: Call) -> Iterator[Node]:
    problem = call.problem.flat()
    if not isinstance(problem, Pointwise):
        raise InputError(f"a {problem.kind} problem has no loss for each row, to diagnose it by")
    tasks = len(problem.tasks)
    loss = baseline = np.zeros(tasks)
    if len(problem):
        loss = problem.per_task(problem.loss(call.predictor.predict(problem.query)))
        baseline = problem.per_task(problem.loss(problem.best(problem.task, tasks)[problem.task]))
    rows = np.bincount(problem.task[problem.mass * problem.importance() > 0], minlength=tasks)
    mass = problem.per_task(problem.importance())
    return map(_node, problem.tasks.names(), *(a.tolist() for a in (rows, mass, loss, baseline)))


def _node(name: str, rows: int, mass: float, loss: float, baseline: float) -> Node:
    return Node(name, rows, mass, *((loss / mass, baseline / mass) if mass else (None, None)))


def _figures(node: Node) -> list[Any]:
    return [f"{node.rows:,}", node.mass, node.loss, node.baseline]


def _urgency(node: Node) -> tuple[bool, float]:
    return node.status == "ok", -node.mass * (node.loss or 0)
