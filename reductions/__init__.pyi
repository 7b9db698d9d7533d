from .check.audit import (
    Report as Report,
    Witness as Witness,
    audit as audit,
    lower_bound as lower_bound,
)
from .check.design import Design as Design, design as design
from .check.proof import Proof as Proof, prove as prove, verify as verify
from .core import (
    Bound as Bound,
    Chain as Chain,
    ChainError as ChainError,
    CodingMatrix as CodingMatrix,
    Distribution as Distribution,
    Explorer as Explorer,
    Hypothesis as Hypothesis,
    InputError as InputError,
    InverseReduction as InverseReduction,
    LearnerError as LearnerError,
    Oracle as Oracle,
    Predictor as Predictor,
    Reduction as Reduction,
    ReductionsWarning as ReductionsWarning,
    RowError as RowError,
)
from .data.dask_partitions import sample_rows as sample_rows
from .data.reading import read as read, read_chunks as read_chunks
from .estimators import (
    CostSensitiveClassifier as CostSensitiveClassifier,
    MultilabelClassifier as MultilabelClassifier,
    PolicyLearner as PolicyLearner,
    ReductionClassifier as ReductionClassifier,
    ReductionRegressor as ReductionRegressor,
)
from .evaluation import (
    compare as compare,
    diagnose as diagnose,
    evaluate as evaluate,
    policy_scorer as policy_scorer,
)
from .model.model import Model as Model
from .plugins.candidates import (
    CandidatePairs as CandidatePairs,
    CandidateRegression as CandidateRegression,
)
from .plugins.continuous import (
    Binning as Binning,
    SmoothedOffsetTree as SmoothedOffsetTree,
    Smoothing as Smoothing,
)
from .plugins.costs import (
    SECOC as SECOC,
    CostGapAllPairs as CostGapAllPairs,
    CostRegression as CostRegression,
    FilterTree as FilterTree,
    WeightedAllPairs as WeightedAllPairs,
)
from .plugins.design import DesignedCode as DesignedCode, DesignedTournament as DesignedTournament
from .plugins.explorers import (
    EpsilonGreedy as EpsilonGreedy,
    InverseGapWeighting as InverseGapWeighting,
    Softmax as Softmax,
    SquareCB as SquareCB,
)
from .plugins.labels import LabelTree as LabelTree, MarginalF as MarginalF
from .plugins.learners import Rules as Rules, as_oracle as as_oracle
from .plugins.losses import (
    ExpectedF as ExpectedF,
    OrdinalThresholds as OrdinalThresholds,
    TableCosts as TableCosts,
)
from .plugins.multiclass import (
    ECOC as ECOC,
    AllPairs as AllPairs,
    OneAgainstAll as OneAgainstAll,
    OneHot as OneHot,
    PlainTree as PlainTree,
    ProbabilityTree as ProbabilityTree,
    Tournament as Tournament,
)
from .plugins.operators import Knockout as Knockout, RoundRobin as RoundRobin
from .plugins.outcomes.feedback import feedback as feedback
from .plugins.partial_label import (
    BinaryOffset as BinaryOffset,
    Centering as Centering,
    DoublyRobust as DoublyRobust,
    ImportanceWeighting as ImportanceWeighting,
    InversePropensity as InversePropensity,
    Masking as Masking,
    OffsetTree as OffsetTree,
    PartialRegression as PartialRegression,
)
from .plugins.real_values import Probing as Probing, Quanting as Quanting
from .plugins.slates import (
    AdditiveRegression as AdditiveRegression,
    SlotRegression as SlotRegression,
)
from .plugins.surrogates import HingeLoss as HingeLoss, LogisticLoss as LogisticLoss
from .plugins.vectors import CompressedSensing as CompressedSensing, OutputCode as OutputCode
from .plugins.weighting import Costing as Costing
from .policy import (
    Bandit as Bandit,
    allocate as allocate,
    describe as describe,
    gain_curve as gain_curve,
)
from .registry import (
    Explanation as Explanation,
    chain as chain,
    explain as explain,
    find_chains as find_chains,
    hookimpl as hookimpl,
)
from .storage import load as load, save as save

__version__: str
from .data.candidates import Candidates as Candidates
