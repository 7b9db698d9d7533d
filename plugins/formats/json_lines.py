"""JSON Lines: one object a line, with a key for each column.

Python's decoder reads it, since Arrow's would lose the spelling of a label such as ``1.0``.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from reductions.core import Source, TableBlock
from reductions.data import limits, line_blocks, line_error, quoted, strings
from reductions.plugins.formats.common import json_problem

# An object comes as a tuple of pairs, because a dict would hide a repeated key.
_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_float=str, parse_int=str, parse_constant=str
)
# No JSON number opens with a zero, so this is a string that must not become one.
_CODE = re.compile(r"^0\d+$", re.MULTILINE)


def read(source: Source) -> Iterator[TableBlock]:
    for first, block in line_blocks(source):
        records = {
            number: _record(text, number, source.name)
            for number, line in enumerate(block, first)
            if (text := line.decode().strip())
        }
        names = dict.fromkeys(name for record in records.values() for name in record)
        limits.check_table(len(records), len(names), source.name)
        cells = {name: [record.get(name) or "" for record in records.values()] for name in names}
        codes = [name for name in names if _CODE.search("\n".join(cells[name]))]
        columns = {name: strings(cells[name]) for name in names}
        yield TableBlock(np.array(list(records)), columns, complete=False, text=codes)


def _record(text: str, line: int, file: str) -> dict[str, str | None]:
    record: dict[str, str | None] = {}
    try:
        value = _DECODER.decode(text)
        if not isinstance(value, tuple):
            raise ValueError(f"{quoted(text)} is not an object. Each line must be one whole object")
        _spread(value, "", record)
        if "\\u" in text:
            "".join([*record, *filter(None, record.values())]).encode()
    except (ValueError, RecursionError) as error:
        raise line_error(file, line, json_problem(error)) from None
    return record


def _spread(pairs: Iterable[tuple[Any, Any]], prefix: str, cells: dict[str, str | None]) -> None:
    """Add cells by column name: ``{"user": {"ages": [3]}}`` gives ``{"user.ages.0": "3"}``."""
    for key, value in pairs:
        name = f"{prefix}{key}".strip()
        if isinstance(value, tuple | list):
            _spread(value if isinstance(value, tuple) else enumerate(value), f"{name}.", cells)
        elif name in cells:
            raise ValueError(f"the key {quoted(name)} occurs twice")
        else:
            cells[name] = str(value).lower() if isinstance(value, bool) else value
