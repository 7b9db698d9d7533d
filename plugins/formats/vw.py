"""Vowpal Wabbit text: ``label 'tag |namespace name:value ...``, an example a line or in blocks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TypeAlias

import attrs
import numpy as np
import pandas as pd

from reductions.core import Array, Examples, Offers, Source
from reductions.data import Origin, Tokens, canonical, filled_blocks, in_threads, quoted, tokenize

__all__ = ["read"]

_Block: TypeAlias = tuple[list[bytes], Origin]
"""Lines that hold anything. A gap in their numbers is a blank line."""

_LINES_TO_JUDGE = 2000
_NO_NUMBER = re.compile(rb":[^-+.0-9]")
_WORD = re.compile(
    rb"(?i)(?<=\s)([^\s:|]++):(?!(?:nan|inf|infinity)(?!\S))(?=[^-+.,0-9\s:][^\s:]*+(?!\S))"
)


def read(source: Source) -> Iterator[Examples]:
    blocks, in_events = filled_blocks(source), source.candidates
    if in_events is None:
        start: list[_Block] = []
        while sum(len(lines) for lines, _ in start) < _LINES_TO_JUDGE and (b := next(blocks, None)):
            start.append(b)
        in_events, blocks = bool(start) and _shows_events(*_joined(start)), chain(start, blocks)
    if in_events:
        return in_threads(lambda block: _events(*block), _whole_events(blocks))
    return in_threads(lambda block: _examples(*block), blocks)


def _shows_events(lines: list[bytes], origin: Origin) -> bool:
    """Whether the first lines are in blocks. Single examples may have blank lines between them."""
    heads = (line.partition(b"|")[0].decode() for line in lines[:_LINES_TO_JUDGE])
    labels = [_label_and_tag(head)[0] for head in heads]
    if "shared" in labels:
        return True
    events = int(_opens_event(origin)[: len(labels)].sum())
    colons = [label.count(":") for label in labels if label]
    if events == len(labels) or " " in "".join(labels) or (colons and not any(colons)):
        return False
    return colons.count(2) < min(2 * events, len(labels)) if 2 in colons else events > 1


def _opens_event(origin: Origin) -> Array:
    return np.diff(origin.lines, prepend=-1) > 1


def _joined(blocks: list[_Block]) -> _Block:
    lines, origins = zip(*blocks, strict=True)
    return [*chain.from_iterable(lines)], Origin.joined(origins)


def _whole_events(blocks: Iterable[_Block]) -> Iterator[_Block]:
    """The blocks cut anew, at blank lines."""
    held: list[_Block] = []
    for lines, origin in blocks:
        before = held[-1][1].lines[-1] if held else origin.lines[0]
        for cut in np.flatnonzero(np.diff(origin.lines, prepend=before) > 1)[-1:]:
            yield _joined([*held, (lines[:cut], Origin(origin.file, origin.lines[:cut]))])
            held, lines, origin = [], lines[cut:], Origin(origin.file, origin.lines[cut:])
        held.append((lines, origin))
    if held:
        yield _joined(held)


def _examples(lines: list[bytes], origin: Origin) -> Examples:
    labels, tags, sections = _parts(lines, origin)
    if "shared" in labels:
        problem = "'shared' opens a block of candidates, but the examples so far had one line each."
        raise origin.error(labels.index("shared"), problem)
    features = _features(sections, origin)
    return Examples(origin.lines, features.names, features.matrix(), labels, tags)


def _events(lines: list[bytes], origin: Origin) -> Examples:
    """Most lines repeat, so only the first of each spelling is parsed."""
    spelling, first = _distinct(lines)
    parts = _parts([lines[row] for row in first.tolist()], origin.take(first))
    labels, tags, sections = (np.array(part, dtype=object) for part in parts)
    for each in np.flatnonzero((tags == "shared") & (labels == ""))[:1]:
        raise origin.error(first[each], "'shared' is read as a tag. Put a space after it.")
    opens, shared = _opens_event(origin), (labels == "shared")[spelling]
    for row in np.flatnonzero(shared & ~opens)[:1]:
        raise origin.error(row, "'shared' must open its event. Put a blank line before it.")
    starts, offered = np.flatnonzero(opens), np.flatnonzero(~shared)
    sizes = np.diff(starts, append=len(lines)) - shared[starts]
    if not sizes.all():
        raise origin.error(starts[sizes.argmin()], "the event has no candidates.")

    def examples(rows: Array, present: Array | bool = True) -> Examples:
        texts = np.where(present, sections[spelling[rows]], np.array(b" |", dtype=object))
        found = _features(_words_named(texts.tolist()), origin.take(rows))
        named = np.where(present, tags[spelling[rows]], "").tolist()
        return Examples(origin.lines[rows], found.names, found.matrix(), [""] * len(rows), named)

    keys = [tag.encode() + text.rstrip() for tag, text in zip(tags, sections, strict=True)]
    candidate = spelling[offered]
    items, new = _distinct(_distinct(keys)[0][candidate])
    labelled = np.flatnonzero((labels != "")[candidate])
    offers = Offers(
        examples(offered[new]),
        [keys[each] for each in candidate[new].tolist()],
        sizes,
        items,
        labelled,
        labels[candidate[labelled]].tolist(),
        origin.lines[offered[labelled]],
    )
    return attrs.evolve(examples(starts, shared[starts]), offers=offers)


def _distinct(values: list[bytes] | Array) -> tuple[Array, Array]:
    """A number for each value, in order of appearance, and where each number first occurs."""
    codes = pd.factorize(np.array(values, object) if isinstance(values, list) else values)[0]
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _words_named(sections: list[bytes]) -> list[bytes]:
    """With ``colour:red`` as ``colour=red``."""
    text = b"\n".join(sections)
    return _WORD.sub(rb"\1=", text).split(b"\n") if _NO_NUMBER.search(text) else sections


def _parts(lines: list[bytes], origin: Origin) -> tuple[list[str], list[str], list[bytes]]:
    """Each line's label, its tag, and its sections of features."""
    bars = [line.find(b"|") for line in lines]
    if -1 in bars:
        row = bars.index(-1)
        raise origin.error(row, f"{quoted(lines[row])} has no | before its features.")
    heads = [line[:bar] for line, bar in zip(lines, bars, strict=True)]
    split = {head: _label_and_tag(head.decode()) for head in dict.fromkeys(heads)}
    for head in split:
        if head.lstrip().startswith((b"slates s", b"slates a", b"ccb s", b"ccb a")):
            problem = "slates and conditional contextual bandits (CCB) are not supported."
            raise origin.error(heads.index(head), problem)
    labels, tags = [split[head][0] for head in heads], [split[head][1] for head in heads]
    sections = [line[bar:].replace(b"|", b" |") for line, bar in zip(lines, bars, strict=True)]
    return labels, tags, sections


def _label_and_tag(head: str) -> tuple[str, str]:
    """The last token is the tag if it touches the bar or starts with a quote."""
    tokens, tag = head.split(), ""
    if tokens and (not head[-1].isspace() or tokens[-1][0] == "'"):
        head, tag = head.rstrip().removesuffix(tokens[-1]), tokens[-1].removeprefix("'")
    # VW drops what precedes a tab, such as a row number. A tab after the label is only a space.
    return " ".join(head.rstrip().split("\t", 1)[-1].split()), tag


def _features(sections: list[bytes], origin: Origin) -> Tokens:
    """Apply each ``|namespace:scale`` token to the features that follow it."""
    tokens = tokenize(sections, origin)
    opens_section = np.array([name.startswith("|") for name in tokens.names])
    bars = np.flatnonzero(opens_section[tokens.codes])
    lengths = np.diff(bars, append=len(tokens.codes))
    codes, names = tokens.codes, [canonical(name) for name in tokens.names]
    if "" in names:  # A value without a name has its place among those of its section.
        nameless = codes == names.index("")
        before = np.cumsum(nameless)
        places = before - 1 - np.repeat(before[bars], lengths)
        codes = np.where(nameless, len(names) + places, codes)
        names += map(str, range(places.max() + 1))
    values = np.where(np.isnan(tokens.values), 1.0, tokens.values)
    if (values[bars] != 1).any():
        with np.errstate(over="ignore"):
            values *= np.repeat(values[bars], lengths)
        values[bars] = 1
        if (huge := np.flatnonzero(np.isinf(values))).size:
            problem = f"{quoted(names[codes[huge[0]]])} is infinite once its namespace scales it."
            raise origin.error(tokens.row_of(huge[0]), problem)
    if any(name.startswith("|") and name != "|" for name in names):
        codes, pairs = pd.factorize(np.repeat(codes[bars], lengths) * len(names) + codes)
        spaces, features = np.divmod(pairs, len(names))
        # No name holds a bar, so joining with one keeps all features apart.
        names = [
            f"{names[space][1:]}|{names[feature]}".removeprefix("|")
            for space, feature in zip(spaces, features, strict=True)
        ]
    return attrs.evolve(tokens, names=names, codes=codes, values=values).without(bars)
