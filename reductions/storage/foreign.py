"""scikit-learn's objects, through skops, which is imported only for a model that has some."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from reductions.core import InputError
from reductions.storage.classes import require_trust

__all__ = ["TRUSTED", "check_version", "dumps", "loads"]

# What skops does not trust by itself, but the registered learners and other usual ones need.
# None runs code. Trees do hold indices that scikit-learn follows unchecked.
TRUSTED = frozenset(
    {
        "numpy.dtype",
        "sklearn.compose._column_transformer._RemainderColsList",
        "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.metrics._dist_metrics.EuclideanDistance64",
        "sklearn.neighbors._ball_tree.BallTree",
        "sklearn.neighbors._kd_tree.KDTree",
        "sklearn.tree._tree.Tree",
        "sklearn.utils._bunch.Bunch",
        "sklearn.utils._metadata_requests.MetadataRequest",
        "sklearn.utils._metadata_requests.MethodMetadataRequest",
    }
)


def dumps(objects: list[object]) -> bytes:
    """The objects as bytes, which are loaded once here, since some save and then fail to load."""
    from skops import io

    try:
        data: bytes = io.dumps(_without_owners(objects))
        types = io.get_untrusted_types(data=data)
        io.loads(data, trusted=types)
    except Exception as error:
        kinds = ", ".join(sorted({type(each).__name__ for each in objects}))
        raise InputError(
            f"its {kinds} cannot be stored without pickle ({type(error).__name__}: {error})"
        ) from error
    if any(name.startswith("reductions.") for name in types):
        raise InputError(
            "only a Pipeline may wrap this library's estimators; of a search, save best_estimator_"
        )
    return data


def _without_owners(objects: list[object]) -> list[object]:
    """A copy whose metadata requests only name their estimators: skops cannot store a cycle."""
    copies: dict[int, Any] = {}
    objects = deepcopy(objects, copies)
    for part in copies.values():
        if type(part).__name__.endswith("MetadataRequest") and not isinstance(part.owner, str):
            part.owner = type(part.owner).__name__
    return objects


def loads(data: bytes, trusted: Iterable[str]) -> Any:
    from skops import io

    allowed = TRUSTED.union(trusted)
    require_trust(io.get_untrusted_types(data=data), allowed)
    try:
        return io.loads(data, trusted=sorted(allowed))
    except ImportError as error:
        raise InputError(f"it needs {error.name!r}, which is not installed") from error


def check_version(saved: str, installed: str) -> None:
    """scikit-learn's fitted attributes change between minor versions, sometimes silently."""
    if saved.split(".")[:2] != installed.split(".")[:2]:
        raise InputError(
            f"it holds estimators of scikit-learn {saved}, but {installed} is installed. "
            "Install that version, or train again"
        )
