"""A proof as LaTeX: the theorem, its hypotheses and each link's argument."""

from __future__ import annotations

from typing import TYPE_CHECKING

from reductions._text import abridged
from reductions.core import Bound
from reductions.core.notation import LATEX, latex_text

if TYPE_CHECKING:
    from reductions.check.proof.result import Proof

_NOTATION = r"""Regret is the expected loss of an answer less that of the best answer in its
context, and error the same against each outcome's own best answer. For one link, let $R$ and $E$
be the regret and the error of the problem that it makes, summed over subproblems and mass, and let
$M$ be the mass of the problem that it is given. These add over contexts, and every bound below is
concave and scales with them. So it is enough to consider one context, which is a mixture $\mu$ of
outcomes. The corners are the extreme outcomes, such as vectors of 0 and 1."""

_CLOSING = r"""\smallskip\noindent Substituting each bound into the one before gives the theorem,
since the source has $M\le1$, and the last link's $R$ and $E$ are its induced mass times the
oracle's pooled regret and error. \hfill\rule{1ex}{1ex}"""

_KNOCKOUT = r"""Call the regret of a game the expected loss of its winner less that of the better
of its two players. At each node, the winner's loss exceeds the least loss of a leaf below it by
at most the sum of the regrets of the games at and below the node. This holds at a leaf. At a node,
it holds for the child whose subtree has that leaf, and the node's own game loses at most its regret
against that child's winner. An outcome is in at most $k-1$ games, and one that favours a single
choice and ties the rest is only in those on that choice's path."""
_ROUND_ROBIN = r"""Call the regret of a game the expected loss of its winner less that of the better
of its two players. Let $j$ have the most wins, and let $a$ be the best choice. Either $j$ beat $a$,
or it beat some $i$ that beat $a$; otherwise $a$ would have more wins than $j$. So the loss of $j$
exceeds that of $a$ by at most the sum of the games' regrets. An outcome is in at most $k(k-1)/2$
games, and one that favours a single choice and ties the rest is in $k-1$."""
_ON_GAPS = r""" Each game is a binary problem, weighted by the gap between its two costs, so it has
the game's regret."""
_THRESHOLDS = r"""The subproblems form ladders. It is checked at every corner that answering
``above'' at step $t$ of a ladder saves $w\,(x-t-\frac12)$, with $w\ge0$ and $x$ within the ladder.
If $n$ steps answer ``above'', their regret is at least $w\,((n-x)^2-\frac14)/2$. So $n$ is a
regression estimate of $x$ with mass $w$, and these estimates have a total squared regret $R'$ of at
most $2R$ plus a quarter of their mass. What follows applies to them, with $R'$ for $R$. """
_SHARES = r"""It is checked at every corner that each estimate $b_t$ has a fixed share $s_t$ of the
induced mass $W$, so $R=W\sum_t s_t(b_t-b^*_t)^2$, where $b^*$ are the best estimates. """
_ARGMAX = r"""The decoder takes the highest entry of $Db+d$, which at $b^*$ is minus the expected
losses over $W$, up to a shift. The chosen answer $j$ scores no less than any blend $\lambda\ge0$ of
answers. For each rival the certificate has a blend whose gap in loss over $j$ is at least the
rival's at every corner. With $v=\sum_i\lambda_i(D_i-D_j)$, the Cauchy--Schwarz inequality bounds
the square of that gap by $WR\sum_t v_t^2/s_t$."""
_LINEAR = r"""The decoder gives $Db+d$. At $b^*$ this is the expected target, but for a part that
is orthogonal to the range of $D$, and whose squared length is the floor. The rest of the regret is
$M\,\|D(b-b^*)\|^2$, and exact elimination shows that $c\,\mathrm{diag}(s)-D^\top D$ is positive
semidefinite for the constant $c$ that is used."""
_MARGIN = r"""Let $\varphi$ be the loss of a margin, and let the two labels differ in probability by
$\theta$. A score of the wrong sign has binary regret $\theta$, and costs at least $\varphi(0)$. So
for every score $\alpha$ its regret is at least
\[ \varphi(0)-\frac{1+\theta}2\varphi(\alpha)-\frac{1-\theta}2\varphi(-\alpha). \]"""
_CODE = r"""The best estimates are $b^*=Ch$, where $h$ is the expected target. With
$C^\top C=gI$ the decoder gives $C^\top b/g$, so its regret is
$M\,\|C^\top(b-b^*)\|^2/g^2\le M\,\|b-b^*\|^2/g=R/g$. No subproblem's regret exceeds $B^2$ times its
scaled regret, so $r\le B^2\bar r$."""

ARGUMENTS = {
    "multipliers": r"""Once the oracle's answers are fixed, the regret against any rival answer is
linear in $\mu$, and so is what each subproblem would gain by another answer. For every oracle and
rival, the certificate has multipliers $y\ge0$ whose sum in each subproblem is at most the constant.
It is checked at every corner that the gains, weighted by $y$, and any floor cover the regret. No
subproblem's gain exceeds its regret, which gives the bound.""",
    "errors": r"""Once the oracle's answers are fixed, both errors are linear in $\mu$. Their
ratio is checked under every oracle at every corner.""",
    "argmax": _SHARES + _ARGMAX,
    "linear code": _SHARES + _LINEAR,
    "thresholds, argmax": _THRESHOLDS + _SHARES + _ARGMAX,
    "thresholds, linear code": _THRESHOLDS + _SHARES + _LINEAR,
    "ladder": r"""The answer grows in equal steps with the number $n$ of thresholds that say
``above''. It is checked at every corner that what ``above'' saves does not grow up the ladder, so
any $n$ of them save no more than the first $n$. Let $G(a)$ be what the steps below an answer $a$
save, so that $R\ge G(a')-G(a)$ for the given answer $a$ and any rival $a'$. It is checked at every
corner that the loss of $a$ plus $c\,G(a)$ varies with $a$ by no more than the floor.""",
    "margin": _MARGIN
    + r""" The certificate cuts $[0,1]$ into intervals, each with its own $\alpha$, and the bound is
checked at their ends with the losses rounded outwards. Between them it follows by convexity.""",
    "logistic margin": _MARGIN
    + r""" For the logistic loss, $\alpha=2\theta$ gives $\theta^2-\ln\cosh\theta\ge\theta^2/2$.""",
    "probability tree": r"""Let node $n$ be reached with probability $P_n$, and let its estimate be
wrong by $e_n$. The estimated and the true distribution differ in $\ell_1$ by at most
$2\sum_n P_n|e_n|$, and $\sum_n P_n$ is at most the depth. By the Cauchy--Schwarz inequality the
square of that distance is at most $4\,\mathrm{depth}\,R$. It bounds the regret of the likeliest
class, and twice the squared distance.""",
    "flow of defeats": r"""If $j$ beats $i$ in a game of weight $w$, that game's regret is at least
$w\,(\mu_i-\mu_j)$. Whatever the results, the defeats carry a flow of $m$ from every class to the
winner, with at most $w$ along a game of weight $w$. In a tournament of brackets, each bracket
carries one unit to its champion. In a designed one, each of $m$ colours of token carries one, and
it is checked at every state that a loser hands over at most $w$ tokens, and that no class plays
more than its weight. Summing along the flow, $m$ times the regret is at most $R$.""",
    "knockout": _KNOCKOUT,
    "knockout on cost gaps": _KNOCKOUT + _ON_GAPS,
    "round robin": _ROUND_ROBIN,
    "round robin on cost gaps": _ROUND_ROBIN
    + _ON_GAPS
    + r""" The sum of the gaps is convex in the costs, so in $[0,1]^k$ it is largest where half
are 0 and half are 1.""",
    "same answers": r"""The link keeps the answers. Each answer's expected loss in the new
problem is its own, up to a shift that all answers share; in a log, dividing by the propensity
makes that so. The two regrets are therefore equal. Where a reward becomes a weight, each of the
$k$ actions adds an expected weight of at most 1.""",
    "a regression for each choice": r"""Each choice's value is estimated, and the best estimate is
taken. If that is not the best choice, and their values differ by $g$, then the errors of the two
estimates add up to at least $g$. So their squares add up to at least $g^2/2$. Each of the two has
the mass $M$ of the context or, in a log that is not weighted, the share $1/k$ of it.""",
    "ordered classes": r"""A class loses 1 for each of the $k-1$ thresholds that lie between it and
the label. So its regret is that of the answers ``above'' at the thresholds below it, and at no
others. What ``above'' saves does not grow from one threshold to the next, so any other answers with
as many ``above'' have no less regret.""",
    "orthonormal code": _CODE,
    "orthogonal code": _CODE,
}


def document(proof: Proof) -> str:
    """It needs no package, so it goes into any document as it is."""
    size = r"every $k\ge2$, " if proof.k == "all" else f"$k={proof.k}$, "
    chain = r" $\circ$ ".join(map(_named, proof.chain.links))
    subject = "error" if proof.bound.regret is None else "regret"
    meanings = {each.name: each.meaning for each in proof.bound.symbols()}
    if meanings.pop("(k−1)", None):
        meanings = {"k": "the number of classes or actions"} | meanings
    legend = [f"${LATEX.name(name)}$ is {latex_text(text)}" for name, text in meanings.items()]
    lines = [
        r"\paragraph{Theorem.}",
        f"For {'' if proof.k == 1 else size}every distribution that meets the hypotheses below,",
        f"and every oracle, the {subject} of {chain} satisfies",
        rf"\[ {proof.bound.latex()}, \]",
        f"where {'; '.join(legend)}.",
    ]
    if proof.is_best:
        lines.append("No smaller constant will do: a distribution and an oracle reach or near it.")
    lines += [r"\paragraph{Hypotheses.}", "Those about the code were tested, and not proved."]
    lines += [
        r"\begin{enumerate}",
        *(rf"\item {latex_text(abridged(h))}" for h in proof.hypotheses),
    ]
    lines += [r"\end{enumerate}", r"\paragraph{Proof.}", _NOTATION]
    given: dict[str, str] = {}
    for part in proof.evidence.parts:
        name = _named(part.links)
        lines += ["", rf"\smallskip\noindent {name} has {_stated(part.bound)}."]
        lines.append(_argument(part.rule, name, given))
        if part.match and part.rule in ("knockout", "round robin"):
            lines += ["", f"In one game, the match has {_stated(part.match.claim.bound())}."]
            lines.append(_argument(part.match.rule, "the match", given))
    return "\n".join([*lines, "", _CLOSING]) + "\n"


def _named(links: object) -> str:
    return rf"\textsf{{{latex_text(abridged(links))}}}"


def _argument(rule: str, name: str, given: dict[str, str]) -> str:
    """Each argument is given once. ``given`` notes for what."""
    if rule in given:
        return f"The argument is that for {given[rule]}."
    given[rule] = name
    return ARGUMENTS[rule]


def _stated(bound: Bound) -> str:
    formulas = {"regret": bound.regret, "error": bound.error}
    said = [f"{name} at most ${each.latex()}$" for name, each in formulas.items() if each]
    mass = "" if str(bound.mass) == "1" else rf"{bound.mass.latex()}\,"
    return f"{', '.join(said)}, and induced mass at most ${mass}M$"
