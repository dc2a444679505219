"""A qualification with made-up timings."""

from onnx_matrix.execution.speed import Comparison
from onnx_matrix.execution.speed.ratios import MIN_ROUNDS, Pair, summarise
from onnx_matrix.matrix.waivers import Policy
from onnx_matrix.qualification.decision import decide
from onnx_matrix.qualification.speed import with_speed
from onnx_matrix.qualification.upgrades import CellPair, Upgrade
from onnx_matrix.qualification.waiver_list import WaiverList
from onnx_matrix.tolerance import SPEED_LIMITS
from support.qualifications import CATALOGUE, NEW, OLD, TODAY, MadeUpChecker, outcome, qualified
from support.verdicts import f32

RIGHT = {"y": f32(1, 2)}
WRONG = {"y": f32(1, 9)}
_BEFORE = {"latency": 0.002, "load": 0.5, "memory": 2e8}


def comparison(unmeasured=(), **factors):
    """Each measure has the ratio 1 unless it is given one, or two between which the rounds alternate."""
    ratios = []
    for measure, before in _BEFORE.items():
        factor = factors.get(measure, 1)
        both = factor if isinstance(factor, tuple) else (factor, factor)
        if measure not in [each.measure for each in unmeasured]:
            pairs = [Pair(before, before * each) for each in both] * (MIN_ROUNDS // 2)
            ratios.append(summarise(measure, pairs, SPEED_LIMITS[measure]))
    return Comparison(tuple(ratios), tuple(unmeasured))


def timed(measured, before=RIGHT, after=RIGHT, *, waive=(), strict=False):
    """Return the qualification and its run, where the measurement gives `measured`."""
    _, run = qualified(RIGHT, before, after)
    checker = MadeUpChecker({OLD: [outcome(before)], NEW: [outcome(after)]})
    (spec,) = run.plan.subjects
    checker.evidence.set_golden(spec, run.evidence["case"].golden)
    checker.compare_speed = lambda request: measured
    policy = Policy(strict, tuple(waive), speed=SPEED_LIMITS)
    waivers = WaiverList(policy, ["case"], [NEW], CATALOGUE, TODAY)
    upgrades = [Upgrade(OLD, NEW, (CellPair(OLD, NEW),))]
    by_values = decide(upgrades, run, checker, waivers, strict=strict)
    return with_speed(by_values, upgrades, run, checker, waivers, policy), run
