"""Brings the objects of an older model file up to the present format, one format at a time."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from attrs import asdict, evolve

from reductions.data.column_encoders import Categorical, Dates
from reductions.data.encoder import Encoder
from reductions.data.fingerprint import Fingerprint, Hashed
from reductions.data.schema import Schema
from reductions.data.summaries import Span
from reductions.model.kinds import outcomes_of
from reductions.model.model import Model

FORMAT = 3

Fields = dict[str, Any]


def _from_format_1(tag: str, fields: Fields) -> tuple[str, Fields]:
    if tag == "multiclass/_WholeDistribution":
        return "multiclass/ProbabilityTree", fields | {"whole": True}
    if tag == "learners/Bumps":
        fields["model_of"], fields["constants"] = fields.pop("expansion_of"), fields.pop("means")
    if tag == "core/_Root":
        return "core/_Applied", {"name": Fraction(1, 2), "arguments": (fields["of"],)}
    if tag == "estimators/Categorical":
        fields.setdefault("tolerant", False)
    if "needs_numbers_" in fields:  # An estimator, whose three feature steps became one.
        encoder = evolve(fields["encoder_"] or Encoder(rows=1), scaler=fields.pop("scaler_", None))
        fields["encoder_"] = encoder if fields.pop("needs_numbers_") else None
    return tag, fields


def _from_format_2(tag: str, fields: Fields) -> tuple[str, Fields]:
    if tag == "estimators/Numeric" and fields.get("type") == "number":
        fields["is_blank"] = False  # It passed on any number that came.
    if tag.startswith("bandit/"):
        return tag, _part_of_bandit(tag, fields)
    if tag == "estimators/Encoder":
        return tag, asdict(_encoder(**fields), recurse=False)
    if {"chain_", "encoder_", "predictor_"} <= fields.keys() and "estimator" in fields:
        fields["model_"] = _model(fields)
    return tag, fields


def _part_of_bandit(tag: str, fields: Fields) -> Fields:
    from reductions.policy.bandit.experience import Experience
    from reductions.policy.bandit.rewards import RewardScale

    as_then: Fields = {"pace": (2, 1 / 6), "is_rounded": False}
    if tag == "bandit/Scale":  # It was settled, but for columns that had not varied.
        fields["seen"] = np.full(len(fields["gain"]), 1000)
        fields["varied"] = fields["seen"] * (fields["gain"] > 0)
    if tag == "bandit/Experience":
        least, span, rounds = fields.pop("least"), fields.pop("span"), fields["rounds"]
        extremes = (least,) * 3 + (least + span,) * 3
        fields["rewards"] = RewardScale(least, span, extremes, (rounds, *fields.pop("sums")))
        fields |= as_then | {"age": rounds, "needs_mask": False}
    if tag == "bandit/Bandit":
        actions, (experience, waiting) = fields.pop("actions"), fields["_learned"]
        fields["_settings"] = {} if actions is None else {"actions": [*actions]}
        fields["_learned"] = experience or Experience(**as_then), waiting
        for name in ("chain", "estimator", "explorer"):
            fields[f"_{name}"] = fields.pop(name)
    return fields


def _encoder(
    columns: Any = None,
    scaler: Any = None,
    sparse: bool = False,
    actions: Any = None,
    added: Any = (),
) -> Encoder:
    """It had an encoder for each column, and further ones for what each update had added."""
    encoder = Encoder(scaler=scaler, sparse=sparse, catalogues=(actions,) if actions else ())
    if columns is None:
        return evolve(encoder, rows=1)
    encoder = evolve(encoder, takes_sparse=sparse).laid_out(columns)
    for place, more in added:
        grown = [*(encoder.columns or ())]
        grown[place] = _joined(grown[place], more)
        encoder = encoder.laid_out(grown)
    columns = encoder.columns or ()
    names = [f"x{place}" for place in range(len(columns))]
    # A column that has no type takes that of the rows, as it did.
    blank = [
        n
        for n, each in zip(names, columns, strict=True)
        if getattr(each, "is_blank", not each.type)
    ]
    orders = {getattr(each, "day_first", None) for each in columns} - {None}
    schema = Schema((), day_first=orders.pop() if len(orders) == 1 else None)
    schema = schema.with_types(
        {n: each.type or "number" for n, each in zip(names, columns, strict=True)}
    )
    return evolve(
        encoder, takes_sparse=True, rows=1, width=len(names), schema=evolve(schema, blank=blank)
    )


def _joined(first: Any, more: Any) -> Any:
    flags_gaps = first.flags_gaps or more.flags_gaps
    if isinstance(more, Categorical):
        categories = getattr(first, "categories", ()) + more.categories
        return evolve(more, categories=categories, flags_gaps=flags_gaps)
    parts = ("has_hours", "has_weekdays", "has_months") * isinstance(more, Dates)
    both = {part: getattr(first, part, False) or getattr(more, part) for part in parts}
    return evolve(more, flags_gaps=flags_gaps, **both)


def _named(encoder: Encoder, columns: Any, kept: Any = ()) -> Encoder:
    """With the names of its columns, or only their number."""
    if isinstance(columns, int | None):
        return evolve(encoder, width=columns, kept=kept)
    names, schema = [*columns], encoder.schema or Schema(())
    types = [each.type for each in kept] or schema.types.values()
    blank = [name for name, old in zip(names, schema.features, strict=False) if old in schema.blank]
    schema = Schema((), day_first=schema.day_first).with_types(
        dict(zip(names, types, strict=False))
    )
    schema = evolve(schema, blank=blank) if types else Schema(names, typed=False)
    return evolve(encoder, schema=schema, is_named=True, width=len(names), kept=kept)


def _model(fields: Fields) -> Model:
    """Takes the fitted attributes out of an estimator's fields."""
    arguments = {
        name: fields.get(name) for name in ("n_jobs", "random_state", "actions", "cost_table")
    }
    model = Model(fields["chain"], fields["estimator"], **arguments)
    model.chain_, model.predictor_ = fields.pop("chain_"), fields.pop("predictor_")
    model.progress_, model.leaderboard_ = (
        fields.pop("progress_", None),
        fields.pop("leaderboard_", None),
    )
    rows = max(model.progress_.rows if model.progress_ else 0, 1)
    encoder, width = (
        fields.pop("encoder_") or Encoder(needs_numbers=False),
        fields.pop("n_features_in_", None),
    )
    encoder = _named(encoder, fields.pop("feature_names_in_", width), fields.pop("columns_", ()))
    has_candidates, digest = "action_columns_" in fields, fields.pop("log_digest_", None)
    if has_candidates:
        [of_actions] = encoder.catalogues or [Encoder(needs_numbers=False, rows=1)]
        encoder = evolve(encoder, catalogues=(_named(of_actions, fields.pop("action_columns_")),))
    model.encoder_ = evolve(encoder, rows=rows)
    model.fingerprint_ = Fingerprint()
    if (probes := fields.pop("fingerprint_", None)) is not None:
        model.fingerprint_ = Fingerprint(is_old=True).after(Hashed.of(*probes))
    kinds, known = _outcomes(fields, is_log=digest is not None, has_candidates=has_candidates)
    outcomes = next(each for each in map(outcomes_of, kinds) if model.chain_.target_for(each.kind))
    model.source, model.outcomes_ = (
        kinds,
        evolve(outcomes, settings=model.settings, rows=rows, **known),
    )
    if model.progress_ and model.chain is None and (has_candidates or "action_range" in known):
        model.progress_ = evolve(model.progress_, setup="")  # It named another kind's usual chain.
    return model


def _outcomes(fields: Fields, is_log: bool, has_candidates: bool) -> tuple[tuple[str, ...], Fields]:
    """The kinds that an estimator with these fields could have, and what it knew of them."""
    if "target_shape_" in fields:
        shape = fields.pop("target_shape_")
        names = np.array(fields.pop("target_names_", range(int(np.prod(shape)))), dtype=object)
        return ("vector-regression", "regression", "quantile"), {"shape": shape, "classes": names}
    known = {"classes": fields.pop("classes_")}
    if "sparse_output_" in fields:
        return ("label-set",), known | {"is_sparse": fields.pop("sparse_output_")}
    if "action_range_" in fields:
        own = {"action_range": fields.pop("action_range_"), "bandwidth": fields.pop("bandwidth_")}
        return ("continuous-action",), known | own
    if has_candidates:
        return ("candidate-label",), known
    if is_log:  # Its propensities, and the sums of their inverses, are unknown.
        totals = np.tile([1, np.nan, np.nan], (len(known["classes"]), 1))
        totals[fields.pop("untried_", np.zeros(0, int))] = 0
        return ("partial-label",), known | {"totals": totals, "propensities": Span(0.0, 1.0)}
    return ("cost-sensitive",) if "cost_table" in fields else (
        "multiclass",
        "weighted-multiclass",
    ), known


MIGRATIONS: dict[int, Callable[[str, Fields], tuple[str, Fields]]] = {
    1: _from_format_1,
    2: _from_format_2,
}
"""For each older format, what turns one object's tag and fields into those of the next format."""


def migrated(tag: str, fields: Fields, format: int) -> tuple[str, Fields]:
    """An object of that format as the present one has it. Its fields are migrated already."""
    for older in range(format, FORMAT):
        tag, fields = MIGRATIONS[older](tag, fields)
    return tag, fields
