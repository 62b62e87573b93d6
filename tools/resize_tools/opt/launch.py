"""Starts `resize-opt` as a process of its own. On a small file, start-up is most of the run."""

import gc
import os


def launch() -> int:
    # NumPy's BLAS would start threads that nothing here uses.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make no garbage, and the collector would still walk them again and again.
    gc.disable()
    from torch_mlir._mlir_libs._mlir import globals as bindings

    from resize_tools.opt.main import main

    # The bindings would import each dialect's generated classes on meeting one of its ops.
    bindings.dialect_search_modules = []
    gc.freeze()
    gc.enable()
    return main()
