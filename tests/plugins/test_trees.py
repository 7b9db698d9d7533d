from math import ceil, log2

import numpy as np
import pytest
from hypothesis import given, strategies as st

import reductions as rd
from reductions.core import Answers, Predictor, Query, Solution
from reductions.plugins.trees import tree_of


def node_names(shape, k):
    tree = tree_of(shape, k)
    return [list(tree.names(nodes, str)) for nodes in tree.levels]


def test_shapes():
    assert node_names("balanced", 5) == [["0|1", "2|3"], ["0,1|2,3"], ["0,1,2,3|4"]]
    assert node_names("ladder", 3) == [["0|1"], ["0,1|2"]]
    assert node_names((((3, 0), 1), (4, 2)), 5) == [["3|0", "4|2"], ["3,0|1"], ["3,0,1|4,2"]]
    assert node_names("balanced", 16)[-1] == ["0…7|8…15"]


@given(st.integers(2, 300))
def test_a_balanced_tree_has_the_least_depth(k):
    tree = tree_of("balanced", k)
    assert tree.depth == ceil(log2(k))
    assert tree.leaves(tree.root) == list(range(k))


def test_a_tree_of_the_wrong_size():
    with pytest.raises(rd.InputError, match="3 leaves, but the problem has 4"):
        rd.explain("FilterTree(tree=[[0, 1], 2])", k=4)


class Written(Predictor):
    def __init__(self, table):
        self.table, self.asked = table, 0

    def predict(self, query):
        self.asked += len(query)
        return self.table[query.rows, query.task]


def answers_from(table):
    query = Query.of(np.zeros((len(table), 1)))
    return Answers(query, table.shape[1] + 1, (Solution(Written(table), table.shape[1]),))


def test_ranks_put_a_whole_winning_side_first():
    # 1 beats 0, 2 beats 3, and the right pair beats the left.
    assert rd.PlainTree().top(answers_from(np.array([[1, 0, 1]])), 4).tolist() == [[2, 3, 1, 0]]


def test_probabilities_multiply_along_the_path():
    answers = answers_from(np.array([[0.25, 1.5, 0.4]]))
    expected = [0.6 * 0.75, 0.6 * 0.25, 0, 0.4]
    assert rd.ProbabilityTree().probabilities(answers)[0] == pytest.approx(expected)


@given(st.integers(10, 40), st.sampled_from(["balanced", "ladder"]), st.data())
def test_best_first_search_agrees_with_sorting_every_leaf(k, shape, data):
    n = data.draw(st.integers(1, k))
    answers = answers_from(np.random.default_rng(k).integers(5, size=(30, k - 1)) / 4)
    tree = rd.ProbabilityTree(shape)
    expected = np.argsort(-tree.probabilities(answers), axis=1, kind="stable")[:, :n]
    np.testing.assert_array_equal(tree.top(answers, n), expected)


def test_best_first_search_opens_one_path_when_a_class_is_nearly_certain():
    answers = answers_from(np.full((1, 1023), 0.99))
    assert rd.ProbabilityTree().decode(answers).tolist() == [1023]
    assert answers.solutions[0].predictor.asked == 10
