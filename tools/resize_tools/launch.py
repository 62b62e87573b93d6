"""Starts each tool as a process of its own. It imports next to nothing before it is ready."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module

INTERRUPTED = 130


def opt() -> int:
    """Runs `resize-opt`. On a small file, start-up is most of the run."""
    # NumPy's BLAS would start threads that nothing here uses.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    main = _load("opt")
    from torch_mlir._mlir_libs._mlir import globals as bindings

    # The bindings would import each dialect's generated classes on meeting one of its ops.
    bindings.dialect_search_modules = []
    return main()


def run() -> int:
    return _load("run")()


def bench() -> int:
    return _load("bench")()


def _load(tool: str) -> Callable[[], int]:
    # An exception could surface anywhere: in an import, or in a callback from C++, which aborts.
    signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    _hold_closed_streams()
    # Imports make no garbage, and the collector would still walk them again and again.
    gc.disable()
    main: Callable[[], int] = import_module(f"resize_tools.{tool}.main").main
    gc.freeze()
    gc.enable()
    return main


def _hold_closed_streams() -> None:
    """Python makes a closed stream `None`. This way using it is an ordinary `OSError`."""
    streams = {
        "stdin": ("r", os.O_WRONLY),
        "stdout": ("w", os.O_RDONLY),
        "stderr": ("w", os.O_WRONLY),
    }
    for name, (mode, access) in streams.items():
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))
