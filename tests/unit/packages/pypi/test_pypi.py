import pytest

from onnx_matrix.errors import PackageIndexError
from onnx_matrix.packages import pypi
from support.package_index import served

pytestmark = pytest.mark.usefixtures("plain_home")


def publish(folder, *versions):
    folder.mkdir(exist_ok=True)
    for version in versions:
        (folder / f"demo-{version}-cp311-cp311-linux_x86_64.whl").touch()
    return folder


def versions():
    return [release.version for release in pypi.releases("demo")]


@pytest.mark.parametrize("as_json", [False, True])
def test_a_page_gives_releases_in_order_with_their_wheels_and_marks(tmp_path, as_json, monkeypatch):
    with served(
        publish(tmp_path / "wheels", "1.10", "1.9", "2.0rc1", "no.version"), as_json=as_json
    ) as server:
        server.yanked = {"demo-1.9-cp311-cp311-linux_x86_64.whl"}
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
        found = pypi.releases("demo")
    marks = [(release.version, release.yanked, release.prerelease) for release in found]
    assert marks == [("1.9", True, False), ("1.10", False, False), ("2.0rc1", False, True)]
    assert found[0].wheels == ("cp311-cp311-linux_x86_64",)


def test_a_list_is_kept_expires_and_serves_on_when_the_index_has_gone(tmp_path, monkeypatch):
    def pass_time():
        later = pypi.time.time() + pypi.FRESH_SECONDS + 1
        monkeypatch.setattr(pypi, "time", type("Clock", (), {"time": lambda: later}))

    with served(publish(tmp_path / "wheels", "1.0")) as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
        assert versions() == ["1.0"]
        publish(tmp_path / "wheels", "1.1")
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url.replace("//", "//me:new-token@"))
        assert versions() == ["1.0"] and len(server.asked) == 1
        pass_time()
        assert versions() == ["1.0", "1.1"]
    pass_time()
    assert versions() == ["1.0", "1.1"]


def test_extra_indexes_add_releases_and_a_missing_one_is_passed_over(tmp_path, monkeypatch):
    (tmp_path / "extra").mkdir()
    publish(tmp_path / "extra/demo", "2.0")
    with served(publish(tmp_path / "wheels", "1.0")) as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{tmp_path / 'absent'} {tmp_path / 'extra'}")
        assert versions() == ["1.0", "2.0"]


def test_a_refused_login_is_told_without_the_password(tmp_path, monkeypatch):
    with served(tmp_path, login="me:right") as server, pytest.raises(PackageIndexError) as caught:
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url.replace("right", "s3cret"))
        pypi.releases("demo")
    assert "401" in str(caught.value) and "netrc" in caught.value.remedy and "s3cret" not in str(caught.value)


def test_find_links_and_flat_indexes_add_releases(tmp_path, monkeypatch):
    for name, version in (("pip", "1.0"), ("uv", "2.0"), ("links", "3.0"), ("flat", "4.0")):
        publish(tmp_path / name, version)
    monkeypatch.setenv("PIP_FIND_LINKS", f"{tmp_path / 'pip'} {tmp_path / 'absent'}")
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path / "uv"))
    (tmp_path / "project/uv.toml").write_text("""
        find-links = ["../links"]
        index = [{url = "../flat", format = "flat", default = true}]
    """)
    assert versions() == ["1.0", "2.0", "3.0", "4.0"]
