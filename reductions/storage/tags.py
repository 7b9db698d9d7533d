"""The permanent name, or tag, that each of the library's storable classes has in a model file.

A class may move or be renamed: its entry then changes, but never its tag. A class without a tag
cannot be saved.
"""

__all__ = ["TAGS"]


def _tags(family: str, module: str, names: str) -> dict[str, str]:
    """Classes that still have the names in their tags."""
    return {f"{family}/{name}": f"{module}:{name}" for name in names.split()}


TAGS = {
    **_tags("core", "core", "BestOracle Bound Chain Decoded InverseReduction Names Query"),
    **_tags("core", "core", "Binary Multiclass WeightedBinary WeightedMulticlass CostSensitive"),
    **_tags("core", "core", "PartialLabel Regression Quantile VectorRegression ClassProbability"),
    **_tags("core", "core", "Resumable Solution Tally Term"),
    **_tags("core", "core.inverse", "Unchanged"),
    **_tags("core", "core.reduction", "_Reduced"),
    **_tags("core", "core.tasks", "Tasks"),
    **_tags("core", "core.terms", "Symbol _Applied"),
    # Reductions, and what they settle.
    **_tags("candidates", "plugins.candidates", "CandidatePairs CandidateRegression"),
    **_tags("candidates", "plugins.candidates.scoring", "Layout"),
    **_tags("continuous", "plugins.continuous", "Binning SmoothedOffsetTree Smoothing"),
    **_tags("codes", "plugins.codes", "Exhaustive Hadamard Identity RandomBinary"),
    **_tags("codes", "plugins.codes", "RandomOrthonormal SingularVectors SubsampledHadamard"),
    **_tags("codes", "plugins.codes", "Given"),
    **_tags("costs", "plugins.costs", "CostGapAllPairs CostRegression FilterTree SECOC"),
    **_tags("costs", "plugins.costs", "WeightedAllPairs"),
    **_tags("decoders", "plugins.decoders", "BestFit Correlation Lasso OrthogonalMatchingPursuit"),
    **_tags("explorers", "plugins.explorers", "EpsilonGreedy InverseGapWeighting Softmax"),
    **_tags("explorers", "plugins.explorers", "SquareCB"),
    **_tags("explorers", "plugins.explorers", "EachAction"),
    **_tags("multiclass", "plugins.multiclass", "AllPairs ECOC OneAgainstAll OneHot PlainTree"),
    **_tags("multiclass", "plugins.multiclass", "ProbabilityTree Tournament"),
    **_tags("partial_label", "plugins.partial_label", "BinaryOffset OffsetTree PartialRegression"),
    **_tags("partial_label", "plugins.partial_label", "DoublyRobust InversePropensity"),
    **_tags("partial_label", "plugins.partial_label", "ImportanceWeighting Masking"),
    **_tags("partial_label", "plugins.partial_label.doubly_robust", "PredictedRewards"),
    **_tags("partial_label", "plugins.partial_label.doubly_robust", "RewardStatistics"),
    **_tags("partial_label", "plugins.partial_label.centering", "Baseline Centering"),
    **_tags("real_values", "plugins.real_values", "Grid Probing Quanting"),
    **_tags("surrogates", "plugins.surrogates", "HingeLoss HingeScore LogisticLoss LogisticScore"),
    **_tags("surrogates", "plugins.surrogates", "BySign"),
    **_tags("vectors", "plugins.vectors", "CompressedSensing OutputCode"),
    **_tags("vectors", "plugins.vectors.compressed_sensing", "Sensing"),
    **_tags("vectors", "plugins.vectors.output_code", "InvertibleCode"),
    **_tags("weighting", "plugins.weighting", "Costing"),
    # Learners and their predictors.
    **_tags("learners", "plugins.learners", "Kernel Linear Logistic PlainRidge Ridge"),
    **_tags("learners", "plugins.learners", "OutOfFold ScikitLearn Table Trees"),
    **_tags("learners", "plugins.learners.trees.arrays", "TreeArrays TreeEnsemble"),
    "learners/Bumps": "plugins.learners.kernel:KernelPredictor",
    **_tags("learners", "plugins.learners", "BaselineBoosting GainForest SharedBoosting"),
    **_tags("learners", "plugins.learners", "Rules RuleTrees"),
    **_tags("learners", "plugins.learners.trees.shared", "SharedTrees"),
    **_tags("learners", "plugins.learners.kernel", "Gaussian"),
    "learners/Highest": "plugins.learners.margins:ArgmaxReadout",
    "learners/Means": "plugins.learners.margins:SigmoidReadout",
    "learners/Signs": "plugins.learners.margins:ThresholdReadout",
    **_tags("learners", "plugins.learners.linear.hyperplanes", "Hyperplanes SparseHyperplanes"),
    **_tags("learners", "plugins.learners.scikit.predictors", "PerTask TaskModel"),
    **_tags("learners", "plugins.learners", "SVM"),
    **_tags("learners", "plugins.learners.scikit.predictors", "ClassifierScores LogProbabilities"),
    **_tags("learners", "plugins.learners.supervision", "ClassScores FixedScores"),
    **_tags("learners", "plugins.learners.margins", "Summary"),
    "learners/Form": "plugins.learners.margins:OutputLayout",
    **_tags("learners", "plugins.learners.linear.moments", "DenseMoments PackedMoments"),
    **_tags("learners", "plugins.learners.linear.sparse_moments", "SparseMoments"),
    **_tags("learners", "plugins.learners.network", "Network Networks"),
    **_tags("learners", "plugins.learners.linear.quadratics", "Quadratics"),
    "learners/Labels": "plugins.learners.linear.quadratics:LabelCounts",
    "learners/Progress": "plugins.learners.linear.quadratics:NewtonState",
    **_tags("learners", "plugins.learners.kernel", "Centres"),
    "learners/Cloud": "plugins.learners.kernel:WeightedPoints",
    "learners/Spread": "plugins.learners.kernel:FeatureSpread",
    "learners/Trained": "plugins.learners.scikit.oracle:PartialFits",
    **_tags("learners", "plugins.learners.table", "TablePredictor"),
    **_tags("learners", "plugins.learners.optimistic", "Optimistic Posterior RandomBasis"),
    "learners/Hopes": "plugins.learners.optimistic:OptimisticPredictor",
    # Estimators.
    **_tags("estimators", "data.encoder", "EncodedPredictor Encoder"),
    **_tags("estimators", "data.column_encoders", "Categorical Dates Numeric Words"),
    **_tags("estimators", "estimators.growth", "History"),
    **_tags("estimators", "estimators.online", "OnlyChoice Progress"),
    **_tags("estimators", "data.frames", "Kept"),
    **_tags("estimators", "estimators", "CostSensitiveClassifier MultilabelClassifier"),
    **_tags("estimators", "estimators", "ReductionClassifier ReductionRegressor"),
    **_tags("policy", "data.scaling", "Scaler"),
    **_tags("policy", "evaluation.diagnosis", "Node Stage"),
    **_tags("policy", "evaluation.reward_model", "Blended"),
    **_tags("policy", "policy", "Diagnosis Estimate Evaluation Leaderboard PolicyLearner"),
    **_tags("policy", "policy.shared_model", "OnMainEffects"),
    **_tags("bandit", "policy.bandit", "Bandit"),
    **_tags("bandit", "policy.experience", "Experience Round"),
    **_tags("bandit", "policy.rows", "Columns Rows Scale"),
    **_tags("policy", "policy.leaderboard", "Entry"),
}
"""Each tag's class, as ``module:name`` within the package."""
