import re
from typing import get_args

import pytest

from onnx_matrix.reasons import Reason
from onnx_matrix.worker import protocol
from support import ROOT

PAGE = (ROOT / "docs/protocol.md").read_text()


def section(title):
    return re.split(r"\n#+ ", PAGE.partition(f"# {title}\n")[2])[0]


def test_every_code_of_the_worker_is_a_reason():
    assert set(get_args(protocol.ReasonCode)) <= set(Reason)


@pytest.mark.parametrize(
    "name",
    [
        *("Config", "Ready", "JobMessage", "Reply", "File", "Drop", "Value"),
        *("Turn", "Times", "Stop", "PackedModel", "PackedResult"),
    ],
)
def test_the_page_has_the_keys_of_each_message(name):
    first_table = section(name).partition("|---|---|\n")[2].partition("\n\n")[0]
    keys = re.findall(r"^\| `(\w+)` \|", first_table, re.MULTILINE)
    assert sorted(keys) == sorted(getattr(protocol, name).__annotations__)


def test_the_page_has_every_state_code_and_kind_of_job():
    for word in (*get_args(protocol.State), *get_args(protocol.ReasonCode)):
        assert f"`{word}`" in section("Reply")
    for kind in get_args(protocol.JobKind):
        assert f"| `{kind}` |" in section("The kinds of job")


def test_the_page_has_the_version():
    assert f"| `protocol` | `{protocol.VERSION}`." in PAGE
