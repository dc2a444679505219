import ssl

import pytest
import trustme

from onnx_matrix.errors import PackageIndexError
from onnx_matrix.packages import pypi
from onnx_matrix.packages.pypi import Settings, pages, session
from support.package_index import forget_settings, served, write_wheel

PAGE = "/simple/demo/"


@pytest.fixture(autouse=True)
def wheel(tmp_path, monkeypatch):
    forget_settings(monkeypatch)
    return write_wheel(tmp_path, "demo", "1.0", {})


def versions(settings):
    return [release.version for release in pages.fetch("demo", settings, 5)]


def test_a_server_error_is_survived_once_and_told_when_it_lasts(tmp_path):
    with served(tmp_path) as server:
        server.replies[PAGE] = [(503, b"", {"Retry-After": "86400"})]
        assert versions(Settings(server.url, ())) == ["1.0"]
        server.replies[PAGE] = [(503,)] * 10
        with pytest.raises(PackageIndexError, match="503"):
            versions(Settings(server.url, ()))


def test_the_login_follows_a_redirect_on_the_same_server(tmp_path):
    with served(tmp_path, login="me:s3cret") as server:
        server.replies[PAGE] = [
            (302, b"", {"Location": f"http://127.0.0.1:{server.server_port}/moved/demo/"})
        ]
        assert versions(Settings(server.url, ())) == ["1.0"]
        assert server.asked == [PAGE, "/moved/demo/"]


def test_the_login_goes_to_no_other_server(tmp_path, wheel):
    with served(tmp_path, login="me:s3cret") as own, served(tmp_path, login="me:s3cret") as other:

        def fetch(server):
            url = f"http://127.0.0.1:{server.server_port}/files/{wheel.name}"
            return session.get(url, own.url, Settings(own.url, ()), 5).content

        assert fetch(own) == wheel.read_bytes()
        with pytest.raises(OSError, match="401"):
            fetch(other)


@pytest.fixture
def private(tmp_path, monkeypatch):
    """The user's index, with a certificate from the authority in ca.pem."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with served(tmp_path, tls=tls) as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", server.url)
        yield server


@pytest.mark.parametrize(
    "name", ["PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "file"]
)
def test_an_authority_is_trusted_wherever_pip_or_uv_would_find_it(private, tmp_path, monkeypatch, name):
    if name == "file":
        (tmp_path / "pip.conf").write_text(f"[global]\ncert = {tmp_path / 'ca.pem'}")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    else:
        monkeypatch.setenv(name, str(tmp_path / "ca.pem"))
    assert versions(pypi.settings()) == ["1.0"]
    assert (tmp_path / "ca.pem").read_text() in session.trusted_certificates(pypi.settings())


@pytest.mark.parametrize("name", ["PIP_TRUSTED_HOST", "UV_INSECURE_HOST"])
def test_an_unknown_certificate_is_refused_unless_that_host_is_named(private, monkeypatch, name):
    monkeypatch.setenv(name, "127.0.0.1:1 other.test")
    with pytest.raises(PackageIndexError, match="PIP_CERT"):
        versions(pypi.settings())
    monkeypatch.setenv(name, f"127.0.0.1:{private.server_port}")
    assert versions(pypi.settings()) == ["1.0"]
