"""One distribution and one oracle's answers, with all that follows from them."""

from __future__ import annotations

import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from attrs import asdict, evolve, frozen

from reductions._files import write_text
from reductions._text import cell, printable, table
from reductions.check.audit.arena import Subject
from reductions.check.audit.ledger import CERTIFIED, Ledger
from reductions.core import Array, Bound, Distribution, InputError, Oracle, Query
from reductions.core.finite import AnswerSheet, FixedOracle, answer_sheet
from reductions.core.incremental import Link
from reductions.registry import chain as parse

FORMAT = 1
_MOST_ROWS_PRINTED = 40


@frozen
class LinkFigures:
    """The true figures of the problem that one link, or the oracle, was given."""

    name: str
    kind: str
    mass: float
    regret: float
    error: float
    bound: float | None
    """What the link's theorem allows, given the figures of the next."""
    ranges: dict[str, float]
    """For regression, each task's range ``B_i``."""
    scaled_regrets: dict[str, float]
    """For regression, each task's ``r_i``: its mean regret over ``B_i²``."""


@frozen
class Inequality:
    """A claim that ``value ≤ limit``, about one link or, if ``link`` is ``None``, the chain."""

    link: str | None
    about: str
    value: float
    limit: float
    ratio: float
    broken: bool

    def __str__(self) -> str:
        sign = ">" if self.broken else "≤"
        figures = np.array([self.value, self.limit])
        value, limit = _in_full(figures) if self.broken else map(cell, figures)
        return f"{self.link or 'whole chain'}: {self.about} {value} {sign} bound {limit}"


@frozen(eq=False, repr=False)
class Witness:
    """One distribution and one oracle's answers, with every figure that follows from them.

    Print it to check it by hand. An audit or a proof makes it, and `load` reads a saved one.

    Args:
        subject: The chain, the kind of problem and the seed.
        distribution: The outcomes and their masses.
        bound: The chain's bound, as stated for this distribution.
        answers: For each call of the oracle, ``answers[call][context][task]``.
        predictions: The chain's answer in each context.
        links: The mass, regret and error of each link's problem, and then of the oracle's.
        claims: The whole chain's bound as printed, then with measured masses, then each link's.
        unmet: The bound's hypotheses that the distribution does not meet.
        shows_inconsistency: Whether the oracle has no regret, and the source has some.
    """

    subject: Subject
    distribution: Distribution
    bound: Bound
    answers: tuple[AnswerSheet, ...]
    predictions: dict[str, Any]
    links: tuple[LinkFigures, ...]
    claims: tuple[Inequality, ...]
    unmet: tuple[str, ...] = ()
    shows_inconsistency: bool = False

    @classmethod
    def under(cls, subject: Subject, distribution: Distribution, oracle: Oracle) -> Witness:
        """The witness of training a ``subject`` on a ``distribution`` with an ``oracle``."""
        return cls.of(subject, distribution, subject.ledger(distribution, oracle))

    @classmethod
    def of(cls, subject: Subject, distribution: Distribution, ledger: Ledger) -> Witness:
        """The witness of the ``ledger`` of one run of a ``subject`` on a ``distribution``."""
        names = [*map(str, ledger.trace.links), "oracle"]
        claims = []
        for claim in ledger.claims:
            link = None if claim.link is None else names[claim.link]
            value, limit, ratio = (float(f[0]) for f in (claim.value, claim.limit, claim.ratio))
            claims.append(Inequality(link, claim.about, value, limit, ratio, bool(claim.broken[0])))
        source, calls = ledger.stages[0].calls[0], ledger.stages[-1].calls
        predicted = source.predictor.predict(Query.of(source.problem.X))
        return cls(
            subject,
            distribution,
            ledger.trace.bound(),
            tuple(answer_sheet(call.problem, call.predictor, distribution) for call in calls),
            dict(zip(distribution.contexts, predicted.tolist(), strict=True)),
            tuple(_figures(name, position, ledger) for position, name in enumerate(names)),
            tuple(claims),
            tuple(ledger.unmet),
            bool(ledger.inconsistent[0]),
        )

    @property
    def claim(self) -> Inequality:
        """The first claim that is broken or, if none is, the whole chain's."""
        return next((claim for claim in self.claims if claim.broken), self.claims[0])

    @property
    def broken_link(self) -> str | None:
        """The first link whose own claim fails, if any does."""
        return next((claim.link for claim in self.claims if claim.link and claim.broken), None)

    @property
    def regret(self) -> float:
        """The source's regret."""
        return self.links[0].regret

    @property
    def oracle_regret(self) -> float:
        """The oracle's pooled regret, ``r``."""
        oracle = self.links[-1]
        return oracle.regret / oracle.mass if oracle.mass else 0.0

    def without_certified(self) -> Witness:
        """The same, with only the declared claims, and not the bound that a proof certified."""
        claims = tuple(claim for claim in self.claims if claim.about != CERTIFIED)
        return evolve(self, subject=evolve(self.subject, claimed=None), claims=claims)

    def replay(self, chain: str | Link | None = None) -> Witness:
        """Run the same distribution and answers again, through this chain or a mended ``chain``."""
        old, given = self.subject, self.distribution
        subject = Subject.of(old.chain if chain is None else chain, old.kind, old.seed)
        return self.under(subject, given, FixedOracle(self.answers, given))

    def to_dict(self) -> dict[str, Any]:
        """Plain data. What is under ``found`` is for people; loading works it out again."""
        found = {
            "predictions": self.predictions,
            "links": [without_infinity(asdict(link)) for link in self.links],
            "claims": [without_infinity(asdict(claim)) for claim in self.claims],
        }
        return {
            "format": FORMAT,
            "chain": str(self.subject.chain),
            "source": self.subject.kind.kind,
            "seed": self.subject.seed,
            "distribution": self.distribution.to_dict(),
            "answers": list(self.answers),
            "found": found,
        }

    def save(self, path: str | PathLike[str]) -> None:
        """Write it to ``path`` as JSON."""
        text = json.dumps(self.to_dict(), indent=1, ensure_ascii=False, allow_nan=False)
        write_text(path, text + "\n")

    @classmethod
    def load(cls, path: str | PathLike[str], chain: str | Link | None = None) -> Witness:
        """Replay the witness at ``path``. ``chain`` stands in for one that is not installed."""
        try:
            data = json.loads(Path(path).read_bytes())
            if (version := data["format"]) != FORMAT:
                raise InputError(f"{path} has format {version!r}; this release reads {FORMAT}")
            # The file's own text is parsed strictly, so that it cannot name code to run.
            chain = parse(data["chain"]) if chain is None else chain
            subject = Subject.of(chain, data["source"], data["seed"])
            given = Distribution(**data["distribution"])
            return cls.under(subject, given, FixedOracle(data["answers"], given))
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a saved witness ({error!r})") from error

    def __str__(self) -> str:
        given = self.distribution
        columns = {"mass": given.mass, **given.columns}
        if "features" in given.to_dict():
            columns["features"] = given.features[given.context]
        outcomes = zip(given.x, *map(_in_full, columns.values()), strict=True)
        contexts = list(dict.fromkeys(context for sheet in self.answers for context in sheet))
        answers = [
            [task, *(sheet.get(context, {}).get(task) for context in contexts)]
            for sheet in self.answers
            for task in next(iter(sheet.values()), {})
        ]
        figures = [(f.name, f.kind, f.mass, f.regret, f.error, f.bound) for f in self.links]
        scaled, header = self.links[-1], ["oracle's answer to", *(f"in {c}" for c in contexts)]
        parts = [
            table(["context", *columns], outcomes),
            table(header, answers[:_MOST_ROWS_PRINTED]),
            table(["context", "prediction"], self.predictions.items()),
            table(["link", "is given", "mass", "regret", "error", "bound"], figures),
        ]
        if len(answers) > _MOST_ROWS_PRINTED:
            parts[1] += f"\n… and {len(answers) - _MOST_ROWS_PRINTED} more tasks"
        if self.links[-1].kind.endswith("binary") and any("|" in str(row[0]) for row in answers):
            parts[1] += "\n(to a|b, 0 picks a and 1 picks b)"
        if self.bound.span is not None and 0 < len(scaled.ranges) <= _MOST_ROWS_PRINTED:
            rows = [(task, B, scaled.scaled_regrets[task]) for task, B in scaled.ranges.items()]
            parts.append(table(["task", "range B_i", "scaled regret r_i"], rows))
        shown = [c for c in self.claims if c.broken or (c is self.claim and c.limit < np.inf)]
        if self.unmet:
            assumed = printable("; ".join(self.unmet))
            parts.append(f"The bound claims nothing here, as it assumes: {assumed}")
        elif shown:
            stated = f"For this distribution the bound is {self.bound.spell(numeric=True)}"
            parts.append("\n".join(map(printable, [stated, *shown])))
        return "\n\n".join(parts)

    __repr__ = __str__


def without_infinity(figures: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, so it is spelt out."""
    return {name: "inf" if value == np.inf else value for name, value in figures.items()}


def _in_full(column: Array) -> list[str]:
    """With enough digits to tell its entries apart, since a witness may turn on a near tie."""
    distinct = np.unique(column)
    digits = next(d for d in range(4, 18) if len({f"{x:.{d}g}" for x in distinct}) == len(distinct))
    spelled = np.vectorize(f"{{:.{digits}g}}".format)(column + 0.0)
    return [cell(entry) for entry in spelled]


def _figures(name: str, position: int, ledger: Ledger) -> LinkFigures:
    stage = ledger.stages[position]
    ranges, scaled = {}, {}
    for call, tally in zip(stage.calls, stage.tallies, strict=True):
        if tally.span is not None:
            for task, task_name in enumerate(call.problem.tasks.names()):
                ranges[task_name] = float(tally.span[task])
                scaled[task_name] = float(tally.scaled_regret[task] / (tally.mass[task] or 1))
    limits = [float(claim.limit[0]) for claim in ledger.claims if claim.link == position]
    mass, regret, error = (float(figure[0]) for figure in (stage.mass, stage.regret, stage.error))
    kind = stage.calls[0].problem.kind if stage.calls else "nothing"
    return LinkFigures(name, kind, mass, regret, error, next(iter(limits), None), ranges, scaled)
