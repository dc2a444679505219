"""The searches for a few optimizers and a few nodes, against simulated faults."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnx_matrix.diagnosis.search.subsets import smallest_set, smallest_subgraph


@st.composite
def graphs(draw):
    size = draw(st.integers(1, 60))
    return [draw(st.sets(st.integers(0, node - 1), max_size=2)) if node else set() for node in range(size)]


@given(st.sets(st.integers(0, 99), min_size=1, max_size=4))
def test_all_the_culprits_and_only_they_are_named(culprits):
    assert smallest_set(culprits.issubset, range(100)) == culprits


def test_one_name_that_cures_is_preferred_to_two_that_come_earlier():
    assert smallest_set(lambda names: {1, 2} <= names or 40 in names, range(50)) == {40}


def test_of_two_cures_the_preferred_one_is_named():
    names = ["rule", "other", "transformer"]
    assert smallest_set(lambda chosen: bool(chosen & {"rule", "transformer"}), names) == {"rule"}


@given(graphs(), st.data())
def test_a_planted_pattern_is_found_exactly(parents, data):
    pattern = data.draw(st.sets(st.integers(0, len(parents) - 1), min_size=1, max_size=5))
    assert smallest_subgraph(pattern.issubset, parents) == pattern


@given(graphs(), st.integers(0, 1000))
def test_the_result_fails_and_no_node_can_go_even_if_failing_is_erratic(parents, seed):
    def fails(nodes):
        return len(nodes) == len(parents) or random.Random(f"{seed}{sorted(nodes)}").random() < 0.3

    found = smallest_subgraph(fails, parents)
    assert fails(found)
    assert len(found) == 1 or not any(fails(found - {node}) for node in found)


@pytest.mark.parametrize("size", [100, 1_000, 10_000])
def test_probes_grow_with_the_logarithm_of_the_size(size):
    # Two branches, interleaved in the node order, with the fault in the middle of one.
    parents = [{node - 2} if node > 1 else set() for node in range(size)]
    pattern, probes = {size // 3, size // 3 + 2}, []

    def fails(nodes):
        probes.append(nodes)
        return pattern <= nodes

    assert smallest_subgraph(fails, parents) == pattern
    assert len(probes) <= math.log2(size) + 6
