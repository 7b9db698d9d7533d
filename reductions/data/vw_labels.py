"""Reads labels in Vowpal Wabbit's syntax, of which svmlight's is a part."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reductions.core import Array, InputError, ReductionsWarning
from reductions.data import limits
from reductions.data.cells import strings, to_numpy, without_gaps
from reductions.data.labels import distinct, factorized, places_of
from reductions.data.masks import Lists, of_lists
from reductions.data.messages import Origin, listed, numbers_first, quoted
from reductions.data.numerals import PLAIN
from reductions.data.outcomes import Targets
from reductions.data.schema import LabelKind

_BLOCKS = "If its examples are blocks of candidates, state the format 'ldf' (format=, --format)."
_TAG_RULE = "A token that touches the first | is a tag, and any other tag must start with '."
_NUMBER = re.compile(PLAIN)
_COST = re.compile(rf"[0-9]+:{PLAIN}")
_SIMPLE = r"-?\d+\.?\d*(?:[eE][-+]?\d+)?"
_OF_CANDIDATE = rf"^\w*:(?P<cost>{_SIMPLE})(?::(?P<probability>{_SIMPLE}))?$"
_ROUNDING = 1e-6
_Parsed = TypeVar("_Parsed")


class LabelColumn:
    """The label text of some rows. Each distinct text is parsed once."""

    def __init__(
        self,
        labels: Sequence[str],
        tags: Sequence[str],
        origin: Origin,
        weights: Array | None = None,
    ) -> None:
        self._codes, texts = factorized(np.array(labels, dtype=object))
        self._texts: list[str] = texts.tolist()
        self._parsed: dict[Any, Any] = {}
        self.origin = origin
        self.tags, self.weights = tags, weights

    @property
    def is_empty(self) -> bool:
        return not any(self._texts)

    def kind(self) -> LabelKind:
        """The kind of label that the punctuation shows."""
        text = "\n".join(self._texts)
        if re.search(r":[^\s:]*:", text):
            return "feedback"
        if ":" not in text:
            return "label_sets" if "," in text else "classes"
        if " " in text:
            return "costs"
        row = self._first_row(next(i for i, label in enumerate(self._texts) if ":" in label))
        raise self.origin.error(
            row,
            f"{quoted(self._texts[self._codes[row]])} could be one cost, or logged feedback that "
            "lacks its probability. Add the probabilities, or state that the labels are costs "
            "(labels=, --labels).",
        )

    def labelled(
        self, kind: LabelKind | None, known: Sequence[str]
    ) -> tuple[Array, Targets | None]:
        """The rows that count, and their labels. ``known`` are the actions of training."""
        if self.weights is None:
            return np.arange(len(self._codes)), self._parse(kind or self.kind(), known)
        rows = np.flatnonzero(self.weights)
        if not len(rows):
            return rows, None
        texts, tags = (
            [self._texts[c] for c in self._codes[rows]],
            [self.tags[r] for r in rows.tolist()],
        )
        _, found = LabelColumn(texts, tags, self.origin.take(rows)).labelled(kind, known)
        if found is None or (self.weights[rows] == 1).all():
            return rows, found
        own = 1 if found.weight is None else found.weight
        return rows, attrs.evolve(found, weight=own * self.weights[rows])

    def names(self, kind: LabelKind) -> tuple[str, ...]:
        """The actions, classes or labels that these rows prove, whatever other rows hold."""
        # An allowed action may be taken only in another chunk. A later pass knows, and checks that.
        texts = (text for text in self._texts if kind == "feedback" and " " in text)
        listed = {word for text in texts for word in text.split() if ":" not in word}
        labels = self.labelled(kind, [*listed])[1]
        unproved = {name for name in listed if not name.isdecimal()}
        unproved -= set(labels.action) if unproved and labels else set()
        return tuple(name for name in (labels.names if labels else ()) if name not in unproved)

    def parsed(self, parse: Callable[[str], _Parsed]) -> list[_Parsed]:
        """What ``parse`` makes of each row's label. Its ``ValueError`` is given the row's line."""
        return [*map(self._each(parse).__getitem__, self._codes.tolist())]

    def of_candidates(self) -> tuple[Array, Array]:
        """The cost and the probability in each candidate's label, or NaN."""
        found = pc.extract_regex(strings(self._texts), _OF_CANDIDATE).flatten()
        cost, chance = (to_numpy(without_gaps(each).cast(pa.float64())) for each in found)
        # Any doubt goes to the reading that can say what is wrong.
        if not np.isfinite(cost).all() or ((chance <= 0) | (chance > 1)).any():
            cost, chance = np.array(self._each(_of_candidate)).T
        return cost[self._codes], chance[self._codes]

    def allowed(self, kind: LabelKind | None, known: Sequence[str]) -> Lists | None:
        """The actions that each row lists, or ``None`` if no row does."""
        if kind not in ("feedback", "costs"):
            return None
        # A word that is no action anywhere is more likely a tag that lacks its quote.
        actions = {*known, *re.findall(r"(?<!\S)([^\s:]+):", " ".join(self._texts))}

        def listed_in(label: str) -> list[str] | None:
            tokens = [token.partition(":") for token in label.split()]
            bare = [name for name, _, cost in tokens if not cost]
            # Beside a cost, a bare class only has an unknown one.
            if not bare or _is_continuous(label) or (kind == "costs" and len(bare) < len(tokens)):
                return None
            if strange := [name for name in bare if name not in actions and not name.isdecimal()]:
                raise ValueError(
                    f"{quoted(strange[0])} reads as an allowed action, but no row takes it. "
                    + _TAG_RULE
                )
            return [name for name, _, _ in tokens]

        lists = self._each(listed_in)
        return [lists[code] for code in self._codes.tolist()] if any(lists) else None

    def _parse(self, kind: LabelKind, known: Sequence[str]) -> Targets:
        parsers: dict[LabelKind, Callable[[], Targets]] = {
            "feedback": lambda: self._feedback(known),
            "costs": self._costs,
            "classes": self._classes,
            "label_sets": self._label_sets,
        }
        if "" in self._texts:
            self._check_unlabelled(allowed=kind == "label_sets")
        return parsers[kind]()

    def _feedback(self, known: Sequence[str]) -> Targets:
        if _is_continuous(self._texts[0]):
            number, cost, density = np.array(self._each(_continuous))[self._codes].T
            return logged((), number, cost, density=density)
        action, costs, propensity = zip(*self._each(_logged), strict=True)
        names, allowed = self._names(action), None
        if any(" " in text for text in self._texts) and (lists := self.allowed("feedback", known)):
            names = self._names([*known, *action, *(a for each in lists for a in each or ())])
            allowed = of_lists(lists, names, self.origin.file).values
        columns = (np.array(each)[self._codes] for each in (costs, propensity))
        return logged(names, np.array(action, dtype=object)[self._codes], *columns, allowed=allowed)

    def _costs(self) -> Targets:
        self._refuse_costs_in_tags()
        rows = self._each(_costs_by_class)
        names = self._names(name for row in rows for name in row)
        limits.check(len(self._codes) * len(names), limits.CELLS, "costs", self.origin.file)
        column = _places((name for row in rows for name in row), names)
        costs = np.full((len(rows), len(names)), np.nan)
        for known, row in zip(costs, rows, strict=True):
            known[[column[name] for name in row]] = list(row.values())
        return Targets("costs", names, {"costs": costs[self._codes]})

    def _classes(self) -> Targets:
        label, weight = zip(*self._each(_weighted_class), strict=True)
        spaces = max(text.count(" ") for text in self._texts)
        if spaces == 2:
            message = f"{self.origin.file}: the initial predictions after the weights are unused."
            warnings.warn(message, ReductionsWarning, stacklevel=2)
        weights = np.array(weight)[self._codes] if spaces else None
        labels = np.array(label, dtype=object)[self._codes]
        return Targets("classes", self._names(label), {"label": labels}, weights)

    def _label_sets(self) -> Targets:
        from scipy.sparse import csr_matrix

        sets = self._each(_label_set)
        names = self._names(name for members in sets for name in members)
        column = _places((name for members in sets for name in members), names)
        columns = [c for members in sets for c in sorted({column[name] for name in members})]
        starts = np.cumsum([0, *(len({column[name] for name in members}) for members in sets)])
        ones = np.ones(len(columns), dtype=np.int8)
        indicator = csr_matrix((ones, np.array(columns), starts), shape=(len(sets), len(names)))
        return Targets("label_sets", names, {"indicator": indicator[self._codes]})

    def _each(self, parse: Callable[[str], _Parsed]) -> list[_Parsed]:
        parsed: list[_Parsed] = self._parsed.get(parse, [])
        for text in self._texts[len(parsed) :]:
            try:
                parsed.append(parse(text))
            except ValueError as error:
                row = self._first_row(len(parsed))
                raise self.origin.error(row, f"in the label {quoted(text)}, {error}") from None
        if "<locals>" not in parse.__qualname__:  # A survey and a reading both ask.
            self._parsed[parse] = parsed
        return parsed

    def _names(self, mentions: Iterable[str]) -> tuple[str, ...]:
        names = numbers_first(distinct(np.array([*{*mentions}], dtype=object)))
        limits.check(len(names), limits.ACTIONS, "actions or classes", self.origin.file)
        spellings: dict[float, str] = {}
        for name in filter(_NUMBER.fullmatch, names):
            # Longer numbers are identifiers, which a float cannot tell apart.
            if len(name) < 16 and (other := spellings.setdefault(float(name), name)) != name:
                raise InputError(
                    f"{self.origin.file}: the labels {listed([other, name])} are one number "
                    "spelled in two ways. Use one spelling."
                )
        return names

    def _check_unlabelled(self, *, allowed: bool) -> None:
        row = self._first_row(self._texts.index(""))
        if allowed and not self.is_empty:
            # An empty set is a label, unless the real one was taken for a tag.
            empty = np.flatnonzero(self._codes == self._codes[row]).tolist()
            row = next((r for r in empty if re.fullmatch(r"\d+(,\d+)+", self.tags[r])), -1)
            if row < 0:
                return
        if self.tags[row]:
            problem = f"no label, only the tag {quoted(self.tags[row])}. {_TAG_RULE}"
            raise self.origin.error(row, problem)
        hint = f" {_BLOCKS}" if self._has_blank_lines() else ""
        raise self.origin.error(row, f"the example has no label.{hint}")

    def _refuse_costs_in_tags(self) -> None:
        for row, tag in enumerate(self.tags):
            if tag and _COST.fullmatch(tag):
                problem = f"the cost {quoted(tag)} is read as a tag. {_TAG_RULE}"
                raise self.origin.error(row, problem)

    def _has_blank_lines(self) -> bool:
        return bool((np.diff(self.origin.lines) > 1).any())

    def _first_row(self, code: int) -> int:
        return int(np.argmax(self._codes == code))


def logged(
    names: tuple[str, ...],
    action: Array,
    cost: Array,
    propensity: Array | None = None,
    weight: Array | None = None,
    **others: Any,
) -> Targets:
    reward = 0.0 - cost  # Unlike negation, this never gives -0.0.
    columns = {"action": action, "reward": reward, "propensity": propensity}
    absent = dict.fromkeys(("density", "allowed", "group"))
    return Targets("feedback", names, columns | absent | others, weight)


def _places(mentions: Iterable[str], names: Sequence[str]) -> dict[str, int]:
    """The column of each spelling."""
    spellings = np.array([*{*mentions}], dtype=object)
    return dict(zip(spellings, places_of(spellings, np.array(names, object)).tolist(), strict=True))


def _is_continuous(label: str) -> bool:
    return label.partition(" ")[0] == "ca"


def _continuous(label: str) -> tuple[float, ...]:
    numbers = label.removeprefix("ca ").split(":")
    if not _is_continuous(label) or len(numbers) != 3:
        raise ValueError("there must be 'ca' and one action:cost:density, as on the first line.")
    return tuple(map(finite, numbers, ("action", "cost", "density")))


def _of_candidate(label: str) -> tuple[float, float]:
    name, *numbers = label.split(":")
    if " " in label or len(numbers) > 2 or not (numbers or name.isdecimal()):
        raise ValueError(f"there must be one action:cost:probability, or action:cost. {_TAG_RULE}")
    cost, probability, *_ = *map(finite, numbers, ("cost", "probability")), math.nan, math.nan
    if probability <= 0 or probability > 1 + _ROUNDING:
        raise ValueError("the probability must be above 0 and at most 1.")
    return cost, probability


def _logged(label: str) -> tuple[str, float, float]:
    if _is_continuous(label):
        raise ValueError("the action is continuous, unlike that of the first line.")
    taken = [token.split(":") for token in label.split() if ":" in token]
    if len(taken) != 1 or len(taken[0]) != 3 or not taken[0][0]:
        raise ValueError("there must be exactly one action:cost:probability.")
    action, cost, probability = taken[0]
    return action, finite(cost, "cost"), finite(probability, "probability")


def _costs_by_class(label: str) -> dict[str, float]:
    costs = {}
    for token in label.split():
        name, colon, cost = token.partition(":")
        if not colon and not name.isdecimal():
            raise ValueError(f"{quoted(token)} is not class:cost. {_TAG_RULE}")
        if not name or name in costs:
            raise ValueError(f"{quoted(token)} has no class, or repeats one.")
        costs[name] = finite(cost, "cost") if cost else math.nan
    return costs


def _weighted_class(label: str) -> tuple[str, float]:
    name, *numbers = label.split()
    if ":" in name or "," in name or len(numbers) > 2 or not all(map(_NUMBER.fullmatch, numbers)):
        raise ValueError(f"there must be one class, and then perhaps a weight. {_TAG_RULE}")
    weight = finite(numbers[0], "weight") if numbers else 1.0
    if weight < 0:
        raise ValueError("the weight is negative.")
    return name, weight


def _label_set(label: str) -> list[str]:
    members = label.split(",") if label else []
    if " " in label or ":" in label or "" in members:
        raise ValueError(f"there must be only labels with commas between them. {_TAG_RULE}")
    return members


def finite(token: str, role: str) -> float:
    if _NUMBER.fullmatch(token) and math.isfinite(value := float(token)):
        return value
    raise ValueError(f"the {role} {quoted(token)} is not a finite number.")
