"""Leaderboards and gain curves as pictures."""

from __future__ import annotations

import textwrap
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from reductions._plotting import new_figure, save_figure
from reductions._text import cell, printable
from reductions.evaluation.intervals import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from reductions.evaluation.leaderboard import Leaderboard
    from reductions.policy.gains import GainCurve

_BLUE, _ORANGE, _GREY, _INK = "#3b76af", "#e08214", "#777777", "#222222"
_LABEL_WIDTH = 44


def draw(board: Leaderboard, path: str | PathLike[str] | None) -> Figure:
    count, held_out = len(board.entries), board.held_out
    figure = new_figure(8, 2.5 + 0.36 * count)
    choosing, checking = figure.subplots(2, sharex=True, height_ratios=[count + 0.4, 2.4])
    entries = [(entry.name, entry.estimate) for entry in board.entries]
    _panel(choosing, entries, board.logging, board.winner)
    constant = (f"always {held_out.constant_action}", held_out.constant)
    _panel(checking, [(board.winner, held_out.policy), constant], held_out.logging, board.winner)
    _title(choosing, f"Choosing: cross-fitted on {board.rows:,} rows")
    _title(checking, f"Checking the winner: {held_out.rows:,} held-out rows")
    checking.set_xlabel("mean reward, with 95% interval")
    legend = choosing.get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower right", frameon=False, fontsize=9)
    return save_figure(figure, path)


def draw_gains(curve: GainCurve, path: str | PathLike[str] | None) -> Figure:
    figure = new_figure(7.5, 6.2)
    values, gains = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    spending = [point.spending for point in curve.points]
    _band(
        values, spending, [point.value for point in curve.points], _BLUE, "targeted by the policy"
    )
    random = [point.random for point in curve.points]
    _band(values, spending, random, _GREY, "the same spending, at random", "--")
    _band(gains, spending, [point.gain for point in curve.points], _BLUE, "")
    gains.axhline(0, color=_GREY, linewidth=1.6, linestyle="--")
    _title(values, f"Mean reward, with 95% intervals from {curve.rows:,} logged rows")
    _title(gains, "Gain from targeting: the paired difference between the two")
    gains.set_xlabel("mean cost a row")
    if point := curve.at_budget:
        for axes, estimate in ((values, point.value), (gains, point.gain)):
            _mark(axes, point.spending, estimate, f"at budget {cell(point.budget)}")
        gains.legend(loc="best", framealpha=1, fontsize=9)
    values.legend(loc="best", framealpha=1, fontsize=9)
    for axes in (values, gains):
        axes.margins(x=0.01, y=0.2)
        axes.grid(axis="y", color=_GREY, alpha=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    return save_figure(figure, path)


def _band(
    axes: Axes, x: list[float], estimates: list[Estimate], colour: str, name: str, style: str = "-"
) -> None:
    low, high = np.transpose([each.interval for each in estimates])
    axes.fill_between(x, low, high, color=colour, alpha=0.16, linewidth=0)
    marker = "o" if len(x) == 1 else ""  # A line through one point shows nothing.
    axes.plot(x, [each.value for each in estimates], style + marker, color=colour, label=name)


def _mark(axes: Axes, x: float, estimate: Estimate, name: str) -> None:
    axes.plot([x, x], estimate.interval, color=_ORANGE, lw=2.2, solid_capstyle="round")
    low, high = estimate.interval
    label = f"{name}: {estimate.value:.3g} ({low:.3g} to {high:.3g})"
    axes.plot(x, estimate.value, "o", color=_ORANGE, ms=8, mec="white", label=label)


def _panel(axes: Axes, rows: list[tuple[str, Estimate]], logging: Estimate, winner: str) -> None:
    axes.axvspan(*logging.interval, color=_GREY, alpha=0.15, linewidth=0)
    axes.axvline(logging.value, color=_GREY, linewidth=1, linestyle="--", label="logging policy")
    for place, (name, estimate) in enumerate(rows):
        colour = _ORANGE if name == winner else _BLUE
        axes.plot(estimate.interval, [place, place], color=colour, lw=2.2, solid_capstyle="round")
        axes.plot(estimate.value, place, "o", color=colour, ms=8, mec="white")
        margin = axes.get_yaxis_transform()
        axes.text(1.01, place, f"{estimate.value:#.4g}", transform=margin, va="center", fontsize=9)
    labels = [textwrap.fill(printable(name), _LABEL_WIDTH, max_lines=2) for name, _ in rows]
    axes.set_yticks(range(len(rows)), labels, fontsize=9, parse_math=False)
    axes.set_ylim(len(rows) - 0.3, -0.7)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", color=_GREY, alpha=0.15)
    axes.spines[["top", "right", "left"]].set_visible(False)


def _title(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="left", fontsize=10.5, color=_INK)
