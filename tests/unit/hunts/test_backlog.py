from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from onnx_matrix.hunts.backlog import Backlog, Lead
from onnx_matrix.hunts.faults import Fault
from onnx_matrix.hunts.records import SetAside

NO_FAULT = SetAside("no-fault", ("Mod",), "It passes.")
DISPUTED = SetAside("inconclusive", ("Mod",), "The golden is disputed.")


def lead(place="node", likeness="Mod", status="mismatch", nodes=1):
    return Lead(0, None, ("Mod",) * nodes, status, place, likeness)


def test_the_most_novel_kinds_come_first_and_each_with_its_smallest_model():
    small = lead("optimised", nodes=2)
    in_order = [small, lead("node"), lead("graph"), lead("graph", status="timeout"), lead("alike")]
    backlog = Backlog()
    backlog.add([lead("optimised", nodes=5), *reversed(in_order)])
    for wanted in in_order:
        assert backlog.next_lead(may_try_again=True) is wanted
        backlog.settle(wanted, DISPUTED, is_new=False)
    assert backlog.next_lead(may_try_again=True) is None


def test_an_error_that_reads_like_a_refusal_waits_unless_it_needs_optimisation():
    refused = Lead(0, None, ("Mod",), "error", "node", "", "The rank must be 2.")
    in_order = [replace(refused, place="optimised"), lead("graph"), refused]
    backlog = Backlog()
    backlog.add(reversed(in_order))
    for wanted in in_order:
        assert backlog.next_lead(may_try_again=False) is wanted
        backlog.settle(wanted, DISPUTED, is_new=False)


def test_a_kind_that_keeps_giving_nothing_is_tried_ever_more_rarely():
    backlog = Backlog()
    tried_at = []
    for number in range(1, 101):
        backlog.add([lead()])
        assert number == 1 or backlog.next_lead(may_try_again=False) is None
        if chosen := backlog.next_lead(may_try_again=True):
            tried_at.append(number)
            backlog.settle(chosen, DISPUTED, is_new=False)
    assert tried_at == [1, 3, 9, 27, 81]
    assert backlog.counts() == {DISPUTED: 100}


def test_a_suspect_that_passes_alone_clears_no_other():
    backlog = Backlog()
    backlog.add([lead(), lead()])
    backlog.settle(backlog.next_lead(may_try_again=False), NO_FAULT, is_new=False)
    rulings = {kind.ruling: count for kind, count in backlog.counts().items()}
    assert rulings == {
        "no-fault": 1,
        "unconfirmed": 1,
    }
    assert backlog.next_lead(may_try_again=True)


def test_suspects_that_a_guilty_optimizer_cures_are_open_until_one_proves_a_repeat():
    backlog = Backlog()
    backlog.add([lead("alike"), lead("alike")])
    assert [kind.ruling for kind in backlog.counts()] == ["unconfirmed"]
    fault = Fault("mismatch", ("Mod",), ("ConstantFolding",), True)
    backlog.settle(backlog.next_lead(may_try_again=True), fault, is_new=False)
    assert [kind.ruling for kind in backlog.counts() if kind != fault] == ["alike"]


def test_a_new_fault_does_not_speak_for_the_rest_of_its_kind():
    backlog = Backlog()
    backlog.add([lead(), lead()])
    fault = Fault("mismatch", ("Mod",))
    backlog.settle(backlog.next_lead(may_try_again=False), fault, is_new=True)
    counts = backlog.counts()
    assert counts.pop(fault) == 1
    assert [(kind.ruling, count) for kind, count in counts.items()] == [("unconfirmed", 1)]
    assert backlog.next_lead(may_try_again=False)


@given(st.lists(st.sampled_from(["a", "b", "settle", "sort again"]), max_size=40))
def test_every_lead_is_counted_once(steps):
    backlog = Backlog()
    for step in steps:
        if step == "sort again":
            backlog.add(backlog.take(lambda each: each.likeness == "a"))
        elif step != "settle":
            backlog.add([lead(likeness=step)])
        elif chosen := backlog.next_lead(may_try_again=True):
            backlog.settle(chosen, NO_FAULT, is_new=False)
    assert backlog.counts().total() == steps.count("a") + steps.count("b")
