"""One rewrite: read the op, plan, and only then build the replacement."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.builder.value import coerce, constants_before, create, int_type
from mlir_resize.frontends.neighbours.chain import Chain
from mlir_resize.outcome import Outcome, Place
from mlir_resize.targets.plan import Plan
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.spec import Resize


@dataclass(frozen=True)
class Match:
    """A plan for a chain. Making one changes no IR."""

    outcome: Outcome
    chain: Chain
    plan: Plan


def match(
    op: ir.Operation,
    chains: Callable[[ir.Operation, Resize], Iterable[Chain]],
    planner: Callable[[Chain], Plan],
) -> Match | Outcome:
    """The first of `chains` that has a plan, or else the refusal."""
    name, location, description = op_name(op), Place.of(op.location), None
    try:
        resize = frontends.read(op)
        description = str(resize)
        chain, plan, declined = _first_planned(chains(op, resize), planner)
    except MatchFailure as failure:
        return Outcome(name, location, description, reason=str(failure))
    except MemoryError:
        reason = "its tables do not fit in memory; resize in pieces or in two steps"
        return Outcome(name, location, description, reason=reason)
    declined += plan.declined
    outcome = Outcome(name, location, description, plan.form, declined, caveat=plan.caveat)
    return Match(outcome, chain, plan)


def _first_planned(
    chains: Iterable[Chain], planner: Callable[[Chain], Plan]
) -> tuple[Chain, Plan, tuple[str, ...]]:
    *longer, alone = chains
    declined: list[str] = []
    for chain in longer:
        try:
            return chain, planner(chain), tuple(declined)
        except MatchFailure as failure:
            declined.append(f"int8: {failure}")
    return alone, planner(alone), tuple(declined)


def replace(found: Match, erase_op: Callable[[ir.Operation], None]) -> None:
    chain, resize, end = found.chain, found.chain.region.resize, found.chain.end
    source = most_refined(chain.sources[0])
    # Only a quantised result can have another element type than its source.
    types = filter(None, map(TensorType.of, (end.result, source)))
    element = next(ELEMENTS[each.element] for each in types if each.element in ELEMENTS)
    with end.location, ir.InsertionPoint(end):
        builtin = bridge.to_builtin(source)
        with constants_before(producer(builtin.raw)):
            values = bridge.RunTimeValues(source, builtin)
            for check in values.resolve(resize.checks):
                create(
                    "cf.assert",
                    [coerce(check.holds, int_type(1))],
                    msg=ir.StringAttr.get(check.message),
                )
            x = bridge.with_lengths(builtin, values.resolve(resize.in_shape))
            result = found.plan.emit(x, values.resolve)
            replacement = bridge.to_torch(result, element, end.result.type)
    end.result.replace_all_uses_with(replacement)
    chain.erase(erase_op)
