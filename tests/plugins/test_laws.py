"""Every built-in goes through the public checks, just by being registered."""

import reductions as rd
from reductions.testing import parametrize_with_checks, registered

VARIANTS = [
    rd.Costing(rejection=True),
    rd.Costing(rejection=True, voters=3),
    rd.OffsetTree(tree="ladder", offset="mean"),
    rd.OffsetTree(tree=((3, 0), (1, (4, 2))), offset=0),
    rd.PartialRegression(weighted=True, single=True),
    rd.OutputCode(code="hadamard"),
    rd.ECOC(code="random"),
    rd.LabelTree(width=2, leaf=2),
    rd.Quanting(q=0.9, thresholds=5),
]


@parametrize_with_checks([*registered("learning-reductions"), *VARIANTS])
def test_built_in(check):
    check()
