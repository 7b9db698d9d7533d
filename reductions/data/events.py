"""Events, which offer candidates: one table of those for many blocks, and the labels as a log."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cached_property

import attrs
import numpy as np

from reductions.core import Array, Examples, Offers
from reductions.data import limits
from reductions.data.labels import factorized
from reductions.data.messages import Origin, quoted
from reductions.data.outcomes import Targets
from reductions.data.schema import LabelKind
from reductions.data.vw_labels import LabelColumn, logged


class Catalogue:
    """Numbers the candidates of successive blocks, so that one which recurs is kept once."""

    def __init__(self) -> None:
        self._rows: dict[Hashable, int] = {}

    def added(self, block: Examples) -> Examples:
        """The block with only its new candidates, and ``items`` that count through all so far."""
        if (offers := block.offers) is None:
            return block
        items, rows, keys = _without_repeats(offers)
        before, table = len(self._rows), offers.actions
        numbers = np.array([self._rows.setdefault(key, len(self._rows)) for key in keys], np.int32)
        new = rows[numbers >= before]
        tags = [table.tags[row] for row in new.tolist()]
        table = Examples(table.lines[new], table.names, table.values[new], [""] * len(new), tags)
        offers = attrs.evolve(offers, actions=table, keys=(), items=numbers[items])
        return attrs.evolve(block, offers=offers)


def _without_repeats(offers: Offers) -> tuple[Array, Array, Sequence[Hashable]]:
    """Items, the rows that they stand for, and keys. Twins within an event get a row each."""
    count = len(offers.keys)
    pairs = np.repeat(np.arange(len(offers.sizes)), offers.sizes) * count + offers.items
    if np.diff(np.sort(pairs)).all():
        return offers.items, np.arange(count), offers.keys
    order = np.argsort(pairs, kind="stable")
    twins = np.empty_like(order)
    twins[order] = np.arange(len(order)) - pairs[order].searchsorted(pairs[order])
    items, found = factorized((twins * count + offers.items).astype(object))
    found = found.astype(np.intp)
    twin, rows = np.divmod(found, count)
    keys = [offers.keys[row] for row in rows]
    return items, rows, [(key, n) if n else key for key, n in zip(keys, twin, strict=True)]


@attrs.frozen(eq=False)
class EventLabels:
    """The labels on the candidates of some events.

    A format whose events have other labels names a subclass as the ``reader`` of its ``Offers``.

    Args:
        events: The events' own tags and weights.
        offers: Their candidates, block by block, as a `Catalogue` gives them.
        files: The file of each block.
    """

    events: LabelColumn
    offers: Sequence[Offers]
    files: Sequence[str]

    def __attrs_post_init__(self) -> None:
        """Even where labels are not used, two events must not pass for one."""
        for file, each in zip(self.files, self.offers, strict=True):
            taken = np.flatnonzero([label.count(":") > 1 for label in each.labels])
            event = np.searchsorted(np.cumsum(each.sizes), each.labelled[taken], side="right")
            for row in taken[1:][np.diff(event) == 0][:1]:
                problem = "a second candidate of one event is labelled. Is a blank line missing?"
                raise Origin(file, each.lines).error(row, problem)

    @property
    def tags(self) -> Sequence[str]:
        """Those of the events."""
        return self.events.tags

    @cached_property
    def action_tags(self) -> Array:
        """Those of the distinct candidates."""
        return np.array([tag for each in self.offers for tag in each.actions.tags], dtype=object)

    @property
    def is_empty(self) -> bool:
        """Whether no event has a label."""
        return not any(":" in label for each in self.offers for label in each.labels)

    def kind(self) -> LabelKind:
        """The sort of label."""
        return "feedback"

    def labelled(self, *_: object) -> tuple[Array, Targets]:
        """A log, and the event of each of its rows.

        Where all K candidates have costs, each is logged once, with propensity and weight 1/K.
        """
        self._refuse_labels_in_tags()
        origin = Origin.joined([*map(Origin, self.files, (each.lines for each in self.offers))])
        texts = [label for each in self.offers for label in each.labels]
        cost, propensity = LabelColumn(texts, (), origin).of_candidates()
        sizes = np.concatenate([each.sizes for each in self.offers])
        starts = np.cumsum([0, *(len(each.items) for each in self.offers)])
        places = np.concatenate(
            [at + o.labelled for at, o in zip(starts, self.offers, strict=False)]
        )
        event = np.searchsorted(np.cumsum(sizes), places, side="right")
        action = np.concatenate([each.items[each.labelled] for each in self.offers])
        weight = np.ones(len(event)) if self.events.weights is None else self.events.weights[event]
        kept = np.flatnonzero(~np.isnan(cost) & (weight > 0))
        event, propensity, weight = event[kept], propensity[kept], weight[kept]
        origin = origin.take(kept)
        has_costs, group = np.isnan(propensity), None
        for row in np.flatnonzero(has_costs != has_costs[:1])[:1]:
            problem = "some labels are action:cost:probability, and others lack the probability."
            raise origin.error(int(has_costs.argmax()) or row, problem)
        if has_costs.any():
            for row in np.flatnonzero(np.bincount(event)[event] < sizes[event])[:1]:
                problem = "give this label a probability, or every candidate of its event a cost."
                raise origin.error(row, problem)
            pairs, what = int(sizes[event].sum()), "pairs of costed candidates within events"
            limits.check(pairs, limits.CELLS // 5, what, origin.file)
            propensity, weight, group = 1 / sizes[event], weight / sizes[event], event
        weights = None if (weight == 1).all() else weight
        return event, logged((), action[kept], cost[kept], propensity, weights, group=group)

    def _refuse_labels_in_tags(self) -> None:
        for file, table in zip(self.files, (each.actions for each in self.offers), strict=True):
            for row, tag in enumerate(table.tags):
                if tag.count(":") == 2 and tag.strip("0123456789:.eE+-") == "":
                    problem = f"the label {quoted(tag)} touches the |, so it is read as a tag."
                    raise Origin(file, table.lines).error(row, problem)
