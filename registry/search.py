"""Finds every chain between two kinds among the installed reductions."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import Any

from reductions.core import InputError, Problem, Reduction
from reductions.core.checks import is_count
from reductions.registry.discovery import installed
from reductions.registry.explanation import DEFAULT_K, Explanation, explain, kind_named, size_for

_REFERENCE_REGRET = 1e-4
"""Bounds are compared where the oracle is good, which is where they say something."""


def find_chains(
    source: str | type[Problem],
    target: str | type[Problem],
    k: int | None = None,
    *,
    max_links: int | None = None,
) -> list[Explanation]:
    """Find every chain of installed reductions from one kind of problem to another.

    Links have their default arguments, and no chain visits a kind twice.

    Args:
        source: The kind that you have, such as ``"partial-label"``, or its class.
        target: The kind that your learner solves, such as ``"binary"``, or its class.
        k: The number of classes or actions. By default, that of ``rd.explain``.
        max_links: The most links that a chain may have. By default, any number.

    Returns:
        An explanation of each chain that works at ``k``, best guarantee first: consistent chains,
        then those whose regret bound has a floor, those with an error bound, and those with none.

    Examples:
        >>> found = find_chains("weighted-binary", "binary", max_links=1)
        >>> print(found[0].chain)
        Costing
    """
    start, goal = kind_named(source), kind_named(target)
    if max_links is not None and not is_count(max_links):
        raise InputError(f"max_links must be a whole number of at least 1, not {max_links!r}")
    found = []
    for chain in _paths(default_reductions(), (start,), goal):
        size = size_for(chain, start, DEFAULT_K if k is None else k)
        if len(chain.links) <= (max_links or len(chain.links)) and chain.only_k in (None, size):
            # A link that takes one size only may stand behind one that changes the size.
            with suppress(InputError) if chain.only_k else nullcontext():
                found.append(explain(chain, k, source=start))
    return sorted(found, key=rank)


def default_reductions() -> list[Reduction[Any, Any]]:
    """Each installed reduction that can be built without arguments."""
    built = []
    for cls in installed().reductions.values():
        with suppress(TypeError):
            built.append(cls())
    return built


def _paths(
    links: list[Reduction[Any, Any]], visited: tuple[type[Problem], ...], goal: type[Problem]
) -> Iterator[Reduction[Any, Any]]:
    for link in links:
        reached = link.target_for(visited[-1])
        if reached is goal:
            yield link
        elif reached is not None and reached not in visited:
            # A link that views its input as another kind has visited that kind too.
            viewed = [kind for kind in visited[-1].views if visited[-1] not in link.kinds]
            if not any(kind in (*visited, reached) for kind in viewed):
                yield from (
                    link @ rest for rest in _paths(links, (*visited, *viewed, reached), goal)
                )


def rank(found: Explanation) -> tuple[Any, ...]:
    bound = found.bound
    return (
        ["regret", "error", "none"].index(bound.type),
        bound.consistency != "yes",
        float(f"{bound(_REFERENCE_REGRET):.9g}"),
        found.answers,
        found.subproblems,
        len(found.chain.links),
        str(found.chain),
    )
