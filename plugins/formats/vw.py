"""Vowpal Wabbit text: ``label 'tag |namespace name:value ...``, an example a line or in blocks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TypeAlias

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reductions.core import Array, Examples, InputError, Offers, Source
from reductions.data import Origin, Tokens, canonical, filled_blocks, in_threads, quoted, tokenize

__all__ = ["read"]

_Block: TypeAlias = tuple[Any, Origin]
"""An Arrow array of lines that hold anything. A gap in their numbers is a blank line."""

_LINES_TO_JUDGE = 2000
_BLOCKS_AT_ONCE = 4  # A candidate is parsed once for each such run that has it.
_SLATES = r"^\s*(slates|ccb)\s+(shared|action|slot)"
_ONLY_A_LABEL = r"^([-+.,:\w]+ )*$"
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


def _shows_events(lines: Any, origin: Origin) -> bool:
    """Whether the first lines are in blocks. Single examples may have blank lines between them."""
    heads = (line.partition("|")[0] for line in lines[:_LINES_TO_JUDGE].to_pylist())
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
    return pa.concat_arrays(lines), Origin.joined(origins)


def _whole_events(blocks: Iterable[_Block]) -> Iterator[_Block]:
    """The blocks cut anew, at blank lines."""
    held: list[_Block] = []
    for lines, origin in blocks:
        if len(held) >= _BLOCKS_AT_ONCE and (cuts := _cuts(held[-1][1], origin)).size:
            cut = cuts[-1]
            yield _joined([*held, (lines[:cut], Origin(origin.file, origin.lines[:cut]))])
            held, lines, origin = [], lines[cut:], Origin(origin.file, origin.lines[cut:])
        held.append((lines, origin))
    if held:
        yield _joined(held)


def _cuts(before: Origin, origin: Origin) -> Array:
    return np.flatnonzero(np.diff(origin.lines, prepend=before.lines[-1]) > 1)


def _examples(lines: Any, origin: Origin) -> Examples:
    labels, tags, sections = _parts(lines, origin)
    for row in np.flatnonzero(labels == "shared")[:1]:
        problem = "'shared' opens a block of candidates, but the examples so far had one line each."
        raise origin.error(row, problem)
    features = _features(tokenize(_text(sections), origin), origin)
    return Examples(origin.lines, features.names, features.matrix(), labels.tolist(), tags.tolist())


def _events(lines: Any, origin: Origin) -> Examples:
    """Most lines repeat, so only the first of each spelling is parsed."""
    spelling, first = _distinct(lines)
    labels, tags, sections = _parts(lines.take(first), origin.take(first))
    for each in np.flatnonzero((tags == "shared") & (labels == ""))[:1]:
        raise origin.error(first[each], "'shared' is read as a tag. Put a space after it.")
    opens, shared = _opens_event(origin), (labels == "shared")[spelling]
    for row in np.flatnonzero(shared & ~opens)[:1]:
        raise origin.error(row, "'shared' must open its event. Put a blank line before it.")
    starts, offered = np.flatnonzero(opens), np.flatnonzero(~shared)
    sizes = np.diff(starts, append=len(lines)) - shared[starts]
    if not sizes.all():
        raise origin.error(starts[sizes.argmin()], "the event has no candidates.")

    def examples(rows: Array, present: Array) -> Examples:
        text = _text(sections.take(pa.array(spelling[rows], mask=~present)).fill_null("|\n"))
        found = _features(_with_words(text, at := origin.take(rows)), at)
        named = np.where(present, tags[spelling[rows]], "").tolist()
        return Examples(at.lines, found.names, found.matrix(), [""] * len(rows), named)

    keys = pc.binary_join_element_wise(pa.array(tags), pc.ascii_rtrim_whitespace(sections), "")
    candidate = spelling[offered]
    items, new = _distinct(pa.array(_distinct(keys)[0][candidate]))
    labelled = np.flatnonzero((labels != "")[candidate])
    offers = Offers(
        examples(offered[new], np.ones(len(new), dtype=bool)),
        keys.take(candidate[new]).cast(pa.binary()).to_numpy(zero_copy_only=False),
        sizes,
        items,
        labelled,
        labels[candidate[labelled]].tolist(),
        origin.lines[offered[labelled]],
    )
    return attrs.evolve(examples(starts, shared[starts]), offers=offers)


def _distinct(values: Any) -> tuple[Array, Array]:
    """A number for each value, in order of appearance, and where each number first occurs."""
    codes = np.asarray(values.dictionary_encode().indices)
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _with_words(text: bytes, origin: Origin) -> Tokens:
    """The tokens, with ``colour:red`` as ``colour=red``. Looking for those is slow."""
    try:
        return tokenize(text, origin)
    except InputError:
        return tokenize(_WORD.sub(rb"\1=", text), origin)


def _text(sections: Any) -> bytes:
    """The lines end to end, with every bar at the start of a token."""
    spaced = pc.replace_substring(sections, "|", " |")
    return bytes(spaced.buffers()[2][: pc.sum(pc.binary_length(spaced)).as_py()])


def _parts(lines: Any, origin: Origin) -> tuple[Array, Array, Any]:
    """Each line's label, its tag, and its sections of features."""
    halves = pc.split_pattern(lines, "|", max_splits=1)
    for row in np.flatnonzero(np.asarray(halves.value_lengths()) < 2)[:1]:
        raise origin.error(row, f"{quoted(lines[row].as_py()[:-1])} has no | before its features.")
    heads = pc.list_element(halves, 0)
    head, first = _distinct(heads)
    heads = heads.take(first)
    for row in first[np.flatnonzero(pc.match_substring_regex(heads, _SLATES))[:1]]:
        raise origin.error(
            row, "slates and conditional contextual bandits (CCB) are not supported."
        )
    split = np.full((len(heads), 2), "", dtype=object)
    split[:, 0] = pc.ascii_trim_whitespace(heads).to_numpy(zero_copy_only=False)
    if (others := np.flatnonzero(pc.invert(pc.match_substring_regex(heads, _ONLY_A_LABEL)))).size:
        split[others] = [*map(_label_and_tag, heads.take(others).to_numpy(zero_copy_only=False))]
    labels, tags = split[head].T
    return labels, tags, pc.binary_join_element_wise("|", pc.list_element(halves, 1), "")


def _label_and_tag(head: str) -> tuple[str, str]:
    """The last token is the tag if it touches the bar or starts with a quote."""
    tokens, tag = head.split(), ""
    if tokens and (not head[-1].isspace() or tokens[-1][0] == "'"):
        head, tag = head.rstrip().removesuffix(tokens[-1]), tokens[-1].removeprefix("'")
    # VW drops what precedes a tab, such as a row number. A tab after the label is only a space.
    return " ".join(head.rstrip().split("\t", 1)[-1].split()), tag


def _features(tokens: Tokens, origin: Origin) -> Tokens:
    """Apply each ``|namespace:scale`` token to the features that follow it."""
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
