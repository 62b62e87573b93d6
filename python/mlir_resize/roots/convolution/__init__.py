"""Convolutions, plain and transposed, as roots."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from torch_mlir import ir

from mlir_resize.chains import alone, fused, one_root
from mlir_resize.chains.chain import Chain
from mlir_resize.chains.traced import Side, Traced
from mlir_resize.chains.views import Shaped
from mlir_resize.chains.walker import FusionScope, Note, OpTest, Walker
from mlir_resize.language.expressions import Convolved
from mlir_resize.ops import convolutions, records, table
from mlir_resize.ops.convolutions import applied, is_fixed, out_shape
from mlir_resize.ops.operand import Operand, element_of
from mlir_resize.outcome import Outcome, Place
from mlir_resize.roots.convolution import split
from mlir_resize.roots.kind import Kind, Options, joined
from mlir_resize.targets.cpu import convolution as kernels
from mlir_resize.targets.cpu import costs
from mlir_resize.targets.plan import Plan
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name
from mlir_resize.torch_ir.upstream import ops_in
from resize_core.failure import MatchFailure

_read = partial(table.read_as, records.Convolution)


def is_convolution(op: ir.Operation) -> bool:
    return op_name(op) in table.CONVOLUTIONS


def _is_transposed(op: ir.Operation) -> bool:
    """The name decides for a convolution that cannot be read."""
    if not is_convolution(op):
        return False
    record = table.find(op, records.Convolution)
    return record.taps[0].transposed if record else "transpose" in op_name(op).lower()


def _taken(options: Options) -> list[OpTest]:
    return [is_convolution if options.target.convolves else _is_transposed] * options.convolutions


def _describe(op: ir.Operation) -> str:
    taps = (record := _read(op)).taps
    words = ["transposed"] * taps[0].transposed + [joined([each.count for each in taps])]
    for name in ("stride", "dilation"):
        if max(numbers := [getattr(each, name) for each in taps]) > 1:
            words.append(f"{name} {joined(numbers)}")
    words += [f"in {record.groups} groups"] * (record.groups > 1)
    shapes = Operand("input", record.input).shape, out_shape(record, op.result)
    return f"{' '.join(words)}, {' → '.join(map(joined, shapes))}"


def multiplications(op: ir.Operation, unknown: int) -> int:
    """Counts those of the direct form. A dynamic side counts as `unknown`, and a batch as 1."""
    if (record := table.find(op, records.Convolution)) is None:
        return 0
    wider = record.input if record.taps[0].transposed else op.result
    batch, _, *sides = (TensorType.of(most_refined(wider)) or TensorType(None, "")).shape or (1, 1)
    taps = math.prod(each.count for each in record.taps) * record.in_channels // record.groups
    return (batch or 1) * math.prod(n or unknown for n in sides) * taps * record.out_channels


def multiplications_in(module: ir.Operation) -> Counter[Place]:
    found = Counter[Place]()
    for op in filter(is_convolution, ops_in(module)):
        found[Place.of(op.location)] += multiplications(op, costs.TYPICAL_LENGTHS[2])
    return found


def warnings_about_slow_ones(outcomes: Iterable[Outcome], work: Mapping[Place, int]) -> list[str]:
    least = max(sum(work.values()) * costs.NOTABLE_SHARE, costs.NOTABLE_MULTIPLICATIONS)
    return [
        f"{each.op} at {each.location} is left to IREE, whose code is several times slower than a "
        f"kernel, and has much of the model's work; the reason: {each.reason}"
        for each in outcomes
        if each.optional and each.reason and work.get(each.location, 0) > least
    ]


def _traced(walker: Walker, op: ir.Operation) -> Traced | None:
    if not is_convolution(op) or walker.side.is_by_point:
        return None
    record = walker.scope.once(_read, op)
    for value in (record.input, record.weights, record.bias):
        if value is not None and (name := element_of(most_refined(value)).name) != "f32":
            raise MatchFailure(f"the kernel is for f32, and this is {name}")
    source = walker.on(Side.SOURCE).pull(record.input)
    x = source.x.merged()
    convolution, checks = applied(record, op, x.shape)
    weights = walker.view(record.weights).source
    bias = None if record.bias is None else walker.view(record.bias).source
    made = Convolved(convolution, x.expression, weights, bias, is_fixed(record.weights))
    return Traced.of(Shaped(made, convolution.out_shape), op, [source], checks)


def _chains(op: ir.Operation, scope: FusionScope, note: Note) -> Iterator[Chain]:
    shortest = alone(op, scope, note)
    yield from fused(op, one_root(scope), note) if scope.neighbours else ()
    yield shortest


def _on_cpu(chain: Chain, options: Options) -> Plan:
    return kernels.plan(chain.region, options.cpu, is_direct=options.form == "direct")


def _by_phases(op: ir.Operation, unplanned: Outcome, options: Options) -> Outcome:
    """A transposed convolution that gets no kernel still need not multiply zeros."""
    if not _is_transposed(op):
        return unplanned
    try:
        form = split.by_phases(op, record := _read(op), split.held(record.weights))
    except MatchFailure as failure:
        return replace(unplanned, reason=str(failure), optional=convolutions.is_right_upstream(op))
    declined = [f"kernel: {unplanned.reason}"] * options.target.convolves
    return replace(unplanned, form=form, reason=None, declined=tuple(declined))


KIND = Kind(
    table.CONVOLUTIONS,
    is_convolution,
    _taken,
    _traced,
    _chains,
    _describe,
    out_shape=lambda op: out_shape(_read(op), op.result),
    planners={"iree-cpu": _on_cpu},
    is_hidden=convolutions.is_transposed_by_onnx,
    is_optional=True,
    fall_back=_by_phases,
)
