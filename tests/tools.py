"""Programs from outside Python that some tests drive. `.ci/run` installs them."""

import os
import shutil

import pytest


def tool(name):
    path = shutil.which(name)
    if not path and not os.environ.get("CI"):
        pytest.skip(f"needs {name} on the PATH")
    assert path, f"{name} is not installed"
    return path
