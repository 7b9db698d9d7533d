from .comparison import compare as compare
from .diagnosis import Diagnosis as Diagnosis, diagnose as diagnose
from .intervals import Estimate as Estimate
from .leaderboard import Leaderboard as Leaderboard
from .off_policy import evaluate as evaluate, policy_scorer as policy_scorer
from .periods import Period as Period
from .report import Evaluation as Evaluation
from .spaces import LoggedOutcomes as LoggedOutcomes
from .supervised import Ranking as Ranking, Scores as Scores
