import pytest
from faults import FAULTS

import reductions as rd


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_the_default_audit_catches_it(fault, seed):
    chain, k, culprit = FAULTS[fault]
    report = rd.audit(chain, k=k, seed=seed)
    assert report.holds is False
    assert report.worst_ratio > 1
    assert report.broken_link == str(chain.links[culprit])
    assert len(report.witness.distribution) <= 4, "too large to check by hand"
    assert report.witness.replay().claim == report.witness.claim
