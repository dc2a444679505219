"""The release searches, against simulated histories."""

import math
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from onnx_matrix.diagnosis.search import histories
from onnx_matrix.diagnosis.search.histories import Edges

histories_of_any_kind = st.lists(st.sampled_from(["good", "bad", "skipped"]), min_size=1, max_size=40)


def recording(history, *known):
    asked = {position: history[position] for position in known}

    def probe(position):
        asked[position] = history[position]
        return history[position]

    return probe, asked


@given(st.integers(1, 300), st.integers(1, 300), st.booleans())
def test_one_edge_takes_a_logarithmic_number_of_probes_in_either_direction(goods, bads, is_a_fix):
    history = ["bad"] * bads + ["good"] * goods if is_a_fix else ["good"] * goods + ["bad"] * bads
    ends = (len(history) - 1, 0) if is_a_fix else (0, len(history) - 1)
    probe, asked = recording(history, *ends)
    histories.close_in(probe, *ends)
    assert histories.windows(asked) == histories.windows(dict(enumerate(history)))
    assert len(asked) <= math.ceil(math.log2(len(history))) + 2


@given(histories_of_any_kind)
def test_only_releases_that_cannot_be_judged_are_left_at_an_edge(middle):
    history = ["good", *middle, "bad"]
    probe, asked = recording(history, 0, len(history) - 1)
    histories.close_in(probe, 0, len(history) - 1)
    (window,) = histories.windows(asked)
    assert all(asked.get(at) == "skipped" for at in range(window.last_good + 1, window.first_bad))


@given(st.integers(0, 20), st.integers(0, 20), st.integers(1, 30), st.integers(0, 20), st.data())
def test_both_edges_are_found_from_any_bad_release(unsupported, before, bads, after, data):
    history = ["skipped"] * unsupported + ["good"] * before + ["bad"] * bads + ["good"] * after
    start = unsupported + before + data.draw(st.integers(0, bads - 1))
    probe, asked = recording(history, start)
    histories.spread_from(probe, start, len(history))
    assert histories.windows(asked) == histories.windows(dict(enumerate(history)))
    assert len(asked) <= 4 * math.log2(len(history) + 1) + 3


@given(histories_of_any_kind, st.data())
def test_every_reported_edge_is_true_whatever_the_history(history, data):
    start = data.draw(st.integers(0, len(history) - 1))
    history[start] = "bad"
    probe, asked = recording(history, start)
    histories.spread_from(probe, start, len(history))
    (window,) = histories.windows(asked)
    assert window.first_bad <= start <= window.last_bad
    if window.last_good is not None:
        assert set(history[window.last_good + 1 : window.first_bad]) <= {"skipped"}
    if window.first_fixed is not None:
        assert set(history[window.last_bad + 1 : window.first_fixed]) <= {"skipped"}


def searched(kinds, start):
    """Search a history in which each release is good, skipped, or else fails in the way that it names."""
    history = [kind if kind in ("good", "skipped") else "bad" for kind in kinds]
    probe, asked = recording(history, start)
    histories.spread_from(probe, start, len(history))
    before = len(asked)
    histories.look_between(probe, kinds.__getitem__, asked)
    return history, asked, len(asked) - before


@given(st.lists(st.integers(1, 20), min_size=5, max_size=5), st.sampled_from(["error", "skipped"]), st.data())
def test_good_releases_between_two_kinds_of_failure_are_found(lengths, older, data):
    kinds = []
    for kind, length in zip(["crash", older, "good", "mismatch", "timeout"], lengths, strict=True):
        kinds += [kind] * length
    first_bad = sum(lengths[:3])
    _, asked, more = searched(kinds, data.draw(st.integers(first_bad, len(kinds) - 1)))
    assert histories.windows(asked)[-1] == Edges(first_bad - 1, first_bad, len(kinds) - 1, None)
    assert more <= 4 * math.log2(len(kinds)) + lengths[1]


@given(st.lists(st.sampled_from(["good", "skipped", "error", "crash"]), min_size=1, max_size=40), st.data())
def test_no_change_of_kind_is_left_unsearched_and_every_edge_is_true(kinds, data):
    start = data.draw(st.integers(0, len(kinds) - 1))
    kinds[start] = "error"
    history, asked, _ = searched(kinds, start)
    for older, newer in pairwise(sorted(asked)):
        if "bad" in (history[older], history[newer]) and kinds[older] != kinds[newer]:
            assert newer == older + 1
    for window in histories.windows(asked):
        if window.last_good is not None:
            assert set(history[window.last_good + 1 : window.first_bad]) <= {"skipped"}
        if window.first_fixed is not None:
            assert set(history[window.last_bad + 1 : window.first_fixed]) <= {"skipped"}


def test_one_kind_of_failure_takes_no_further_probe():
    assert searched(["skipped"] * 9 + ["error"] * 30 + ["good"] * 9, 20)[2] == 0


def test_a_fault_that_comes_and_goes_has_a_window_each_time():
    history = ["bad", "good", "skipped", "bad", "skipped", "bad", "good", "bad"]
    assert histories.windows(dict(enumerate(history))) == [
        Edges(None, 0, 0, 1),
        Edges(1, 3, 5, 6),
        Edges(6, 7, 7, None),
    ]


def test_nothing_is_inferred_across_an_edge_or_beyond_the_last_probe():
    answers = {1: "good", 3: "good", 5: "bad"}
    assert [histories.inferred(answers, at) for at in (0, 2, 4, 6)] == [None, "good", None, None]
