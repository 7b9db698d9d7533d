"""How every command gets its rows: which columns are the outcomes, and whether files are held."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import attrs
import numpy as np

from reductions.cli.conventions import BadInput
from reductions.cli.running import progress
from reductions.core import Features, InputError, is_sparse, tables_of, take_rows
from reductions.data import Dataset, Encoder, FileOptions, Outcomes, Schema, listed
from reductions.data.action_table import ActionTable
from reductions.data.file_partitions import Files, Prepare, held
from reductions.data.file_sample import sampled
from reductions.data.messages import amounts, folded, warn
from reductions.data.partitions import Batch, NeedsAllRows, Partitions
from reductions.data.reading import blocks_by_file
from reductions.data.schema import Request
from reductions.data.summaries import taken
from reductions.model.kinds import candidates_for
from reductions.model.nested import transformed

_LARGE = 2**27
"""From this many bytes on, files are streamed. Holding them would take about five times that."""
_FEW_FEATURES = 2000
_PAIRS_TO_TRY, _PAIRS_FOR_A_VALUE = 10**7, 3
_NOT_OUTCOMES = {
    *("features", "ignore", "text", "labels", "actions", "action_features", "action_text"),
    *FileOptions.__annotations__,
}
_EITHER = {"reward", "cost"}, {"propensity", "density"}, {"indicators", "tags"}
_FLAGS = (
    "--action with --reward and --propensity, or --costs, --label, --tags, --indicators, "
    "--target or --outcome"
)
_ADVICE = "--sample N draws N rows at random, seeded by --seed"


def outcome_options(given: Mapping[str, Any], saved: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Those among a command's options. Any that were not ``given`` are as they were ``saved``."""
    own = {n: v for n, v in given.items() if n not in _NOT_OUTCOMES and v not in (None, ())}
    replaced = [name for pair in _EITHER if own.keys() & pair for name in pair]
    found = {name: value for name, value in saved.items() if name not in replaced} | own
    if found.get("allowed") == ("all",):
        del found["allowed"]
        if any(isinstance(end, str) for end in found.get("action_range", ())):
            del found["action_range"]
    return found


def layout_in(given: Mapping[str, Any]) -> Any:
    return {name: each for name, each in given.items() if name in FileOptions.__annotations__}


@attrs.frozen(eq=False)
class Reader:
    """Makes batches of the rows of files.

    Attributes:
        candidates: Gives the outcomes that the files may have, in order of preference.
        options: The `outcome_options`.
        table: The actions that the rows of a table choose among, if those have features.
        steps: Those of a pipeline that come before its model.
    """

    candidates: Callable[[], Sequence[Outcomes]]
    options: Mapping[str, Any]
    table: ActionTable | None = None
    steps: Sequence[Any] = ()

    @classmethod
    def for_training(cls, given: Mapping[str, Any], chain: Any, source: Any) -> tuple[Reader, Any]:
        """The reader that a command's options ask for, and its request."""
        options, features = outcome_options(given), given["action_features"] or None
        reader = cls(partial(candidates_for, chain, source), options)
        if given["actions"] is not None:
            if not (key := options.get("action_id", options.get("action"))) or "density" in options:
                raise BadInput(
                    "--actions goes with a table's --action, or --action-id, and --propensity."
                )
            asked = Request(features=features, text=given["action_text"])
            reader = attrs.evolve(
                reader, table=ActionTable.read(given["actions"], key, given, asked)
            )
        elif features or given["action_text"] or "action_id" in options:
            raise BadInput("--action-id, --action-features and --action-text go with --actions.")
        chosen = {name: given[name] for name in ("ignore", "text", "labels")}
        return reader, reader.request(features=given["features"] or None, **chosen)

    def outcomes(self, schema: Schema | None = None) -> Outcomes:
        """The first that take the options, and any labels that a file of this schema carries."""
        pool = every = self.candidates()
        given = self.options.keys()
        if schema and schema.layout != "table":
            if schema.labels is None:
                raise BadInput("No event has a label.")
            pool = [e for e in pool if e.label_kind == schema.labels or "outcome" in e.options]
            if not pool:
                labels = schema.labels.replace("_", " ")
                raise BadInput(
                    f"The file's labels are {labels}, not {every[0].about}. Use a table."
                )
        named = [each for each in pool if each.options[0] in given]
        takers = [each for each in pool if given <= {*each.options}]
        found = (takers or named or pool)[0]
        if strange := sorted(given - {*found.options}):
            if strange == ["outcome"]:
                raise BadInput(
                    "--outcome is for the --chain of a plugin's kind. See --help for others."
                )
            if any(each.options[0] in strange for each in every):
                raise BadInput(
                    f"Give only one kind of outcome, a saved model's own if there is one: {_FLAGS}."
                )
            raise BadInput(f"--{strange[0].replace('_', '-')} is not for {found.about}.")
        is_table = schema and schema.layout == "table"
        is_named = given & {*found.options[: found.main_options]} or "outcome" in found.options
        if is_table and not is_named:
            raise BadInput(f"Name the table's outcome columns: {_FLAGS}.")
        return found

    @property
    def columns(self) -> list[str]:
        """Those of a table that hold the outcomes."""
        weight = [self.options["weight"]] if "weight" in self.options else []
        columns = [*self.outcomes().file_columns(self.options), *weight]
        names = [folded(name) for name in columns]
        if twice := {name for name in names if names.count(name) > 1}:
            raise BadInput(f"The column {listed(sorted(twice))} is given as an outcome twice.")
        return columns

    @property
    def offer_columns(self) -> list[str]:
        """Those of a table that hold features of its candidates."""
        return self.table.columns if self.table else []

    def request(self, others: Sequence[str] = (), **wanted: Any) -> Request:
        """For the outcomes, some ``others``, and what else is ``wanted``."""
        names_actions = self.options.keys() & {"allowed", "charge"} and not self.table
        choices = self.options.get("action") if names_actions else None
        # A column of charges is known before the choice, so it is a feature unless it is ignored.
        charges = amounts(self.options.get("charge", ()), "--charge").values()
        charged = [each for each in charges if isinstance(each, str)]
        ignored = [each for each in charged if each in wanted.get("ignore", ())]
        columns = [*dict.fromkeys([*self.columns, *others, *ignored, *self.offer_columns])]
        # A column may contradict the option of its name.
        wanted["optional"] = optional = (*self.outcomes().optional_columns(self.options),)
        wanted["tags"] = self.options.get("tags")
        wanted["watched"] = (*self.options, *charged, *optional)
        return Request(columns, choices=choices, is_implied=not (self.options or others), **wanted)

    def joined(self, data: Dataset) -> Dataset:
        """The rows, with candidates from the table of actions if there is one."""
        return self.table.joined(data, self.options.get("allowed", ())) if self.table else data

    def features(self, data: Dataset) -> Features:
        return transformed([*self.steps], data.X) if self.steps else data.features

    def batch(self, schema: Schema, read: Callable[[Schema], Dataset]) -> Batch | None:
        """The rows that have outcomes. This is a `Prepare`."""
        outcomes = self.outcomes(schema)
        if not len(data := self.joined(read(schema).labelled())):
            return None
        with data.located():
            y, rows = outcomes.from_file(data, self.options), outcomes.file_rows(data, self.options)
        if "weight" in self.options:
            weight: Any = data.numbers(self.options["weight"])
        else:
            weight = None if schema.layout == "table" else data.labels.weight
        X, origin = self.features(data), data.origin
        if rows is not None:
            X, weight, origin = take_rows(X, rows), taken(weight, rows), origin.take(rows)
        return Batch(X, y, weight, where=origin.where)

    def schema(self, rows: Partitions) -> Schema:
        """That of the files, with the table of actions."""
        assert rows.schema is not None
        return (
            attrs.evolve(rows.schema, actions=self.table.features.schema)
            if self.table
            else rows.schema
        )


@attrs.frozen
class Holding:
    """The options of the same names, and the client of any cluster."""

    stream: bool | None = False
    sample: int | None = None
    seed: int = 0
    client: Any = None
    totals: list[int] = attrs.field(factory=list)
    """How many rows a sample was drawn from."""

    def __attrs_post_init__(self) -> None:
        if self.stream and self.sample:
            raise BadInput("A --sample is held in memory, so it does not go with --stream.")

    @contextmanager
    def rows(
        self,
        paths: Sequence[str],
        layout: FileOptions,
        asked: Request,
        prepare: Prepare,
        activity: str,
        obstacle: Callable[[Batch, int], str | None] = lambda *_: None,
    ) -> Iterator[Partitions]:
        """The rows, while the ``activity`` is shown.

        ``obstacle`` names what needs them all at once, given their start and the files' size.
        """
        passes = 0

        def watch(rows: int) -> None:
            nonlocal passes
            passes += not rows
            show(f"{activity}: pass {passes}" + f", {rows:,} rows" * bool(rows))

        try:
            files = self._streamed(paths, layout, asked, prepare, obstacle)
            with progress("Reading") as show:
                if files:
                    yield attrs.evolve(files, watch=watch).rows(asked, prepare)
                    return
                by_file: Any = blocks_by_file(paths, asked, layout)
                if self.sample:
                    by_file, total = sampled(by_file, self.sample, self.seed)
                    self.totals.append(total)
                rows, by_file = held(by_file, asked, layout, prepare), None
                show(f"{activity} on {len(rows.pieces[0]):,} rows")
                yield rows
        except NeedsAllRows as error:
            cause = f"{error.args[0]} needs all its rows in memory at once"
            raise BadInput(f"The files cannot be streamed: {cause}. {_ADVICE}.") from error
        except InputError as error:
            if asked.is_implied and any(f"no column {n!r}" in str(error) for n in asked.outcomes):
                raise BadInput(f"{error} Name others with --outcome FIELD=COL,...") from error
            raise

    def _streamed(
        self, paths: Any, layout: Any, asked: Request, prepare: Prepare, obstacle: Any
    ) -> Files | None:
        if self.sample or self.stream is False:
            return None
        files = Files.at(paths, layout)
        if not (self.stream or files.size >= _LARGE):
            return None
        if (start := files.start(asked, prepare)) and (
            what := start.put_to(lambda batch: obstacle(batch, files.size))
        ):
            if self.stream:
                raise NeedsAllRows(what)
            cause = f"{what} needs all its rows in memory at once"
            size = f"{files.size / 1e6:,.0f} MB"
            warn([f"{cause}, so all {size} are read. {_ADVICE}; --in-memory silences this."])
            return None
        return _on(self.client, files) if self.client and not files.has_pipes else files


def too_wide(start: Batch, size: int, classes: int) -> str | None:
    """An obstacle: the statistics of the features would outgrow files of this size."""
    with warnings.catch_warnings(action="ignore"):
        tables = tables_of(Encoder().fit(start.X)[1])
    if not any(X.shape[1] > _FEW_FEATURES and _is_too_wide(X, size, classes) for X in tables):
        return None
    return "without --stream, data with so many features that their statistics outgrow it"


def _is_too_wide(X: Features, size: int, classes: int) -> bool:
    if not is_sparse(X):
        return bool(8 * X.shape[1] ** 2 > size)
    if 8 * classes * len(np.unique(X.indices)) > size:
        return True
    X = X[: 1 + (np.diff(X.indptr) ** 2.0).cumsum().searchsorted(_PAIRS_TO_TRY)]
    return bool((X.T @ X).nnz > _PAIRS_FOR_A_VALUE * X.nnz)


def _on(client: Any, files: Files) -> Files:
    pieces = [attrs.evolve(piece, path=os.path.abspath(piece.path)) for piece in files.pieces]
    paths = sorted({piece.path for piece in pieces})
    if any(seen != _sizes(paths) for seen in client.run(_sizes, paths).values()):
        warn(
            ["the cluster's workers do not have these files at these paths, so they are read here."]
        )
        return files
    return attrs.evolve(files, pieces=pieces, on_dask=True)


def _sizes(paths: list[str]) -> list[int | None]:
    return [os.path.getsize(path) if os.path.isfile(path) else None for path in paths]
