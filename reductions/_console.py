"""The terminal: a line of progress, and formulas in an encoding that lacks their symbols."""

import codecs
import io
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PLAIN = {"≤": "<=", "≥": ">=", "−": "-", "─": "-", "∘": "@", "√": "sqrt", "→": "->", "Δ": "Delta"}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    symbol = error.object[error.start]
    return _PLAIN.get(symbol) or ascii(symbol)[1:-1], error.start + 1


def prepare_console() -> None:
    """Only a character that would have raised ``UnicodeEncodeError`` prints differently."""
    out = sys.stdout
    if (
        isinstance(out, io.TextIOWrapper)
        and out.errors == "strict"
        and "utf" not in out.encoding.lower()
    ):
        codecs.register_error(__name__, _spell_out)
        out.reconfigure(errors=__name__)


@contextmanager
def progress(activity: str, *, shown: bool = True) -> Iterator[Callable[[str], object]]:
    """A line with a running clock, on a terminal only. Gives a function that changes its text."""
    if not (shown and sys.stderr.isatty()):
        yield lambda _: None
        return
    from tqdm import tqdm

    done = threading.Event()
    with tqdm(desc=activity, bar_format="{desc} [{elapsed}] ", leave=False) as line:

        def tick() -> None:
            while not done.wait(0.5):
                line.refresh()

        clock = threading.Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield line.set_description_str
        finally:
            done.set()
            clock.join()
