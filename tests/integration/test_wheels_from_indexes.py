"""Real installs by uv, of wheels that hold one small file."""

import hashlib
import shutil
import ssl
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import trustme

from onnx_matrix import processes
from onnx_matrix.errors import Unavailable
from onnx_matrix.host import host_arch
from onnx_matrix.packages.pypi import wheels
from onnx_matrix.requirements import Requirements
from support.package_index import forget_settings, served, write_wheel

RELEASE = Requirements("ort", "demo", "1.0", python=f"3.{sys.version_info.minor}")
HERE = wheels.Machine(host_arch())


def publish(folder, text, version="1.0", **more):
    return write_wheel(folder, "demo", version, {"demo.py": text}, **more)


@pytest.fixture(autouse=True)
def public(tmp_path, monkeypatch, empty_cache):
    forget_settings(monkeypatch)
    publish(tmp_path / "public", "public")
    with served(tmp_path / "public", hashes=True) as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
        yield server


def install(requirements):
    return wheels.install(requirements, HERE, lambda line: None)


def installed(requirements):
    return Path(install(requirements).path, "demo.py").read_text()


def refusal(requirements):
    with pytest.raises(Unavailable) as caught:
        install(requirements)
    return caught.value


def build(place, version=None):
    return replace(RELEASE, version=version, index=place if isinstance(place, str) else place.as_uri())


@pytest.mark.parametrize("layout", ["own/demo", "own"])
def test_a_folder_with_no_page_gives_its_own_wheels_and_no_namesake(tmp_path, monkeypatch, layout):
    publish(tmp_path / "links", "linked", tag=f"cp3{sys.version_info.minor}-none-any")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "links"))
    wheel = publish(tmp_path / layout, "own", requires=["helper"])
    write_wheel(tmp_path / layout.replace("demo", "helper"), "helper", "1.0", {})
    assert installed(build(tmp_path / "own")) == "own"
    facts = {"wheel": hashlib.sha256(wheel.read_bytes()).hexdigest()}
    assert install(build(tmp_path / "own")).facts == facts


def test_a_build_that_its_index_lacks_is_not_taken_from_elsewhere(tmp_path):
    publish(tmp_path / "own/demo", "own", "2.0")
    publish(tmp_path / "foreign/demo", "own", tag="py3-none-solaris")
    for requirements in (
        build(tmp_path / "own", "1.0"),
        build(tmp_path / "absent"),
        build(tmp_path / "foreign"),
    ):
        assert refusal(requirements).reason == "no-wheel"


def test_a_wheel_that_only_depends_on_the_release_is_no_build(tmp_path):
    wheel = write_wheel(tmp_path / "own", "wrapper", "1.0", {}, requires=["demo"])
    assert "released demo" in refusal(replace(RELEASE, wheel=str(wheel))).detail


def test_a_runtimes_other_parts_come_from_the_builds_index_too(tmp_path):
    write_wheel(tmp_path / "public", "libs", "1.0", {"libs.py": "public"})
    publish(tmp_path / "own", "own")
    requirements = replace(build(tmp_path / "own"), also=("libs",), parts=("libs",))
    assert refusal(requirements).reason == "no-wheel"
    for text in ("own", "again"):
        write_wheel(tmp_path / "own", "libs", "1.0", {"libs.py": text})
        assert Path(install(requirements).path, "libs.py").read_text() == text


def test_an_override_of_the_users_cannot_put_the_release_in_a_builds_place(tmp_path, monkeypatch):
    publish(tmp_path / "own", "own")
    (tmp_path / "uv.toml").write_text('override-dependencies = ["demo==1.0"]')
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    assert "override" in refusal(build(tmp_path / "own")).detail


@pytest.mark.parametrize("kind", ["folder", "hashes", "no hashes"])
def test_a_build_follows_its_index_through_new_versions_and_new_bytes(tmp_path, kind):
    with served(tmp_path / "own", login="me:s3cret", hashes=kind == "hashes") as server:
        requirements = build(tmp_path / "own" if kind == "folder" else server.url)
        for text, version in (("first", "2.0.dev1"), ("second", "2.0.dev2"), ("third!", "2.0.dev2")):
            publish(tmp_path / "own", text, version)
            assert installed(requirements) == text


def test_the_latest_build_number_wins_and_a_yanked_version_runs_only_when_named(tmp_path):
    for number in (9, 10):
        wheel = publish(tmp_path / "own", f"build {number}")
        wheel.rename(wheel.with_name(f"demo-1.0-{number}-py3-none-any.whl"))
    with served(tmp_path / "own") as server:
        server.yanked = {publish(tmp_path / "own", "yanked", "2.0").name}
        assert [installed(build(server.url, version)) for version in (None, "2")] == ["build 10", "yanked"]


def test_a_wheel_that_is_not_the_one_listed_is_refused(tmp_path):
    wheel = publish(tmp_path / "own", "listed")
    with served(tmp_path / "own", hashes=True) as server:
        server.replies[f"/files/{wheel.name}"] = [(200, publish(tmp_path / "other", "sent").read_bytes())]
        assert "SHA-256" in refusal(build(server.url)).detail


def test_offline_a_named_version_serves_and_the_newest_is_not_guessed(tmp_path):
    publish(tmp_path / "own", "own")
    with served(tmp_path / "own") as server:
        assert installed(build(server.url)) == installed(build(server.url, "1.0")) == "own"
    assert installed(build(server.url, "1.0")) == "own"
    assert refusal(build(server.url)).reason == "no-index"


def test_another_index_with_other_files_under_the_version_gets_another_environment(tmp_path, monkeypatch):
    assert installed(RELEASE) == "public"
    publish(tmp_path / "house/demo", "in house")
    monkeypatch.setenv("UV_DEFAULT_INDEX", str(tmp_path / "house"))
    assert installed(RELEASE) == "in house"


@pytest.mark.parametrize("own", [False, True])
def test_a_file_altered_in_place_is_not_linked_again_from_the_installers_cache(tmp_path, own):
    requirements = replace(RELEASE, wheel=str(publish(tmp_path / "own", "public"))) if own else RELEASE
    Path(install(requirements).path, "demo.py").write_text("broken")
    assert installed(requirements) == "public"


def test_a_new_environment_does_not_inherit_anothers_damage():
    Path(install(RELEASE).path, "demo.py").write_text("broken")
    assert installed(replace(RELEASE, dated=False)) == "public"


@pytest.mark.parametrize("name", ["demo.py", "METADATA", "RECORD", "WHEEL"])
def test_a_cleaner_that_went_through_the_whole_cache_is_recovered_from(empty_cache, name):
    install(RELEASE)
    for path in empty_cache.rglob(name):
        path.unlink()
    assert installed(RELEASE) == "public"


def test_find_links_alone_can_serve_a_release(tmp_path, monkeypatch):
    shutil.copytree(tmp_path / "public", tmp_path / "a house, of wheels")
    monkeypatch.setenv("UV_DEFAULT_INDEX", str(tmp_path / "absent"))
    monkeypatch.setenv("PIP_FIND_LINKS", (tmp_path / "a house, of wheels").as_uri())
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert installed(RELEASE) == "public"


@pytest.mark.parametrize("name", ["REQUESTS_CA_BUNDLE", "PIP_TRUSTED_HOST"])
def test_the_installer_trusts_what_pip_would(tmp_path, monkeypatch, name):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv(name, "127.0.0.1" if name == "PIP_TRUSTED_HOST" else str(tmp_path / "ca.pem"))
    with served(tmp_path / "public", tls=tls) as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
        assert installed(RELEASE) == "public"


def test_an_installer_that_dies_silently_is_told_by_its_exit_code(monkeypatch):
    monkeypatch.setattr(processes, "call", lambda *what, **how: (-9, ""))
    assert "code -9" in refusal(RELEASE).detail
