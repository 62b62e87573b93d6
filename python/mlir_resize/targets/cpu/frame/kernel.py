"""One dispatch: a producer's loops, between the region's sources and its ending."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from mlir_resize.builder.casts import stored_type
from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.vectors import Buffer, Ramp
from mlir_resize.language.expressions import RAMP, Expression, View, leaves
from mlir_resize.language.region import Region
from mlir_resize.targets.cpu.frame.access import REPEATING_BYTES, Access, Addressing, RowAxes
from mlir_resize.targets.cpu.frame.dispatch import MAX_TENSORS, Workgroup, dispatch
from mlir_resize.targets.cpu.frame.endings import ending_of
from mlir_resize.targets.cpu.frame.endings.store import Memory
from mlir_resize.targets.cpu.frame.source import Source
from mlir_resize.targets.cpu.frame.tiles import STACK_BYTES
from mlir_resize.targets.plan import Resolver
from resize_core.failure import MatchFailure
from resize_core.quantities import Quantity


class Work(Protocol):
    """How a producer shares its work out. It is a dataclass, so the kernel is handed its values."""

    @property
    def axes(self) -> RowAxes: ...

    @property
    def workgroups(self) -> Quantity: ...


W = TypeVar("W", bound=Work)


@dataclass(frozen=True)
class Kernel:
    """What a producer gets inside its workgroup. Every run-time value here is the kernel's own."""

    region: Region
    memory: Memory
    number: Quantity
    tables: Sequence[Buffer]
    scratch: Buffer | None
    _output: View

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
    def share_out(self, region: Region, resolve: Resolver) -> W:
        """`region` is the producer's own, with its run-time values resolved."""

    @abstractmethod
    def tables(self, work: W, resolve: Resolver) -> list[Tensor]:
        """Emits what the kernel reads beside the region's sources."""

    def scratch(self, work: W) -> Quantity | None:
        """The floats of memory that all workgroups need together, where the stack is too small."""
        return None

    @abstractmethod
    def produce(self, kernel: Kernel, work: W) -> None: ...

    def emit(self, source: Callable[[int], Tensor], resolve: Resolver) -> Tensor:
        region = resolve(self.region)
        ending, work = ending_of(region), self.share_out(region, resolve)
        into, start = ending.destination(source)
        shape = into.shape if into else ending.shape
        numbers, tables = _tensors(region), self.tables(work, resolve)

        def body(workgroup: Workgroup, inside: tuple[Region, W, View]) -> None:
            region, work, output = inside
            inputs = dict(zip(numbers, workgroup.inputs, strict=False))
            if RAMP in _sources(region):
                inputs[RAMP] = Ramp.of_words()
            memory = Memory(inputs, workgroup.output, output.shape, work.axes, self.lanes)
            kernel = Kernel(
                region,
                memory,
                workgroup.number,
                workgroup.inputs[len(numbers) :],
                workgroup.scratch,
                output,
            )
            own_number = workgroup.number - work.workgroups
            ending_of(region).run(memory, own_number, lambda: self.produce(kernel, work))

        workgroups = work.workgroups + ending.WORKGROUPS
        captures = region, work, ending.view(shape, start)
        element = stored_type(ending.stored.element)
        return dispatch(
            [*map(source, numbers), *tables],
            shape,
            element,
            workgroups,
            captures,
            body,
            into,
            self.scratch(work),
        )


def _expressions(region: Region) -> list[Expression]:
    sources = [each for term in region.terms for each in term.sources]
    return [region.body, *ending_of(region).expressions, *sources]


def _sources(region: Region) -> set[int]:
    return {view.source for each in _expressions(region) for view in leaves(each, View)}


def _tensors(region: Region) -> list[int]:
    return sorted(_sources(region) - {RAMP})


def check_tensors(region: Region) -> None:
    """For a producer that brings no tables, and at most its scratch."""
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
    operands = sum(1 for each in _expressions(region) for _ in leaves(each, View)) - len(
        region.terms
    )
    # A producer may bring two tables beside its input.
    if operands + 3 * len(region.terms) > MAX_TENSORS:
        raise MatchFailure("it reads more tensors than a dispatch takes")
    if (left := STACK_BYTES - REPEATING_BYTES * operands * has_pixels) < STACK_BYTES * 2 // 3:
        raise MatchFailure("its operands do not fit a workgroup's stack")
    return left
