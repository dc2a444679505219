import hashlib
import os
import shutil
import sys

import pytest

from onnx_matrix import storage
from onnx_matrix.packages import seals

BYTECODE = "runtime/__pycache__/code.cpython-311.pyc"


@pytest.fixture
def folder(tmp_path, empty_cache):
    site = tmp_path / "site"
    (site / "runtime/__pycache__").mkdir(parents=True)
    (site / "runtime/code.py").write_text("x = 1")
    (site / "runtime/kernels.so").write_text("right")
    (site / "runtime/kernels.so").chmod(0o755)
    seals.store(seals.take(site))
    return site


def alter_unseen(path):
    """Other bytes of the same size, with the modification time set back."""
    before = storage.stamp(path)
    path.write_text("wrong")
    while storage.stamp(path).changed_ns == before.changed_ns:  # the system's clock moves in steps
        os.utime(path)
    os.utime(path, ns=(before.modified_ns, before.modified_ns))


DAMAGES = {
    "deleted": lambda path: path.unlink(),
    "cut short": lambda path: path.write_text(""),
    "altered": alter_unseen,
    "no longer a program": lambda path: path.chmod(0o644),
    "folder deleted": lambda path: shutil.rmtree(path.parent),
    "shadowed": lambda path: path.with_name("kernels.py").touch(),
    "seal deleted": lambda path: (path.parents[1] / seals.NAME).unlink(),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_is_seen(folder, damage):
    if damage == "no longer a program" and sys.platform == "win32":
        pytest.skip("Windows knows a program by its name")
    assert seals.is_whole(folder)
    DAMAGES[damage](folder / "runtime/kernels.so")
    assert not seals.is_whole(folder)


def test_a_new_link_a_touch_and_litter_are_no_damage_and_are_read_once(folder, tmp_path, monkeypatch):
    os.link(folder / "runtime/kernels.so", tmp_path / "another environment's")
    os.utime(folder / "runtime/code.py", (0, 0))
    (folder / ".DS_Store").touch()
    assert seals.is_whole(folder)
    monkeypatch.setattr(seals, "_seals", {})  # as in the next run
    monkeypatch.setattr(seals, "_content", None)
    assert seals.is_whole(folder)


def test_bytecode_may_come_and_go_and_is_removed_once_altered(folder):
    seal = seals.load(folder)
    (folder / BYTECODE).write_text("compiled")
    assert seal.holds() and (folder / BYTECODE).exists()
    (folder / BYTECODE).write_text("cut")
    assert seal.holds() and not (folder / BYTECODE).exists() and seal.bytecode_removed == 1


def test_a_recent_check_does_not_vouch_for_a_library(folder):
    seal = seals.load(folder)
    assert seal.holds()
    alter_unseen(folder / "runtime/kernels.so")
    assert not seal.holds(within=3600)


def test_only_a_thorough_check_sees_what_the_times_hide(folder, monkeypatch):
    stamps = seals._stamps(folder)
    monkeypatch.setattr(seals, "_stamps", lambda folder: dict(stamps))
    (folder / "runtime/code.py").write_text("\0" * 5)
    assert seals.load(folder).holds()
    assert not seals.load(folder).holds(thorough=True)


def test_a_repair_by_another_run_does_not_vouch_for_what_ran_before_it(folder):
    before = seals.load(folder)
    shutil.copytree(folder, folder.with_name("new"))
    shutil.rmtree(folder)
    folder.with_name("new").rename(folder)
    seals.store(seals.take(folder))
    assert not before.holds() and seals.is_whole(folder)


def test_files_are_held_to_what_their_packages_claim(folder):
    right = {hashlib.sha256(b"right").hexdigest()}
    claims = {"runtime/kernels.so": right, "runtime/code.py": right, "gone.py": set(), BYTECODE: right}
    assert seals.mismatched_files(seals.load(folder), claims) == ["runtime/code.py", "gone.py"]
