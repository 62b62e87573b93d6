"""Compiles the workloads for CUDA. `cuda_timing.py` then runs them, on a machine with a GPU."""

import dataclasses
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from mlir_resize import lower
from mlir_resize.runtime.compiler import Platform
from resize_tools.bench import frameworks
from resize_tools.bench.workloads import Workload

# The driver compiles this PTX onwards for any later GPU.
_FLAGS = ("--iree-hal-target-device=cuda", "--iree-cuda-target=sm_80")


def compile_into(folder: Path, workloads: Sequence[Workload]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, work in enumerate(workloads):
        module = frameworks.mlir_module(work, work.make_input())
        lower(module, "linalg")
        (folder / f"{number}.vmfb").write_bytes(Platform(_FLAGS).compile(module))
    rows = [dataclasses.asdict(work) | {"out_shape": work.out_shape} for work in workloads]
    (folder / "workloads.json").write_text(json.dumps(rows))
    shutil.copy(Path(__file__).with_name("cuda_timing.py"), folder)
