"""`bisect` on real releases."""

import shlex
import subprocess

from support import CASES, COMMAND, ask, command

PAD = CASES / "pad-avgpool"
EDGES = ("last_good", "first_bad", "last_bad", "first_fixed")


def on(*versions):
    return [word for version in versions for word in ("--on", f"ort@{version}")]


RELEASES = on("1.14.1", "1.15.0", "1.18.1", "1.19.2", "1.20.1", "1.21.0", "1.32.0")


def edges(answer):
    rows = []
    for window in answer["windows"]:
        rows.append([window[edge] for edge in EDGES])
    return rows


def test_a_sweep_finds_a_window_between_two_good_ends(tmp_path):
    code, answer = ask("bisect", PAD, *RELEASES, cwd=tmp_path)
    assert (code, answer["probes"]) == (1, 7)
    assert edges(answer) == [["1.18.1", "1.19.2", "1.20.1", "1.21.0"]]
    assert answer["windows"][0]["broken_by"].endswith("/onnxruntime/compare/v1.18.1...v1.19.2")


def test_a_binary_search_finds_a_fix_and_says_what_it_inferred(tmp_path):
    code, answer = ask("bisect", PAD, *RELEASES, "--bad", "1.19.2", "--good", "1.32.0", cwd=tmp_path)
    assert (code, edges(answer)) == (1, [[None, "1.19.2", "1.20.1", "1.21.0"]])
    _, answer = ask("bisect", PAD, *RELEASES, "--good", "1.14.1", "--bad", "1.20.1", cwd=tmp_path)
    assert [(r["version"], r["answer"]) for r in answer["releases"] if not r["ran"]] == [("1.15.0", "good")]


def test_two_good_ends_are_reported_as_proving_nothing(tmp_path):
    done = command("bisect", PAD, *RELEASES, "--good", "1.18.1", "--bad", "1.21.0", cwd=tmp_path)
    assert done.returncode == 3
    assert "1.21.0 was given as bad, and its status is pass" in done.stdout
    assert "Nothing between the two was run" in done.stdout
    assert "inferred" not in done.stdout


def test_no_fault_is_exit_0(tmp_path):
    assert ask("bisect", PAD, *on("1.21.0", "1.32.0"), cwd=tmp_path)[0] == 0


def test_an_edge_behind_a_release_that_cannot_be_had_is_a_range(tmp_path):
    # 1.20.1 has no wheel for Python 3.9.
    cells = on("1.19.2/python=3.9", "1.20.1/python=3.9")
    code, answer = ask("bisect", PAD, *cells, cwd=tmp_path)
    assert (code, answer["windows"][0]["skipped"]) == (1, ["1.20.1"])
    assert (
        "1.19.2, or 1.20.1, which could not be judged" in command("bisect", PAD, *cells, cwd=tmp_path).stdout
    )


def test_two_platforms_are_refused(tmp_path):
    code, answer = ask("bisect", PAD, *on("1.21.0", "1.32.0/arm64"), cwd=tmp_path)
    assert code == 2
    assert "one platform" in answer["error"]["message"]


def test_under_a_real_git_bisect(tmp_path):
    def git(*words):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        return subprocess.run(
            ["git", *identity, *words], cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout

    git("init", "-q")
    commits = []
    # The third cannot run, and must be skipped, not blamed.
    for cell in ("1.14.1", "1.15.0", "1.20.1/python=3.9", "1.18.1", "1.19.2", "1.20.1"):
        (tmp_path / "cell").write_text(f"ort@{cell}")
        git("add", "cell")
        git("commit", "-qm", cell)
        commits.append(git("rev-parse", "HEAD").strip())
    git("bisect", "start", commits[-1], commits[0])
    script = f'{shlex.join([*COMMAND, "run", str(PAD), "--git-bisect"])} --on "$(cat cell)"'
    assert f"{commits[4]} is the first bad commit" in git("bisect", "run", "sh", "-c", script)
    assert f"skip {commits[2]}" in git("bisect", "log")


def test_a_mistake_aborts_git_bisect_rather_than_blaming_a_commit(tmp_path):
    assert command("run", "absent.onnx", "--on", "ort@1.20.1", "--git-bisect", cwd=tmp_path).returncode == 128
