import subprocess
import sys

import pytest

from onnx_matrix import versions
from onnx_matrix.cell import Build, Cell
from onnx_matrix.matrix import Catalogue, Matrix
from onnx_matrix.packages.pypi import Release
from onnx_matrix.qualification.upgrades import plan_upgrades

ORDER = ["1.9.0", "1.20.1", "1.21.0.dev1", "1.21.0rc1", "1.21.0rc2", "1.21.0", "1.21.0.post1", "1.21.1"]


def test_releases_sort_as_pep_440_says_and_builds_follow_as_given():
    builds = [Cell("ort", name, build=Build(name)) for name in ("z9", "a1")]
    releases = [Cell("ort", version) for version in reversed(ORDER)]
    assert [cell.version for cell in versions.oldest_first(builds + releases)] == [*ORDER, "z9", "a1"]


def test_qualify_lists_a_release_candidate_before_its_release():
    catalogue = Catalogue(lambda cell, refresh: [Release(version) for version in ORDER])
    upgrades = plan_upgrades(Matrix(), "ort@1.9.0", ["ort@1.21.0", "ort@1.21.0rc1"], catalogue)
    assert [upgrade.candidate.version for upgrade in upgrades] == ["1.21.0rc1", "1.21.0"]


def test_text_that_is_no_version_sorts_as_its_leading_numbers():
    assert sorted(["1.21", "1.20.x", "", "1.9"], key=versions.key) == ["", "1.9", "1.20.x", "1.21"]


@pytest.mark.parametrize(
    ("version", "numbers"),
    [("1.21.0rc1", (1, 21, 0)), ("10.14.1.48.post1", (10, 14, 1, 48)), ("nightly2", ())],
)
def test_only_the_leading_numbers_count(version, numbers):
    assert versions.numbers(version) == numbers


@pytest.mark.parametrize(
    ("first", "last", "inside"),
    [
        ("", "", ORDER),
        ("1.21", "1.21", ORDER[2:]),
        ("1.21.0rc1", "1.21.0", ORDER[3:7]),
        ("", "1.21.0rc1", ORDER[:4]),
        ("1.10", "1.20", ["1.20.1"]),
    ],
)
def test_a_range_holds_what_lies_between_its_ends(first, last, inside):
    assert [version for version in ORDER if versions.is_between(version, first, last)] == inside


def test_packaging_is_imported_only_when_something_is_ordered():
    script = "import sys, onnx_matrix.cli, onnx_matrix.versions; sys.exit('packaging.version' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
