from .by_name import as_oracle as as_oracle
from .cross_fitting import (
    OutOfFold as OutOfFold,
    count_units as count_units,
    cross_fit as cross_fit,
    fold_statistics as fold_statistics,
    periods as periods,
    units as units,
)
from .kernel import Kernel as Kernel
from .linear.discriminant import NodeLearner as NodeLearner
from .linear.logistic import Linear as Linear, Logistic as Logistic
from .linear.ridge import PlainRidge as PlainRidge, Ridge as Ridge
from .linear.sparse_ridge import SparseRidge as SparseRidge
from .linear.svm import SVM as SVM
from .network import Network as Network
from .optimistic import Optimistic as Optimistic
from .prototypes import Prototypes as Prototypes
from .scikit.oracle import ScikitLearn as ScikitLearn, Trees as Trees
from .scikit.template import Template as Template
from .supervision import SupervisedOracle as SupervisedOracle, Supervision as Supervision
from .table import Table as Table
from .trees.rules import Rules as Rules, RuleTrees as RuleTrees
from .trees.shared import (
    BaselineBoosting as BaselineBoosting,
    GainForest as GainForest,
    SharedBoosting as SharedBoosting,
)
