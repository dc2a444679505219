"""How cells are split among shards, and which of a cluster's workers gets each."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnx_matrix.cell import Cell
from onnx_matrix.collector.shards import shard
from onnx_matrix.errors import Unavailable, UsageError
from onnx_matrix.execution.cluster.access import Access
from onnx_matrix.execution.cluster.capabilities import Capabilities, fittest, own_release
from onnx_matrix.matrix.syntax import parse

matrices = st.lists(
    st.builds(
        Cell,
        st.just("ort"),
        st.sampled_from([f"1.{minor}.0" for minor in range(14, 24)]),
        st.sampled_from(["x86_64", "arm64"]),
        options=st.sampled_from([(), (("opt", "disable"),), (("threads", "2"),)]),
    ),
    unique=True,
)


@given(matrices, st.integers(1, 7))
def test_shards_cover_each_cell_once_and_never_split_an_environment(cells, count):
    parts = [shard(cells, f"{number}/{count}").cells for number in range(1, count + 1)]
    assert sorted(str(cell) for part in parts for cell in part) == sorted(map(str, cells))
    environments = [{(cell.version, cell.arch) for cell in part} for part in parts]
    assert sum(map(len, environments)) == len(set().union(*environments))
    assert set(shard(cells[::-1], f"1/{count}").cells) == set(parts[0])


def test_shards_are_even():
    cells = [Cell("ort", f"1.{minor}.0", arch) for minor in range(12) for arch in ("x86_64", "arm64")]
    for number in (1, 2, 3):
        assert (
            sorted(cell.arch for cell in shard(cells, f"{number}/3").cells) == ["arm64"] * 4 + ["x86_64"] * 4
        )


@pytest.mark.parametrize("text", ["0/2", "3/2", "1", "a/b", "1/0"])
def test_a_shard_that_does_not_exist_is_refused(text):
    with pytest.raises(UsageError, match="counting from 1"):
        shard([], text)


WORKERS = {
    "intel": Capabilities(own_release(), "x86_64", 2, docker=True, emulates=("arm64", "x86_64")),
    "graviton": Capabilities(own_release(), "arm64", 2),
    "gpu": Capabilities(own_release(), "x86_64", 2, cuda=True),
}


@pytest.mark.parametrize(
    ("cell", "chosen"),
    [
        ("ort/arm64", {"graviton"}),
        ("ort/arm64/cpu=cortex-a72", {"intel"}),
        ("ort/arm64/via=docker", {"intel"}),
        ("ort/x86_64", {"intel", "gpu"}),
        ("ort/x86_64/cuda", {"gpu"}),
    ],
)
def test_real_hardware_is_preferred_to_emulation(cell, chosen):
    assert fittest(parse(cell), WORKERS) == chosen


@pytest.mark.parametrize(
    ("cell", "workers", "reason"),
    [
        ("ort/x86_64/cuda", {"intel": WORKERS["intel"]}, "no-gpu"),
        ("ort/arm64", {"gpu": WORKERS["gpu"]}, "no-worker"),
        ("ort/x86_64", {"old": Capabilities("0.0.1", "x86_64", 2)}, "no-worker"),
        # An empty cluster must not pass for absent hardware, which `optional` excuses.
        ("ort/x86_64/cuda", {}, "no-worker"),
    ],
)
def test_a_cell_that_no_worker_can_run_is_unavailable(cell, workers, reason):
    with pytest.raises(Unavailable) as raised:
        fittest(parse(cell), workers)
    assert raised.value.reason == reason


@pytest.mark.parametrize(
    "address", ["tcp://scheduler.invalid:8786", "scheduler.invalid:8786", "192.0.2.1:8786"]
)
def test_plain_tcp_off_loopback_needs_the_users_word(address):
    with pytest.raises(UsageError, match="--insecure"):
        Access(address).check()
    Access(address, insecure=True).check()


@pytest.mark.parametrize(
    ("access", "message"),
    [
        (Access("tls://127.0.0.1:8786"), "needs certificates"),
        (Access("tcp://127.0.0.1:8786", tls_ca=__file__), "would not use"),
        (Access("127.0.0.1"), "not a scheduler's address"),
    ],
)
def test_an_incomplete_address_is_refused(access, message):
    with pytest.raises(UsageError, match=message):
        access.check()
