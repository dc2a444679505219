"""The goldens and the noise that one command has gathered, keyed by what they depend on."""

from onnx_matrix import storage
from onnx_matrix.collector.plan import CaseSpec
from onnx_matrix.evidence.goldens import NOT_MADE
from onnx_matrix.judging import Evidence, Golden
from onnx_matrix.judging.verdict import Noise


class EvidenceTable:
    """Two cases share an entry only if their content is the same, whatever they are called."""

    def __init__(self) -> None:
        self._goldens: dict[str, Golden] = {}
        # None is a measurement that gave nothing, and is not tried again.
        self._noise: dict[str, Noise | None] = {}

    def get(self, spec: CaseSpec) -> Evidence:
        golden = self._goldens.get(_golden_key(spec), NOT_MADE)
        noise = self._noise.get(_noise_key(spec)) if self._noise else None
        return Evidence(golden, noise)

    def has_golden(self, spec: CaseSpec) -> bool:
        return _golden_key(spec) in self._goldens

    def set_golden(self, spec: CaseSpec, golden: Golden) -> None:
        self._goldens[_golden_key(spec)] = golden

    def has_noise(self, spec: CaseSpec) -> bool:
        return _noise_key(spec) in self._noise

    def set_noise(self, spec: CaseSpec, noise: Noise | None) -> None:
        self._noise[_noise_key(spec)] = noise


def _golden_key(spec: CaseSpec) -> str:
    case = spec.case
    # A folder of recorded goldens is the one source that is looked up by the case's name.
    name = case.name if spec.golden.kind == "recorded" else ""
    content = (case.model.digest, case.data_sets, case.libraries, case.tolerance, case.generator)
    return storage.digest(*content, case.generated, spec.golden, name)


def _noise_key(spec: CaseSpec) -> str:
    case = spec.case
    masks = [spec.tolerance.rule(port.name).mask for port in case.model.outputs]
    return storage.digest(case.model.digest, case.all_inputs, case.libraries, masks)
