"""A reduction turns an oracle for one kind of problem into an oracle for another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, reduce
from typing import Any, ClassVar, Generic, TypeVar, cast, get_args

import numpy as np
from attrs import field, frozen

from reductions.core.arrays import Array, derive_seed
from reductions.core.bounds import Bound
from reductions.core.errors import ChainError
from reductions.core.finite import BestOracle
from reductions.core.inverse import Answers, Decoded, InverseReduction, Solution, Unchanged
from reductions.core.oracle import Oracle, Predictor, Wrapping, best_first
from reductions.core.problem import Kind, Problem
from reductions.core.settling import Arguments
from reductions.core.trace import Trace

S = TypeVar("S", bound=Problem)
T = TypeVar("T", bound=Problem)


class Reduction(ABC, Generic[S, T]):
    """Solves problems of kind ``S`` with any oracle for kind ``T``.

    Subclass ``Reduction[Source, Target]`` as a frozen attrs class and write ``encode``, ``bound``,
    and either ``scores`` or ``decode``. To call the oracle more than once, override ``train``.

    Such a link can be updated and trained on partitions as it is; see `IncrementalLink`.
    ``a @ b`` composes two reductions into a ``Chain``. ``a(oracle)`` is an oracle for kind ``S``.

    Examples:
        >>> import reductions as rd
        >>> from reductions.core import Multiclass
        >>> problem = Multiclass.from_sample(np.eye(3), k=3, label=np.array([2, 0, 1]))
        >>> oracle = (rd.FilterTree() @ rd.Costing())(rd.as_oracle("table"))
        >>> oracle.train(problem, seed=0).predict(problem.query).tolist()
        [2, 0, 1]
    """

    kinds: ClassVar[Mapping[Kind, Kind]] = {}
    """The target kind for each source kind. It is read from ``Reduction[Source, Target]``."""

    respects_allowed: ClassVar[bool] = False
    """Whether it heeds a problem's ``allowed``, or passes it on. If not, it needs ``Masking``."""

    __signature__ = Arguments()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for base in cls.__dict__.get("__orig_bases__", ()):
            named = [kind for kind in get_args(base) if hasattr(kind, "kind")]
            if len(named) == 2 and "kinds" not in cls.__dict__:
                cls.kinds = {named[0]: named[1]}

    # What an author writes.

    @abstractmethod
    def bound(self, problem: S) -> Bound:
        """The reduction's theorem.

        Args:
            problem: The source problem, on whose size and ranges the constants may depend.

        Returns:
            A bound on the source's regret or error, or ``Bound()`` if there is no guarantee.
        """

    def encode(self, problem: S, seed: int) -> T:
        """Build the problem that the oracle is to solve.

        It must be linear in mass, and must estimate nothing from the rows: ``settle`` does that.

        Args:
            problem: The source problem.
            seed: The source of all randomness.

        Returns:
            The induced problem, usually made by ``problem.recast`` or ``problem.branch``.
        """
        raise NotImplementedError(f"{type(self).__name__} needs encode() or train()")

    def scores(self, answers: Answers) -> Array:
        """Turn the oracle's ``answers`` into scores, indexed ``[row, choice]``; highest wins.

        There is a column for each of the source kind's ``possible_answers``, in their order.
        """
        raise ChainError(f"{self} gives no scores to rank by")

    def decode(self, answers: Answers) -> Array:
        """Turn the oracle's ``answers`` into one answer to the source problem for each row.

        By default, it is the first choice with the highest score.
        """
        best = [self._checked_scores(block).argmax(axis=1) for block in answers.blocks()]
        return np.asarray(self._choices(answers.k)[np.concatenate(best)])

    def top(self, answers: Answers, n: int) -> Array:
        """Turn the oracle's ``answers`` into each row's ``n`` best choices, best first."""
        best = [best_first(self._checked_scores(block), n) for block in answers.blocks()]
        return np.asarray(self._choices(answers.k)[np.concatenate(best)])

    def probabilities(self, answers: Answers) -> Array:
        """Turn the oracle's ``answers`` into class probabilities, indexed ``[row, class]``.

        Raises:
            ChainError: If the reduction does not estimate probabilities, which is the default.
        """
        raise ChainError(f"{self} does not estimate probabilities")

    def settle(self, problem: S, seed: int) -> Reduction[S, T]:
        """Estimate what the reduction needs from the data, such as an offset, before training.

        Args:
            problem: The source problem.
            seed: The source of all randomness.

        Returns:
            The reduction that will encode and decode: a copy with its ``settled`` fields filled in,
            or by default this one.
        """
        return self

    @property
    def keeps_answers(self) -> bool:
        """Whether the induced problem's answers are the source's, with nothing to decode."""
        return False

    @property
    def only_k(self) -> int | None:
        """The one ``k`` that its arguments allow, if they allow only one."""
        return None

    def train(self, problem: S, oracle: Oracle, seed: int) -> InverseReduction:
        """Encode a problem, call the oracle, and wrap its predictor in the decoder.

        Override it to call the oracle several times, through ``solve``. To use a reduction, write
        ``reduction(oracle).train(problem, seed)``, which calls ``accept`` and ``settle`` first.

        Args:
            problem: The source problem.
            oracle: An oracle for the target kind.
            seed: The source of all randomness.

        Returns:
            A predictor for the source problem.
        """
        induced = self.encode(problem, derive_seed(seed, 0))
        solution = solve(problem, induced, oracle, derive_seed(seed, 1))
        inverse = Unchanged if self.keeps_answers else Decoded
        return inverse(self, problem.k, (solution,))

    # What every reduction gets.

    @property
    def links(self) -> tuple[Reduction[Any, Any], ...]:
        """The single reductions that it consists of, outermost first."""
        return (self,)

    @property
    def sources(self) -> tuple[Kind, ...]:
        """The kinds that it is written for, the usual one first."""
        return tuple(self.kinds)

    def target_for(self, source: Kind) -> Kind | None:
        """The kind that it turns ``source`` into, or ``None`` if it does not take that kind."""
        return next((self.kinds[v] for v in (source, *source.views) if v in self.kinds), None)

    def accept(self, problem: Problem) -> S:
        """``problem`` as the kind that this reduction is written for, with one task a row.

        Raises:
            ChainError: If it takes neither the problem's kind nor any of that kind's ``views``.
        """
        for kind in (type(problem), *problem.views):
            if kind in self.kinds:
                _require_respect(self, problem)
                flat = problem.flat()
                return cast(S, flat if kind is type(problem) else flat.viewed_as(kind))
        raise ChainError(f"{self} takes {kind_names(self.sources)} problems, not {problem.kind}")

    def _choices(self, k: int) -> Array:
        """The answer that each column of scores stands for."""
        stated = self.sources[0].possible_answers(k) if self.sources else None
        return np.arange(k) if stated is None else np.asarray(stated)

    def _checked_scores(self, answers: Answers) -> Array:
        scores = np.asarray(self.scores(answers))
        shape = len(answers), _count_choices(self.sources[:1], answers.k)
        if scores.shape != shape:
            raise ChainError(f"{self} gave scores of shape {scores.shape}, not rows × k, {shape}")
        return scores.astype(float, copy=False)

    def __call__(self, oracle: Oracle) -> Oracle:
        """An oracle for the source kind, given ``oracle``, which solves the target kind."""
        if not isinstance(oracle, Oracle):
            raise ChainError(f"{self} applies to an oracle, not {oracle!r}; use rd.as_oracle(it)")
        return _Reduced(self, oracle)

    def __matmul__(self, inner: Reduction[Any, Any]) -> Reduction[S, Any]:
        """``(a @ b)(oracle)`` is ``a(b(oracle))``."""
        if not isinstance(inner, Reduction):
            hint = f"write {inner.__name__}()" if isinstance(inner, type) else "use rd.chain(text)"
            raise ChainError(f"cannot compose {self} with {inner!r}, which is no reduction; {hint}")
        return Chain((self, inner))

    def __str__(self) -> str:
        """The text that ``rd.chain`` reads back: the name, and any argument that was changed."""
        fields = getattr(self, "__attrs_attrs__", ())
        values = {each: getattr(self, each.name) for each in fields if each.repr}
        changed = [f"{f.alias}={_plain(v)!r}" for f, v in values.items() if v != f.default]
        return type(self).__name__ + (f"({', '.join(changed)})" if changed else "")


@lru_cache(maxsize=256)
def _count_choices(kinds: tuple[Kind, ...], k: int) -> int:
    stated = kinds[0].possible_answers(k) if kinds else None
    return k if stated is None else len(stated)


def _flattened(parts: Iterable[Reduction[Any, Any]]) -> tuple[Reduction[Any, Any], ...]:
    if links := tuple(link for part in parts for link in part.links):
        return links
    raise ChainError("a chain needs at least one link")


@frozen(repr=False)
class Chain(Reduction[Any, Any]):
    """Reductions composed in order. Data flows left to right, and answers right to left.

    It is usually made by ``a @ b`` or ``rd.chain(text)``. It is a reduction itself, and can be
    indexed, iterated over and compared.

    Args:
        links: The reductions, outermost first. Chains among them are flattened.

    Raises:
        ChainError: If a link does not take the kind of problem that the one before it makes.

    Examples:
        >>> import reductions as rd
        >>> chain = rd.OffsetTree() @ rd.Costing()
        >>> print(chain, len(chain), chain[0], sep="; ")
        OffsetTree ∘ Costing; 2; OffsetTree
    """

    _links: tuple[Reduction[Any, Any], ...] = field(converter=_flattened)

    def __attrs_post_init__(self) -> None:
        kinds = [self[0].kinds[source] for source in self[0].sources]
        for outer, inner in zip(self.links, self.links[1:], strict=False):
            targets = [target for kind in kinds if (target := inner.target_for(kind))]
            if not targets:
                raise ChainError(
                    f"{outer} makes {kind_names(kinds)} problems, "
                    f"but {inner} takes {kind_names(inner.sources)} problems"
                )
            kinds = targets

    @property
    def links(self) -> tuple[Reduction[Any, Any], ...]:
        return self._links

    @property
    def sources(self) -> tuple[Kind, ...]:
        return tuple(source for source in self[0].sources if self.target_for(source))

    @property
    def only_k(self) -> int | None:
        return next((link.only_k for link in self if link.only_k), None)

    def target_for(self, source: Kind) -> Kind | None:
        kind: Kind | None = source
        for link in self:
            kind = link.target_for(kind) if kind else None
        return kind

    def accept(self, problem: Problem) -> Problem:
        return cast(Problem, self[0].accept(problem))

    def __call__(self, oracle: Oracle) -> Oracle:
        return reduce(lambda inner, link: link(inner), reversed(self.links), oracle)

    def train(self, problem: Problem, oracle: Oracle, seed: int) -> InverseReduction:
        return cast(InverseReduction, self(oracle).train(problem, seed))

    def bound(self, problem: Problem) -> Bound:
        """The links' bounds composed, each stated for what ``problem`` has become at that link."""
        return Trace.of_training(self, problem, BestOracle(), seed=0).bound()

    def __len__(self) -> int:
        return len(self.links)

    def __iter__(self) -> Iterator[Reduction[Any, Any]]:
        return iter(self.links)

    def __getitem__(self, index: int) -> Reduction[Any, Any]:
        return self.links[index]

    def __str__(self) -> str:
        return " ∘ ".join(map(str, self))

    def __repr__(self) -> str:
        return f"chain({str(self)!r})"


def solve(problem: Problem, induced: Problem, oracle: Oracle, seed: int) -> Solution:
    """Call the oracle, from a reduction that overrides ``train``.

    Args:
        problem: The reduction's source problem.
        induced: The problem that was made from it.
        oracle: An oracle for the kind of ``induced``.
        seed: The seed of this call; see ``derive_seed``.

    Returns:
        An entry for the ``solutions`` of an ``InverseReduction``.
    """
    _require_respect(oracle, induced)
    predictor = oracle.train(induced if oracle.shares_rows else induced.flat(), seed)
    return Solution(predictor, len(induced.tasks) // max(len(problem.tasks), 1))


def _require_respect(solver: Reduction[Any, Any] | Oracle, problem: Problem) -> None:
    if not solver.respects_allowed and getattr(problem, "allowed", None) is not None:
        name = type(solver).__name__
        raise ChainError(f"{name} does not heed allowed=; put Masking before it in the chain")


def kind_names(kinds: Any) -> str:
    return " or ".join(dict.fromkeys(kind.kind for kind in kinds))


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


@frozen
class _Reduced(Wrapping):
    link: Reduction[Any, Any]
    inner: Oracle
    shares_rows = respects_allowed = True

    def train(self, problem: Problem, seed: int) -> Predictor:
        accepted = self.link.accept(problem)
        return self.link.settle(accepted, derive_seed(seed, 2)).train(accepted, self.inner, seed)
