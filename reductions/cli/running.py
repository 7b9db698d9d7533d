"""Where long work runs, and how a person at a terminal sees that it does."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from reductions._console import progress
from reductions.cli.conventions import BadInput

__all__ = ["cluster", "progress"]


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
    import cloudpickle
    from joblib import parallel_config

    from reductions.registry.parsing import FILE_MODULE

    for name in [name for name in sys.modules if name.startswith(FILE_MODULE)]:
        cloudpickle.register_pickle_by_value(sys.modules[name])  # Workers cannot import it.

    try:
        client = Client(address)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client, parallel_config(backend="dask", n_jobs=-1):
        yield client
