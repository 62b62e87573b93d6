"""Calls into packages that may be missing, or that have no one exception for bad input."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from mlir_resize.outcome import ResizeError

_MAX_MESSAGE = 400


def require(package: str, extra: str) -> ModuleType:
    """Imports a package that only one of our extras installs."""
    try:
        return import_module(package)
    except ImportError:
        raise ResizeError(
            f"this needs {package}; install mlir-resize with its [{extra}] extra"
        ) from None


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Turns any exception into a `ResizeError` of one line, which starts with `what`."""
    try:
        yield
    except (ResizeError, MemoryError):
        raise
    except Exception as error:
        line = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise ResizeError(f"{what}: {line[:_MAX_MESSAGE]}") from error
