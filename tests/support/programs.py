"""Outside programs that some tests need."""

import os
import shutil

import pytest


def unavailable(reason):
    """Skips on a laptop. CI installs everything, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not installed")
