"""Learning and evaluating policies from logged decisions."""

from reductions.data.logs import feedback
from reductions.evaluation import Diagnosis, Estimate, Evaluation, diagnose, evaluate, policy_scorer
from reductions.policy.bandit import Bandit
from reductions.policy.budgets import allocate
from reductions.policy.comparison import compare
from reductions.policy.description import Description, describe
from reductions.policy.gains import GainCurve, GainPoint, gain_curve
from reductions.policy.leaderboard import Leaderboard
from reductions.policy.learner import PolicyLearner
from reductions.policy.rules import Rule, RuleSet, closest_rules

__all__ = [
    "Bandit",
    "Description",
    "Diagnosis",
    "Estimate",
    "Evaluation",
    "GainCurve",
    "GainPoint",
    "Leaderboard",
    "PolicyLearner",
    "Rule",
    "RuleSet",
    "allocate",
    "closest_rules",
    "compare",
    "describe",
    "diagnose",
    "evaluate",
    "feedback",
    "gain_curve",
    "policy_scorer",
]
