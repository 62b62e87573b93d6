"""The resizes that are timed, in the terms of PyTorch's `interpolate`."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch

from mlir_resize import ResizeError
from resize_core.tables import Array
from resize_tools.files import read_bytes

DEFAULT_WORKLOADS = Path(__file__).with_name("workloads.json")


@dataclass(frozen=True)
class Workload:
    id: str
    shape: list[int]
    size: list[int]
    mode: str
    group: str = "other"
    align_corners: bool = False
    antialias: bool = False
    dtype: str = "float32"
    channels_last: bool = False
    backward: bool = False
    dynamic_dims: tuple[int, ...] = ()
    by_scale: bool = False
    """The model gives a constant scale, and not sizes."""

    @property
    def axes(self) -> range:
        first = 1 if self.channels_last else 2
        return range(first, first + len(self.size))

    @property
    def out_shape(self) -> list[int]:
        return [*self.shape[: self.axes.start], *self.size, *self.shape[self.axes.stop :]]

    @property
    def numpy_dtype(self) -> np.dtype[Any]:
        return np.dtype(ml_dtypes.bfloat16 if self.dtype == "bfloat16" else self.dtype)

    def make_input(self) -> Array:
        shape = self.out_shape if self.backward else self.shape
        values = np.random.default_rng(0).random(shape, np.float32)
        x = allocate(shape, self.numpy_dtype)
        x[...] = values * 255 if self.dtype == "uint8" else values - 0.5
        return x


def allocate(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """Memory like IREE's: aligned, and without the huge pages that NumPy would ask for."""
    raw: Array = torch.zeros(math.prod(shape) * dtype.itemsize, dtype=torch.uint8).numpy()
    return raw.view(dtype).reshape(shape)


def load_workloads(path: Path) -> list[Workload]:
    try:
        workloads = [Workload(**row) for row in json.loads(read_bytes(str(path)))]
    except (ValueError, TypeError) as error:
        raise ResizeError(f"cannot read {path} as a list of workloads: {error}") from None
    if not workloads:
        raise ResizeError(f"{path} lists no workloads")
    return workloads
