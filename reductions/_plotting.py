"""Figures, without matplotlib's global state and without needing it until one is drawn."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from reductions._files import replacing
from reductions.core import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(width: float, height: float) -> Figure:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError("plots need matplotlib: install the extra [plot]") from error
    return Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Figure, path: str | PathLike[str] | None) -> Figure:
    if path is not None:
        try:
            with replacing(path) as file:
                figure.savefig(file, format=Path(path).suffix[1:] or None, dpi=150)
        except ValueError as error:
            raise InputError(f"cannot draw to {path}: {error}") from error
    return figure
