"""Properties of the generator's models, over a seeded sample that starts with every operator and pattern."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

from onnx_matrix.generator import Support, generate, single_nodes
from onnx_matrix.generator.growth import sample_of_operator, sample_of_pattern
from onnx_matrix.generator.operators import OPERATORS
from onnx_matrix.generator.patterns import PATTERNS
from onnx_matrix.generator.sample import NEWEST_OPSET
from onnx_matrix.worker.adapters import reference

EVERYTHING = Support(NEWEST_OPSET)
NESTING = {"Loop", "Scan", "Layer", "SequenceAt", "SplitToSequence"}
DIGESTS = """
import hashlib, sys
from onnx import numpy_helper
from onnx_matrix.generator import Support, generate

numbers = range(200)
for number in reversed(numbers) if sys.argv[1] == "backwards" else numbers:
    sample = generate(7, number, Support(24))
    arrays = [*sample.inputs.values(), *sample.expected.values()]
    messages = [sample.model, *map(numpy_helper.from_array, arrays)]
    print(number, hashlib.sha256(b"".join(each.SerializeToString() for each in messages)).hexdigest())
"""


@pytest.fixture(scope="module")
def samples():
    made = [generate(1, number, EVERYTHING) for number in range(700)]
    for turn in range(3):
        made += [sample_of_operator(name, name, EVERYTHING, turn) for name in OPERATORS]
        made += [sample_of_pattern(name, name, EVERYTHING, turn) for name in PATTERNS]
    return [sample for sample in made if sample]


def test_every_entry_of_both_tables_gives_models(samples):
    assert set(OPERATORS) - {operator for sample in samples for operator in sample.operators} == set()
    assert set(PATTERNS) - {sample.pattern for sample in samples} == set()


def test_every_model_passes_the_full_checker(samples):
    for sample in samples:
        onnx.checker.check_model(sample.model, full_check=True)
        assert [port.name for port in sample.model.graph.input] == list(sample.inputs)
        assert [port.name for port in sample.model.graph.output] == list(sample.expected)


def test_a_seed_gives_the_same_bytes_in_any_process_and_order():
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", DIGESTS, order],
            env={**os.environ, "PYTHONHASHSEED": hash_seed},
            stdout=subprocess.PIPE,
            text=True,
        )
        for order, hash_seed in (("forwards", "1"), ("backwards", "2"))
    ]
    forwards, backwards = (process.communicate()[0].splitlines() for process in processes)
    assert forwards == backwards[::-1]
    assert len({line.split()[1] for line in forwards}) == 200


def test_another_seed_gives_other_models():
    first, second = ([generate(seed, number).model.graph.node for number in range(5)] for seed in (1, 2))
    assert first != second


def run_on_the_reference(model, inputs, folder):
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return reference.open_model({"model": str(folder / "model.onnx"), "options": {}}).run(inputs)


def test_nesting_a_node_changes_no_output(samples, tmp_path):
    compared = set()
    for sample in samples:
        if sample.flat:
            flat = run_on_the_reference(sample.flat, sample.inputs, tmp_path)
            np.testing.assert_equal(run_on_the_reference(sample.model, sample.inputs, tmp_path), flat)
            compared |= {node.op_type for node in sample.model.graph.node}
    assert compared >= NESTING


def test_single_nodes_give_the_values_of_the_whole(samples):
    compared = 0
    for sample in samples[:150]:
        nodes = {node.name: node for node in (sample.flat or sample.model).graph.node}
        for part in single_nodes(sample):
            whole = nodes[part.name.removeprefix(f"{sample.name}-")]
            (node,) = part.model.graph.node
            assert node.op_type == whole.op_type
            for name, array in zip(whole.output, part.expected.values(), strict=True):
                if name in sample.expected:
                    assert sample.accepts(name, array), part.name
                    compared += 1
    assert compared > 100
