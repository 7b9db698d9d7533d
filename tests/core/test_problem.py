import numpy as np
import pytest

import reductions as rd
from reductions.core import BestOracle, Binary, Multiclass, PartialLabel, Regression

ROWS = Multiclass.from_sample(np.eye(2), k=3, label=np.array([0, 2]))


def test_tasks_that_share_rows_store_them_once():
    shared = ROWS.branch(Regression, "abc", target=np.arange(6.0).reshape(2, 3))
    assert (len(shared), shared.width) == (2, 3)
    flat = shared.flat()
    assert list(zip(flat.rows, flat.task, flat.target, strict=True)) == [
        (0, 0, 0), (0, 1, 1), (0, 2, 2), (1, 0, 3), (1, 1, 4), (1, 2, 5),
    ]  # fmt: skip
    assert flat.mass.tolist() == [0.5] * 6


def test_nested_tasks_have_paths():
    outer = ROWS.branch(Binary, "abc", into=ROWS.label, label=np.array([1, 0]))
    inner = outer.branch(Binary, "xy", where=np.array([[0, 1], [1, 1]]) > 0, label=outer.label)
    assert [inner.tasks.name(task) for task in inner.task] == ["a / y", "c / x", "c / y"]
    assert inner.label.tolist() == [1, 0, 0]


def test_repeated_task_names_are_told_apart():
    assert ROWS.tasks.split("aab").names() == ["a #0", "a #1", "b"]


def test_a_context_is_its_features_not_its_row():
    # One context with a fair coin: no answer does better than another.
    problem = Binary.from_sample(np.array([[0.0], [-0.0]]), label=np.array([0, 1]))
    tally = problem.tally(BestOracle().train(problem, 0))
    assert (tally.error[0], tally.regret[0]) == (0.5, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mass": [0.5, 0.4]}, "sum to 1"),
        ({"mass": [1.5, -0.5]}, "row 1: mass is -0.5"),
        ({"rewards": [[0, 1]]}, "1 entries for 2 outcomes"),
        ({"rewards": [[0, 1], [np.nan, 0]]}, "row 1, column 0: rewards is nan"),
        ({"logging": {"a": [1, 0]}}, "column 1: .* positive probability"),
        ({"logging": {"a": [0.5, 0.6]}}, "must be 1"),
        ({"logging": {"b": [0.5, 0.5]}}, "no entry for context 'a'"),
        ({"logging": [[0.5, 0.5], [0.2, 0.8]]}, "depend on the context alone"),
        ({"costs": [[0, 1], [1, 0]]}, "has the columns"),
    ],
)
def test_a_bad_distribution(arguments, message):
    arguments = {"rewards": [[0, 1], [1, 0]], **arguments}
    with pytest.raises(rd.InputError, match=message):
        PartialLabel.from_distribution(rd.Distribution("aa", **arguments))


def test_a_column_of_fixed_width_does_not_set_the_size():
    class Fined(Multiclass):
        @classmethod
        def draw(cls, context, k, rng):
            return {"label": 0 * context, "fines": rng.random((len(context), 2))}

    assert Fined.size_of(rd.core.Distribution([0], k=4, label=[3], fines=[[0.5, 1]])) == 4
