from .bandit.bandit import Bandit as Bandit
from .budgets import allocate as allocate
from .description import Description as Description, describe as describe
from .gains import GainCurve as GainCurve, GainPoint as GainPoint, gain_curve as gain_curve
from .rules import Rule as Rule, RuleSet as RuleSet, closest_rules as closest_rules
