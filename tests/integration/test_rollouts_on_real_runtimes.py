"""Rollouts through each command."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnx_matrix
from onnx_matrix import Options, storage
from onnx_matrix.api.golden import record_golden
from onnx_matrix.collector.folder import Header
from onnx_matrix.errors import InputError, StoredFileError
from onnx_matrix.evidence import recorded
from onnx_matrix.judging import Golden, Witness
from support import ask, stateful, text_model

CELL = "ort@1.21.0"
PROMPT = {"input_ids": np.int64([[3, 4, 5]])}


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for fault in (None, "truncates", "rewrites"):
        onnx.save(stateful.decoder(fault), f"{fault or 'sound'}.onnx")
    onnx.save(stateful.accumulator(), "stream.onnx")
    onnx.save(stateful.accumulator(0.99903), "leaky.onnx")
    np.savez("prompt.npz", **PROMPT)


def test_a_wrong_cache_fails_at_its_step_and_collect_agrees():
    options = Options(rollout=9, inputs=PROMPT, golden="sound.onnx")
    run = onnx_matrix.run(["sound.onnx", "truncates.onnx", "rewrites.onnx"], [CELL], options)
    by_case = {result.case: result for result in run.results}
    assert by_case["sound"].status == "pass"
    for name in ("truncates", "rewrites"):
        assert by_case[name].status == "mismatch"
        assert by_case[name].verdict.detail.startswith("In step 5: present_0_key")
    collected = onnx_matrix.collect([run.folder])
    assert {each.case: each.verdict for each in collected.results} == {
        name: result.verdict for name, result in by_case.items()
    }


def test_a_metric_sees_whole_arrays_and_the_likeliest_tokens():
    Path("checks.py").write_text(
        "def fits(got, golden, inputs):\n"
        "    lengths = {got.shape[2], golden.shape[2], inputs['attention_mask'].shape[1]}\n"
        "    return lengths == {inputs['past_key_values_0_key'].shape[2] + inputs['input_ids'].shape[1]}\n"
    )
    entry = "{model: sound.onnx, inputs: prompt.npz, rollout: 4, feed: {'present_*': 'past_key_values_*'}}"
    tolerance = "{'present*': {metric: 'checks.py:fits', min: 1}}"
    Path("matrix.yaml").write_text(f"cases: [{entry}]\nruntimes: [{CELL}]\ntolerance: {tolerance}")
    run = onnx_matrix.run("matrix.yaml")
    (result,) = run.results
    assert (result.status, len(result.verdict.metrics)) == ("pass", 4)
    token = run.plan.subjects[0].case.data_sets[1].inputs["input_ids"]
    assert np.fromfile(run.blobs.path(token.blob), np.int64) == result.outputs[0]["logits"][0, -1].argmax()
    assert result.outputs[-1]["present_0_key"].shape == (1, 1, 6, 8)


@pytest.mark.parametrize("inputs", [(), "prompt.npz"], ids=["generated", "own"])
def test_a_recorded_golden_serves_only_its_own_rollout(inputs):
    record_golden("sound.onnx", "goldens", Options(rollout=4, inputs=inputs))
    run = onnx_matrix.run("sound.onnx", [CELL], Options(rollout=4, inputs=inputs, golden="goldens"))
    assert [(result.status, len(result.outputs)) for result in run.results] == [("pass", 4)]
    with pytest.raises(StoredFileError, match="rollout of 4 steps"):
        onnx_matrix.run("sound.onnx", [CELL], Options(rollout=5, inputs=inputs, golden="goldens"))


def test_a_fault_of_one_step_is_reduced_to_that_step():
    options = Options(rollout=9, inputs="prompt.npz", golden="sound.onnx")
    explanation = onnx_matrix.explain("rewrites.onnx", CELL, options, steps=["reduce"])
    assert explanation.reproduces
    assert len(list(Path(explanation.bundle).glob("test_data_set_*"))) == 1


def test_a_fault_that_builds_up_is_reduced_to_a_rollout():
    options = Options(rollout=100, golden="stream.onnx")
    explanation = onnx_matrix.explain("leaky.onnx", CELL, options, steps=["reduce"])
    assert explanation.reproduces
    (replayed,) = onnx_matrix.run(explanation.bundle, [CELL]).results
    assert replayed.status == "mismatch"
    assert replayed.verdict.differences[0].data_set == len(replayed.outputs) - 1 > 1


def test_a_state_that_outgrows_its_input_is_an_error_of_the_feed():
    model = stateful.decoder()
    model.graph.input[3].type.tensor_type.shape.dim[2].dim_value = 2
    inputs = PROMPT | {"attention_mask": np.ones((1, 5), np.int64)}
    with pytest.raises(InputError, match="after step 1 and cannot be fed"):
        onnx_matrix.run(model, [CELL], Options(rollout=3, inputs=inputs))


def test_rounding_that_adds_up_passes_and_a_fault_under_it_does_not():
    other_form = "square = Mul(state, state) curve = Sub(state, square)"
    onnx.save(stateful.chaotic(), "map.onnx")
    onnx.save(stateful.chaotic(other_form), "rounded.onnx")
    onnx.save(stateful.chaotic(other_form, late_error=0.01), "wrong.onnx")
    inputs = {"state": np.linspace(0.1, 0.8, 64, dtype=np.float32)}
    run = onnx_matrix.run(
        ["rounded.onnx", "wrong.onnx"], [CELL], Options(rollout=55, inputs=inputs, golden="map.onnx")
    )
    assert [result.status for result in run.results] == ["pass", "inconclusive"]
    assert "step by step" in run.results[0].verdict.detail
    assert [result.status for result in onnx_matrix.collect([run.folder]).results] == ["pass", "inconclusive"]


def test_an_ignored_state_does_not_clear_the_outputs_that_it_moves():
    for name, late_error in (("map", 0), ("wrong", 0.01)):
        model = stateful.chaotic(late_error=late_error)
        model.graph.node.append(onnx.helper.make_node("Neg", ["state"], ["y"]))
        model.graph.output.append(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [64]))
        onnx.save(model, f"{name}.onnx")
    inputs = {"state": np.linspace(0.1, 0.8, 64, dtype=np.float32)}
    options = Options(rollout=55, inputs=inputs, golden="map.onnx", tolerances={"stateN": {"ignore": True}})
    (result,) = onnx_matrix.run("wrong.onnx", [CELL], options).results
    assert result.verdict.reason == "within-noise"


def test_a_recorded_cell_that_has_a_fault_here_does_not_clear_itself():
    onnx.save(stateful.chaotic(), "map.onnx")
    onnx.save(stateful.chaotic(late_error=0.01), "wrong.onnx")
    options = Options(rollout=55, inputs={"state": np.linspace(0.1, 0.8, 64, dtype=np.float32)})
    run = onnx_matrix.run(["map.onnx", "wrong.onnx"], [CELL], options)
    # As if the cell had computed the right values on the machine that made the record.
    elsewhere = Witness(CELL, run.results[0].outcome.outputs, run.results[0].cell)
    recorded.write(Path("goldens"), run.subject("wrong").case, Golden("cell", "", elsewhere))
    (result,) = onnx_matrix.run("wrong.onnx", [CELL], replace(options, golden="goldens")).results
    assert result.verdict.reason == "within-noise"


def test_shards_merge_only_if_they_chose_the_same_tokens(tmp_path):
    words = ("sound.onnx", "--rollout", "4", "--on", CELL, "--on", "ort@1.20.1")
    for shard in ("1/2", "2/2"):
        ask("run", *words, "--shard", shard, cwd=tmp_path)
    assert [result.status for result in onnx_matrix.collect(["results"]).results] == ["pass", "pass"]

    file = max(Path("results").glob("*/run.json"))
    header = storage.load(file, Header)
    step = header.plan.subjects[0].case.data_sets[2]
    step.inputs["input_ids"] = replace(step.inputs["input_ids"], blob="0" * 64)
    storage.save(file, replace(header, fingerprint="other"))
    with pytest.raises(StoredFileError, match="another token for step 3"):
        onnx_matrix.collect([each.parent for each in Path("results").glob("*/run.json")])


def test_drift_between_two_runtimes_is_reduced_to_the_nodes_behind_it():
    text = """g (float[64] state) => (float[64] stateN, float[64] other) <float gain = {9}> {
        wide = Mul(state, gain)
        bent = Tanh(wide)
        turned = Add(wide, bent)
        stateN = Sin(turned)
        other = Neg(state)
    }"""
    onnx.save(text_model(text), "drift.onnx")
    options = Options(rollout=12, atol=0.01, inputs={"state": np.linspace(-1, 1, 64, dtype=np.float32)})
    explanation = onnx_matrix.explain("drift.onnx", CELL, options, good="reference", steps=["reduce"])
    assert explanation.reproduces
    assert [node.op for node in explanation.reduction.nodes] == ["Mul", "Tanh", "Add", "Sin"]
