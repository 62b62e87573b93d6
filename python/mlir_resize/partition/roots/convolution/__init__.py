"""Convolutions, plain and transposed, as roots."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from mlir_resize.graph import records
from mlir_resize.graph.nodes import Node, Role, element_of
from mlir_resize.language.expressions import Convolved
from mlir_resize.outcome import Outcome
from mlir_resize.partition.chains import alone, fused, one_root
from mlir_resize.partition.chains.chain import Chain
from mlir_resize.partition.chains.forward import Note
from mlir_resize.partition.chains.traced import Side, Traced
from mlir_resize.partition.chains.views import Shaped
from mlir_resize.partition.chains.walker import FusionScope, Walker
from mlir_resize.partition.roots.convolution import split
from mlir_resize.partition.roots.kind import Kind, Options, joined
from mlir_resize.read.convolutions import applied, is_right_upstream, out_shape
from mlir_resize.targets.cpu import convolution as kernels
from mlir_resize.targets.plan import Group, Plan
from resize_core.failure import MatchFailure


def _is_transposed(node: Node) -> bool:
    """The name decides for a convolution that cannot be read."""
    record = node.find(records.Convolution)
    return record.taps[0].transposed if record else "transpose" in node.name.lower()


def _describe(node: Node) -> str:
    taps = (record := node.read(records.Convolution)).taps
    words = ["transposed"] * taps[0].transposed + [joined([each.count for each in taps])]
    for name in ("stride", "dilation"):
        if max(numbers := [getattr(each, name) for each in taps]) > 1:
            words.append(f"{name} {joined(numbers)}")
    words += [f"in {record.groups} groups"] * (record.groups > 1)
    shapes = record.input.shape, out_shape(record, node.output)
    return f"{' '.join(words)}, {' → '.join(map(joined, shapes))}"


def multiplications(node: Node, unknown: int) -> int:
    """Counts those of a convolution in its direct form, or of a matrix product.

    A dynamic side counts as `unknown`, and a dynamic batch as 1.
    """
    match record := node.record:
        case records.Convolution(x, _, _, inputs, outputs, taps, groups):
            batch, _, *sides = (x if taps[0].transposed else node.output).shape or (1, 1)
            window = math.prod(each.count for each in taps) * inputs // groups
            return (batch or 1) * math.prod(n or unknown for n in sides) * window * outputs
        case records.Linear():
            return math.prod(n or unknown for n in (*node.output.shape, *record.input.shape[-1:]))
    return 0


def _traced(walker: Walker, node: Node) -> Traced | None:
    if node.role is not Role.CONVOLUTION or walker.side.is_by_point:
        return None
    record = node.read(records.Convolution)
    for edge in filter(None, (record.input, record.weights, record.bias)):
        if (name := element_of(edge).name) != "f32":
            raise MatchFailure(f"the kernel is for f32, and this is {name}")
    source = walker.on(Side.SOURCE).pull(record.input)
    x = source.x.merged()
    convolution, checks = applied(record, node, x.shape)
    weights = walker.view(record.weights).source
    bias = None if record.bias is None else walker.view(record.bias).source
    made = Convolved(convolution, x.expression, weights, bias, record.weights.is_fixed)
    return Traced.of(Shaped(made, convolution.out_shape), node, [source], checks)


def _chains(node: Node, scope: FusionScope, note: Note) -> Iterator[Chain]:
    shortest = alone(node, scope, note)
    yield from fused(node, one_root(scope), note) if scope.neighbours else ()
    yield shortest


def _on_cpu(chain: Chain, options: Options) -> Plan:
    return kernels.plan(chain.region, options.cpu, is_direct=options.form == "direct")


def _by_phases(node: Node, unplanned: Outcome, options: Options) -> Group | Outcome:
    """A transposed convolution that gets no kernel still need not multiply zeros."""
    if not _is_transposed(node):
        return unplanned
    try:
        count = split.convolution_count(node)
    except MatchFailure as failure:
        return replace(unplanned, reason=str(failure), optional=is_right_upstream(node))
    form = f"{count} ordinary convolution{'s' * (count > 1)} and an interleave"
    declined = (f"kernel: {unplanned.reason}",) * options.target.convolves
    outcome = replace(unplanned, form=form, reason=None, declined=declined)
    return Group((node,), node.inputs, partial(split.by_phases, node), (outcome,))


KIND = Kind(
    (Role.CONVOLUTION,),
    lambda node, options: (
        options.convolutions and (options.target.convolves or _is_transposed(node))
    ),
    _traced,
    _chains,
    _describe,
    planners={"iree-cpu": _on_cpu},
    is_optional=True,
    fall_back=_by_phases,
)
