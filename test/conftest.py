import os
import sysconfig
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

# The tools of the environment under test, whether or not it is activated.
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]


def pytest_addoption(parser):
    parser.addoption("--sample", type=float, help="leave out the tests that are marked `whole`")
    parser.addoption(
        "--seed", help="for sweep.py, to which `./dev published` gives the same options"
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("sample"):
        items[:] = [item for item in items if not item.get_closest_marker("whole")]


@pytest.fixture(scope="session", autouse=True)
def own_cache(root):
    """Local runs share what they compiled, and no test writes into the user's cache."""
    os.environ["MLIR_RESIZE_CACHE_DIR"] = str(root / "build" / "test-cache")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """A cache for a test that needs the compiler to start."""
    monkeypatch.setenv("MLIR_RESIZE_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def examples(root):
    return root / "examples"
