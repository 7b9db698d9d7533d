"""Vowpal Wabbit text: ``label 'tag |namespace name:value ...``, an example a line or in blocks."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, TypeAlias

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reductions.core import Array, Examples, InputError, Offers, Source
from reductions.data import (
    Origin,
    Tokens,
    from_numpy,
    in_threads,
    quoted,
    strings,
    to_numpy,
    tokenize,
)
from reductions.plugins.formats.common import bytes_of, canonical, filled_blocks
from reductions.plugins.formats.vw_slates import SlateLabels

_Block: TypeAlias = tuple[Any, Origin]
"""An Arrow array of lines that hold anything. A gap in their numbers is a blank line."""

_LINES_TO_JUDGE = 2000
_BLOCKS_AT_ONCE = 4  # A candidate that repeats within these is parsed only once.
_SLATES = r"^\s*(slates|ccb)\s+(shared|action|slot)\b"
_ROLES = {"shared": 0, "action": 1, "slot": 2}
_ONLY_A_LABEL = r"^([-+.,:\w]+ )*$"
# The end of a label that touches the bar. A time such as 12:30:45 is a real tag.
_LOST_LABEL = re.compile(r"\s[^\s':]+:[-+.\deE]+:(?!\d\d$)[-+.\deE]+$")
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
    if "shared" in labels or any(re.match(_SLATES, label) for label in labels):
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
    """Join and cut the blocks so that each ends where an event does."""
    held: list[_Block] = []
    for lines, origin in blocks:
        gaps = np.diff(origin.lines, prepend=held[-1][1].lines[-1] if held else 0) > 1
        if len(held) >= _BLOCKS_AT_ONCE and gaps.any():
            cut = np.flatnonzero(gaps)[-1]
            yield _joined([*held, (lines[:cut], Origin(origin.file, origin.lines[:cut]))])
            held, lines, origin = [], lines[cut:], Origin(origin.file, origin.lines[cut:])
        held.append((lines, origin))
    if held:
        yield _joined(held)


def _examples(lines: Any, origin: Origin) -> Examples:
    labels, tags, sections = _parts(lines, origin)
    for row in np.flatnonzero((labels == "shared") | _in_slates(lines))[:1]:
        problem = "this line belongs to a block, but the examples so far had one line each."
        raise origin.error(row, problem)
    features = _features(_tokens(sections, origin), origin)
    return Examples(origin.lines, features.names, features.matrix(), labels.tolist(), tags.tolist())


def _events(lines: Any, origin: Origin) -> Examples:
    """Most lines repeat, so only the first of each spelling is parsed."""
    if _in_slates(lines).any():
        return _slates(lines, origin)
    spelling, first = _distinct(lines)
    labels, tags, sections = _parts(_take(lines, first), origin.take(first))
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
        or_empty = pa.concat_arrays([sections, strings(["|\n"])])
        chosen = _take(or_empty, np.where(present, spelling[rows], len(sections)))
        found = _features(_tokens(chosen, at := origin.take(rows), words=True), at)
        named = np.where(present, tags[spelling[rows]], "").tolist()
        return Examples(at.lines, found.names, found.matrix(), [""] * len(rows), named)

    features = pc.ascii_rtrim_whitespace(sections)
    keys = pc.binary_join_element_wise(strings(tags.tolist()), features, strings([""])[0])
    candidate = spelling[offered]
    items, new = _distinct(from_numpy(_distinct(keys)[0][candidate]))
    labelled = np.flatnonzero((labels != "")[candidate])
    offers = Offers(
        examples(offered[new], np.ones(len(new), dtype=bool)),
        _take(keys, candidate[new]).cast(pa.binary()).to_pylist(),
        sizes,
        items,
        labelled,
        labels[candidate[labelled]].tolist(),
        origin.lines[offered[labelled]],
    )
    return attrs.evolve(examples(starts, shared[starts]), offers=offers)


def _in_slates(lines: Any) -> Array:
    return to_numpy(pc.match_substring_regex(lines, _SLATES))


def _slates(lines: Any, origin: Origin) -> Examples:
    """Events with slots, as plain ones in which each slot's features are shared, under its name."""
    for row in np.flatnonzero((in_slates := _in_slates(lines)) != in_slates[0])[:1]:
        raise origin.error(row, "some lines are of CCB or slates, and others are not.")
    labels, tags, sections = _parts(lines, origin)
    parts, plain, numbers, joined = sections.to_pylist(), list[str](), list[int](), list[str]()
    for start, stop in pairwise([*np.flatnonzero(_opens_event(origin)).tolist(), len(lines)]):
        roles, shared, actions = list[int](), ["shared '|"], list[str]()
        for row in range(start, stop):
            role = _ROLES.get("".join(labels[row].split()[1:2]), -1)
            if role < 0 or ";" in labels[row] or ":" in tags[row]:
                problem = "the label is malformed, or touches the | and so is read as a tag."
                raise origin.error(row, problem)
            if roles and (role == 0 or role < roles[-1]):
                problem = "an event has a shared line, actions and then slots."
                raise origin.error(row, f"{problem} Is a blank line missing?")
            if role == 0:
                shared = [f"shared '{tags[row]}{parts[row].rstrip()}"]
            elif role == 1:
                actions.append(f"'{tags[row]}{parts[row]}")
            else:
                shared.append(parts[row].rstrip().replace("|", f"|slot{roles.count(2)}."))
            roles.append(role)
        if roles[-1] != 2:
            raise origin.error(start, "the event has no slots.")
        plain += [" ".join(shared) + "\n", *actions]
        numbers += range(first := int(origin.lines[start]), first + 1 + len(actions))
        joined.append(";".join(each for each in labels[start:stop] if each != "ccb action"))
    events = _events(strings(plain), Origin(origin.file, np.array(numbers)))
    assert events.offers is not None
    return attrs.evolve(
        events, labels=joined, offers=attrs.evolve(events.offers, reader=SlateLabels)
    )


def _take(values: Any, rows: Array) -> Any:
    return values.take(from_numpy(rows))


def _distinct(values: Any) -> tuple[Array, Array]:
    """A number for each value, in order of appearance, and where each number first occurs."""
    codes = to_numpy(values.dictionary_encode().indices)
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _tokens(sections: Any, origin: Origin, *, words: bool = False) -> Tokens:
    """With ``words``, ``colour:red`` is ``colour=red``. That is slow, so it is tried second."""
    text = bytes_of(sections).replace(b"|", b" |")  # Every bar starts a token.
    try:
        return tokenize(text, origin)
    except InputError:
        if not words:
            raise
        return tokenize(_WORD.sub(rb"\1=", text), origin)


def _parts(lines: Any, origin: Origin) -> tuple[Array, Array, Any]:
    """Each line's label, its tag, and its sections of features from the first bar on."""
    bars = to_numpy(pc.find_substring(lines, "|"))
    for row in np.flatnonzero(bars < 0)[:1]:
        raise origin.error(row, f"{quoted(lines[row].as_py()[:-1])} has no | before its features.")
    # Cut each line in place at its first bar: string 2i is its head, and 2i + 1 the rest.
    _, offsets, text = lines.buffers()
    cuts = np.frombuffer(offsets, np.int32, len(lines) + 1, 4 * lines.offset).repeat(2)[:-1]
    cuts[1::2] += bars
    halves = pa.StringArray.from_buffers(2 * len(lines), pa.py_buffer(cuts), text)
    head, first = _distinct(_take(halves, 2 * np.arange(len(lines))))
    heads = _take(halves, 2 * first)
    split = np.full((len(heads), 2), "", dtype=object)
    split[:, 0] = pc.ascii_trim_whitespace(heads).to_pylist()
    others = np.flatnonzero(~to_numpy(pc.match_substring_regex(heads, _ONLY_A_LABEL)))
    for each, spelled in zip(others.tolist(), _take(heads, others).to_pylist(), strict=True):
        split[each] = label, tag = _label_and_tag(spelled)
        if ":" in tag and label and ":" not in label and _LOST_LABEL.search(spelled):
            problem = f"{quoted(tag)} touches the |, so it is read as a tag. Put a space after it."
            raise origin.error(first[each], problem)
    labels, tags = split[head].T
    return labels, tags, _take(halves, 2 * np.arange(len(lines)) + 1)


def _label_and_tag(head: str) -> tuple[str, str]:
    """The last token is the tag if it touches the bar or starts with a quote."""
    tokens, tag = head.split(), ""
    if tokens and (not head[-1].isspace() or tokens[-1][0] == "'"):
        head, tag = head.rstrip().removesuffix(tokens[-1]), tokens[-1].removeprefix("'")
    # VW drops what precedes a tab, such as a row number. A tab after the label is only a space.
    return " ".join(head.rstrip().split("\t", 1)[-1].split()), tag


def _features(tokens: Tokens, origin: Origin) -> Tokens:
    """Apply each ``|namespace:scale`` token to the features that follow it."""
    is_bar = np.array([name.startswith("|") for name in tokens.names]).take(tokens.codes)
    bars, names = np.flatnonzero(is_bar), [canonical(name) for name in tokens.names]
    lengths = np.diff(bars, append=len(is_bar)) - 1
    codes, values = tokens.codes[~is_bar], tokens.values[~is_bar]
    values[np.isnan(values)] = 1
    starts = tokens.starts - np.searchsorted(bars, tokens.starts)
    if "" in names:  # A value without a name is named by its place among those of its section.
        nameless = codes == names.index("")
        before = np.append(0, np.cumsum(nameless))
        places = before[:-1] - np.repeat(before[bars - np.arange(len(bars))], lengths)
        codes = np.where(nameless, len(names) + places, codes)
        names += map(str, range(places.max() + 1))
    if ((scales := np.nan_to_num(tokens.values[bars], nan=1)) != 1).any():
        with np.errstate(over="ignore"):
            values *= np.repeat(scales, lengths)
        for huge in np.flatnonzero(np.isinf(values))[:1]:
            problem = f"{quoted(names[codes[huge]])} is infinite once its namespace scales it."
            raise origin.error(int(np.searchsorted(starts, huge, "right")) - 1, problem)
    # One number for each pair of a namespace and a name.
    pairs = np.repeat(tokens.codes[bars].astype(np.int64) * len(names), lengths) + codes
    found = from_numpy(pairs).dictionary_encode()
    spaces, features = np.divmod(to_numpy(found.dictionary), len(names))
    # No name holds a bar, so joining with one keeps all features apart.
    names = [
        f"{names[space][1:]}|{names[feature]}".removeprefix("|")
        for space, feature in zip(spaces.tolist(), features.tolist(), strict=True)
    ]
    return Tokens(names, to_numpy(found.indices).copy(), values, starts)
