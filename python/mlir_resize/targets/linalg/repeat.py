"""Nearest by whole factors as a broadcast, which reads no index and fuses with what follows."""

import numpy as np

from mlir_resize.builder.tensors import Tensor, collapsed, empty, generic
from mlir_resize.targets.plan import Steps


def applies(steps: Steps) -> bool:
    return all(
        (table := step.table)
        and table.is_selection
        and table.out_length % table.in_length == 0
        and (table.first == np.arange(table.out_length) * table.in_length // table.out_length).all()
        for step in steps
    )


def apply(steps: Steps, x: Tensor) -> Tensor:
    factors = {step.dimension: [step.axis.out_length // step.axis.in_length] for step in steps}
    groups = [[length, *factors.get(dimension, [])] for dimension, length in enumerate(x.shape)]
    sizes = [len(group) for group in groups]
    loops = [sum(sizes[:dimension]) for dimension in range(len(sizes))]
    result = empty([length for group in groups for length in group], x.element)
    return collapsed(generic(result, [(x, loops)], lambda _, element: element), sizes)
