"""Each law of the kit fails on something that breaks it."""

from pickle import PicklingError

import numpy as np
import pytest
from attrs import evolve, field, frozen
from faults import DoesNotFilter

import reductions as rd
from reductions.core import Binary, Multiclass
from reductions.plugins.learners import Table
from reductions.testing import check, checks_for, registered


def all_pairs_with(change):
    @frozen
    class Changed(rd.AllPairs):
        def encode(self, problem, seed):
            return change(rd.AllPairs.encode(self, problem, seed))

    return Changed()


def table_with(change):
    class Changed(Table):
        def train(self, problem, seed):
            return Table().train(change(problem), seed)

    return Changed()


def code_of(matrix):
    return type("Code", (rd.CodingMatrix,), {"matrix": lambda self, d, m, seed: matrix(d)})()


@frozen
class HoldsALambda(rd.AllPairs):
    extra: object = field(default=lambda: None)


@frozen
class DividesByNothing(rd.Probing):
    def decode(self, answers):
        with np.errstate(invalid="ignore"):
            return answers.all().sum(axis=1) / answers.all().sum(axis=1)


def unseeded(n):
    return np.random.default_rng().random(n)


@pytest.mark.parametrize(
    ("subject", "law"),
    [
        (all_pairs_with(lambda p: p.recast(Multiclass, label=p.label)), "makes_the_kinds"),
        (all_pairs_with(lambda p: evolve(p, mass=p.mass / p.mass.sum())), "is_linear_in_mass"),
        (all_pairs_with(lambda p: evolve(p, task=p.task % 3)), "keeps_tasks_apart"),
        (all_pairs_with(lambda p: evolve(p, mass=unseeded(len(p)))), "is_deterministic"),
        (HoldsALambda(), "is_a_value_that_pickles"),
        (DividesByNothing(), "survives_degenerate_tasks"),
        (DoesNotFilter(), "obeys_its_bound"),
        (code_of(lambda d: np.ones((d, d))), "has_a_distinct_column"),
        (code_of(np.eye), "has_the_length_asked_for"),
        (code_of(lambda d: unseeded((d, d))), "is_deterministic"),
        (table_with(lambda p: evolve(p, task=p.task * 0)), "learns_each_task_apart"),
        (table_with(lambda p: evolve(p, mass=np.ones(len(p)))), "follows_mass"),
        (table_with(lambda p: evolve(p, mass=unseeded(len(p)))), "is_deterministic"),
        (table_with(lambda p: p.recast(Binary, label=p.task * 0)), "survives_degenerate_tasks"),
    ],
)
def test_the_law_can_fail(subject, law):
    run = next(run for name, run in checks_for(subject).items() if law in name)
    with pytest.raises((AssertionError, rd.ChainError, PicklingError)):
        run()


def test_check_runs_every_law():
    with pytest.raises(AssertionError, match="the bound is broken"):
        check(DoesNotFilter())


def test_a_package_that_is_not_installed_is_an_error_rather_than_no_tests():
    with pytest.raises(rd.InputError, match="registers nothing"):
        registered("not-installed")
