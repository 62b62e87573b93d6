"""A case's own tap tables, applied in NumPy in f64."""

import numpy as np

from mlir_resize.read import resizes
from mlir_resize.torch_ir.upstream import ops_in
from resize_core.steps import split_into_steps
from support.batch import parse


def resizes_in(module):
    return list(filter(resizes.is_resize, ops_in(module)))


def read(case):
    module = parse([case])
    return resizes.read(resizes_in(module.operation)[0])


def apply_tables(resize, x, rounds=False):
    steps = split_into_steps(resize)
    dtype, x = x.dtype, x.astype(np.float64)

    def stored(y):
        is_whole = resize.element.kind in ("signed", "unsigned")
        return np.clip(np.floor(y + 0.5), *resize.element.range) if is_whole else y

    for step in steps:
        rows = np.moveaxis(x, step.dimension, -1)[..., step.table.indices]
        x = np.moveaxis(
            (np.where(step.table.weights != 0, rows, 0) * step.table.weights).sum(axis=-1),
            -1,
            step.dimension,
        )
        x = stored(x) if step.rounds or rounds else x
    for dimension, axis in resize.cropped_axes.items():
        outside = np.setdiff1d(np.arange(axis.out_length), axis.inside_range())
        np.moveaxis(x, dimension, 0)[outside] = resize.fill
    return stored(x).astype(dtype)
