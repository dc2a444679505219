"""What to do about a fault. Only what has passed on the user's full model is offered."""

import contextlib

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.diagnosis.findings import Explanation, Window, Workaround
from onnx_matrix.diagnosis.optimizers import disabled_in, lower_levels, without
from onnx_matrix.diagnosis.prober import Prober


def proven(prober: Prober, cell: Cell, explanation: Explanation) -> tuple[Workaround, ...]:
    """Return the workarounds whose very code has passed, mostly in the runs of the other steps."""
    culprits = explanation.optimisation.optimizers if explanation.optimisation else ()
    offers = [_switch_off(prober, cell, culprits) or _lower_the_level(prober, cell)]
    # The end of an earlier window is a fix too, but no upgrade from this release.
    if explanation.bisection and (window := explanation.bisection.window_of(cell.version)):
        offers.append(_change_release(prober, cell, window))
    return tuple(filter(None, offers))


def _switch_off(prober: Prober, cell: Cell, culprits: tuple[str, ...]) -> Workaround | None:
    runtime = runtimes.RUNTIMES[cell.runtime]
    cured = without(cell, culprits)
    if not culprits or not runtime.disabling or not _has_passed(prober, cured):
        return None
    # The line that switches optimizers off sets no level, so it must pass at the default one too.
    as_pasted = cured.with_options(opt=None)
    with contextlib.suppress(OutOfTime):
        prober.result(as_pasted)
    if not _has_passed(prober, as_pasted):
        return None
    return offer(f"Switch off {' and '.join(culprits)}", runtime.disabling(disabled_in(cured)), prober, cured)


def _lower_the_level(prober: Prober, cell: Cell) -> Workaround | None:
    runtime = runtimes.RUNTIMES[cell.runtime]
    for lower in reversed(lower_levels(cell)):
        level = lower.option("opt")
        if level and runtime.level_code and _has_passed(prober, lower):
            return offer(f"Use opt={level}", runtime.level_code(level), prober, lower)
    return None


def _change_release(prober: Prober, cell: Cell, window: Window) -> Workaround | None:
    version = window.first_fixed or window.last_good
    if not version or not _has_passed(prober, cell.at(version)):
        return None
    verb = "Upgrade" if window.first_fixed else "Go back"
    if cell.build or cell.at(version).build:
        verb = "Switch"  # a build is searched as the newest release, whatever it was built from
    return offer(f"{verb} to {version}", runtimes.install_line(cell.at(version)), prober, cell.at(version))


def offer(title: str, code: str, prober: Prober, cell: Cell) -> Workaround:
    """Return the workaround that `cell` proves. Its title names any other stamp that is needed there."""
    if prober.copy and cell in prober.refusals:
        title += f", and set the model's ir_version to {prober.copy.ir_version}"
    return Workaround(title, code, str(cell))


def _has_passed(prober: Prober, cell: Cell) -> bool:
    return cell in prober.seen and prober.seen[cell].status == "pass" and prober.ask(cell) == "good"
