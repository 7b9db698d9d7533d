"""Makes an attack small and round enough to check by hand."""

from collections.abc import Callable, Iterator, Mapping

from reductions.adversary.arena import Arena, Cell, Subject, work_in
from reductions.adversary.distributions import simpler
from reductions.adversary.ledger import Ledger
from reductions.adversary.search import Attack
from reductions.core import Distribution, InputError

_WORK = 3_000_000


def shrink(
    subject: Subject,
    attack: Attack,
    still_works: Callable[[Ledger], bool],
    *,
    keep_distribution: bool,
    effort: float,
) -> tuple[Distribution, Ledger]:
    """Take simplifications one at a time, for as long as any leaves the attack working."""
    arena = Arena(subject, attack.distribution)
    mistakes = attack.mistakes
    # Starting from the attack's own run, and moving only to runs that work, cannot lose it.
    ledger, budget = attack.ledger or arena.run(arena.vector(mistakes)[None]), effort * _WORK

    def candidates() -> Iterator[tuple[Arena, Mapping[Cell, float]]]:
        for distribution in () if keep_distribution else simpler(arena.distribution):
            try:
                smaller = Arena(subject, distribution)
            except InputError:
                continue
            # Rounding the outcomes can widen the gap that a real-valued mistake has to close.
            for stretch in [1] if smaller.choices else [1, 2, 4]:
                yield smaller, {cell: size * stretch for cell, size in mistakes.items()}
        for fewer in _plainer(mistakes, real=arena.choices is None):
            yield arena, fewer

    improved = True
    while improved:
        improved = False
        for trial_arena, trial_mistakes in candidates():
            vector = trial_arena.vector(trial_mistakes)
            trial = trial_arena.run(vector[None])
            budget -= 2 * work_in(trial)
            if still_works(trial):
                arena, mistakes, ledger = trial_arena, trial_arena.named(vector), trial
                improved = budget > 0
                break
            if budget <= 0:
                break
    return arena.distribution, ledger


def _plainer(mistakes: Mapping[Cell, float], real: bool) -> Iterator[Mapping[Cell, float]]:
    cells = list(mistakes)
    run = len(cells)
    while run:
        for start in range(0, len(cells), run):
            yield {cell: mistakes[cell] for cell in cells[:start] + cells[start + run :]}
        run //= 2
    for steps in (1, 2, 4, 8, 16, 20, 100, 1000) if real else ():
        rounded = {cell: round(size * steps) / steps for cell, size in mistakes.items()}
        if rounded == mistakes:
            break
        yield rounded
