import os

import pytest
from hypothesis import HealthCheck, settings

from support.fleet import SET_UPS
from support.npm_registry import NpmRegistry
from support.pypi_index import PypiIndex
from support.registry import User, unique

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def pypi():
    with PypiIndex() as index:
        yield index


@pytest.fixture(scope="session")
def npm():
    with NpmRegistry() as registry:
        yield registry


@pytest.fixture(scope="session")
def server(tmp_path_factory, pypi, npm):
    """One registry for all tests that change nothing beyond their own namespace and packages."""
    indexes = {"PYPI_INDEX": pypi.url, "NPM_REGISTRY": npm.url, "UPSTREAM_TTL": 0}
    set_up = SET_UPS[os.environ.get("TEST_SET_UP", "embedded")]
    with set_up(tmp_path_factory.mktemp("registry"), **indexes) as running:
        yield running


@pytest.fixture
def user(tmp_path, server):
    return User(tmp_path / "user", server)


@pytest.fixture
def ns():
    """A namespace of this test's own."""
    return unique("team")


def pytest_make_parametrize_id(val, argname):
    """Bytes can hold a timestamp, as a gzip header does, and every xdist worker must collect the same ids."""
    return argname if isinstance(val, bytes) else None
