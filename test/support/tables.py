"""A case's own tap tables, applied in NumPy in f64."""

import numpy as np

from mlir_resize import frontends
from mlir_resize.shapes import resizes_in
from resize_core.steps import needs_rounding_between, split_into_steps
from resize_core.windows import inside_range
from support.batch import parse


def read(case):
    module = parse([case])
    return frontends.read(resizes_in(module.operation)[0])


def apply_tables(resize, x):
    steps = split_into_steps(resize)
    dtype, x = x.dtype, x.astype(np.float64)

    def stored(y):
        is_whole = resize.element.kind in ("signed", "unsigned")
        return np.clip(np.floor(y + 0.5), *resize.element.range) if is_whole else y

    for step in steps:
        rows = np.moveaxis(x, step.dimension, -1)[..., step.table.indices]
        x = np.moveaxis((rows * step.table.weights).sum(axis=-1), -1, step.dimension)
        x = stored(x) if needs_rounding_between(resize, steps) else x
    for dimension, axis in resize.cropped_axes.items():
        outside = np.setdiff1d(np.arange(axis.out_length), inside_range(axis))
        np.moveaxis(x, dimension, 0)[outside] = resize.fill
    return stored(x).astype(dtype)
