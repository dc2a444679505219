import pytest

from onnx_matrix.cases import Model, Port, Rollout
from onnx_matrix.cases.rollouts import feeds
from onnx_matrix.errors import InputError


def model(inputs, outputs):
    def ports(names):
        return tuple(Port(name, dtype="float32") if isinstance(name, str) else name for name in names)

    return Model("", "", 0, ports(inputs), ports(outputs))


@pytest.mark.parametrize(
    "pairs",
    [
        {
            f"present.{n}.{kind}": f"past_key_values.{n}.{kind}"
            for n in (0, 1, 10)
            for kind in ("key", "value")
        },
        {f"present.0.{side}.key": f"past_key_values.0.{side}.key" for side in ("decoder", "encoder")},
        {"present_0": "past_0", "present_1": "past_1"},
        {"stateN": "state"},
        {"hn": "h", "cn": "c"},
        {"h_n": "h_0", "c_n": "c_0"},
        {"h1": "h0", "c1": "c0"},
        {"Y_h": "initial_h"},
        {"out_cache0": "in_cache0", "out_cache1": "in_cache1"},
        {"new_processed_lens": "processed_lens"},
    ],
)
def test_the_usual_names_are_paired(pairs):
    found = model(["input", "audio_in", *pairs.values()], ["output", "audio_out", *pairs])
    assert feeds.resolve(Rollout(2), found, "m").feed == pairs


def test_a_name_wins_over_a_pattern():
    asked = Rollout(2, {"o.*": "i.*", "o.b": "other"})
    found = feeds.resolve(asked, model(["i.a", "other"], ["o.a", "o.b"]), "m")
    assert found.feed == {"o.a": "i.a", "o.b": "other"}


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (Rollout(2), "no state to roll out"),
        (Rollout(0, {"y": "x"}), "no `rollout`"),
        (Rollout(1, {"y": "x"}), "cannot have 1 steps"),
        (Rollout(2, {"x": "y"}), "no output 'x'"),
        (Rollout(2, {"y": "w"}), "no input 'w'"),
        (Rollout(2, {"*": "x"}), r"more \* on one side"),
        (Rollout(2, {"y": "x", "z": "x"}), "both 'y' and 'z'"),
        (Rollout(2, {"whole": "x"}), "int64.* cannot be fed"),
        (Rollout(2, {"long": "x"}), r"float32\[3\] and cannot be fed"),
    ],
)
def test_a_feed_that_cannot_work_is_refused(asked, message):
    outputs = ["y", "z", Port("whole", dtype="int64"), Port("long", dtype="float32", shape=(3,))]
    with pytest.raises(InputError, match=message):
        feeds.resolve(asked, model([Port("x", dtype="float32", shape=(2,))], outputs), "m")
