"""What the lone kernels share: a dispatch of routines, and an epilogue on whole tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, float_type
from mlir_resize.builder.vectors import Buffer
from mlir_resize.graph.nodes import Edge, Node
from mlir_resize.targets.cpu.epilogues import Epilogue, EpilogueReader, Reach, Recipe, Start
from mlir_resize.targets.cpu.frame.dispatch import Workgroup, dispatch
from mlir_resize.targets.cpu.memory import applied
from mlir_resize.targets.cpu.shared import Shared
from resize_core.quantities import Quantity, all_of, equal
from resize_core.spec import RunTimeCheck, checks_of

T = TypeVar("T")


def run(
    shared: Shared,
    inputs: Sequence[Tensor],
    shape: Sequence[Quantity],
    given: T,
    body: Callable[[Workgroup, Quantity, T], None],
    scratch: Quantity | None = None,
) -> Tensor:
    """`body` also gets the number of workgroups. Its last input is the function's weights."""
    return dispatch(
        [*inputs, shared.weights],
        tuple(shape),
        float_type(),
        shared.threads,
        (shared.threads, given),
        lambda workgroup, own: body(workgroup.unsized(), *own),
        scratch=None if scratch is None else shared.threads * scratch,
        define=shared.library.define,
    )


def epilogue_of(node: Node, channels: int, reach: Reach, start: Start | None = None) -> Epilogue:
    readers = node.output.readers
    is_near = all(each.block == node.block for each in readers)
    return EpilogueReader(node.output, channels, reach, start).read(readers * is_near, ())


def checks_of_operands(epilogue: Epilogue, shape: Sequence[Quantity]) -> list[RunTimeCheck]:
    rule = epilogue.nodes[-1].name if epilogue.nodes else "", "its operands differ in shape"
    alike = (all_of(*map(equal, each.lengths, shape)) for each in epilogue.tensors)
    return [check for holds in alike for check in checks_of(holds, *rule)]


def constants_of(epilogue: Epilogue, shared: Shared) -> int:
    """Reserves them, with a row of channels for each."""
    return shared.reserve_once(np.array(epilogue.constants, np.float32).ravel())


@dataclass(frozen=True)
class Operands:
    """What an epilogue reads. The tensors have the shape of the result."""

    tensors: tuple[Buffer, ...]
    constants: Buffer
    channels: Quantity

    def finished(
        self,
        recipe: Recipe,
        own: Value,
        element: Callable[[Buffer], Value],
        channel: Callable[[Buffer], Value],
    ) -> Value:
        rows = (self.constants.at(n * self.channels) for n in range(recipe.constants))
        return applied(recipe, [own, *map(element, self.tensors), *map(channel, rows)])


def is_real(*edges: Edge) -> bool:
    return all(each.element == "f32" and each.has_rank and 0 not in each.shape for each in edges)
