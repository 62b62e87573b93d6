"""The choices that make the loops of one resize. `rows` and `columns` each have a kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from mlir_resize.targets.cpu.frame.source import SourceCosts
from mlir_resize.targets.cpu.frame.sweep import Span, Store
from mlir_resize.targets.cpu.frame.tiles import ALIGNMENT
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.targets.cpu.resize.arithmetic import Arithmetic
from mlir_resize.targets.cpu.resize.layout import RowLayout
from mlir_resize.targets.cpu.resize.records import Format, Records
from mlir_resize.targets.cpu.resize.source import InputRows
from mlir_resize.targets.cpu.resize.tiles import StackBudget, Tile, Tiling
from resize_core.quantities import Quantity
from resize_core.steps import Step


@dataclass(frozen=True)
class Problem:
    """All that the choice of a schedule may depend on."""

    layout: RowLayout
    machine: Machine
    arithmetic: Arithmetic
    source: SourceCosts
    budget: StackBudget
    may_fold_rows: bool
    """Whether nothing around the resize keeps a plane from being seen as one row."""
    burst_cost: float
    """The extra cost of each element, if the nest stores in bursts."""

    @property
    def lanes(self) -> int:
        """Working elements in a register."""
        return self.machine.lanes(self.arithmetic.working_bits)

    def widest_tile(
        self, caches_rows: bool, stages: bool = False, stack_per_output: int = 0
    ) -> int:
        """The widest tile that the row nest can take. A stage takes a quarter of the stack."""
        cached = self.layout.rows.taps * self.arithmetic.working_bits // 8 * caches_rows
        left = self.budget.stack_bytes * (3 if stages else 4) // 4 - ALIGNMENT * cached
        return max(min(left // max(cached + stack_per_output, 1), self.budget.widest), 0)


class Nest(Protocol):
    def emit(self, plane: Quantity, rows: Span, target: Callable[[Quantity], Store]) -> None:
        """Makes these rows of one plane. `target` gives the store for a row."""


@dataclass(frozen=True)
class Schedule(ABC):
    """`str` describes it to the user."""

    layout: RowLayout
    tiling: Tiling
    arithmetic: Arithmetic
    cost: float
    """An estimate of the instructions for one element of the output."""

    @property
    def caches_rows(self) -> bool:
        return False

    @property
    def stores_in_bursts(self) -> bool:
        return True

    @property
    def block_rows(self) -> int:
        """The rows that the nest makes at once."""
        return 1

    @abstractmethod
    def recorded(self, layout: RowLayout) -> dict[str, tuple[Step, Format]]:
        """The steps, out of `rows` and `pixels`, whose tables the nest reads as records."""

    @abstractmethod
    def nest(
        self, layout: RowLayout, tile: Tile, rows: InputRows, records: Mapping[str, Records]
    ) -> Nest:
        """`layout` is the schedule's own, with the kernel's run-time values."""
