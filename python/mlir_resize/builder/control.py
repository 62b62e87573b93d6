"""`scf` loops and branches as `with` blocks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize.builder.value import (
    Type,
    Value,
    coerce,
    constant,
    create,
    emit,
    index,
    index_type,
    int_type,
)
from resize_core.quantities import Condition, Quantity, is_known


@dataclass
class Variable:
    """A value that the body of a loop may replace."""

    value: Value


@contextmanager
def region(op: ir.Operation, number: int, types: Sequence[Type] = ()) -> Iterator[list[Value]]:
    """Builds inside a new block of `op`, and gives its arguments."""
    block = op.regions[number].blocks.append(*types)
    with ir.InsertionPoint(block):
        yield [Value(argument) for argument in block.arguments]


@contextmanager
def loop(
    start: Quantity, stop: Quantity, step: Quantity = 1, carrying: Sequence[Variable] = ()
) -> Iterator[Quantity]:
    """Gives the induction variable. A loop that is known to run once is not emitted."""
    if is_known(start, stop, step) and start < stop <= start + step:
        yield start
        return
    values = [variable.value for variable in carrying]
    types = [value.type for value in values]
    op = create("scf.for", [index(start), index(stop), index(step), *values], types, regions=1)
    with region(op, 0, [index_type(), *types]) as (counter, *arguments):
        _assign(carrying, arguments)
        yield counter
        create("scf.yield", [variable.value for variable in carrying])
    _assign(carrying, [Value(result) for result in op.results])


@contextmanager
def repeat(condition: Callable[[], Condition], carrying: Sequence[Variable]) -> Iterator[None]:
    """Runs the body for as long as the condition holds, which is asked before each turn."""
    values = [variable.value for variable in carrying]
    types = [value.type for value in values]
    op = create("scf.while", values, types, regions=2)
    with region(op, 0, types) as arguments:
        _assign(carrying, arguments)
        create("scf.condition", [coerce(condition(), int_type(1)), *arguments])
    with region(op, 1, types) as arguments:
        _assign(carrying, arguments)
        yield
        create("scf.yield", [variable.value for variable in carrying])
    _assign(carrying, [Value(result) for result in op.results])


def branch(
    condition: Condition,
    if_true: Callable[[], None],
    if_false: Callable[[], None] = lambda: None,
    carrying: Sequence[Variable] = (),
) -> None:
    if is_known(condition):
        (if_true if condition else if_false)()
        return
    before = [variable.value for variable in carrying]
    types = [value.type for value in before]
    op = create("scf.if", [coerce(condition, int_type(1))], types, regions=2)
    for number, body in enumerate((if_true, if_false)):
        with region(op, number):
            _assign(carrying, before)
            body()
            create("scf.yield", [variable.value for variable in carrying])
    _assign(carrying, [Value(result) for result in op.results])


def rarely(condition: Value) -> Value:
    """Tells LLVM to keep its registers for the path on which `condition` does not hold."""
    return emit("llvm.intr.expect", [condition, constant(0, condition.type)], condition.type)


def _assign(variables: Sequence[Variable], values: Sequence[Value]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.value = value
