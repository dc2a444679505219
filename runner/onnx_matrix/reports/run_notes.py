"""Remarks on a run as a whole, where it is not quite what was asked for."""

from onnx_matrix.collector.results import Result, Run
from onnx_matrix.host import system_named
from onnx_matrix.reports.text import distinct, fold_names
from onnx_matrix.worker import locales

_MAX_NOTES = 20
_MAX_PARTS = 4


def run_notes(run: Run) -> list[str]:
    """Name Wine and unnamed systems, missing locales, what `collect` left out, and idle options."""
    notes = [*_under_wine(run), *_on_webgpu(run), *_unnamed_systems(run), *_missing_locales(run), *run.notes]
    still_on = {}
    for result in (*run.results, *run.golden_cells):
        if names := result.outcome.ran.get("not_disabled"):
            still_on[result.cell] = names
    for cell, names in still_on.items():
        notes.append(
            f"{cell}: this release has another name for what was to be off. Add {names} to disable=."
        )
    return [*notes, *_entries_not_found(run)]


def _under_wine(run: Run) -> list[str]:
    """Return a remark if some cells ran under Wine."""
    results = (*run.results, *run.golden_cells)
    cells = [result.cell for result in results if result.outcome.ran.get("via") == "wine"]
    if not cells:
        return []
    names = fold_names(distinct(cell.series for cell in cells))
    return [f"{names} ran under Wine: a pass there is weaker evidence than one on Windows."]


def _on_webgpu(run: Run) -> list[str]:
    """Return remarks if WebGPU had no GPU, or ran only a part of some models."""
    results = [result for result in (*run.results, *run.golden_cells) if "adapter" in result.outcome.ran]
    remarks = []
    if software := distinct(result.cell.series for result in results if result.outcome.emulated):
        remarks.append(f"{fold_names(software)} ran on SwiftShader: a GPU may round or overflow otherwise.")
    split = [result for result in results if "nodes_on_cpu" in result.outcome.ran]
    operators: set[str] = set()
    for result in split:
        operators.update(filter(None, result.outcome.ran.get("operators_on_cpu", "").split("+")))
    if split:
        cases = fold_names(distinct(result.case for result in split))
        nodes = f"nodes of {', '.join(sorted(operators))}" if operators else "some nodes"
        remarks.append(f"WebGPU left {nodes} to the CPU in {cases}.")
    if idle := distinct(result.case for result in results if "runs_without_webgpu" in result.outcome.ran):
        remarks.append(f"WebGPU computed nothing for some of the inputs of {fold_names(idle)}.")
    return remarks


def _unnamed_systems(run: Run) -> list[str]:
    """Return a remark for cells that name no system and ran on a Mac or on Windows."""
    cells_by_system: dict[str, list[str]] = {}
    for result in (*run.results, *run.golden_cells):
        system = system_named(result.outcome.ran.get("system", ""))
        if system in ("macos", "windows") and not result.cell.fixed_os:
            cells_by_system.setdefault(system, []).append(result.cell.series)
    remarks = []
    for system, cells in cells_by_system.items():
        remarks.append(
            f"{fold_names(distinct(cells))} ran on {system}, the host's system. "
            "Another system's build can differ: name it, as in /linux."
        )
    return remarks


def _entries_not_found(run: Run) -> list[str]:
    """Return a warning for the config entries that some cells' releases show no sign of."""
    cells_by_keys: dict[str, list[str]] = {}
    for result in (*run.results, *run.golden_cells):
        if keys := result.outcome.ran.get("config_not_found"):
            cells_by_keys.setdefault(keys, []).append(str(result.cell))
    warnings = []
    for keys, cells in cells_by_keys.items():
        warnings.append(
            f"Warning: {keys.replace('+', ', ')} may have had no effect on {fold_names(distinct(cells))}: "
            "the release's binaries hold no such config key."
        )
    return warnings


def _missing_locales(run: Run) -> list[str]:
    """Return a warning for each locale that had a stand-in."""
    results_by_locale: dict[str, list[Result]] = {}
    for result in (*run.results, *run.golden_cells):
        if names := result.outcome.ran.get(locales.FACT):
            results_by_locale.setdefault(names, []).append(result)
    warnings = []
    for names, results in results_by_locale.items():
        cases = fold_names(distinct(result.case for result in results))
        cells = fold_names(distinct(str(result.cell) for result in results))
        warnings.append(
            f"Warning: the locale {names} is missing on {cells}, so C.UTF-8 stood in for it to check "
            f"{cases}. On a system without that locale, such as a slim image, StringNormalizer fails. "
            "Install the locale where you ship, or set the node's `locale` attribute to C.UTF-8."
        )
    return warnings


def _unreached(run: Run) -> list[str]:
    """Return a warning for each case whose generated inputs left parts of its model unchecked."""
    warnings = []
    for spec in run.plan.subjects:
        if parts := spec.case.not_reached:
            named = "; ".join(parts[:_MAX_PARTS])
            if len(parts) > _MAX_PARTS:
                named += f"; and {len(parts) - _MAX_PARTS:,} more, which --json names"
            warnings.append(
                f"Warning: not reached by the inputs generated for {spec.case.name}: {named}. "
                "A fault there would not show. Real inputs, with --inputs, may reach more."
            )
    return warnings


def shown_notes(run: Run) -> list[str]:
    """Return `run_notes` and what generated inputs did not reach, cut to what a report has room for."""
    notes = [*run_notes(run), *_unreached(run)]
    if len(notes) <= _MAX_NOTES:
        return notes
    return [*notes[:_MAX_NOTES], f"And {len(notes) - _MAX_NOTES:,} more notes, in --json."]
