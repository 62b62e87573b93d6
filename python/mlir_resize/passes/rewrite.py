"""The two halves of one rewrite: `match` reads and plans a chain, and `replace` emits it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from torch_mlir import ir

from mlir_resize.builder import tensors
from mlir_resize.builder.value import constants_before
from mlir_resize.chains.chain import Chain, erase_unused
from mlir_resize.chains.walker import FusionScope
from mlir_resize.frontends.constants import constant_of
from mlir_resize.outcome import Outcome, Place
from mlir_resize.roots import kind_of
from mlir_resize.roots.kind import Kind, Options
from mlir_resize.targets.plan import Plan
from mlir_resize.torch_ir import bridge
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name, producer, uncast
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.quantities import Deferred, substitute


@dataclass(frozen=True)
class Match:
    """A plan for a chain. Making one changes no IR."""

    outcomes: tuple[Outcome, ...]
    """An outcome for each of `roots`."""
    roots: tuple[ir.Operation, ...]
    """The roots that go. An affine grid that has another user is computed too, but stays."""
    chain: Chain
    plan: Plan


def match(op: ir.Operation, kind: Kind, options: Options, scope: FusionScope) -> Match | Outcome:
    """The longest chain around `op` that has a plan, or else the refusal."""
    name, location, description = op_name(op), Place.of(op.location), None
    notes: list[str] = []
    planner = kind.planners.get(options.target.name, _without_a_form)
    try:
        description = kind.describe(op)
        chains = (each for each in kind.chains(op, scope, notes.append) if op in each.replaced)
        chain, plan = _first_planned(chains, lambda each: planner(each, options), notes)
    except MatchFailure as failure:
        return Outcome(name, location, description, reason=str(failure), optional=kind.is_optional)
    except MemoryError:
        reason = "its tables do not fit in memory; resize in pieces or in two steps"
        return Outcome(name, location, description, reason=reason)
    declined = (*dict.fromkeys(notes), *plan.declined)
    roots = tuple(each for each in chain.ops if each in chain.replaced and scope.is_root(each))
    outcomes = (lowered(x, plan.form, chain.ops, declined, plan.caveat) for x in roots)
    return Match(tuple(outcomes), roots, chain, plan)


def lowered(
    op: ir.Operation,
    form: str,
    together: Sequence[ir.Operation],
    declined: Sequence[str] = (),
    caveat: str | None = None,
) -> Outcome:
    """The outcome of a root, which has to be taken before the op is erased."""
    kind, others = kind_of(op), (op_name(each) for each in together if each != op)
    declined, fused = (*notes_on(op, "declined"), *declined), (*notes_on(op, "fused"), *others)
    subject = op_name(op), Place.of(op.location), kind.describe(op) if kind else None
    return Outcome(*subject, form, declined, caveat=caveat, fused=fused)


def _without_a_form(*_: object) -> Plan:
    raise MatchFailure("this target has no kernel for it")


def add_note(op: ir.Operation, field: str, text: str) -> None:
    """Leaves a line on a resize, for that field of its `Outcome`."""
    lines = [ir.StringAttr.get(line) for line in (*notes_on(op, field), text)]
    op.attributes[f"resize.{field}"] = ir.ArrayAttr.get(lines)


def notes_on(op: ir.Operation, field: str) -> list[str]:
    lines = op.attributes.get(f"resize.{field}")
    lines = lines if isinstance(lines, ir.ArrayAttr) else ()
    return [line.value for line in lines if isinstance(line, ir.StringAttr)]


def _first_planned(
    chains: Iterable[Chain], planner: Callable[[Chain], Plan], notes: list[str]
) -> tuple[Chain, Plan]:
    failures: list[tuple[Chain, MatchFailure]] = []
    for chain in chains:
        try:
            plan = planner(chain)
        except MatchFailure as failure:
            failures.append((chain, failure))
            continue
        # The shortest chain that has an op and fails says best why that op stays outside.
        reasons = {op: str(why) for c, why in failures for op in c.ops if op not in chain.ops}
        for reason, ops in groupby(reasons, reasons.__getitem__):
            is_quantised = failures[0][0].region.change is not None
            notes.append(f"{'int8' if is_quantised else ', '.join(map(op_name, ops))}: {reason}")
        if chain.is_portable and failures:
            notes.append(f"kernel: {failures[-1][1]}")
        return chain, plan
    raise failures[-1][1]


def inputs_of(chain: Chain) -> set[ir.Value]:
    """The values that a chain holds, or that its plan reads for a length or a size."""
    found = {*chain.sources, *(x for op in chain.ops for x in (*op.operands, *op.results))}

    def visit(number: object) -> None:
        if isinstance(number, Deferred):
            for each in number.operands:
                found.add(each) if isinstance(each, ir.Value) else visit(each)

    substitute((chain.region, chain.shape), visit)
    return {form(each) for each in found for form in (most_refined, uncast)}


def replace(found: Match, erase_op: Callable[[ir.Operation], None]) -> None:
    chain, region, result = found.chain, found.chain.region, found.chain.result
    sources = [most_refined(each) for each in chain.sources]
    first = sources[region.first_source]
    types = filter(None, map(TensorType.of, (result, first)))
    element = next(ELEMENTS[each.element] for each in types if each.element in ELEMENTS)
    with chain.end.location, ir.InsertionPoint(chain.end):
        builtin = bridge.to_builtin(first)
        with constants_before(producer(builtin.raw)):
            values = bridge.RunTimeValues(sources, {first: builtin}, constant_of)
            values.check(region.checks)
            if region.is_one_resize:
                x = bridge.with_lengths(builtin, values(region.resize.in_shape))
            else:
                x = values.source(region.first_source)
            tensor = tensors.reshaped(found.plan.emit(x, values), values(chain.shape))
            replacement = bridge.to_torch(tensor, element, result.type)
    result.replace_all_uses_with(replacement)
    left = list(found.roots)

    def erase(op: ir.Operation) -> None:
        left[:] = [each for each in left if each != op]
        erase_op(op)

    erase_unused(chain.ops, erase)
    if left:
        raise RuntimeError(f"{op_name(left[0])} is still in use after it was lowered")
    # Weights that were packed would otherwise be saved twice.
    erase_unused(tuple(filter(None, map(producer, values.constants_read))), erase_op)
