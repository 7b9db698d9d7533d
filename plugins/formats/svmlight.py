"""svmlight and LIBSVM text: ``label index:value ...``, with ``1,4,7`` for a set of labels."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from reductions.core import Examples, Source
from reductions.data import Origin, in_threads, limits, quoted, tokenize
from reductions.plugins.formats.common import bytes_of, canonical, filled_blocks

_HEAD = re.compile(rb"(?:([^\s:]++)(?:\s++|$))?(?:qid:(\S+))?")


def read(source: Source) -> Iterator[Examples]:
    return in_threads(lambda block: _examples(*block), filled_blocks(source))


def _examples(block: Any, origin: Origin) -> Examples:
    lines = [line.partition(b"#")[0].strip() for line in bytes_of(block).split(b"\n")]
    # Extreme-classification sets open with their numbers of rows, features and labels.
    if origin.lines[0] == 1 and re.fullmatch(rb"\d+\s+\d+\s+\d+", lines[0]):
        lines[0] = b""
    origin = origin.take(np.flatnonzero([*map(len, lines)]))
    heads = [head for line in lines if line and (head := _HEAD.match(line))]
    tokens = tokenize([head.string[head.end() :] for head in heads], origin)
    names = [canonical(name) for name in tokens.names]
    is_index = np.array([_is_index(name) for name in names], dtype=bool)
    if (bad := np.flatnonzero(~is_index[tokens.codes] | np.isnan(tokens.values))).size:
        raise origin.error(
            tokens.row_of(bad[0]),
            f"cannot read the feature {quoted(tokens.names[tokens.codes[bad[0]]])}: it must be "
            f"index:value, with an index from 0 to the limit of {limits.FEATURE_INDEX:,}.",
        )
    labels, queries = ([(head[part] or b"").decode() for head in heads] for part in (1, 2))
    return Examples(origin.lines, names, tokens.matrix(), labels, tags=queries)


def _is_index(name: str) -> bool:
    return re.fullmatch("[0-9]{1,20}", name) is not None and int(name) <= limits.FEATURE_INDEX
