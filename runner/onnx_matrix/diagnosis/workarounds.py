"""What to do about a fault. Only what has passed on the user's full model is offered."""

import contextlib

from onnx_matrix import runtimes
from onnx_matrix.cell import Cell
from onnx_matrix.diagnosis.budget import OutOfTime
from onnx_matrix.diagnosis.findings import Explanation, Workaround
from onnx_matrix.diagnosis.optimizers import lower_levels, without
from onnx_matrix.diagnosis.prober import Prober


def proven(prober: Prober, cell: Cell, found: Explanation) -> tuple[Workaround, ...]:
    """From the runs that the other steps made, as far as those ran the very code that is offered."""
    runtime = runtimes.RUNTIMES[cell.runtime]

    def passed(other: Cell) -> bool:
        return other in prober.seen and prober.seen[other].status == "pass"

    offers = []
    names = list(found.optimisation.optimizers) if found.optimisation else []
    level = next((lower.option("opt") for lower in reversed(lower_levels(cell)) if passed(lower)), None)
    cured = without(cell, names)
    # The line that switches optimizers off sets no level, so it must pass at the default one too.
    as_pasted = cured.with_options(opt=None)
    if names and passed(cured):
        with contextlib.suppress(OutOfTime):
            prober.results([as_pasted])
    if names and runtime.disabling and passed(cured) and passed(as_pasted):
        every = (cured.option("disable") or "").split("+")
        offers.append(Workaround(f"Switch off {' and '.join(names)}", runtime.disabling(every)))
    elif level and runtime.level_code:
        offers.append(Workaround(f"Use opt={level}", runtime.level_code(level)))
    for window in found.bisection.windows if found.bisection else ():
        version = window.first_fixed or window.last_good
        if version and passed(release := cell.at(version)):
            title = f"{'Upgrade' if window.first_fixed else 'Go back'} to {version}"
            offers.append(Workaround(title, runtimes.install_line(release)))
    return tuple(offers)
