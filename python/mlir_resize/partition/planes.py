"""Plans the group of a root whose tensors stay in the model's own layout: a chain."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import TypeVar

from torch_mlir import ir

from mlir_resize.builder import tensors
from mlir_resize.graph.constants import floats
from mlir_resize.graph.nodes import RESIZES, Edge, Node, Role
from mlir_resize.outcome import Outcome
from mlir_resize.partition.chains.chain import Chain
from mlir_resize.partition.chains.walker import FusionScope
from mlir_resize.partition.roots import KINDS, describe
from mlir_resize.partition.roots.kind import Kind, Options
from mlir_resize.read.function import TOO_LARGE
from mlir_resize.targets.plan import Group, Plan, emitting, why_it_ends
from mlir_resize.torch_ir import bridge
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.tables import Array

T = TypeVar("T")
_Notes = list[tuple[Node | None, str]]


def planned(root: Node, kind: Kind, options: Options) -> Group | Outcome:
    """Claims the longest chain around `root` that has a plan, or else says why none has."""
    target, notes, description = options.target, _Notes(), None
    others = RESIZES if options.pools else (Role.RESIZE,)
    readers = [each.read for each in KINDS]
    scope = FusionScope(target.takes_quantised, options.fuse, target.fuses, readers, others)
    planner = kind.planners.get(target.name, _without_a_form)
    try:
        description = kind.describe(root)
        chains = (
            x for x in kind.chains(root, scope, lambda *n: notes.append(n)) if root in x.replaced
        )
        chain, plan, lines = _first_planned(chains, lambda each: planner(each, options), notes)
    except (MatchFailure, MemoryError) as failure:
        reason = TOO_LARGE if isinstance(failure, MemoryError) else str(failure)
        left = {"reason": reason, "optional": kind.is_optional, "fused": (), "declined": ()}
        return replace(root.outcome(description), **left)  # type: ignore[arg-type]
    end = why_it_ends(chain.result, {x: why for x, why in notes if x}) if options.fuse else None
    roots = (each for each in chain.nodes if each.is_root and each in chain.replaced)
    outcomes = [lowered(each, plan.form, chain.nodes, end) for each in roots]
    declined = (*lines, *plan.declined)
    outcomes = [replace(x, declined=x.declined + declined, caveat=plan.caveat) for x in outcomes]
    for node in chain.replaced:
        node.is_claimed = True
    chain.result.refine(chain.shape)
    return Group(chain.nodes, chain.sources, partial(_emit, chain, plan), tuple(outcomes))


def lowered(node: Node, form: str, together: Iterable[Node], end: str | None) -> Outcome:
    others = (x for each in together for x in each.names[: -1 if each is node else None])
    return replace(node.outcome(describe(node)), form=form, fused=(*node.fused, *others), end=end)


def _without_a_form(*_: object) -> Plan:
    raise MatchFailure("this target has no kernel for it")


def _first_planned(
    chains: Iterable[Chain], planner: Callable[[Chain], Plan], notes: _Notes
) -> tuple[Chain, Plan, list[str]]:
    """Also gives a line for each reason why the chain is no longer."""
    failures: list[tuple[Chain, MatchFailure]] = []
    for chain in chains:
        try:
            plan = planner(chain)
        except MatchFailure as failure:
            failures.append((chain, failure))
            continue
        lines = [f"{node.name if node else 'kernel'}: {why}" for node, why in notes]
        # The shortest chain that has a node and fails says best why that node stays outside.
        reasons = {x: str(why) for c, why in failures for x in c.nodes if x not in chain.nodes}
        for reason, nodes in groupby(reasons, reasons.__getitem__):
            is_quantised = failures[0][0].region.change is not None
            lines.append(
                f"{'int8' if is_quantised else ', '.join(x.name for x in nodes)}: {reason}"
            )
        if chain.is_portable and failures:
            lines.append(f"kernel: {failures[-1][1]}")
        notes += reasons.items()
        return chain, plan, list(dict.fromkeys(lines))
    raise failures[-1][1]


@dataclass(frozen=True)
class _Resolver:
    values: bridge.RunTimeValues
    sources: tuple[Edge, ...]

    def __call__(self, tree: T) -> T:
        return self.values(tree)

    def source(self, number: int) -> tensors.Tensor:
        return self.values.tensor(self.sources[number])

    def constant(self, number: int) -> Array | None:
        return floats(self.sources[number])


def _emit(chain: Chain, plan: Plan) -> dict[Edge, ir.Value]:
    region, first = chain.region, chain.sources[chain.region.first_source]
    element = next(x.element for x in (chain.result, first) if x.element in ELEMENTS)
    with emitting(chain.nodes[-1]) as values:
        builtin = values.builtin(first)
        values.check(region.checks)
        if region.is_one_resize:
            x = bridge.with_lengths(builtin, values(region.resize.in_shape))
        else:
            x = values.tensor(first)
        tensor = plan.emit(x, _Resolver(values, chain.sources))
        return {
            chain.result: bridge.to_torch(tensors.reshaped(tensor, values(chain.shape)), element)
        }
