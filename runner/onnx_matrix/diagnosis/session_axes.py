"""Finds whether a fault depends on a session's threads or on its memory pattern."""

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis import workarounds
from onnx_matrix.diagnosis.findings import Workaround
from onnx_matrix.diagnosis.prober import Prober

# A cure must pass this many further runs. A flaky fault takes more, since it often passes by luck.
_CONFIRMATIONS = 2
_CONFIRMATIONS_IF_FLAKY = 11


def find_cures(prober: Prober, cell: Cell, is_flaky: bool = False) -> tuple[str, tuple[Workaround, ...]]:
    """Run the cell with one option changed at a time. Return a summary, and the changes that cure it."""
    option_code = runtimes.RUNTIMES[cell.runtime].option_code
    if option_code is None:
        return "", ()
    confirmations = _CONFIRMATIONS_IF_FLAKY if is_flaky else _CONFIRMATIONS
    cures = []
    sentences = []
    failing = []
    not_judged = []
    for key, value in _changes(cell).items():
        option = f"{key}={value}"
        changed = cell.with_options(**{key: value})
        result = prober.result(changed)
        for _ in range(confirmations):
            if result.status != "pass":
                break
            prober.budget.check()
            (result,) = prober.run_again([changed])
        if result.status == "pass":
            cures.append(workarounds.offer(f"Use {option}", option_code(key, value), prober, changed))
            sentences.append(f"{option} cures it, in {confirmations + 1} runs.")
        elif prober.answer(result) == "bad":
            failing.append(option)
        else:
            not_judged.append(f"{option} ({result.status})")
    if failing:
        sentences.append(f"It also fails with {' and with '.join(failing)}.")
    if not_judged:
        sentences.append(f"Could not be judged: {', '.join(not_judged)}.")
    return " ".join(sentences), tuple(cures)


def _changes(cell: Cell) -> dict[str, str]:
    """Return another value to try for each option that commonly decides a fault."""
    if cell.webgpu:
        return {}  # both are the CPU's
    options = runtimes.resolved_options(cell)
    changes = {"threads": "0" if options["threads"] == "1" else "1"}
    if options.get("execution_mode") == "parallel":
        changes["execution_mode"] = "sequential"
    if "mem_pattern" in options:
        changes["mem_pattern"] = "off" if options["mem_pattern"] == "on" else "on"
    return changes
