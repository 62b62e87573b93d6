"""One rewrite: read the op, plan, and only then build the replacement."""

from collections.abc import Callable
from dataclasses import dataclass

from torch_mlir import ir
from torch_mlir.rewrite import PatternRewriter

from mlir_resize import frontends
from mlir_resize.builder import bridge
from mlir_resize.builder.value import constants_before, create
from mlir_resize.outcome import Outcome, describe_location
from mlir_resize.targets.plan import Plan
from mlir_resize.torch_types import TensorType, most_refined, op_name, producer
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.spec import Resize

Planner = Callable[[Resize], Plan]


@dataclass(frozen=True)
class Match:
    """A plan for an op, or the reason why there is none. Making one changes no IR."""

    outcome: Outcome
    planned: tuple[Resize, Plan] | None = None


def match(op: ir.Operation, planner: Planner) -> Match:
    name, location, description = op_name(op), describe_location(op.location), None
    try:
        resize = frontends.read(op)
        description = str(resize)
        plan = planner(resize)
    except MatchFailure as failure:
        return Match(Outcome(name, location, description, reason=str(failure)))
    except MemoryError:
        reason = "its tables do not fit in memory; resize in pieces or in two steps"
        return Match(Outcome(name, location, description, reason=reason))
    outcome = Outcome(name, location, description, plan.form, plan.declined, caveat=plan.caveat)
    return Match(outcome, (resize, plan))


def replace(
    op: ir.Operation, source: ir.Value, found: Match, rewriter: PatternRewriter, asserts: bool
) -> None:
    """Replaces `op` with the planned resize of `source`."""
    assert found.planned is not None
    resize, plan = found.planned
    source = most_refined(source)
    # Only a quantised result can have another element type than its source.
    types = filter(None, map(TensorType.of, (op.result, source)))
    element = next(ELEMENTS[each.element] for each in types if each.element in ELEMENTS)
    with op.location, ir.InsertionPoint(op):
        builtin = bridge.to_builtin(source)
        with constants_before(producer(builtin.raw)):
            values = bridge.RunTimeValues(source, builtin)
            for check in values.resolve(resize.checks if asserts else ()):
                create("cf.assert", [check.holds], msg=ir.StringAttr.get(check.message))
            x = bridge.with_lengths(builtin, values.resolve(resize.in_shape))
            result = plan.emit(x, values.resolve)
            replacement = bridge.to_torch(result, element, op.result.type)
    rewriter.replace_op(op, [replacement])
