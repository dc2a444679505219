"""A qualification or a bisection of made-up outcomes."""

from datetime import date
from types import SimpleNamespace

from onnx_matrix import storage
from onnx_matrix.cases import Case, DataSet, Model, Port
from onnx_matrix.cell import Cell
from onnx_matrix.collector.checker import Checker
from onnx_matrix.collector.plan import CaseSpec, Plan
from onnx_matrix.collector.progress import Progress
from onnx_matrix.collector.results import make_run
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Golden, Witness
from onnx_matrix.matrix import Catalogue
from onnx_matrix.matrix.waivers import Policy
from onnx_matrix.qualification import FILE
from onnx_matrix.qualification.decision import decide
from onnx_matrix.qualification.upgrades import CellPair, Upgrade
from onnx_matrix.qualification.waiver_list import WaiverList
from onnx_matrix.reports.answers import qualification
from onnx_matrix.reports.formats import terminal
from onnx_matrix.reports.text import Screen
from onnx_matrix.tolerance import Rule, Tolerance
from onnx_matrix.values import Value
from support.verdicts import f32, ran, stored

OLD, NEW = Cell("ort", "1.0"), Cell("ort", "2.0")
RELEASES = [SimpleNamespace(version=f"{major}.0", is_regular=lambda system: True) for major in (1, 2, 3)]
TODAY = date(2030, 6, 15)
CATALOGUE = Catalogue(lambda cell, again: RELEASES)


def waiver_list(*waivers, cases=("case",), cells=(NEW,), listed=()):
    return WaiverList(Policy(waivers=waivers, listed_cases=listed), cases, cells, CATALOGUE, TODAY)


def outcome(side):
    """A side is an outcome, a function that gives one, the name of a failure, or outputs for `stored`."""
    if isinstance(side, Outcome) or callable(side):
        return side
    return Outcome(side) if isinstance(side, str) else ran(side)


class MadeUpChecker(Checker):
    """Each cell gives its outcomes in turn, and every output has the same noise once that is measured.

    An outcome may be a function of the request.
    """

    def __init__(self, outcomes, noise=0.0):
        super().__init__(self, CATALOGUE, Progress(), timeout=1)
        self._outcomes = outcomes
        self._noise = noise

    def run_many(self, requests, on_done=None):
        given = []
        for number, request in enumerate(requests):
            turn = sum(earlier.cell == request.cell for earlier in requests[:number])
            turns = self._outcomes[request.cell]
            answer = turns[turn % len(turns)]
            given.append(answer(request) if callable(answer) else answer)
        return given

    def measure_noise(self, specs):
        for spec in specs:
            evidence = self.evidence_for(spec)
            noise = tuple(dict.fromkeys(each, self._noise) for each in evidence.golden.witness.outputs)
            self.evidence.set_noise(spec, noise)


def spec_in(
    checker,
    golden,
    *,
    origin="expected",
    source=None,
    generated=False,
    random=(),
    outputs=None,
    has_steps=False,
    **rule,
):
    """Return a spec whose golden `checker` knows, and which came from the cell `source`.

    `rule` is for all outputs; `outputs` has some by name.
    """
    want = stored(golden)
    ports = tuple(Port(name, dtype=value.dtype, random=name in random) for name, value in want[0].items())
    (inputs,) = stored({"x": f32(1)})
    data_sets = []
    for number, expected in enumerate(want):
        data_sets.append(DataSet(f"set{number}", inputs, expected if origin == "expected" else None))
        if has_steps:
            inputs = {"x": Value("carried", blob=ports[0].name)}
    case = Case("case", Model("", "", 0, (), ports), tuple(data_sets), generated=generated)
    spec = CaseSpec(case, Tolerance(Rule(**rule), outputs or {}))
    checker.evidence.set_golden(spec, Golden(origin, "", Witness("the golden", want, source)))
    return spec


def qualified(
    golden, before, after, *, repeats=(), noise=0.0, folder=None, waive=(), strict=False, **settings
):
    """Return the qualification and its run. `repeats` are the candidate's further runs."""
    checker = MadeUpChecker(
        {OLD: [outcome(before)], NEW: [outcome(side) for side in (after, *repeats)]}, noise
    )
    spec = spec_in(checker, golden, **settings)
    results = checker.check([spec], [OLD, NEW], repeat=1 + len(repeats))
    run = make_run(
        Plan((spec,), (OLD, NEW)), results, {"case": checker.evidence_for(spec)}, checker.blobs, folder
    )
    found = decide(
        [Upgrade(OLD, NEW, (CellPair(OLD, NEW),))], run, checker, waiver_list(*waive), strict=strict
    )
    if folder:
        storage.save(folder / FILE, found)
    return found, run


def decision(*sides, **settings):
    return qualified(*sides, **settings)[0].candidates[0].decision


def screen(found, run):
    """Return what the terminal shows of a qualification."""
    return terminal.render(qualification.document(found, run).summary, Screen())
