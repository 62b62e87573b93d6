import os
import sysconfig
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

# The tools of the environment under test, whether or not it is activated.
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def examples(root):
    return root / "examples"
