"""What the kernels of one function have in common."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import Value, constant_pool
from mlir_resize.targets.cpu.frame.dispatch import threads
from mlir_resize.targets.cpu.frame.executables import Library
from mlir_resize.targets.cpu.machine import Machine
from resize_core.tables import Array


@dataclass(frozen=True)
class Packing:
    """So many floats, and a function that writes them in place, which spares a copy."""

    size: int
    fill: Callable[[Array], object]

    @staticmethod
    def of(array: Array) -> "Packing":
        return Packing(array.size, lambda part: np.copyto(part, array.ravel()))


class Shared:
    """One executable with their routines, and one tensor with their weights.

    Routines take sizes as arguments, so that each is compiled once. Many tensors slow IREE down.
    """

    def __init__(self, machine: Machine | None, function: ir.Operation) -> None:
        assert machine is not None, "only a target with kernels has a machine"
        self.machine, self._function, self._size = machine, function, 0
        self._packings: dict[int, Packing] = {}
        self._starts: dict[bytes, int] = {}

    def reserve(self, packing: Packing) -> int:
        """Gives the place at which these weights will start. This is part of planning."""
        start, self._size = (
            self._size,
            self._size + packing.size + -packing.size % self.machine.lanes(),
        )
        self._packings |= {start: packing} if packing.size else {}
        return start

    def reserve_once(self, array: Array) -> int:
        """An unrolled recurrence has the same weights in each of its steps."""
        if (digest := hashlib.sha256(array.data).digest()) not in self._starts:
            self._starts[digest] = self.reserve(Packing.of(array))
        return self._starts[digest]

    @cached_property
    def weights(self) -> Tensor:
        array = np.zeros(self._size + self.machine.lanes(), np.float32)
        while self._packings:
            start, packing = self._packings.popitem()
            packing.fill(array[start : start + packing.size])
        with self._at_the_start():
            return Tensor.of(array)

    @cached_property
    def threads(self) -> Value:
        with self._at_the_start():
            return threads()

    @cached_property
    def library(self) -> Library:
        return Library()

    @contextmanager
    def _at_the_start(self) -> Iterator[None]:
        entry = ir.InsertionPoint.at_block_begin(self._function.regions[0].blocks[0])
        with entry, self._function.location, constant_pool():
            yield
