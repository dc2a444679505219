import numpy as np
import onnx

from onnx_matrix import arrays
from onnx_matrix.cases import Case, CaseSource, DataSet, Generation, Model, Port, Rollout, loader
from onnx_matrix.cases.rollouts import feeds, wholes
from onnx_matrix.cases.rollouts.steps import unroll
from support import stateful

CACHE = ("batch", 2, "past", 4)
MERGED = [
    Port("input_ids", dtype="int64", shape=("batch", "tokens")),
    Port("attention_mask", dtype="int64", shape=("batch", "total")),
    Port("position_ids", dtype="int64", shape=("batch", "tokens")),
    Port("past_key_values.0.decoder.key", dtype="float32", shape=CACHE),
    Port("past_key_values.0.encoder.key", dtype="float32", shape=CACHE),
    Port("use_cache_branch", dtype="bool", shape=(1,)),
]
STREAM = [Port("x", dtype="float32", shape=(1, 1)), Port("state", dtype="float32", shape=(2, None))]


def steps_of(ports, outputs, samples, count, blobs):
    model = Model("", "", 0, tuple(ports), tuple(Port(name, dtype="float32") for name in outputs))
    data_sets = []
    for sample in samples:
        data_sets.append(DataSet("s", {name: arrays.store(array, blobs) for name, array in sample.items()}))
    case = Case("m", model, tuple(data_sets), rollout=feeds.resolve(Rollout(count), model, "m"))
    return [each.inputs for each in unroll(case, Generation(), blobs).data_sets]


def column(steps, name, blobs):
    return [wholes.load_whole(steps, step, name, blobs).tolist() for step in range(len(steps))]


def test_a_merged_decoder_advances_as_in_generation(blobs):
    outputs = ["logits", "present.0.decoder.key", "present.0.encoder.key"]
    prompt = {"input_ids": np.int64([[0, 7]]), "attention_mask": np.int64([[0, 1]])}
    steps = steps_of(MERGED, outputs, [prompt], 3, blobs)
    assert column(steps, "attention_mask", blobs) == [[[0, 1]], [[0, 1, 1]], [[0, 1, 1, 1]]]
    assert column(steps, "position_ids", blobs) == [[[0, 1]], [[2]], [[3]]]
    assert column(steps, "use_cache_branch", blobs) == [[False], [True], [True]]
    assert steps[0]["past_key_values.0.decoder.key"].shape == (1, 2, 0, 4)
    assert [step["input_ids"].kind for step in steps] == ["tensor", "chosen", "chosen"]
    assert [step["past_key_values.0.decoder.key"].kind for step in steps] == ["tensor", "carried", "carried"]
    assert [step["past_key_values.0.encoder.key"].kind for step in steps] == ["tensor", "carried", "kept"]


def test_every_chunk_is_run_and_too_few_are_repeated(blobs):
    chunks = [{"x": np.float32([[number]])} for number in range(3)]
    repeated = steps_of(STREAM, ["stateN"], chunks, 4, blobs)
    assert np.ravel(column(repeated, "x", blobs)).tolist() == [0, 1, 2, 0]
    assert repeated[0]["state"].shape == (2, 1)
    divided = steps_of(STREAM, ["stateN"], chunks, 2, blobs)
    assert [step["state"].kind for step in divided] == ["tensor", "carried", "tensor"]


def test_files_of_chunks_are_read_in_the_order_of_their_numbers(tmp_path, blobs):
    onnx.save(stateful.accumulator(), tmp_path / "stream.onnx")
    for number in (1, 2, 10):
        np.save(tmp_path / f"chunk{number}.npy", np.zeros((1, 4), np.float32))
    source = CaseSource("m", str(tmp_path / "stream.onnx"), (f"{tmp_path}/chunk*.npy",), rollout=Rollout(3))
    names = [data_set.name for data_set in loader.load(source, blobs).data_sets]
    assert names == ["chunk1.npy", "chunk2.npy", "chunk10.npy"]
