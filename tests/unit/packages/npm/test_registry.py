import json

import pytest

from onnx_matrix.errors import PackageIndexError
from onnx_matrix.packages.npm import client, node, registry

NODE = node.Node("node", "npm", "20.0.0")


def test_a_dev_build_comes_before_its_release_and_is_not_regular(empty_cache, monkeypatch):
    listed = ["1.10.0", "1.9.0", "1.10.0-dev.2021-ab12", "../1.0.0"]
    output = f"(node:7) [DEP0040] a warning\n{json.dumps(listed, indent=2)}\n"
    monkeypatch.setattr(client, "run", lambda *arguments: (0, output))
    releases = registry.fetch("package", NODE)
    assert [release.version for release in releases] == ["1.9.0", "1.10.0-dev.2021-ab12", "1.10.0"]
    assert [release.is_regular("linux") for release in releases] == [True, False, True]


def test_a_stored_list_serves_only_its_own_registry(empty_cache, monkeypatch):
    monkeypatch.setattr(node, "install", lambda log: NODE)
    monkeypatch.setattr(client, "run", lambda *arguments: (0, '"1.0.0"\n'))
    assert registry.releases("package") == (registry.Release("1.0.0"),)
    monkeypatch.setattr(client, "run", lambda *arguments: (1, "npm error code E401\nnpm error Log in.\n"))
    assert registry.releases("package", refresh=True) == (registry.Release("1.0.0"),)
    monkeypatch.setenv("npm_config_registry", "http://127.0.0.1:1/")
    with pytest.raises(PackageIndexError, match="npm cannot list package: Log in"):
        registry.releases("package")
