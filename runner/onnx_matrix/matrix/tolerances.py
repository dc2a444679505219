"""A tolerance as matrix.yaml writes it, from the file or from a mapping in Python. No metric is loaded."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from onnx_matrix.cases.files import file_kinds
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import schema, validation
from onnx_matrix.tolerance import MetricSource, Rule, Tolerance


def from_section(section: schema.Tolerances | None) -> Tolerance:
    if section is None:
        return Tolerance()
    default = Rule(**section.default.model_dump()) if section.default else Rule()
    outputs = {name: Rule(**rule.model_dump()) for name, rule in section.outputs.items()}
    return Tolerance(default, outputs)


def metric_file(metric: str, folder: Path) -> Path:
    """Return the file of a metric that is written `FILE.py:FUNCTION`, relative to `folder`."""
    file, _, function = metric.rpartition(":")
    if not file.endswith(".py") or not function.isidentifier():
        raise UsageError(f"'{metric}' names no metric.", "Write FILE.py:FUNCTION, like checks.py:agreement.")
    path = folder / os.path.expanduser(file)
    if not os.path.isfile(path):
        raise UsageError(f"{path} does not exist.", file_kinds.remedy_for_missing(path))
    return path.absolute()


def from_mapping(written: Mapping[str, Any]) -> tuple[Tolerance, dict[str, MetricSource]]:
    """Return the tolerance, and the function or the file behind each metric's name."""
    sources: dict[str, MetricSource] = {}
    plain = _with_metric_named(written, sources)
    for output, rule in written.items():
        if isinstance(rule, Mapping):
            plain[output] = _with_metric_named(rule, sources)
    return from_section(validation.validate_section(schema.Tolerances, plain, "tolerances")), sources


def _with_metric_named(rule: Mapping[str, Any], sources: dict[str, MetricSource]) -> dict[str, Any]:
    """Return the rule with a name in place of its metric, and add that name's source to `sources`."""
    metric = rule.get("metric")
    if isinstance(metric, str):
        # In full, since the matrix's own `checks.py` may lie in another folder.
        path = metric_file(metric, Path())
        name = f"{path}:{metric.rpartition(':')[2]}"
        sources[name] = path
    elif callable(metric):
        name = getattr(metric, "__name__", type(metric).__name__)
        if sources.get(name, metric) is not metric:  # every lambda has the same name
            name = f"{name} {len(sources) + 1}"
        sources[name] = metric
    else:
        return dict(rule)
    return {**rule, "metric": name}
