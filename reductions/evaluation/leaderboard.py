"""The result of comparing candidates."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from reductions._text import printable, table
from reductions.evaluation.intervals import Estimate
from reductions.evaluation.report import Evaluation, paragraphs

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@frozen
class Entry:
    """A candidate's cross-fitted value, and its paired lift over the logging policy.

    The lift's interval is widened so that looking for the best of the entries finds no false one.
    """

    name: str
    estimate: Estimate
    lift: Estimate

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **self.estimate.to_dict(), "lift": self.lift.to_dict()}


@frozen(repr=False)
class Leaderboard:
    """Candidates, best first, and what the winner earns on rows that had no part in the choice.

    Args:
        entries: Each candidate's ``name``, the ``estimate`` of its value, and its ``lift`` over the
            logging policy.
        logging: The value of the logging policy.
        rows: The number of rows that the entries were cross-fitted on.
        winner: The name of the chosen candidate.
        reason: Why it was chosen, in words.
        held_out: The winner's evaluation on other rows. Quote this figure: the winner's own entry
            is optimistic, because it was picked for being high.
        blend: The members of the portfolio's blend, and their weights.
        bounds: The regret bound of each candidate that is a chain, as text.
    """

    entries: tuple[Entry, ...]
    logging: Estimate
    rows: int
    winner: str
    reason: str
    held_out: Evaluation
    blend: tuple[tuple[str, float], ...] = ()
    bounds: dict[str, str] = field(factory=dict, hash=False)

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings of the held-out evaluation."""
        return self.held_out.warnings

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """The values and their intervals, saved to ``path`` if there is one."""
        from reductions.evaluation import picture

        return picture.draw(self, path)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain data, ready for JSON."""
        return {
            "winner": self.winner,
            "reason": self.reason,
            "rows": self.rows,
            "entries": [entry.to_dict() for entry in self.entries],
            "logging": self.logging.to_dict(),
            "blend": dict(self.blend),
            "bounds": self.bounds,
            "held_out": self.held_out.to_dict(),
        }

    def __str__(self) -> str:
        header = ["", "candidate", "value", "95% interval", "lift", "95% for all at once"]
        rows = [
            ["*" * (e.name == self.winner), e.name, *e.estimate.cells(), *e.lift.cells()]
            for e in self.entries
        ]
        rows.append(["", "logging policy", *self.logging.cells(), "", ""])
        if self.bounds:
            header.append("bound")
            for row in rows:
                row.append(self.bounds.get(row[1], ""))
        notes = [f"* Chosen: {printable(self.winner)}, {self.reason}."]
        if self.blend:
            weights = ", ".join(f"{printable(name)} {weight:.2f}" for name, weight in self.blend)
            notes.append(
                f"The blend adds its members' corrections to each action's mean reward, with these "
                f"weights: {weights}. They are regression coefficients and need not sum to 1: a "
                "lower sum means that only part of the corrections held up out of fold."
            )
        return "\n\n".join(
            [
                f"Candidates, cross-fitted on {self.rows:,} rows",
                table(header, rows),
                paragraphs(notes),
                f"The chosen policy, on rows that neither trained nor chose it:\n{self.held_out}",
            ]
        )

    __repr__ = __str__
