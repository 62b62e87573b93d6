"""One dispatch: a producer's loops, between the region's sources and its ending."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from mlir_resize.builder.casts import stored_type
from mlir_resize.builder.control import loop
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.vectors import Buffer, Ramp
from mlir_resize.language.expressions import RAMP, Expression, View, leaves
from mlir_resize.language.region import Region
from mlir_resize.targets.cpu.frame.access import REPEATING_BYTES, Access, Addressing, RowAxes
from mlir_resize.targets.cpu.frame.dispatch import MAX_TENSORS, Workgroup, dispatch, threads
from mlir_resize.targets.cpu.frame.endings import ending_of
from mlir_resize.targets.cpu.frame.endings.store import Memory
from mlir_resize.targets.cpu.frame.source import Source
from mlir_resize.targets.cpu.frame.tiles import STACK_BYTES, share
from mlir_resize.targets.plan import Plan, Resolver
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity, clamp


class Work(Protocol):
    """How a producer walks its work. It is a dataclass, so the kernel gets its values."""

    @property
    def axes(self) -> RowAxes: ...


W = TypeVar("W", bound=Work)


@dataclass(frozen=True)
class Kernel:
    """What a producer gets inside its workgroup. Every run-time value here is the kernel's own."""

    region: Region
    memory: Memory
    number: Quantity
    tables: Sequence[Buffer]
    _scratch: Buffer | None
    _output: View
    _workgroups: Quantity

    def share_of(self, parallel: Sequence[Quantity]) -> AbstractContextManager[Quantity]:
        """A loop over the numbers of this workgroup's places on the parallel axes."""
        return loop(*share(self.number, self._workgroups, math.prod(parallel)))

    def scratch(self, size: Quantity) -> Buffer:
        """This workgroup's own memory, of the size that its producer asked for."""
        assert self._scratch is not None
        return self._scratch.at(self.number * size)

    def body(self) -> Source:
        """The ops behind the producer."""
        return Source(self.region.body, self.region.shape, self.memory.axes, self.memory.inputs)

    def output(self) -> Access:
        return Access(self._output, self.region.shape, self.memory.axes, self.memory.output)


@dataclass(frozen=True)
class Producer(ABC, Generic[W]):
    """A planned kernel."""

    region: Region
    lanes: int

    @abstractmethod
    def work_of(self, region: Region, resolve: Resolver) -> tuple[W, Sequence[Quantity]]:
        """The work, and the lengths of its axes whose places may be made in any order.

        `region` is the producer's own, with its run-time values resolved.
        """

    def tables(self, work: W, resolve: Resolver) -> list[Tensor]:
        """Emits what the kernel reads beside the region's sources."""
        return []

    def scratch(self, work: W) -> Quantity | None:
        """The floats of memory that each workgroup needs, where the stack is too small."""
        return None

    def workgroups_per_thread(self, work: W) -> int | None:
        """The most workgroups for each thread, or `None` for one for each parallel place."""
        return 1

    @abstractmethod
    def produce(self, kernel: Kernel, work: W) -> None: ...

    def as_plan(self, schedule: object) -> Plan:
        return Plan(f"kernel ({schedule})", lambda _, resolve: self.emit(resolve.source, resolve))

    def emit(self, source: Callable[[int], Tensor], resolve: Resolver) -> Tensor:
        region = resolve(self.region)
        ending, (work, parallel) = ending_of(region), self.work_of(region, resolve)
        count, each_thread = math.prod(parallel), self.workgroups_per_thread(work)
        count = count if each_thread is None else clamp(count, 1, threads() * each_thread)
        into, start = ending.destination(source)
        shape = into.shape if into else ending.shape
        numbers, tables = _tensors(region), self.tables(work, resolve)

        def body(workgroup: Workgroup, inside: tuple[Region, W, View, Quantity]) -> None:
            region, work, output, count = inside
            inputs = dict(zip(numbers, workgroup.inputs, strict=False))
            if RAMP in _sources(region):
                inputs[RAMP] = Ramp.of_words()
            memory = Memory(inputs, workgroup.output, output.shape, work.axes, self.lanes)
            own = workgroup.inputs[len(numbers) :], workgroup.scratch
            kernel = Kernel(region, memory, workgroup.number, *own, output, count)
            own_number = workgroup.number - count
            ending_of(region).run(memory, own_number, lambda: self.produce(kernel, work))

        workgroups = count + ending.WORKGROUPS
        # Each value that a kernel is handed takes room, and many kernels need no count.
        is_counted = each_thread is not None or ending.WORKGROUPS
        captures = region, work, ending.view(shape, start), count if is_counted else 0
        inputs, element = [*map(source, numbers), *tables], stored_type(ending.stored.element)
        scratch = None if (floats := self.scratch(work)) is None else count * floats
        return dispatch(inputs, shape, element, workgroups, captures, body, into, scratch)


def _expressions(region: Region) -> list[Expression]:
    sources = [each for term in region.terms for each in term.sources]
    return [region.body, *ending_of(region).expressions, *sources]


def _sources(region: Region) -> set[int]:
    return {view.source for each in _expressions(region) for view in leaves(each, View)}


def _tensors(region: Region) -> list[int]:
    return sorted(_sources(region) - {RAMP})


def check_tensors(region: Region) -> None:
    """Declines a region of too many tensors, for a producer that brings at most its scratch."""
    if len(_tensors(region)) >= MAX_TENSORS:
        raise MatchFailure("it reads more tensors than a dispatch takes")


def operand_cost(region: Region, axes: RowAxes) -> float:
    """What the other tensors behind the producer cost, for one vector, beyond a plain load each."""
    ending = ending_of(region)
    ending.check(axes)
    expressions = dict.fromkeys([region.body, ending.stored])
    views = [view for each in expressions for view in leaves(each, View)]
    return sum(max(Addressing(view, region.shape, axes).cost - 1, 0) for view in views)


def free_stack(region: Region, has_pixels: bool) -> int:
    """The bytes that are left for the producer. With pixels in a row, an operand may take some."""
    views = sum(1 for each in _expressions(region) for _ in leaves(each, View))
    operands = views - len(region.terms)
    # A producer may bring two tables beside its input.
    if operands + 3 * len(region.terms) > MAX_TENSORS:
        raise MatchFailure("it reads more tensors than a dispatch takes")
    if (left := STACK_BYTES - REPEATING_BYTES * operands * has_pixels) < STACK_BYTES * 2 // 3:
        raise MatchFailure("its operands do not fit a workgroup's stack")
    return left
