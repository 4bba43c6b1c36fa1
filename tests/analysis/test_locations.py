import pytest

from skillbound.analysis.locations import is_secret, path_needs, url_host


@pytest.mark.parametrize(
    "path",
    ["~/.ssh", "/root/.ssh/config", "app/.env.local", "/etc/x/../shadow", "/etc/sha?ow", "~/.ss*/*", "C:\\u\\.aws\\x"],
)
def test_credential_locations_are_secret(path):
    assert is_secret(path)


@pytest.mark.parametrize("path", [".env.example", "~/.ssh/id_rsa.pub", "*", "**/*.json", "shadow", ".env/bin/python"])
def test_ordinary_paths_are_not_secret(path):
    assert not is_secret(path)


def test_paths_become_scoped_needs():
    assert path_needs("./a/b", "read") == ("fs.read:a/b",)
    assert path_needs(None, "write") == ("fs.write",)
    assert path_needs("$HOME/.netrc", "read") == ("secret.read:~/.netrc",)
    assert path_needs(".env", "write") == ("fs.write:.env",)
    assert path_needs("/dev/null", "write") == ()


@pytest.mark.parametrize(
    ("text", "complete", "host"),
    [
        ("https://u:p@API.example:8443/x", True, "api.example"),
        ("http://[::1]:80", True, "::1"),
        ("https://a.example", False, None),
        ("https://a.example/", False, "a.example"),
        ("https://a.example\\@b.example/", True, None),
        ("docs/a.md", True, None),
    ],
)
def test_host_is_given_only_when_certain(text, complete, host):
    assert url_host(text, complete=complete) == host
