"""Compiles the workloads for CUDA. `cuda_timing.py` then runs them, on a machine with a GPU."""

import dataclasses
import json
import math
import shutil
from pathlib import Path

import numpy as np

from mlir_resize import compile_module
from resize_tools import reporting, timing
from resize_tools.bench.measuring import Settings
from resize_tools.bench.peers import frameworks
from resize_tools.bench.workloads.resizes import Workload

# At a few terabytes a second, this many make the launch less than a tenth of a call.
_BYTES = 2**31


def _batched(work: Workload) -> Workload:
    size = (math.prod(work.shape) + math.prod(work.out_shape)) * work.numpy_dtype.itemsize
    return dataclasses.replace(work, shape=[work.shape[0] * (_BYTES // size or 1), *work.shape[1:]])


def report(settings: Settings) -> None:
    folder, workloads = settings.folder, list(map(_batched, settings.resizes()))
    (folder / "resize_tools").mkdir(parents=True, exist_ok=True)
    for number, work in enumerate(workloads):
        module = frameworks.mlir_module(
            work, np.empty(work.out_shape if work.backward else work.shape, work.numpy_dtype)
        )
        (folder / f"{number}.vmfb").write_bytes(compile_module(module, device="cuda").vmfb)
    rows = [dataclasses.asdict(work) | {"out_shape": work.out_shape} for work in workloads]
    (folder / "workloads.json").write_text(json.dumps(rows))
    shutil.copy(Path(__file__).with_name("cuda_timing.py"), folder)
    shutil.copy(timing.__file__, folder / "resize_tools")
    reporting.say(f"on a machine with a GPU, run: python {folder / 'cuda_timing.py'}")
