"""Problem kinds, oracles, reductions and bounds: everything that a plugin builds on."""

from reductions.core import checks
from reductions.core.answers import Answers, Solution, block_slices
from reductions.core.arrays import (
    Array,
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
    take_rows,
)
from reductions.core.bounds import Bound, E, M, R, k_minus_one, k_of, unless_one
from reductions.core.candidate_label import CandidateLabel
from reductions.core.candidates import Candidates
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
from reductions.core.coding import CodingMatrix
from reductions.core.decoder import Decoder
from reductions.core.distribution import Distribution
from reductions.core.errors import ChainError, InputError, LearnerError, ReductionsWarning, RowError
from reductions.core.estimates import (
    ClassProbability,
    Quantile,
    Regression,
    Scalar,
    VectorRegression,
)
from reductions.core.explorer import Explorer
from reductions.core.file_format import Examples, FileFormat, Offers, Source, TableBlock
from reductions.core.finite import BestOracle
from reductions.core.hypotheses import Hypothesis
from reductions.core.interactions import Interactions
from reductions.core.inverse import Decoded, InverseReduction
from reductions.core.oracle import (
    Oracle,
    Predictor,
    Query,
    Resumable,
    Statistics,
    Wrapping,
    statistics_of,
)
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
    "CandidateLabel",
    "Candidates",
    "Chain",
    "ChainError",
    "Choice",
    "ClassProbability",
    "CodingMatrix",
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
    "take_rows",
    "transform",
    "unless_one",
]
