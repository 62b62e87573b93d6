"""The innermost loop of every matrix product: a tile of sums that stays in registers.

Each step adds to a row of the tile some vectors of one operand, times a scalar of the other. In a
network or a linear layer, the vectors are weights and each row is a pixel or a token. In the planar
convolution kernel, the vectors are pixels and each row is an output channel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from mlir_resize.builder.control import Variable
from mlir_resize.builder.value import Value, coerce, float_type, vector_type
from mlir_resize.builder.vectors import Buffer, multiply_add
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.cpu.levels import Dot
from mlir_resize.targets.cpu.machine import Machine
from resize_core.quantities import Quantity, ceil_div, known, minimum
from resize_core.tables import Array


@dataclass(frozen=True)
class Microkernel:
    lanes: int
    rows: int
    vectors: int
    dot: Dot | None = None
    """With this, a scalar and a weight are each a word of levels, and the sums are i32."""

    @staticmethod
    def of(outputs: int, machine: Machine, dot: Dot | None = None) -> "Microkernel":
        """The fastest one for so many vectors of outputs. A wider one needs fewer loads."""
        shapes = costs.MICROKERNEL_ROWS[machine.registers]

        def cycles(vectors: int) -> float:
            return ceil_div(outputs, vectors) * (max(vectors, 1.25) + 0.1)

        vectors = min((each for each in shapes if each <= outputs), key=cycles)
        return Microkernel(machine.lanes(), shapes[vectors], vectors, dot)

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    @property
    def words(self) -> int:
        """The steps for one block of input channels."""
        return self.lanes // (self.dot.depth if self.dot else 1)

    def first_output(self, panel: Quantity, outputs: Quantity) -> Quantity:
        """A panel has the weights of one tile's outputs. The last one overlaps its neighbour."""
        return minimum(panel * self.width, outputs - self.width)

    def panel_size(self, inputs: Quantity) -> Quantity:
        return (inputs + 1) * self.width

    def pack(self, columns: Callable[[Array], Array], bias: Array, panels: Array) -> None:
        """Fills in `panels`, which is [any matrices, panel, bias and then inputs, output].

        `columns` gives the weights of some outputs, as [any matrices, input, output].
        """
        for number in range(panels.shape[-3]):
            outputs = known(self.first_output(number, len(bias))) + np.arange(self.width)
            panels[..., number, 0, :] = bias[outputs]
            panels[..., number, 1:, :] = columns(outputs)

    def start(self, panel: Buffer) -> list[list[Variable]]:
        bias = [panel.load(n * self.lanes, self.lanes) for n in range(self.vectors)]
        return [[Variable(each) for each in bias] for _ in range(self.rows)]

    def step(self, sums: list[list[Variable]], line: Buffer, x: Callable[[int], Value]) -> None:
        """Adds to each row the vectors at `line`, times that row's scalar of `x`."""
        type_ = vector_type(self.lanes, float_type())
        vector = cache(lambda n: line.load(n * self.lanes, self.lanes))
        scalar = cache(lambda row: coerce(x(row), type_))
        # The longer side is walked, so that only the shorter one has to stay in registers.
        places = [(row, n) for row in range(self.rows) for n in range(self.vectors)]
        for row, n in sorted(places, key=lambda at: at if self.rows >= self.vectors else at[::-1]):
            total, add = sums[row][n], self.dot.add if self.dot else multiply_add
            total.value = add(scalar(row), vector(n), total.value)
