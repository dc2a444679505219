"""`qualify` on real releases of ONNX Runtime."""

import shutil
from pathlib import Path

import onnx

from onnx_matrix import Options, qualify, storage
from onnx_matrix.qualification import FILE, Qualification
from support import CASES, ask, command, statuses

PAD = CASES / "pad-avgpool"


def changes(candidate):
    return {change["case"]: change["change"] for change in candidate["changes"]}


def test_only_what_got_worse_blocks(tmp_path):
    names = ("pad-avgpool", "buried-pad-avgpool", "relu-clip-double", "reshape-allowzero")
    cases = [CASES / name for name in names]
    code, answer = ask("qualify", *cases, "--from", "ort@1.18.1", "--to", "ort@1.19.2", cwd=tmp_path)
    (candidate,) = answer["candidates"]
    assert (code, candidate["cell"], candidate["decision"]) == (1, "ort@1.19.2", "no-go")
    assert changes(candidate) == {
        "pad-avgpool": "regressed",
        "buried-pad-avgpool": "regressed",
        "relu-clip-double": "still-failing",
    }
    stored = storage.load(tmp_path / answer["folder"] / FILE, Qualification)
    assert (
        stored.candidates[0].counts
        == candidate["counts"]
        == {"regressed": 2, "still-failing": 1, "identical": 1}
    )
    assert statuses(ask("collect", cwd=tmp_path)[1])["pad-avgpool", "ort@1.19.2"] == "mismatch"


def test_a_pasted_waiver_accepts_a_regression_and_strict_still_blocks_on_what_did_not_run(tmp_path):
    shutil.copytree(PAD, tmp_path / "pad, #1: 'é'")
    shutil.copytree(CASES / "relu-clip-double", tmp_path / "clip")
    matrix = tmp_path / "matrix.yaml"
    matrix.write_text("cases: [pad*, clip]\nqualify:\n  strict: true\n")
    move = ("qualify", "--from", "ort@1.18.1", "--to", "ort@1.19.2")
    printed = command(*move, cwd=tmp_path).stdout.partition("reason:\n")[2].partition("\n\n")[0]
    matrix.write_text(matrix.read_text() + printed, encoding="utf-8")
    assert ask(*move, cwd=tmp_path)[0] == 3
    code, answer = ask(*move, "--no-strict", cwd=tmp_path)
    assert (code, [each["outputs"] for each in answer["candidates"][0]["waived"]]) == (0, [["y"]])
    command("collect", "--html", "again.html", cwd=tmp_path)
    assert "your reason" in (tmp_path / "again.html").read_text("utf-8")
    waive = [{"case": "clip", "why": "not shipped"}]
    found = qualify(matrix, "ort@1.18.1", "ort@1.19.2", Options(results=tmp_path / "api"), waive=waive)
    assert (found.exit_code, found.strict, len(found.candidates[0].waived)) == (0, True, 2)


def test_a_checked_golden_tells_a_bare_models_fix_from_its_regression(tmp_path):
    shutil.copy(PAD / "model.onnx", tmp_path / "pool.onnx")
    for old, new, kind, exit_code in (("1.19.2", "1.21.0", "fixed", 0), ("1.21.0", "1.19.2", "regressed", 1)):
        code, answer = ask("qualify", "pool.onnx", "--from", f"ort@{old}", "--to", f"ort@{new}", cwd=tmp_path)
        assert (code, changes(answer["candidates"][0])) == (exit_code, {"pool": kind})


def test_a_limit_of_the_users_leaves_a_true_fix_a_fix(tmp_path):
    words = ("--from", "ort@1.19.2", "--to", "ort@1.21.0", "--atol", "1e-3")
    code, answer = ask("qualify", PAD / "model.onnx", *words, cwd=tmp_path)
    assert (code, answer["candidates"][0]["counts"]) == (0, {"fixed": 1})


def test_one_quantisation_step_towards_the_golden_is_no_fix(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        quantised (float[1,4,256,256] x) => (float[1,2,256,256] y)
        <uint8[2,4,1,1] w = {130, 125, 129, 131, 127, 126, 131, 125}, float[2] bias = {0.11, -0.37},
         float fine = {0.0625}, float half = {0.5}, float step = {0.125}, uint8 zero = {128}> {
            small = QuantizeLinear(x, fine, zero)
            data = DequantizeLinear(small, fine, zero)
            weights = DequantizeLinear(w, half, zero)
            sums = Conv(data, weights, bias)
            steps = QuantizeLinear(sums, step, zero)
            y = DequantizeLinear(steps, step, zero)
        }""")
    onnx.save(model, tmp_path / "quantised.onnx")
    (baseline,) = ask("run", "quantised.onnx", "--on", "ort@1.21.0", cwd=tmp_path)[1]["results"]
    # The release rounds the bias. That shows in its region, which a stated limit never consults.
    assert baseline["detail"].startswith("Wrong in 1 of 3 regions.")
    words = ("--from", "ort@1.21.0", "--to", "ort@1.21.0/opt=disable", "--atol", "1e-3")
    code, answer = ask("qualify", "quantised.onnx", *words, cwd=tmp_path)
    assert (code, changes(answer["candidates"][0])) == (3, {"quantised": "unsettled"})
    assert "beyond your limit" in answer["candidates"][0]["changes"][0]["detail"]


def test_a_model_that_finds_nothing_in_generated_inputs_never_exits_0(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        nothing (float[4] x) => (int64[1,n] y) { never = Less(x, x)  y = NonZero(never) }""")
    onnx.save(model, tmp_path / "nothing.onnx")
    for name, *words in (
        ("run", "--on", "ort@1.21.0"),
        ("bisect", "--on", "ort@1.20.1..1.21.0"),
        ("qualify", PAD, "--from", "ort@1.20.1", "--to", "ort@1.21.0"),
    ):
        done = command(name, "nothing.onnx", *words, cwd=tmp_path)
        assert done.returncode == 3
        assert "y (empty on generated inputs)" in " ".join(done.stdout.split())


def test_a_required_gpu_that_is_absent_allows_no_go(tmp_path):
    shutil.copytree(PAD, tmp_path / "pad")
    for optional, code, ending in (
        ("false", 3, "No candidate could be qualified."),
        ("true", 0, "The newest that qualifies is ort@1.21.0."),
    ):
        (tmp_path / "matrix.yaml").write_text(
            f"cases: [pad]\nruntimes: [{{name: ort}}, {{name: ort, platforms: [cuda], optional: {optional}}}]"
        )
        hidden = {"CUDA_VISIBLE_DEVICES": ""}
        done = command("qualify", "--from", "ort@1.19.2", "--to", "ort@1.21.0", cwd=tmp_path, env=hidden)
        assert done.returncode == code
        assert done.stdout.splitlines()[-1] == f"{ending} Not covered: ort@1.21.0/cuda (no-gpu)."


def test_a_suite_is_counted_by_operator(tmp_path):
    words = ("qualify", "--suite", "onnx", "--op", "Abs,Neg", "--from", "ort@1.21.0", "--to", "ort@1.32.0")
    code, answer = ask(*words, cwd=tmp_path)
    assert (code, answer["candidates"][0]["operators"]) == (
        0,
        {"Abs": {"identical": 1}, "Neg": {"identical": 2}},
    )
    rows = [line.split() for line in command(*words, cwd=tmp_path).stdout.splitlines()]
    assert ["Neg", "2"] in rows


def test_the_generated_suite_shows_what_a_release_broke_in_a_fusion(tmp_path):
    cases = ("--suite", "generated", "--case", "pattern-pad_average_pool-*", "--case", "op-Neg-0")
    code, answer = ask("qualify", *cases, "--from", "ort@1.18.1", "--to", "ort@1.20.1", cwd=tmp_path)
    (candidate,) = answer["candidates"]
    assert (code, candidate["decision"]) == (1, "no-go")
    assert candidate["operators"]["pad_average_pool"]["regressed"] >= 1
    assert "regressed" not in candidate["operators"]["Neg"]


def test_one_fault_in_two_candidates_is_explained_once(tmp_path):
    upgrades = ("--from", "ort@1.18.1", "--to", "ort@1.19.2", "--to", "ort@1.20.1")
    code, answer = ask("qualify", PAD, *upgrades, "--explain", cwd=tmp_path)
    (explanation,) = answer["explanations"]
    assert (code, explanation["optimizers"]) == (1, ["Pad_Fusion"])
    assert Path(explanation["bundle"]).is_relative_to(Path(answer["folder"]) / "explanations")
    assert (tmp_path / explanation["bundle"] / "repro.py").is_file()
