import pytest

from onnx_matrix import scope
from onnx_matrix.errors import PackageIndexError
from onnx_matrix.packages import pypi
from onnx_matrix.packages.pypi import indexes

pytestmark = pytest.mark.usefixtures("plain_home")


def test_variables_come_before_uvs_files_and_those_before_pips(tmp_path, monkeypatch):
    def main():
        scope.forget()
        return pypi.settings().main

    assert main() == indexes.PYPI
    (tmp_path / "pip.ini").write_text("[global]\r\nindex_url = https://pip.test/a%20b/\r\n", "utf-8-sig")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.ini"))
    assert main() == "https://pip.test/a%20b"
    (tmp_path / "project/pyproject.toml").write_text('[[tool.uv.index]]\nurl = "wheels"\ndefault = true')
    assert main() == (tmp_path / "project/wheels").as_uri()
    monkeypatch.setenv("PIP_INDEX_URL", "https://variable.test/simple")
    assert main() == "https://variable.test/simple"


def test_a_named_index_gets_its_login_and_an_explicit_one_is_left_out(tmp_path, monkeypatch):
    (tmp_path / "project/uv.toml").write_text("""index = [
        {name = "our-own", url = "https://own.test/simple"},
        {name = "torch", url = "https://torch.test/simple", explicit = true},
    ]""")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_PASSWORD", "p@ss")
    assert pypi.settings().places == (indexes.PYPI, "https://me:p%40ss@own.test/simple")


@pytest.mark.parametrize("text", ["index = [", "index = 3", "[[index]]\nname = 'x'"])
def test_broken_settings_name_their_file(tmp_path, text):
    (tmp_path / "project/uv.toml").write_text(text)
    with pytest.raises(PackageIndexError, match=r"uv\.toml"):
        pypi.settings()


def test_pips_no_index_leaves_only_the_links(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert pypi.settings().places == (tmp_path.as_uri(),)
