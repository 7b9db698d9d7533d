from reductions.core import Bound, R, Reduction, Regression


class Same(Reduction[Regression, Regression]):
    keeps_answers = True

    def encode(self, problem, seed):
        return problem

    def bound(self, problem):
        return Bound(regret=R)
