"""Problem kinds, oracles, reductions and bounds: everything that a plugin builds on."""

from reductions.core import checks
from reductions.core.arrays import (
    Array,
    Composite,
    Features,
    dense,
    derive_seed,
    divide,
    gather,
    groups,
    is_frame,
    is_sparse,
    order_of,
    sum_by,
    tables_of,
    take_rows,
    with_tables,
)
from reductions.core.bounds import Bound, E, Hypothesis, M, R, k_minus_one, k_of, unless_one
from reductions.core.choices import (
    Binary,
    Choice,
    CostSensitive,
    Labelled,
    Multiclass,
    PartialLabel,
    Weighted,
    WeightedBinary,
    WeightedMulticlass,
)
from reductions.core.distribution import Distribution
from reductions.core.errors import ChainError, InputError, LearnerError, ReductionsWarning, RowError
from reductions.core.estimates import (
    ClassProbability,
    Quantile,
    Regression,
    Scalar,
    VectorRegression,
)
from reductions.core.file_format import Examples, FileFormat, Offers, Source, TableBlock
from reductions.core.finite import BestOracle
from reductions.core.incremental import (
    IncrementalLink,
    IncrementalOracle,
    Resumable,
    Statistics,
    as_incremental,
    statistics_of,
)
from reductions.core.interactions import Interactions
from reductions.core.inverse import Answers, Decoded, InverseReduction, Solution, block_slices
from reductions.core.oracle import (
    Oracle,
    Predictor,
    Query,
    Wrapping,
)
from reductions.core.parts import CodingMatrix, Decoder, Explorer
from reductions.core.pointwise import Pointwise
from reductions.core.problem import SETTING, Problem, Tally
from reductions.core.reduction import Chain, Reduction, solve
from reductions.core.settling import settled
from reductions.core.tasks import Names, subtask
from reductions.core.terms import Term, minimum, psi_inverse, sqrt, symbol, transform

__all__ = [
    "SETTING",
    "Answers",
    "Array",
    "BestOracle",
    "Binary",
    "Bound",
    "Chain",
    "ChainError",
    "Choice",
    "ClassProbability",
    "CodingMatrix",
    "Composite",
    "CostSensitive",
    "Decoded",
    "Decoder",
    "Distribution",
    "E",
    "Examples",
    "Explorer",
    "Features",
    "FileFormat",
    "Hypothesis",
    "IncrementalLink",
    "IncrementalOracle",
    "InputError",
    "Interactions",
    "InverseReduction",
    "Labelled",
    "LearnerError",
    "M",
    "Multiclass",
    "Names",
    "Offers",
    "Oracle",
    "PartialLabel",
    "Pointwise",
    "Predictor",
    "Problem",
    "Quantile",
    "Query",
    "R",
    "Reduction",
    "ReductionsWarning",
    "Regression",
    "Resumable",
    "RowError",
    "Scalar",
    "Solution",
    "Source",
    "Statistics",
    "TableBlock",
    "Tally",
    "Term",
    "VectorRegression",
    "Weighted",
    "WeightedBinary",
    "WeightedMulticlass",
    "Wrapping",
    "as_incremental",
    "block_slices",
    "checks",
    "dense",
    "derive_seed",
    "divide",
    "gather",
    "groups",
    "is_frame",
    "is_sparse",
    "k_minus_one",
    "k_of",
    "minimum",
    "order_of",
    "psi_inverse",
    "settled",
    "solve",
    "sqrt",
    "statistics_of",
    "subtask",
    "sum_by",
    "symbol",
    "tables_of",
    "take_rows",
    "transform",
    "unless_one",
    "with_tables",
]
