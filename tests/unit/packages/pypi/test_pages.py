import json

import pytest

from onnx_matrix.errors import NotOnIndex, PackageIndexError
from onnx_matrix.packages.pypi import Settings, pages
from support.package_index import forget_settings, served, write_wheel

NAME = "demo-1.0-py3-none-any.whl"
HTML, JSON = {"Content-Type": "text/html"}, {"Content-Type": "application/vnd.pypi.simple.v1+json"}


@pytest.fixture
def server(tmp_path, monkeypatch):
    forget_settings(monkeypatch)
    with served(tmp_path) as index:
        yield index


def releases_in(server, body, headers):
    server.replies["/simple/demo/"] = [(200, body.encode() if isinstance(body, str) else body, headers)]
    return pages.fetch("demo", Settings(server.url, ()), 5)


def json_page(**fields):
    return json.dumps({"files": [{"filename": NAME, "url": NAME, "hashes": {}} | fields]})


@pytest.mark.parametrize(
    ("written", "day"),
    [
        ("2024-11-21T00:48:00.123Z", "2024-11-21"),
        ("Thu, 21 Nov 2024 00:48:00 GMT", ""),
        ("9999-12-31T00:00:00Z", ""),
        ("2024-13-45", ""),
        (1732150080, ""),
        (["today"], ""),
    ],
)
def test_an_upload_time_is_read_or_passed_over(server, written, day):
    [in_html] = releases_in(server, f'<a href="{NAME}" data-upload-time="{written}">{NAME}</a>', HTML)
    [in_json] = releases_in(server, json_page(**{"upload-time": written}), JSON)
    assert in_html.last_upload == in_json.last_upload == day


def test_only_the_packages_own_sound_names_count_and_the_address_gives_them(server):
    others = [
        "other-9.0-py3-none-any.whl",
        "demo-x-y.whl",
        "demo-8.0.egg",
        "../",
        "demo-7.0-a%2Fb-none-any.whl",
    ]
    links = [f'<a href="{name}">{NAME}</a>' for name in others]
    links.append('<a href="file:///demo-6.0-py3-none-any.whl">local</a><a name="top">')
    links.append(
        '<a href="demo-1.0%2Bcpu-py3-none-any.whl?key=1" data-requires-python="three">demo-1..&gt;</a>'
    )
    [release] = releases_in(server, b"\xff" + "".join(links).encode(), {"Content-Type": "text/plain"})
    assert (release.version, release.wheels, release.requires_python) == ("1.0+cpu", ("py3-none-any",), "")


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ("", JSON),
        ("[]", JSON),
        ('{"files": null}', JSON),
        ('{"files": [3]}', JSON),
        ('{"files": ' + "[" * 100_000, JSON),
        (json_page(filename=3), JSON),
        (json_page(**{"requires-python": 3.8}), JSON),
        (json_page(url="http://["), JSON),
        ('<a href="http://[">x</a>', HTML),
        ('<meta name="pypi:repository-version" content="2.0">', HTML),
        ("<![nonsense", HTML),
        ("<h1>Please sign in</h1>", HTML),
        ("not gzip", {"Content-Encoding": "gzip"}),
    ],
    ids=range(13),
)
def test_an_unreadable_page_is_an_error_that_names_the_index(server, body, headers):
    with pytest.raises(PackageIndexError) as caught:
        releases_in(server, body, headers)
    assert server.url in caught.value.message and caught.value.remedy


def test_a_flat_index_is_a_folder_a_page_in_one_or_a_page_on_a_server(server, tmp_path):
    write_wheel(tmp_path / "folder", "demo", "1.0", {})
    write_wheel(tmp_path / "folder", "other", "5.0", {})
    (tmp_path / "links.html").write_text('<a href="demo-2.0.tar.gz">source</a>')
    server.replies["/simple"] = [(200, b'<a href="demo-3.0-py3-none-any.whl">wheel</a>', HTML)]
    places = ((tmp_path / "folder").as_uri(), (tmp_path / "links.html").as_uri(), server.url)
    found = pages.fetch("demo", Settings(places[0], places[1:], flat=places), 5)
    assert [release.version for release in found] == ["1.0", "2.0", "3.0"]
    with pytest.raises(NotOnIndex):
        pages.fetch("demo", Settings(places[0], ()), 5)


def test_a_release_is_told_by_its_files_and_not_by_its_mirror(server):
    def contents(sha256, url):
        return releases_in(server, json_page(hashes={"sha256": sha256 * 64}, url=url), JSON)[0].contents

    assert contents("a", "/here") == contents("a", "/there") != contents("b", "/here")


@pytest.mark.filterwarnings("error")
def test_a_page_of_a_newer_minor_version_is_read_where_warnings_are_errors():
    page = '<meta name="pypi:repository-version" content="1.99"><a href="a-1.0-py3-none-any.whl">a</a>'
    assert len(pages._html_entries(page, "https://index.test/a/")) == 1
