"""Where long work runs, and how a person at a terminal sees that it does."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from reductions.cli.conventions import BadInput

__all__ = ["cluster", "importing", "progress"]


@contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    """Send joblib's and Dask's work to a scheduler, if there is one. Gives its client."""
    if address is None:
        yield None
        return
    if not address.strip():  # Dask would start a cluster of its own.
        raise BadInput("--scheduler needs an address, such as tcp://127.0.0.1:8786.")
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("--scheduler needs Dask: install the extra [dask]") from error
    from joblib import parallel_config

    try:
        client = Client(address)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client, parallel_config(backend="dask", n_jobs=-1):
        yield client


@contextmanager
def importing(module: str) -> Iterator[None]:
    """Import a module meanwhile. With scikit-learn, that takes as long as reading a large file."""
    interval = sys.getswitchinterval()
    # A parser gives up the GIL often, and must not wait 5 ms each time to have it back.
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(import_module, module)  # If it fails, it will again where it is needed.
            yield
    finally:
        sys.setswitchinterval(interval)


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
