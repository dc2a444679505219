"""How cells are split among shards."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnx_matrix.cell import Cell
from onnx_matrix.collector.shards import shard
from onnx_matrix.errors import UsageError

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
