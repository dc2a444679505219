"""What the user's metrics have given in one command, keyed by their arguments."""

import types
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from onnx_matrix import storage
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.collector.progress import Progress
from onnx_matrix.execution import Outcome
from onnx_matrix.judging import Golden, metrics, second_runs
from onnx_matrix.judging.verdict import Measurement
from onnx_matrix.storage import Blobs
from onnx_matrix.tolerance import MetricFunction, MetricSource
from onnx_matrix.values import Value, Values


class MetricTable:
    """Calls only the `sources` that the user's matrix or call named. A stored rule holds just their names."""

    def __init__(self, sources: Mapping[str, MetricSource], blobs: Blobs, progress: Progress) -> None:
        self._sources = sources
        self._blobs = blobs
        self._progress = progress
        self._modules: dict[Path, types.ModuleType] = {}
        self._measurements: dict[str, dict[str, Measurement]] = {}

    def get(self, spec: CaseSpec) -> dict[str, Measurement]:
        """Return the case's measurements, as `Evidence.measurements` holds them."""
        return dict(self._measurements.get(_case_key(spec), {})) if self._measurements else {}

    def load(self, specs: Sequence[CaseSpec]) -> None:
        """Load the cases' metrics, so that a mistake in one shows before anything is installed."""
        for spec in specs:
            for name in spec.tolerance.metric_names():
                self._function(name)

    def gather(self, spec: CaseSpec, golden: Golden, outcomes: Iterable[Outcome]) -> None:
        """Measure each outcome against each side of the golden. Equal outputs are measured once."""
        for outcome in outcomes:
            if outcome.further_run is not None:
                self.gather(spec, golden, second_runs.last_runs(outcome))
                continue
            for side in golden.sides:
                self._measure_runs(spec, outcome.outputs, side.outputs)
            if outcome.second_run is not None and second_runs.is_distinct(spec.case, outcome):
                for side in second_runs.golden_for(spec.case, golden).sides:
                    self._measure_runs(spec, [outcome.second_run], side.outputs)
                if outcome.second_run != outcome.outputs[0]:  # where regions decide, the first is its golden
                    self._measure_runs(spec, [outcome.second_run], outcome.outputs)

    def _measure_runs(self, spec: CaseSpec, got: Sequence[Values], want: Sequence[Values]) -> None:
        known = self._measurements.setdefault(_case_key(spec), {})
        # A run that failed has outputs for only the first data sets.
        for number in range(min(len(got), len(want))):
            self._measure(spec, got, want, number, known)

    def _measure(
        self,
        spec: CaseSpec,
        got: Sequence[Values],
        want: Sequence[Values],
        data_set: int,
        known: dict[str, Measurement],
    ) -> None:
        """Add the measurements of one data set to `known`."""
        from onnx_matrix.evidence import user_metrics  # it needs numpy

        inputs = spec.case.data_sets[data_set].inputs
        for output, value in got[data_set].items():
            rule = spec.tolerance.rule(output)
            if rule.metric is None or rule.ignore:
                continue
            golden = want[data_set].get(output)
            if golden is None or _shapes(value) != _shapes(golden):
                continue
            key = metrics.key(rule.metric, output, data_set, got, want, inputs)
            if key not in known:
                function = self._function(rule.metric)
                with self._progress.around_metric():
                    if spec.case.has_steps:
                        known[key] = user_metrics.measure_step(
                            function, spec.case, data_set, output, got, want, self._blobs
                        )
                    else:
                        known[key] = user_metrics.measure(function, value, golden, inputs, self._blobs)

    def _function(self, name: str) -> MetricFunction:
        from onnx_matrix.evidence import user_metrics

        source = self._sources[name]
        if not isinstance(source, Path):
            return source
        if source not in self._modules:
            with self._progress.around_metric():
                self._modules[source] = user_metrics.load_file(source)
        return user_metrics.function_in(self._modules[source], name.rpartition(":")[2])


def _shapes(value: Value) -> tuple[object, ...]:
    return value.kind, [tensor.whole_shape for tensor in value.tensors()]


def _case_key(spec: CaseSpec) -> str:
    return storage.digest(spec.case.all_inputs, spec.tolerance)
