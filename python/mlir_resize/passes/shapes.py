"""Makes resizes as static as the model really is.

Exporters compute sizes from shapes and leave results as [?,?,?,?]. torch-mlir can fold the one and
propagate the other, but only once somebody has worked out each resize's result, so the two take
turns until nothing more is learnt.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from torch_mlir import ir

from mlir_resize.graph import records
from mlir_resize.graph.nodes import ROOTS, Edge, Record, Role
from mlir_resize.mends.extrema import is_miscounted
from mlir_resize.read import resizes
from mlir_resize.read.function import read_graph, record_of
from mlir_resize.read.table import is_product, is_quantiser, role_of
from mlir_resize.rewrite import among_neighbours
from mlir_resize.rewrite.quantisers import quantisers_around
from mlir_resize.targets.target import Target
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.attributes import PREFIX
from mlir_resize.torch_ir.types import CAST, TensorType, most_refined, op_name, producer, uncast
from mlir_resize.torch_ir.upstream import ops_in, run_passes
from resize_core.elements import FLOATS

_HIDDEN = "hidden."
_PROPAGATE = (
    "func.func(canonicalize), torch-shape-refinement-pipeline, "
    "func.func(torch-scalarize-shapes, canonicalize), torch-refine-public-return, "
    "func.func(canonicalize, cse)"
)


def is_settled(op: ir.Operation) -> bool:
    """Whether nothing that torch-mlir could learn would change how this op is lowered."""
    if not resizes.is_resize(op):
        types = (TensorType.of(most_refined(each)) for each in (*op.operands, *op.results))
        return all(each.shape is not None and None not in each.shape for each in types if each)
    if (record := record_of(op, records.Resizing)) is None:
        return False
    return not record.resize.checks and all(each.is_static for each in record.resize.axes)


@contextmanager
def hidden_from_torch_mlir(module: ir.Operation, target: Target) -> Iterator[None]:
    """Hides the ONNX ops that we lower ourselves."""
    hidden = [op for op in ops_in(module) if _is_ours(op, shuffles=target.convolves)]
    for resize in filter(resizes.is_resize, list(hidden)) if target.takes_quantised else ():
        if found := quantisers_around(among_neighbours(resize)):
            hidden += [found.quantize.op, _own_copy(found.dequantize.op, resize)]
    with hiding(module, [*hidden, *(quantisers_of_networks(module) if target.convolves else ())]):
        yield


def quantisers_of_networks(module: ir.Operation) -> set[ir.Operation]:
    """In a model with quantised weights, the quantisers stay whole until they have been read."""
    every = ops_in(module)
    if not any(map(_has_quantised_weights, every)):
        return set()
    return {op for op in every if is_quantiser(op) and record_of(op, Record) is not None}


@contextmanager
def hiding(module: ir.Operation, hidden: Sequence[ir.Operation]) -> Iterator[None]:
    """Renames some ONNX ops for a while, so that torch-mlir's own conversion passes them by."""
    for op in hidden:
        if op.name == "torch.operator":
            op.attributes["name"] = ir.StringAttr.get(_HIDDEN + op.attributes["name"].value)
    try:
        yield
    finally:
        for op in ops_in(module):
            if op_name(op).startswith(_HIDDEN):
                name = op.attributes["name"].value
                op.attributes["name"] = ir.StringAttr.get(name.removeprefix(_HIDDEN))


def _is_ours(op: ir.Operation, shuffles: bool = True) -> bool:
    if (role := role_of(op)) is not Role.NEIGHBOUR:
        # torch-mlir converts a plain convolution rightly, and then knows its shape.
        is_plain = role is Role.CONVOLUTION and op_name(op) != "onnx.ConvTranspose"
        return role in (*ROOTS, Role.SELECTION) and not is_plain
    match record := record_of(op, Record):
        # In aten's form, ONNX's ArgMax and ArgMin would be read with PyTorch's rule for NaN.
        case records.Extremum(x, _, _, ("index",)):
            return x.element in FLOATS or is_miscounted(record)
    # As views and a transpose, a pixel shuffle could no longer end a convolution.
    return shuffles and isinstance(record, records.Shuffle)


def _has_quantised_weights(op: ir.Operation) -> bool:
    makers = (producer(uncast(x)) for x in list(op.operands)[1:2] if is_product(op))
    return any(each and is_quantiser(each) for each in makers)


def _own_copy(dequantize: ir.Operation, resize: ir.Operation) -> ir.Operation:
    """Other users of the dequantised tensor keep theirs, which torch-mlir converts as usual."""
    if sum(1 for _ in dequantize.result.uses) == 1:
        return dequantize
    copy = dequantize.clone(ir.InsertionPoint(resize)).operation
    resize.operands[0] = copy.result
    return copy


def fold_static(module: ir.Operation) -> None:
    """A Shape counts as one more user of its tensor, which would then have to be stored."""
    for op in ops_in(module):
        type_ = TensorType.of(most_refined(op.operands[0])) if op_name(op) == "onnx.Shape" else None
        is_whole = type_ and not any(key.startswith("torch.onnx.") for key in op.attributes)
        is_plain = is_whole and str(op.result.type).endswith("si64>")
        if is_plain and type_ and type_.shape and None not in type_.shape:
            with ops.before(op):
                lengths = ops.as_type(ops.literal(np.array(type_.shape, np.int64)), op.result.type)
            ops.replace_op(op, lengths)


def refine(module: ir.Operation) -> None:
    """The reader knows the shapes that our own ops give, and torch-mlir knows all others."""
    while True:
        ours = [op for op in ops_in(module) if _is_ours(op) or is_quantiser(op)]
        if not sum(_narrow(x) for node in read_graph(module, ours).nodes for x in node.outputs):
            return
        run_passes(module, _PROPAGATE)


def _narrow(edge: Edge) -> bool:
    """Puts what is known of an edge into its value's type. Its users keep the old type."""
    result, refined = edge.value, TensorType(edge.shape, edge.element)
    declared, op = TensorType.of(result), result.owner
    if declared is None or not edge.has_rank or refined.known_lengths <= declared.known_lengths:
        return False
    with op.location, ir.InsertionPoint.after(op):
        cast = ir.Operation.create(CAST, [result.type], [result])
    result.replace_all_uses_except(cast.result, cast)
    result.set_type(refined.to_ir())
    return True


def state_pads(module: ir.Operation) -> None:
    """At stride 1 the pads of SAME are constants, but torch-mlir computes them from the lengths."""
    for op in (each for each in ops_in(module) if op_name(each) == "onnx.Conv"):
        rule = op.attributes.get(f"{PREFIX}auto_pad")
        if rule is not None and (record := record_of(op, records.Convolution)):
            del op.attributes[f"{PREFIX}auto_pad"]
            pads = [each.pads[side] for side in (0, 1) for each in record.taps]
            items = [ir.IntegerAttr.get(ir.IntegerType.get_signed(64), each) for each in pads]
            op.attributes[f"{PREFIX}pads"] = ir.ArrayAttr.get(items)
