import os
import subprocess
import sys
import time

import pytest

from onnx_matrix import storage
from onnx_matrix.errors import UsageError
from onnx_matrix.execution import Outcome
from onnx_matrix.packages.pypi import wheels
from onnx_matrix.upkeep import cache
from onnx_matrix.values import Value


def write(path, size=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"x" * size)
    return path


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


def environment(root, version, days):
    folder = root / "environments" / f"onnxruntime-{version}-x86_64-0123456789"
    write(folder / "site" / "library.so", 100_000)
    storage.save(folder / wheels.RECORD, wheels.Site(f"onnxruntime {version}", "x86_64", "3.11", ()))
    age(folder / wheels.RECORD, days)
    return folder


def outcome(root, data, days):
    blob = storage.cached_blobs().put(data)
    key = storage.digest(blob, days)
    path = root / "outcomes" / key[:2] / f"{key[2:]}.json"
    storage.save(path, Outcome("ok", ({"y": Value("sequence", items=(Value(blob=blob),))},)))
    age(path, days)
    return path, storage.cached_blobs().path(blob)


@pytest.fixture
def other_process():
    process = subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE)
    yield process
    process.kill()
    process.communicate()


def test_hard_links_count_once_and_the_newest_environment_is_first(empty_cache):
    old, new = environment(empty_cache, "1.14.1", 40), environment(empty_cache, "1.20.1", 1)
    os.link(old / "site/library.so", new / "site/shared.so")
    os.link(old / "site/library.so", write(empty_cache / "downloads/uv/index", 5).with_name("library.so"))
    usage = cache.usage()
    assert (usage.sizes["environments"] // 1000, usage.sizes["downloads"]) == (200, 5)
    assert [(one.name, one.size // 1000) for one in usage.environments] == [
        ("onnxruntime 1.20.1, x86_64, Python 3.11", 200),
        ("onnxruntime 1.14.1, x86_64, Python 3.11", 100),
    ]
    assert max(map(len, cache.render(usage).splitlines()[1:])) <= 80


def test_what_is_old_goes_with_what_only_it_needed(empty_cache):
    old, new = environment(empty_cache, "1.14.1", 40), environment(empty_cache, "1.20.1", 1)
    stale, stale_blob = outcome(empty_cache, b"only old", 40)
    stale_too, shared_blob = outcome(empty_cache, b"shared", 40)
    recent, _ = outcome(empty_cache, b"shared", 1)
    varies = write(stale.with_suffix(".varies"))
    age(varies, 40)
    pruned = cache.prune(30, False)
    assert not any(path.exists() for path in (old, stale, stale_too, stale_blob))
    assert all(path.exists() for path in (new, recent, shared_blob, varies))
    assert cache.render(pruned).startswith("Removed 1 environment and 2 outcomes: 99 KiB freed")


def test_everything_means_only_what_we_made(empty_cache, tmp_path):
    ours = environment(empty_cache, "1.20.1", 0)
    outcome(empty_cache, b"data", 0)
    write(empty_cache / "tools/qemu-linux-64-0123abcd/bin/qemu").parent.chmod(0o555)
    folders = (
        "",
        "tools",
        "runs/2024-01",
        "downloads",
        "environments/prod-0123456789",
        "blobs",
        "outcomes/ab",
    )
    theirs = [write(empty_cache / folder / "mine.json") for folder in folders]
    theirs.append(write(tmp_path / "elsewhere/mine.json"))
    (ours / "site/link").symlink_to(tmp_path / "elsewhere")
    (empty_cache / "downloads/uv").symlink_to(tmp_path / "elsewhere")
    assert cache.prune(30, True).left == 0
    assert all(path.exists() for path in theirs)
    assert not ours.exists()
    assert [path.name for path in (empty_cache / "tools").iterdir()] == ["mine.json"]


def test_a_live_run_stops_pruning_and_a_dead_one_is_cleared_away(empty_cache, other_process):
    old = environment(empty_cache, "1.14.1", 40)
    run = write(empty_cache / f"runs/{other_process.pid}-0123abcd/draft").parent
    with pytest.raises(UsageError, match=f"process {other_process.pid}"):
        cache.prune(30, False)
    assert old.exists()
    other_process.kill()
    other_process.wait()
    own = storage.scratch()
    cache.prune(30, False)
    assert (run.exists(), old.exists(), own.exists()) == (False, False, True)


def test_a_later_process_with_a_dead_runs_id_does_not_stop_pruning(empty_cache, other_process):
    run = write(empty_cache / f"runs/{other_process.pid}-0123abcd/draft").parent
    age(run, 2)
    cache.prune(30, False)
    assert not run.exists()


@pytest.mark.parametrize("days", [-1, float("nan")])
def test_an_impossible_age_is_refused(empty_cache, days):
    with pytest.raises(UsageError, match="0 or more"):
        cache.prune(days, False)


def test_an_absent_cache_is_empty_and_stays_absent(empty_cache):
    assert cache.usage().total == cache.prune(0, True).freed == 0
    assert not empty_cache.exists()
