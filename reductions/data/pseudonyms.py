"""Digests that stand in a model file for rare text, which could identify a row."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from hashlib import blake2b

_MARK = "blake2:"
_FEWEST_ROWS, _LEAST_SHARE = 5, 0.01


@lru_cache(maxsize=2**16)
def pseudonym(text: str) -> str:
    """The digest of ``text``, unless it is one already."""
    if is_pseudonym(text):
        return text
    return _MARK + blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def is_pseudonym(text: str) -> bool:
    return text.startswith(_MARK)


def common_in(counts: Mapping[str, int], rows: int) -> set[str]:
    """The values that so many of the ``rows`` have that they identify none."""
    fewest = max(_FEWEST_ROWS, _LEAST_SHARE * rows)
    return {value for value, count in counts.items() if count >= fewest}


def disguised(values: Iterable[str], common: Collection[str] | None) -> tuple[str, ...]:
    """With a `pseudonym` for each that is not ``common``. If that is unknown, all stay."""
    shown = None if common is None else {*common}
    return tuple(each if shown is None or each in shown else pseudonym(each) for each in values)
