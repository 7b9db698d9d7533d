"""From the columns that a user names, or the labels that a file carries, to targets."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, cast

import attrs
import numpy as np
import pandas as pd

from reductions.core import Array, InputError, ReductionsWarning, RowError
from reductions.core.checks import require
from reductions.data.candidates import Candidates
from reductions.data.dataset import Dataset
from reductions.data.labels import as_labels, respelled
from reductions.data.lists import as_flags, as_mask, flag_columns
from reductions.data.messages import listed, quoted
from reductions.data.names import folded
from reductions.data.targets import Classes, Costs, Feedback, LabelSets, Targets

_FLAGS = (
    "--action, --reward and --propensity for logged feedback, --costs for costs, "
    "--label for classes, or --indicators for multilabel data"
)
_EITHER = {"reward", "cost"}, {"propensity", "density"}
_OF_LOGS = {"group", "time", "charge", "action_range", "allowed"}


@attrs.frozen
class Outcomes:
    """The options of the same names. They are saved with a model, for ``evaluate``."""

    action: str | None = None
    reward: str | None = None
    cost: str | None = None
    propensity: str | None = None
    costs: tuple[str, ...] = ()
    label: str | None = None
    indicators: tuple[str, ...] = ()
    weight: str | None = None
    unknown_cost: float | None = None
    group: str | None = None
    time: str | None = None
    charge: tuple[str, ...] = ()
    density: str | None = None
    action_range: tuple[float, ...] = ()
    allowed: tuple[str, ...] = ()
    action_id: str | None = None

    @classmethod
    def taken_from(cls, options: dict[str, Any], saved: Mapping[str, Any] = {}) -> Outcomes:
        """Remove them from a command's options. Those not given are as they were saved."""
        given = cls(
            **{name: options.pop(name) for name in attrs.fields_dict(cls) if name in options}
        ).given()
        replaced = [name for pair in _EITHER if given.keys() & pair for name in pair]
        kept = {n: saved[n] for n in attrs.fields_dict(cls) if n in saved and n not in replaced}
        outcomes = cls(**kept | given)
        outcomes._check()
        return attrs.evolve(outcomes, allowed=()) if outcomes.allowed == ("all",) else outcomes

    def given(self) -> dict[str, Any]:
        return {
            name: value for name, value in attrs.asdict(self).items() if value not in (None, ())
        }

    @property
    def columns(self) -> list[str]:
        chance = (self.propensity or self.density) if self._fixed_chance() is None else None
        named = [self.action, self.reward, self.cost, chance, self.label, self.weight]
        named += [item.rpartition("=")[2].strip() for item in self.allowed]
        named += dict.fromkeys([None if self._groups_by_tag else self.group, self.time])
        return [name for name in (*named, *self.costs, *self.indicators) if name is not None]

    @property
    def _groups_by_tag(self) -> bool:
        """VW's tags stand in for a column, in files that name their own actions."""
        return self.group == "tag" and self.action is None

    def targets(self, data: Dataset, choices: Sequence[str] = ()) -> Targets:
        """The outcomes of `Dataset.labelled` rows. ``choices`` are a model's, if there is one."""
        if not len(data):
            raise InputError("No event has a label.")
        with rows_of(data):
            is_table = data.schema.layout == "table"
            found = self._in_columns(data) if is_table else data.labels
            if isinstance(found, Costs):
                found = self._with_known_costs(
                    found, found.names if is_table else choices or found.names
                )
            elif self.unknown_cost is not None:
                raise InputError("--unknown-cost is only for data with a cost for each choice.")
            if isinstance(found, Feedback):
                found = self._completed(found, data, choices)
            elif flags := sorted(self.given().keys() & _OF_LOGS):
                raise InputError(f"--{flags[0].replace('_', '-')} is only for logged feedback.")
            if self.weight is None:
                return found
            weight = data.numbers(self.weight)
            require(weight >= 0, weight, "the weight", "it cannot be negative.")
            return attrs.evolve(found, weight=weight)

    def mask(self, data: Dataset, known: Sequence[str]) -> pd.DataFrame | None:
        """What each row allows, if that is said: a column for each of ``known``, and for others."""
        if not self.allowed or isinstance(data.X, Candidates):
            return data.allowed
        if len(self.allowed) == 1 and "=" not in self.allowed[0]:
            mask = as_mask(data.lists(self.allowed[0], known), known, "--allowed")
            if not mask[[*known]].any(axis=None) and len(mask.columns) <= len(known) + 2:
                column = self.allowed[0]
                raise InputError(
                    f"The column {quoted(column)} lists none of the actions. If it is a flag for "
                    f"one of them, give it as --allowed ACTION={column}."
                )
            return mask
        with rows_of(data):
            columns = flag_columns(self.allowed, known).items()
            flags = {action: as_flags(data.text(column), column) for action, column in columns}
        return pd.DataFrame(dict.fromkeys(known, True) | flags)

    def _completed(self, log: Feedback, data: Dataset, choices: Sequence[str]) -> Feedback:
        if log.density is None and self.action_range:
            raise InputError("--action-range is for a continuous action, which has a --density.")
        if log.density is not None and self.allowed:
            raise InputError("--allowed is not for a continuous action. Give its --action-range.")
        if self.action_range:
            log = attrs.evolve(log, action_range=(self.action_range[0], self.action_range[1]))
        if self.allowed and not isinstance(data.X, Candidates):
            logged = respelled(np.array(log.names, object), np.array(choices, object))
            known = [*log.names, *(name for name in choices if name not in logged)]
            mask = cast(pd.DataFrame, self.mask(data, known))
            log = attrs.evolve(log, names=tuple(mask.columns), allowed=mask.to_numpy())
        if self.group is not None:
            group = data.tags if self._groups_by_tag else data.text(self.group)
            if (empty := group == "").any():
                raise RowError(f"the group {quoted(self.group)} is empty.", int(empty.argmax()))
            log = attrs.evolve(log, group=group)
        if self.time is not None:
            log = attrs.evolve(log, time=as_labels(data.times(self.time), "the time"))
        for name, amount in amounts(self.charge, "--charge").items():
            if name not in (*log.names, *choices):
                raise InputError(f"--charge names {quoted(name)}, not one of {listed(log.names)}.")
            log = attrs.evolve(log, reward=log.reward - amount * (log.action == name))
        return log

    def _with_known_costs(self, found: Costs, choices: Sequence[str]) -> Costs:
        costs = found.y.reindex(columns=[*choices]).to_numpy(float)
        unknown = np.isnan(costs)
        if unknown.any() and self.unknown_cost is None:
            row, choice = np.argwhere(unknown)[0]
            raise RowError(
                f"the cost of {quoted(choices[choice])} is unknown. Give every cost, "
                "or say what an unknown one counts as with --unknown-cost NUMBER.",
                int(row),
            )
        if unknown.any():
            rows = f"{unknown.any(axis=1).sum():,} of {len(costs):,} rows"
            message = f"{unknown.sum():,} unknown costs, in {rows}, count as {self.unknown_cost:g}."
            warnings.warn(message, ReductionsWarning, stacklevel=2)
        return Costs(tuple(choices), np.where(unknown, self.unknown_cost or 0, costs))

    def _check(self) -> None:
        given = self.given().keys()
        logged = given & {"action", "reward", "cost", "propensity", "density"}
        if bool(logged) + len(given & {"costs", "label", "indicators"}) > 1:
            raise InputError(
                f"Give only one kind of outcome, a saved model's own if there is one: {_FLAGS}."
            )
        if logged and any(len(logged & one) != 1 for one in ({"action"}, *_EITHER)):
            raise InputError(
                "Logged feedback needs --action, one of --reward and --cost, and --propensity "
                "(a column, a number such as 1/3, or 'estimate') "
                "or, for a continuous action, --density."
                + (" For a cost of every choice, use --costs." if logged == {"cost"} else "")
            )
        if logged and self.weight is not None:
            raise InputError("--weight is not for logged feedback.")
        if not math.isfinite(self.unknown_cost or 0):
            raise InputError("--unknown-cost must be a finite number.")
        amounts(self.charge, "--charge")
        # Where whole days were randomised, one column is both the group and the time.
        names = [folded(name) for name in attrs.evolve(self, time=None).columns]
        if twice := {name for name in names if names.count(name) > 1}:
            raise InputError(f"The column {listed(sorted(twice))} is given as an outcome twice.")

    def _fixed_chance(self) -> float | str | None:
        """The propensity or the density, unless it names a column."""
        text = self.density if self.propensity is None else self.propensity
        if text is None or text == "estimate":
            return text
        try:
            parts = text.split("/", 1)
            number = float(Fraction(*map(int, parts)) if len(parts) == 2 else parts[0])
        except ValueError:
            return None
        except (ZeroDivisionError, OverflowError):
            number = math.inf
        if self.propensity is None and not 0 < number < math.inf:
            raise InputError(f"--density must be a finite number above 0, not {text}.")
        if self.propensity is not None and not 0 < number <= 1:
            raise InputError(f"--propensity must be above 0 and at most 1, not {self.propensity}.")
        return number

    def _in_columns(self, data: Dataset) -> Targets:
        if self.action is not None:
            sign = 1 if self.cost is None else -1
            reward = 0.0 + sign * data.numbers(str(self.reward if sign > 0 else self.cost))
            chance = self._fixed_chance() or data.numbers(str(self.propensity or self.density))
            if self.density is not None:
                return Feedback((), data.numbers(self.action), reward, None, density=chance)
            action = (data.text if isinstance(data.X, Candidates) else data.classes)(self.action)
            return Feedback(_distinct(action), action, reward, chance)
        if self.label is not None:
            label = data.classes(self.label)
            return Classes(_distinct(label), label)
        if names := tuple(self.costs or self.indicators):
            table = {name: data.numbers(name, allow_missing=bool(self.costs)) for name in names}
            if self.indicators:
                _check_indicators(table)
            return (Costs if self.costs else LabelSets)(names, np.column_stack([*table.values()]))
        raise InputError(f"Name the table's outcome columns: {_FLAGS}.")


def amounts(items: Sequence[str], flag: str) -> dict[str, float]:
    """A number for each action, from items such as ``mail=0.4``."""
    found = {}
    for item in items:
        name, _, number = (part.strip() for part in item.rpartition("="))
        if name in found:
            raise InputError(f"{flag} names {quoted(name)} twice.")
        try:
            found[name] = float(number)
        except ValueError:
            found[name] = math.nan
        if not name or not math.isfinite(found[name]):
            raise InputError(f"{flag} takes items such as mail=0.4, not {quoted(item)}.")
    return found


@contextmanager
def rows_of(data: Dataset, rows: Array | None = None) -> Iterator[None]:
    """Puts a complaint about the data in the file's terms: a row's number becomes its line.

    ``rows`` are those that the library was given, if not all.
    """
    try:
        yield
    except RowError as error:
        column = f", column {quoted(error.column)}" if isinstance(error.column, str) else ""
        row = error.row if rows is None else rows[error.row]
        raise InputError(f"{data.where(row)}{column}: {error.cause}") from error


def _check_indicators(table: dict[str, Array]) -> None:
    for name, values in table.items():
        require(np.isin(values, [0, 1]), values, f"column {quoted(name)}", "it must be 0 or 1.")


def _distinct(labels: Array) -> tuple[str, ...]:
    return tuple(sorted(set(labels.tolist())))
