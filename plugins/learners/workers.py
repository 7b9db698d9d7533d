"""Runs fits on whichever joblib back end is active: threads, processes or a Dask cluster."""

import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, partial
from threading import Lock
from typing import Any, TypeVar

from reductions.core import Features

R = TypeVar("R")
JobFunction = Callable[[Features, Any], R]

_BATCHES_PER_WORKER = 4
_RETRIES = 2
_sent: dict[tuple[str, str], Any] = {}
"""The future for each client and content, kept for as long as the caller keeps ``X``."""
_lock = Lock()
_callers: list[None] = []
"""An entry for each caller that is within `one_blas_thread`."""
_limited: dict[Any, int] = {}
"""Each BLAS library that is limited now, with the threads that it had."""


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread. Sums are then the same on any worker, and busy cores do not stall.

    The setting belongs to the whole process, so the last thread to leave is the one to restore it.
    """
    with _lock:
        for library in _blas_libraries().lib_controllers:
            if (threads := library.num_threads) != 1:
                _limited.setdefault(library, threads)
                library.set_num_threads(1)
        _callers.append(None)
    try:
        yield
    finally:
        with _lock:
            _callers.pop()
            while _limited and not _callers:
                library, threads = _limited.popitem()
                library.set_num_threads(threads)


def blas_threads() -> int:
    """How many threads BLAS may use now."""
    return max((int(library["num_threads"]) for library in _blas_libraries().info()), default=1)


def _blas_libraries() -> Any:
    return _find_blas(has_scipy=hasattr(sys.modules.get("scipy.linalg"), "cho_factor"))


@cache
def _find_blas(has_scipy: bool) -> Any:
    """SciPy brings a BLAS of its own, so the search is repeated once that has been loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def active_client() -> Any:
    """The Dask client behind joblib's back end, or ``None`` with any other back end."""
    if "distributed" not in sys.modules:  # Then there is no client, and joblib need not load.
        return None
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend()[0], "client", None)


def _in_worker() -> bool:
    from distributed import get_worker

    with suppress(ValueError):
        return get_worker() is not None
    return False


def with_broadcast(X: Features, work: Callable[[Any], R]) -> R:
    """Run work that hands ``X`` to joblib's jobs, sending it to a Dask cluster only once.

    joblib alone would send it for every level of a tree, and to one worker, which might die.

    Args:
        X: The features, or any other large value that the jobs share.
        work: It gets ``X`` or, on Dask, a future to pass to the jobs in its place. If every
            worker's copy is lost, it is called again, up to twice.

    Returns:
        What ``work`` returns.
    """
    if (client := active_client()) is None:
        return work(X)
    from concurrent.futures import CancelledError

    from distributed.comm.core import CommClosedError

    for _ in range(_RETRIES):
        with suppress(CancelledError, CommClosedError):
            return work(_broadcast(client, X))
    return work(_broadcast(client, X))


def arrived(X: Any) -> Features:
    """The value behind what `with_broadcast` gave a job.

    Args:
        X: The job's argument. It is still a future if the cluster has shrunk to one thread, for
            joblib then runs jobs in the caller.

    Returns:
        The value itself.
    """
    return X.result() if hasattr(type(X), "result") else X


def _broadcast(client: Any, X: Features) -> Any:
    from dask.base import tokenize

    key = client.id, tokenize(X)  # By content, since X may be changed in place between fits.
    if key not in _sent or _sent[key].status != "finished":
        [_sent[key]] = client.scatter([X], broadcast=True, hash=False)
        weakref.finalize(X, _sent.pop, key, None)
    return _sent[key]


def run_threaded(fit: JobFunction[R], X: Features, jobs: Sequence[Any]) -> list[R]:
    """``run`` for work that releases the GIL. By default, in as many threads as BLAS may use."""
    if len(jobs) <= 1:
        return _run_batch(fit, X, jobs)
    import joblib

    n_jobs = joblib.parallel.get_active_backend()[1] or blas_threads()
    return run(fit, X, jobs, joblib, n_jobs=n_jobs, prefer="threads")


def run(
    fit: JobFunction[R], X: Features, jobs: Sequence[Any], tools: Any, **options: Any
) -> list[R]:
    """``fit(X, job)`` for each job, in order. A lone job is not worth sending anywhere.

    ``tools`` is the module whose ``Parallel`` and ``delayed`` to use: joblib or scikit-learn's.
    """
    from joblib import effective_n_jobs

    on_cluster = active_client() is not None
    if on_cluster:
        options["n_jobs"] = -1  # The cluster's size decides.
    workers = effective_n_jobs(options.get("n_jobs")) if len(jobs) > 1 else 1
    # Inside a worker, the cluster is already busy with fits like this one, and X is here.
    if workers == 1 or (on_cluster and _in_worker()):
        return _run_batch(fit, X, jobs)
    count = min(len(jobs), _BATCHES_PER_WORKER * workers)
    # joblib leaves the function and plain lists in Dask's graph, where a lost batch can be redone.
    send = tools.delayed(partial(_run_batch, fit))

    def run_batches(X: Features) -> Any:
        return tools.Parallel(**options)(send(X, list(jobs[i::count])) for i in range(count))

    with one_blas_thread():
        batches = with_broadcast(X, run_batches)
    return [batches[i % count][i // count] for i in range(len(jobs))]


def _run_batch(fit: JobFunction[R], X: Features, jobs: Sequence[Any]) -> list[R]:
    backend: Any = nullcontext()
    if active_client():
        from joblib import parallel_config

        # A learner's own jobs, such as a forest's trees, must not send their rows to the cluster.
        backend = parallel_config("threading", n_jobs=1)
    with backend, one_blas_thread():
        X = arrived(X)
        return [fit(X, job) for job in jobs]
