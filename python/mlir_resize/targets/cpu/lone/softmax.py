"""A softmax along any axis, of any length."""

from dataclasses import replace

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value
from mlir_resize.builder.vectors import Buffer
from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node
from mlir_resize.language.approximations import exp_of_small
from mlir_resize.targets.cpu.frame.dispatch import Workgroup
from mlir_resize.targets.cpu.lone import frame
from mlir_resize.targets.cpu.lone.lines import Line, Lines, Walk
from mlir_resize.targets.cpu.memory import Spot
from mlir_resize.targets.cpu.shared import Shared
from mlir_resize.targets.plan import Group, lone_group
from mlir_resize.torch_ir.bridge import RunTimeValues
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity


def plan(node: Node, softmax: records.Softmax, shared: Shared) -> Group:
    x = softmax.input
    if softmax.is_logarithm or softmax.spares_masked_rows or not frame.is_real(x, node.output):
        raise MatchFailure("it is no plain softmax of f32")

    def emit(values: RunTimeValues) -> Tensor:
        tensor = values.tensor(x)
        lines = Lines.of(tensor.shape, range(softmax.axis, softmax.axis + 1))
        walk = lines.kind(shared.machine.lanes())

        def body(workgroup: Workgroup, count: Quantity, lines: Lines) -> None:
            own = replace(lines, number=workgroup.number, workgroups=count)
            shared.library.call(shares, walk, own, workgroup.inputs[0], workgroup.output)

        return frame.run(shared, [tensor], tensor.shape, lines, body)

    return lone_group([node], "kernel (softmax)", [x], emit)


def shares(walk: Walk, lines: Lines, source: Buffer, target: Buffer) -> None:
    """A NaN passes the maximum by, and spoils the sum."""

    def of_a_line(line: Line) -> None:
        shift = line.largest(source)

        def power(spot: Spot) -> list[Value]:
            spot.store(target, result := exp_of_small(spot.load(source) - shift))
            return [result]

        factor = 1 / line.sums(power, 1)[0]
        line.each(lambda spot: spot.store(target, spot.load(target) * factor))

    lines.each(walk, of_a_line)
