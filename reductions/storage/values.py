"""The values of Python, NumPy, SciPy and pandas that a model may hold, each as simpler parts."""

import datetime as dt
import pkgutil
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from reductions.storage import trees

__all__ = ["FORMS", "tag_of"]


class Form(NamedTuple):
    """How to take one type apart, and put it together again."""

    cls: str
    """Its module and name. A module that is not yet imported has no values to store."""
    parts: Callable[[Any], Any]
    build: Callable[[Any], Any]


def _attributes(cls: str, names: str) -> Form:
    """For a type whose constructor takes its attributes by name."""
    return Form(
        cls,
        lambda value: [getattr(value, name) for name in names.split()],
        lambda parts: _made(cls, **dict(zip(names.split(), parts, strict=True))),
    )


def _made(cls: str, *arguments: Any, **keywords: Any) -> Any:
    return pkgutil.resolve_name(cls)(*arguments, **keywords)


def _of_one(cls: str, part: Callable[[Any], Any]) -> Form:
    """For a type whose constructor takes one simpler value."""
    return Form(cls, part, lambda value: _made(cls, value))


def _of_several(cls: str, parts: Callable[[Any], Any]) -> Form:
    return Form(cls, parts, lambda values: _made(cls, *values))


def _compressed(name: str) -> Form:
    return _of_several(f"scipy.sparse:{name}", lambda m: [(m.data, m.indices, m.indptr), m.shape])


def _objects(parts: Any) -> Any:
    shape, items = parts
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _random_state(state: Any) -> Any:
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


def _zone_name(zone: Any) -> str | None:
    """The name in the tz database, of a zone from zoneinfo, pytz or dateutil."""
    file = getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or file or None


def _timestamp(parts: Any) -> Any:
    moment, zone = _made("pandas:Timestamp", parts[0]), parts[1]
    return moment if zone is None else moment.tz_localize("UTC").tz_convert(zone)


def _requests(parts: Any) -> Any:
    routing = _made(_ROUTING, owner="a loaded model")
    for method, name, alias in parts:
        getattr(routing, method).add_request(param=name, alias=alias)
    return routing


def _requested(routing: Any) -> Any:
    methods = {name: each for name, each in vars(routing).items() if hasattr(each, "requests")}
    return [[method, *item] for method, each in methods.items() for item in each.requests.items()]


_DAY, _TIME = "year month day", "hour minute second microsecond tzinfo fold"

_ROUTING = "sklearn.utils.metadata_routing:MetadataRequest"

# The tags are part of the file format: add to them, but never change one.
FORMS = {
    "tuple": _of_one("builtins:tuple", list),
    "dict": _of_one("builtins:dict", lambda mapping: [list(item) for item in mapping.items()]),
    "set": _of_one("builtins:set", lambda items: sorted(items, key=repr)),
    "frozenset": _of_one("builtins:frozenset", lambda items: sorted(items, key=repr)),
    "range": _of_several("builtins:range", lambda r: [r.start, r.stop, r.step]),
    "float": _of_one("builtins:float", str),
    "complex": _of_one("builtins:complex", str),
    "bytes": Form("builtins:bytes", bytes.hex, bytes.fromhex),
    "decimal": _of_one("decimal:Decimal", str),
    "fraction": _attributes("fractions:Fraction", "numerator denominator"),
    "uuid": _of_one("uuid:UUID", str),
    "path": _of_one("pathlib:Path", str),
    "date": _attributes("datetime:date", _DAY),
    "time": _attributes("datetime:time", _TIME),
    "datetime": _attributes("datetime:datetime", f"{_DAY} {_TIME}"),
    "timedelta": _attributes("datetime:timedelta", "days seconds microseconds"),
    "offset": _of_one("datetime:timezone", lambda zone: zone.utcoffset(None)),
    "zone": _of_several("zoneinfo:ZoneInfo", lambda zone: [_zone_name(zone)]),
    "routing": Form(_ROUTING, _requested, _requests),
    "tree_model": Form(
        "sklearn.base:BaseEstimator", trees.name_and_settings, trees.unfitted_tree_model
    ),
    "objects": Form("numpy:ndarray", lambda array: [array.shape, array.ravel().tolist()], _objects),
    "scalar": Form("numpy:generic", np.asarray, lambda array: array[()]),
    "dtype": _of_one("numpy:dtype", lambda dtype: dtype.str),
    "random_state": Form("numpy.random:RandomState", lambda r: r.get_state(), _random_state),
    **{name: _compressed(name) for name in ("csr_matrix", "csc_matrix", "csr_array", "csc_array")},
    "timestamp": Form("pandas:Timestamp", lambda t: [t.to_datetime64(), t.tzinfo], _timestamp),
    "duration": _of_one("pandas:Timedelta", lambda duration: duration.to_timedelta64()),
    "period": _of_several("pandas:Period", lambda period: [str(period), period.freqstr]),
    "interval": _attributes("pandas:Interval", "left right closed"),
    "column": Form("pandas.api.extensions:ExtensionArray", np.asarray, np.asarray),
    "index": Form(
        "pandas:Index", np.asarray, lambda a: _made("pandas:Index", a, tupleize_cols=False)
    ),
    "series": _of_several("pandas:Series", lambda series: [series.to_numpy(), series.index]),
    "frame": Form(
        "pandas:DataFrame",
        lambda frame: [frame.to_numpy(), frame.index, frame.columns],
        lambda parts: _made("pandas:DataFrame", *parts).infer_objects(),
    ),
}
# Elsewhere a subclass may behave differently, so only the exact type counts.
_FAMILIES = {"objects", "scalar", "dtype", "index", "column", "path", "tree_model"}


def tag_of(value: object) -> str | None:
    if isinstance(value, dt.tzinfo):
        return "zone" if _zone_name(value) else None if value.utcoffset(None) is None else "offset"
    tag = _tag_for(cast(Any, type(value)))
    return None if tag == "tree_model" and not trees.is_unfitted_tree_model(value) else tag


@cache
def _tag_for(cls: type) -> str | None:
    for tag, form in FORMS.items():
        if form.cls.partition(":")[0] in sys.modules:
            known = pkgutil.resolve_name(form.cls)
            if cls is known or (tag in _FAMILIES and issubclass(cls, known)):
                return tag
    return None
