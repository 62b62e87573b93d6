"""What the readers of a chain hand to each other."""

from collections.abc import Iterable
from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize.chains.views import Shaped
from mlir_resize.language.expressions import Shape
from mlir_resize.torch_ir.types import op_name
from resize_core.failure import MatchFailure
from resize_core.quantities import equal, is_known
from resize_core.spec import RunTimeCheck


@dataclass(frozen=True)
class Traced:
    """A value, with the ops that went into it and the run-time checks that it relies on."""

    x: Shaped
    ops: tuple[ir.Operation, ...] = ()
    checks: tuple[RunTimeCheck, ...] = ()

    @staticmethod
    def of(
        x: Shaped, op: ir.Operation, parts: Iterable["Traced"], checks: Iterable[RunTimeCheck] = ()
    ) -> "Traced":
        parts = list(parts)
        ops = dict.fromkeys(each for part in parts for each in part.ops)
        every = {id(each): each for part in parts for each in part.checks}
        return Traced(x, (*ops, op), (*every.values(), *checks))


def checks_that_equal(shape: Shape, wanted: Shape, op: ir.Operation) -> list[RunTimeCheck]:
    """The run-time checks that two shapes are equal. A dynamic length is never broadcast."""
    if len(shape) != len(wanted):
        raise MatchFailure("it broadcasts the resize")
    checks = []
    for a, b in zip(shape, wanted, strict=True):
        if is_one(a) != is_one(b) or (is_known(a, b) and not equal(a, b)):
            raise MatchFailure("it broadcasts the resize")
        if not is_known(holds := equal(a, b)):
            checks.append(RunTimeCheck(holds, f"{op_name(op)}: its operands differ in shape"))
    return checks


def is_one(length: object) -> bool:
    return isinstance(length, int) and length == 1
