import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnx_matrix.cell import Build, Cell
from onnx_matrix.errors import UsageError
from onnx_matrix.matrix import Catalogue, patterns
from onnx_matrix.packages.pypi import Release
from support.releases import CATALOGUE, ORT

WINDOWS, LINUX = "cp312-none-win_amd64", "cp312-none-manylinux_2_28_x86_64"
RELEASES = [
    Release("10.13.3.9", (LINUX, WINDOWS)),
    Release("10.14.1.48", (WINDOWS,)),
    Release("10.14.1.48.post1", (LINUX, WINDOWS)),
]


triples = st.tuples(st.integers(1, 2), st.sampled_from([1, 2, 10, 12, 20, 21]), st.integers(0, 11))
histories = st.lists(triples, min_size=1, max_size=20, unique=True).map(sorted)


@pytest.mark.parametrize(("system", "in_range"), [("linux", False), ("win32", True)])
def test_a_release_for_windows_alone_is_in_ranges_only_there(monkeypatch, system, in_range):
    catalogue = Catalogue(lambda cell, refresh: RELEASES)
    monkeypatch.setattr(sys, "platform", system)
    assert ("10.14.1.48" in [cell.version for cell in catalogue.cells("trt@10.13../cuda")]) == in_range
    assert catalogue.cell("trt@10.14.1.48/cuda").version == "10.14.1.48"


def dotted(numbers):
    return ".".join(map(str, numbers))


def resolved(text, releases):
    return [cell.version for cell in Catalogue(lambda cell, refresh: releases).cells(f"ort@{text}")]


@given(
    st.text(max_size=20)
    | st.lists(st.sampled_from([*"@/=.-*, 0\n²", "ort", "ort@", "1.20", "..", "opt", "cuda", "v"])).map(
        "".join
    )
)
def test_any_text_gives_cells_or_a_usage_error_with_a_remedy(text):
    try:
        found = CATALOGUE.cells(text)
    except UsageError as error:
        assert error.remedy
    else:
        assert found and all(CATALOGUE.cells(str(cell)) == [cell] for cell in found)


@given(histories, st.data())
def test_a_prefix_of_whole_components_is_its_newest_release(history, data):
    prefix = data.draw(st.sampled_from(history))[: data.draw(st.integers(1, 3))]
    newest = max(numbers for numbers in history if numbers[: len(prefix)] == prefix)
    assert resolved(dotted(prefix), [Release(dotted(numbers)) for numbers in history]) == [dotted(newest)]


@given(histories, st.data())
def test_a_range_runs_from_the_oldest_match_to_the_newest_and_matches_as_a_pattern(history, data):
    ends = sorted(data.draw(st.lists(st.sampled_from(history), min_size=2, max_size=2)))
    low, high = (end[: data.draw(st.integers(1, 3))] for end in ends)
    releases = [Release(dotted(numbers)) for numbers in history]
    inside = [dotted(n) for n in history if n[: len(low)] >= low and n[: len(high)] <= high]
    text = f"{dotted(low)}..{dotted(high)}"
    assert resolved(text, releases) == inside
    pattern = patterns.parse(f"ort@{text}", Catalogue(lambda cell, refresh: releases))
    assert [r.version for r in releases if pattern.matches(Cell("ort", r.version))] == inside


@pytest.mark.parametrize(
    ("text", "versions"),
    [
        ("latest", ["1.21.0"]),
        ("1.20", ["1.20.0"]),
        ("1.20..", ["1.20.0", "1.21.0"]),
        ("1.20.1", ["1.20.1"]),
        ("1.22.0rc1", ["1.22.0rc1"]),
        ("1.20..1.22.0rc1", ["1.20.0", "1.21.0", "1.22.0rc1"]),
    ],
)
def test_yanked_releases_and_prereleases_run_only_when_named(text, versions):
    yanked, early = Release("1.20.1", yanked=True), Release("1.22.0rc1", prerelease=True)
    assert resolved(text, [Release("1.20.0"), yanked, Release("1.21.0"), early]) == versions


def test_an_exact_match_wins_over_a_longer_version():
    assert resolved("1.20", [Release("1.20"), Release("1.20.1")]) == ["1.20"]


def test_an_open_range_starts_at_the_oldest_supported_release():
    assert [cell.version for cell in CATALOGUE.cells("ort@..")] == ORT[2:]


def test_a_version_that_is_not_on_the_cached_list_is_asked_for_again():
    cached = [Release("1.32.0")]
    fresh = [*cached, Release("1.33.0")]
    catalogue = Catalogue(lambda cell, refresh: fresh if refresh else cached)
    assert str(catalogue.cell("ort@1.33")) == "ort@1.33.0"


def test_a_build_is_a_version_and_can_end_a_range():
    nightly = Build("nightly", index="https://example.org/simple")
    found = Catalogue(CATALOGUE.listing, {"nightly": nightly}).cells("ort@1.31.1..Nightly")
    assert [(c.version, c.build) for c in found] == [("1.31.1", None), ("1.32.0", None), ("nightly", nightly)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ort@1.19.1", "has no release 1.19.1. The nearest are 1.18.1, 1.19.0, 1.19.2, 1.20.0."),
        ("ort@1.21..1.18", "Write 1.18..1.21."),
        ("ort@1.18-1.20", "Write a range as 1.18..1.20."),
        ("ort@1.20.*", "Write 1.20 for its newest"),
        ("ort@>=1.18", "Write a range as"),
        ("ort@1.18,1.19", "give --on for each"),
        ("ort@lates", "Did you mean 'latest'?"),
        ("ort==1.20", "Did you mean 'ort@1.20'?"),
        ("onxruntime@1.20", "Did you mean 'onnxruntime'?"),
        ("ort/amr64", "Did you mean 'arm64'?"),
        ("ort/opt=disabled", "Did you mean 'disable'?"),
        ("ort/thread=2", "Did you mean 'threads'?"),
        ("ort/threads=-1", "Write it like threads=4."),
        ("ort/opt=all/opt=basic", "given twice"),
        ("ort/arm64/x86", "two architectures"),
        ("ort@", "no version after the @"),
    ],
)
def test_a_mistake_comes_with_its_remedy(text, words):
    with pytest.raises(UsageError) as caught:
        CATALOGUE.cells(text)
    assert words in str(caught.value)
