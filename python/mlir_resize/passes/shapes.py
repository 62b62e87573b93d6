"""Makes resizes as static as the model really is.

Exporters compute sizes from shapes and leave results as [?,?,?,?]. torch-mlir can fold the one and
propagate the other, but only once somebody has worked out each resize's result, so the two take
turns until nothing more is learnt.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.chains.quantised import quantisers_around
from mlir_resize.frontends.onnx.attributes import PREFIX
from mlir_resize.mends.extrema import is_miscounted
from mlir_resize.ops import records, table
from mlir_resize.roots import kind_of
from mlir_resize.targets.target import Target
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.types import TensorType, most_refined, op_name
from mlir_resize.torch_ir.upstream import ops_in, run_passes
from resize_core.failure import MatchFailure
from resize_core.quantities import is_int
from resize_core.spec import Resize

_HIDDEN = "hidden."
_PROPAGATE = (
    "func.func(canonicalize), torch-shape-refinement-pipeline, "
    "func.func(torch-scalarize-shapes, canonicalize), torch-refine-public-return, "
    "func.func(canonicalize, cse)"
)


def is_settled(op: ir.Operation) -> bool:
    """Whether nothing that torch-mlir could learn would change how this op is lowered."""
    if not frontends.is_resize(op):
        types = (TensorType.of(most_refined(each)) for each in (*op.operands, *op.results))
        return all(each.shape is not None and None not in each.shape for each in types if each)
    resize = _read(op)
    return resize is not None and not resize.checks and all(a.is_static for a in resize.axes)


@contextmanager
def hidden_from_torch_mlir(module: ir.Operation, target: Target) -> Iterator[None]:
    """Hides the ONNX ops that we lower ourselves."""
    hidden = [*_label_ops_in(module), *_hidden_roots_in(module)]
    hidden += _shuffles_in(module) if target.convolves else []
    for resize in filter(frontends.is_resize, list(hidden)):
        if target.takes_quantised and (found := quantisers_around(resize)):
            hidden += [found.quantize, _own_copy(found.dequantize, resize)]
    with hiding(module, hidden):
        yield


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


def _label_ops_in(module: ir.Operation) -> list[ir.Operation]:
    """ONNX's ArgMax and ArgMin. In aten's form they would be read with PyTorch's rule for NaN."""
    found = [(op, table.find(op, records.Extremum)) for op in ops_in(module)]
    labels = [(op, best) for op, best in found if best and best.gives == ("index",)]
    return [op for op, best in labels if _takes_floats(best) or is_miscounted(best)]


def _hidden_roots_in(module: ir.Operation) -> list[ir.Operation]:
    return [op for op in ops_in(module) if (kind := kind_of(op)) and kind.is_hidden(op)]


def _shuffles_in(module: ir.Operation) -> list[ir.Operation]:
    """The pixel shuffles. As views and a transpose, one could no longer end a convolution."""
    return [op for op in ops_in(module) if table.find(op, records.Shuffle)]


def _takes_floats(best: records.Extremum) -> bool:
    return TensorType.ranked(most_refined(best.input)).element in ("f16", "bf16", "f32", "f64")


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
    kinds = (
        (_hidden_roots_in, _refine_root),
        (_label_ops_in, _refine_labels),
        (_shuffles_in, _refine_shuffle),
    )
    while sum(refined(op) for found_in, refined in kinds for op in found_in(module)):
        run_passes(module, _PROPAGATE)


def _read(op: ir.Operation) -> Resize | None:
    try:
        return frontends.read(op)
    except MatchFailure:
        return None


def _refine_root(op: ir.Operation) -> bool:
    kind = kind_of(op)
    assert kind is not None
    try:
        shape = kind.out_shape(op)
    except MatchFailure:
        return False
    changed = narrow(op.result, shape)
    if found := quantisers_around(op):
        changed |= narrow(found.quantize.result, shape)
    return changed


def _refine_labels(op: ir.Operation) -> bool:
    best = table.find(op, records.Extremum)
    assert best is not None
    shape = list(TensorType.ranked(most_refined(best.input)).shape)
    shape[best.axis : best.axis + 1] = [1] * best.keeps_axis
    return narrow(op.result, shape)


def _refine_shuffle(op: ir.Operation) -> bool:
    record = table.find(op, records.Shuffle)
    assert record is not None
    batch, channels, *lengths = TensorType.ranked(most_refined(record.input)).shape
    block = record.shuffle.block
    shape = batch, channels and channels // block**2, *(n and n * block for n in lengths)
    return narrow(op.result, shape)


def narrow(result: ir.Value, lengths: Sequence[Any]) -> bool:
    """Puts the static ones of these lengths into the result's type. Its users keep the old type."""
    declared, op = TensorType.of(result), result.owner
    assert declared is not None
    refined = TensorType(tuple(int(n) if is_int(n) else None for n in lengths), declared.element)
    if refined.known_lengths <= declared.known_lengths:
        return False
    with op.location, ir.InsertionPoint.after(op):
        cast = ir.Operation.create("torch.tensor_static_info_cast", [result.type], [result])
    result.replace_all_uses_except(cast.result, cast)
    result.set_type(refined.to_ir())
    return True


def state_pads(module: ir.Operation) -> None:
    """At stride 1 the pads of SAME are constants, but torch-mlir computes them from the lengths."""
    for op in (each for each in ops_in(module) if op_name(each) == "onnx.Conv"):
        rule = op.attributes.get(f"{PREFIX}auto_pad")
        if rule is not None and (record := table.find(op, records.Convolution)):
            del op.attributes[f"{PREFIX}auto_pad"]
            pads = [each.pads[side] for side in (0, 1) for each in record.taps]
            items = [ir.IntegerAttr.get(ir.IntegerType.get_signed(64), each) for each in pads]
            op.attributes[f"{PREFIX}pads"] = ir.ArrayAttr.get(items)
