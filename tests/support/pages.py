"""The answers of qualifications and bisections of made-up outcomes, for testing the HTML report."""

from dataclasses import replace

from onnx_matrix import arrays
from onnx_matrix.collector.results import make_run
from onnx_matrix.diagnosis.findings import Bisection, Release, Stretch, Window
from onnx_matrix.execution import Outcome
from onnx_matrix.qualification.decision import decide
from onnx_matrix.qualification.upgrades import CellPair, Upgrade
from onnx_matrix.reports.answers import bisection, qualification
from support.qualifications import waiver_list
from support.reported import RIGHT, WRONG, run_of
from support.scripted import ruled_checker

OLD, NEW = "ort@1.18.1", "ort@1.19.2"
VERSIONS = [f"1.{minor}.{patch}" for minor in range(12, 28) for patch in range(3)]
COMPARE = "https://example.org/compare/v1.12.0...v1.12.1"


def qualification_of(folder, sides, platforms=("",)):
    """`sides` has, by case, the baseline's and the candidate's outcome on each platform in turn."""
    names = [cell + platform for platform in platforms for cell in (OLD, NEW)]
    run = run_of(folder, {case: dict(zip(names, row, strict=True)) for case, row in sides.items()})
    results = [_where_it_ran(result) for result in run.results]
    outcomes = {(result.case, result.cell): result.outcome for result in results}
    checker = ruled_checker(lambda request: outcomes[request.case.name, request.cell])
    # The checker reads its tensors from the cache.
    for row in ([RIGHT], *sides.values()):
        for side in row:
            if not isinstance(side, Outcome):
                arrays.store(side, checker.blobs)
    for spec in run.plan.subjects:
        checker.evidence.set_golden(spec, run.evidence[spec.case.name].golden)
    checker.measure_noise = lambda specs: None
    run = make_run(run.plan, results, run.evidence, run.blobs, None)
    cells = run.plan.cells
    pairs = tuple(map(CellPair, cells[::2], cells[1::2]))
    found = decide([Upgrade(cells[0], cells[1], pairs)], run, checker, waiver_list())
    return qualification.document(found, run)


def _where_it_ran(result):
    """On an x86 machine, which emulates arm64."""
    ran = {"machine": "x86_64", "via": "native"}
    if result.cell.arch == "arm64":
        ran = {"machine": "aarch64", "via": "qemu", "emulated": "true"}
    return replace(result, outcome=replace(result.outcome, ran=ran))


def bisection_of(folder, first, last, flaky=()):
    """Every one of VERSIONS was run, and those from `first` to `last` are wrong."""
    start, end = VERSIONS.index(first), VERSIONS.index(last) + 1
    row = {f"ort@{version}": WRONG if version in VERSIONS[start:end] else RIGHT for version in VERSIONS}
    run = run_of(folder, {"pool": row})
    releases = []
    for result in run.results:
        answer = "good" if result.status == "pass" else "bad"
        releases.append(Release(result.cell.version, answer, True, result.status))
    stretch = Stretch(first, last, "mismatch", "")
    window = Window(
        VERSIONS[start - 1], first, last, VERSIONS[end], (), (stretch,), COMPARE, "javascript:go()"
    )
    command = run.plan.subjects[0].command("explain", "--on", f"ort@{last}")
    found = Bisection("pool", "ort", tuple(releases), (window,), len(releases), flaky, next_command=command)
    return bisection.document(found, run)
