"""Saves and loads a fitted estimator."""

import io
import json
import os
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

import reductions
from reductions.core import Array, InputError
from reductions.data.schema import Schema
from reductions.model.model import Model
from reductions.model.nested import final_step, unwrap
from reductions.storage import archive, foreign
from reductions.storage.archive import blamed_on
from reductions.storage.classes import Trust, full_name, plugin_versions, require_trust
from reductions.storage.graph import Packer, StoredEstimator, Unpacker, names_in
from reductions.storage.manifest import Manifest
from reductions.storage.migrations import FORMAT

__all__ = ["load", "read_manifest", "save"]

_GRAPH, _FOREIGN, _ARRAY = "model.json", "scikit-learn.skops", "arrays/{}.npy"


def save(
    model: Any,
    path: str | os.PathLike[str],
    *,
    schema: Schema | None = None,
    notes: Mapping[str, Any] | None = None,
) -> None:
    """Write a model to one file. An earlier file is replaced only once the new one is complete.

    Args:
        model: A fitted `Model` or estimator, a ``Pipeline`` that ends in one, or a `Bandit`.
        path: Where to write it.
        schema: The schema of the training file, by which the command line reads later files.
            By default, the one that the model has.
        notes: Any JSON, to keep in the manifest.

    Raises:
        InputError: If the model could not be loaded again, or the file cannot be written.

    Examples:
        >>> import reductions as rd
        >>> model = rd.ReductionClassifier().fit(np.eye(2), ["left", "right"])
        >>> rd.save(model, "sides.model", notes={"version": 3})
        >>> rd.load("sides.model").predict([[0, 1]]).tolist()
        ['right']
        >>> read_manifest("sides.model").notes
        {'version': 3}
    """
    with blamed_on("save", path, "the model cannot be stored"):
        _check_fitted(model)
        packer = Packer()
        graph = packer.pack(model)
        # What cannot be put together again must fail now, not on the day that it is needed.
        trust: Trust = dict(packer.classes)
        Unpacker(packer.arrays, packer.foreign, trust, builds_estimators=False).unpack(graph)
        members = {_GRAPH: json.dumps(graph, separators=(",", ":")).encode()}
        members |= {_ARRAY.format(i): _npy(array) for i, array in enumerate(packer.arrays)}
        if packer.foreign:
            members[_FOREIGN] = foreign.dumps(packer.foreign)
        last, inner = final_step(model)[1], unwrap(model)[1]
        packages = {n.partition(":")[0] for n in packer.classes if ":" in n and "." not in n}
        manifest = Manifest(
            format=FORMAT,
            estimator=last.tag.partition("/")[2]
            if isinstance(last, StoredEstimator)
            else type(last).__name__,
            chain=str(inner.chain_) if hasattr(inner, "chain_") else None,
            versions={
                "learning-reductions": reductions.__version__,
                "numpy": np.__version__,
                "scikit-learn": version("scikit-learn"),
            },
            plugins={package: plugin_versions()[package] for package in sorted(packages)},
            checksum=archive.checksum(members),
            notes=dict(notes or {}),
            schema=schema and schema.without_rows(),
        )
        archive.write(Path(path), {archive.MANIFEST: manifest.to_bytes(), **members})


def load(path: str | os.PathLike[str], *, trusted: Iterable[str | type] = ()) -> Any:
    """Read a model that ``save`` wrote, in this release or an earlier one. No pickle is run.

    Args:
        path: The model file.
        trusted: Classes and functions, or their full names, that the file may use beyond those of
            this library, of installed plugins and of a fixed list from scikit-learn. The path of a
            Python file stands for the classes in it, and runs it.

    Returns:
        The fitted estimator, pipeline or bandit.

    Raises:
        InputError: If the file is damaged, or needs something that is not installed or trusted.
    """
    return loaded(path, trusted, builds_estimators=True)


def loaded(path: Any, trusted: Iterable[str | type], builds_estimators: bool) -> Any:
    trust = _as_trust(trusted)
    with blamed_on("load", path, "it is damaged"), archive.opened(Path(path)) as file:
        manifest = Manifest.from_bytes(file.read(archive.MANIFEST))
        members = {name: file.read(name) for name in file.namelist()}
        if archive.checksum(members) != manifest.checksum:
            raise InputError("it is damaged: its contents do not match their checksum")
        if missing := sorted(manifest.plugins.keys() - plugin_versions().keys()):
            names = ", ".join(manifest.plugins[package] for package in missing)
            raise InputError(f"it needs the plugin {names}, which is not installed")
        graph, objects = json.loads(members[_GRAPH]), []
        require_trust(names_in(graph), trust)
        if _FOREIGN in members:
            foreign.check_version(manifest.versions["scikit-learn"], version("scikit-learn"))
            objects = foreign.loads(members.pop(_FOREIGN), trust)
        arrays: list[Array] = []
        while data := members.pop(_ARRAY.format(len(arrays)), None):
            arrays.append(np.lib.format.read_array(io.BytesIO(data), allow_pickle=False))
        return Unpacker(arrays, objects, trust, manifest.format, builds_estimators).unpack(graph)


def read_manifest(path: str | os.PathLike[str]) -> Manifest:
    """The manifest of the model file at ``path``. The model is neither loaded nor checked.

    Raises:
        InputError: If the file is no model file, or is of a later format.
    """
    with blamed_on("load", path, "it is damaged"), archive.opened(Path(path)) as file:
        return Manifest.from_bytes(file.read(archive.MANIFEST))


def _check_fitted(model: Any) -> None:
    if isinstance(inner := unwrap(model)[1], Model):
        if not inner.is_fitted:
            raise InputError("the Model given is not fitted")
        return
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except (NotFittedError, TypeError):
        raise InputError(f"the {type(model).__name__} given is not a fitted estimator") from None


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _as_trust(trusted: Any) -> Trust:
    if isinstance(trusted, bool):
        raise InputError("trusted is a list of names: nothing is trusted wholesale")
    given = [trusted] if isinstance(trusted, str | type) else trusted
    return dict(
        (each, None) if isinstance(each, str) else (full_name(each), each) for each in given
    )
