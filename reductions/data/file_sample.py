"""Draws rows of files at random, in one pass and in memory that follows the sample's size."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import attrs
import numpy as np

from reductions.core import Array, Examples, Offers, TableBlock
from reductions.data.cells import from_numpy
from reductions.data.reading import Block

_Held = tuple[int, Block, Array]
"""A file's number, some of its rows, and their random keys."""


def sampled(
    by_file: Iterable[Iterable[Block]], size: int, seed: int
) -> tuple[list[list[Block]], int]:
    """Each file's blocks with only the drawn rows, and how many rows there were in all."""
    rng, held, rows, count, limit = np.random.default_rng(seed), list[_Held](), 0, 0, 1.0
    for number, blocks in enumerate(by_file):
        for block in blocks:
            keys = rng.random(len(block[1].lines))
            held += _up_to(limit, [(number, block, keys)])
            rows, count = rows + len(keys), count + int((keys <= limit).sum())
            if count > 1.25 * size:
                held, count = _up_to(limit := _limit(held, size), held), size
    held = _up_to(_limit(held, size), held) if count > size else held
    return [[block for _, block, _ in own] for _, own in groupby(held, lambda each: each[0])], rows


def _limit(held: list[_Held], size: int) -> float:
    return float(np.partition(np.concatenate([keys for *_, keys in held]), size - 1)[size - 1])


def _up_to(limit: float, held: list[_Held]) -> list[_Held]:
    chosen = ((*each, np.flatnonzero(each[2] <= limit)) for each in held)
    return [
        (number, (_taken(block, rows), origin.take(rows)), keys[rows])
        for number, (block, origin), keys, rows in chosen
        if len(rows)
    ]


def _taken(block: Any, rows: Array) -> Any:
    if isinstance(block, TableBlock):
        columns = {name: cells.take(from_numpy(rows)) for name, cells in block.columns.items()}
        return attrs.evolve(block, lines=block.lines[rows], columns=columns)
    values = block.values[rows]
    used = np.unique(values.indices)
    return Examples(
        block.lines[rows],
        _at(block.names, used),
        values[:, used],
        _at(block.labels, rows),
        _at(block.tags, rows),
        block.offers and _offered(block.offers, rows),
        None if block.weights is None else block.weights[rows],
    )


def _offered(offers: Offers, events: Array) -> Offers:
    is_kept = np.repeat(np.isin(np.arange(len(offers.sizes)), events), offers.sizes)
    used, items = np.unique(offers.items[is_kept], return_inverse=True)
    labels = np.flatnonzero(is_kept[offers.labelled])
    return Offers(
        _taken(offers.actions, used),
        _at(offers.keys, used),
        offers.sizes[events],
        items,
        (is_kept.cumsum() - 1)[offers.labelled[labels]],
        _at(offers.labels, labels),
        offers.lines[labels],
    )


def _at(values: Any, places: Array) -> list[Any]:
    return [values[place] for place in places.tolist()]
