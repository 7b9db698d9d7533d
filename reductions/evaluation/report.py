"""The result of evaluating one policy."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import Any

from attrs import asdict, frozen

from reductions._text import cell, printable, table
from reductions.data.messages import listed
from reductions.data.summaries import First
from reductions.evaluation.estimator import LOGGING, Estimator, Policy
from reductions.evaluation.intervals import TAIL, Estimate
from reductions.evaluation.periods import Period
from reductions.evaluation.warnings import about, require_possible, unlogged

METHODS = {
    "dr": "doubly robust",
    "ips": "inverse propensity",
    "snips": "self-normalised",
    "dm": "direct method",
}
_LINE = 88


@frozen(repr=False)
class Evaluation:
    """A policy's mean reward, its lift over some baselines, and how far to trust them.

    Attributes:
        method: The estimator: ``"dr"``, ``"ips"``, ``"snips"`` or ``"dm"``.
        policy: The policy's mean reward.
        logging: That of the policy that made the log.
        constant: That of always taking ``constant_action``.
        constant_action: The single action that does best on these rows. If no action is allowed on
            all of them, an order of preference; among candidates, a random one.
        lift: Over the logging policy, paired row by row.
        lift_over_constant: Likewise over always taking ``constant_action``.
        rows: How many there are, leaving out any whose sample weight is 0.
        matched: The rows whose logged action the policy might have taken.
        effective_sample_size: How many matched rows, or groups, of equal weight would say as much.
        largest_weight: The largest importance weight, before clipping.
        clipped: How many weights were clipped.
        unsupported: The actions that the policy takes and the log never did.
        propensities_estimated: Whether they were estimated from the features, rather than logged.
        warnings: The reasons for doubt.
        baseline: The mean reward of the ``baseline`` that `evaluate` was given, if any.
        lift_over_baseline: The paired lift over it.
        groups: How many groups the rows fall in, if the feedback has any.
        bandwidth: For a continuous action, the values are those of drawing it uniformly from
            within this distance of the policy's own.
        assumptions: What the estimates take for granted, beyond the propensities.
        periods: The figures for each period, if `evaluate` was asked for any. All the others are
            averages over the whole log.
    """

    method: str
    policy: Estimate
    logging: Estimate
    constant: Estimate
    constant_action: str
    lift: Estimate
    lift_over_constant: Estimate
    rows: int
    matched: int
    effective_sample_size: float
    largest_weight: float
    clipped: int
    unsupported: tuple[str, ...]
    propensities_estimated: bool
    warnings: tuple[str, ...]
    baseline: Estimate | None = None
    lift_over_baseline: Estimate | None = None
    groups: int | None = None
    bandwidth: float | None = None
    assumptions: tuple[str, ...] = ()
    periods: tuple[Period, ...] = ()

    @property
    def value(self) -> float:
        """The policy's estimated mean reward."""
        return self.policy.value

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `value`."""
        return self.policy.interval

    @property
    def verdict(self) -> str:
        """What the lifts show, in one sentence."""
        first = self.lift_over_baseline
        return (
            f"The policy is {f'{standing(first)} the baseline, ' if first else ''}"
            f"{standing(self.lift)} the logging policy, and "
            f"{standing(self.lift_over_constant)} always taking {printable(self.constant_action)}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain data, ready for JSON."""
        fields = {name: _plain(value) for name, value in asdict(self, recurse=False).items()}
        return {**fields.pop("policy"), **fields, "verdict": self.verdict}

    def __str__(self) -> str:
        header = ["", "value", "95% interval", "policy's lift", "95% interval"]
        others = [
            ("baseline", self.baseline, self.lift_over_baseline),
            ("logging policy", self.logging, self.lift),
            (f"always {self.constant_action}", self.constant, self.lift_over_constant),
        ]
        rows = [["policy", *self.policy.cells(), "", ""]]
        rows += [[name, *own.cells(), *lift.cells()] for name, own, lift in others if own and lift]
        weights = (
            f"{self.matched:,} rows match; effective sample size "
            f"{self.effective_sample_size:,.0f}; largest weight {cell(self.largest_weight)}."
        )
        title = f"Mean reward on {counted(self.rows, self.groups)}, {METHODS[self.method]}"
        if self.bandwidth is not None:
            weights += (
                f" Actions are smoothed: drawn from within a bandwidth of {self.bandwidth:.4g}."
            )
        average = "These are averages over the whole log" + (
            "." if self.periods else "; periods= (--periods) shows any change over time."
        )
        notes = [self.verdict, average, weights, *self.assumptions, *as_warnings(self.warnings)]
        parts = [title, table(header, rows), paragraphs(notes)]
        return "\n\n".join([*parts, self._by_period()] if self.periods else parts)

    def _by_period(self) -> str:
        header = ["period", "rows", "policy", "95% interval", "logging", "lift", "95% interval"]
        rows = []
        for p in self.periods:
            lifts = [
                *p.lift.cells(),
                *(p.lift_over_baseline.cells() if p.lift_over_baseline else ()),
            ]
            rows.append([p.name, f"{p.rows:,}", *p.policy.cells(), p.logging.value, *lifts])
        return table(header + ["over baseline", "95% interval"] * bool(self.baseline), rows)

    __repr__ = __str__


def assess(estimator: Estimator, names: Iterable[str] = ("policy",)) -> Evaluation:
    """Judge the log's ``"policy"``, and any ``"baseline"``."""
    always = estimator.constant()
    policies = {name: own_policy(name) for name in names}
    policies["constant"] = lambda part: always(part)[0]
    pairs = [("policy", other) for other in (LOGGING, *policies) if other != "policy"]
    found = estimator.judge(policies, pairs, also=lambda part: First(always(part)[1:]))
    require_possible(found, policies)
    (name, rivals), own = found.sums["also"].value, found.sums["policy", None]
    # The best of k constants was lucky on these rows, so the end that luck favours moves out.
    lucky, has_baseline = TAIL / rivals, "baseline" in policies
    notes = [*about(found, "policy")]
    if has_baseline and (actions := unlogged(found, "baseline")):
        notes.append(
            f"the log never took the baseline's {listed(actions)}, which may earn anything"
        )
    return Evaluation(
        method=estimator.method,
        policy=found.value("policy"),
        logging=estimator.logged,
        constant=found.value("constant", lucky),
        constant_action=name,
        lift=found.lift("policy", LOGGING),
        lift_over_constant=found.lift("policy", "constant", above=lucky),
        rows=estimator.log.rows,
        matched=own["matched"],
        effective_sample_size=own["weights"]["moments"].effective_size,
        largest_weight=own["unclipped"]["span"].high,
        clipped=own["clipped"],
        unsupported=unlogged(found, "policy"),
        propensities_estimated=bool(estimator.actions["estimated"]),
        warnings=tuple(notes),
        baseline=found.value("baseline") if has_baseline else None,
        lift_over_baseline=found.lift("policy", "baseline") if has_baseline else None,
        groups=estimator.log.groups,
        bandwidth=estimator.actions["bandwidth"].value,
        assumptions=estimator.actions["assumptions"].values,
    )


def assess_period(name: str, estimator: Estimator, names: Iterable[str]) -> Period:
    """As `assess`, for the log of one period."""
    policies = {each: own_policy(each) for each in names}
    others = [LOGGING, *policies.keys() - {"policy"}]
    found = estimator.judge(policies, [("policy", other) for other in others])
    lifts = (found.lift("policy", other) for other in others)
    return Period(name, estimator.log.rows, found.value("policy"), estimator.logged, *lifts)


def own_policy(name: str) -> Policy:
    """The one of that name that comes with the log's rows."""
    return lambda part: part.policies[name]


def counted(rows: int, groups: int | None) -> str:
    return f"{rows:,} rows" + (f" in {groups:,} groups" if groups else "")


def as_warnings(texts: Iterable[str]) -> list[str]:
    return [f"Warning: {text}." for text in texts]


def paragraphs(texts: Iterable[str]) -> str:
    return "\n".join(textwrap.fill(text, _LINE, subsequent_indent="  ") for text in texts)


def standing(lift: Estimate) -> str:
    if lift.is_zero:
        return "the same as"
    if lift.significant:
        return "better than"
    return "worse than" if lift.interval[1] < 0 else "not shown to differ from"


def _plain(value: Any) -> Any:
    if isinstance(value, Estimate):
        return value.to_dict()
    if isinstance(value, Period):
        return {name: _plain(each) for name, each in asdict(value, recurse=False).items()}
    return [*map(_plain, value)] if isinstance(value, tuple) else value
