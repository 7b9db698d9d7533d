"""Things of one sort, by name."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from difflib import get_close_matches
from threading import RLock
from typing import Any, Generic, TypeVar

from reductions.core import InputError

V = TypeVar("V")
_LOADING = RLock()


def suggestion(name: str, known: Iterable[str]) -> str:
    """A hint for a name that is not among the known ones."""
    by_spelling = {option.lower(): option for option in known}
    if close := get_close_matches(name.lower(), by_spelling, n=1):
        return f"did you mean {by_spelling[close[0]]!r}?"
    return f"choose from {', '.join(sorted(by_spelling.values())) or 'nothing'}"


class Catalogue(Mapping[str, V], Generic[V]):
    """A mapping that knows which package gave each entry, and explains a failed look-up.

    A name that two packages claim belongs to neither, so that what it means never depends on the
    order in which they were installed.
    """

    def __init__(self, noun: str) -> None:
        self.noun = noun
        self.pending: list[Callable[[], object]] = []
        """Functions that add entries, and that run at the first look-up."""
        self._added: dict[str, list[tuple[str, V]]] = {}

    @property
    def _claims(self) -> dict[str, list[tuple[str, V]]]:
        with _LOADING:
            while self.pending:
                self.pending.pop(0)()
        return self._added

    def add(self, name: str, value: V, package: str, defines_it: bool = False) -> None:
        """A value that several packages offer is credited to its definer, or else to the first."""
        claims = self._added.setdefault(name, [])
        same = [i for i, (_, earlier) in enumerate(claims) if value is earlier or value == earlier]
        if not same:
            claims.append((package, value))
        elif defines_it:
            claims[same[0]] = (package, value)

    def package(self, name: str) -> str:
        return self._claims[name][0][0]

    def conflicts(self) -> list[str]:
        return [self._conflict(name) for name, claims in self._claims.items() if len(claims) > 1]

    def _conflict(self, name: str) -> str:
        packages = " and ".join(package for package, _ in self._claims[name])
        return f"the {self.noun} {name!r} is claimed by both {packages}; uninstall or rename one"

    def __getitem__(self, name: str) -> V:
        if name not in self._claims:
            raise InputError(f"no {self.noun} is named {name!r}; {suggestion(str(name), self)}")
        if name not in self:
            raise InputError(self._conflict(name))
        return self._claims[name][0][1]

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and len(self._claims.get(name, ())) == 1

    def __iter__(self) -> Iterator[str]:
        return (name for name in sorted(self._claims) if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
