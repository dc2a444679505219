import pytest

from onnx_matrix.worker import locales
from onnx_matrix.worker.adapter import Unavailable


def complain():
    raise RuntimeError("Failed to construct locale with name:en_US.UTF-8:name not valid:Please, install")


@pytest.fixture(autouse=True)
def new_process(monkeypatch):
    monkeypatch.setattr(locales, "_stood_in_for", [])
    monkeypatch.setenv("LOCPATH", "")


@pytest.mark.parametrize("name", ["tr_TR.UTF-8", "az_AZ", "en-US", "de_DE.ISO-8859-1", "../en_US", ""])
def test_only_a_name_with_the_usual_case_rules_gets_a_stand_in(name):
    assert locales.can_stand_in_for("de_DE.utf8")
    assert not locales.can_stand_in_for(name)


@pytest.mark.parametrize("stand_in", ["absent", "."])
def test_a_stand_in_that_is_absent_or_does_not_help_names_the_locale(tmp_path, monkeypatch, stand_in):
    monkeypatch.setattr(locales, "STAND_IN_FOLDERS", [str(tmp_path / stand_in)])
    with pytest.raises(Unavailable, match=r"needs the locale en_US\.UTF-8") as raised:
        locales.with_stand_ins({"files": str(tmp_path)}, complain)
    assert raised.value.reason == "no-locale"
