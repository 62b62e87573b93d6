"""Makes resizes as static as the model really is.

Exporters compute sizes from shapes and leave results as [?,?,?,?]. torch-mlir can fold the one and
propagate the other, but only once somebody has worked out each resize's result, so the two take
turns until nothing more is learnt.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from torch_mlir import ir

from mlir_resize import frontends
from mlir_resize.frontends.neighbours import convolutions, records, roots, table
from mlir_resize.frontends.neighbours.quantised import quantisers_around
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


def resizes_in(module: ir.Operation) -> list[ir.Operation]:
    return [op for op in ops_in(module) if frontends.is_resize(op)]


def is_settled(op: ir.Operation) -> bool:
    """Whether nothing that torch-mlir could learn would change how this op is lowered."""
    if not frontends.is_resize(op):
        types = (TensorType.of(most_refined(each)) for each in (*op.operands, *op.results))
        return all(each.shape is not None and None not in each.shape for each in types if each)
    resize = _read(op)
    return resize is not None and not resize.checks and all(a.is_static for a in resize.axes)


@contextmanager
def hidden_from_torch_mlir(module: ir.Operation, target: Target) -> Iterator[None]:
    """Renames some ONNX ops for a while, so that torch-mlir's own conversion passes them by."""
    hidden = [*_label_ops_in(module), *_transposed_in(module), *_samplers_in(module)]
    hidden += _shuffles_in(module) if target.has_kernels else []
    for resize in resizes_in(module):
        hidden.append(resize)
        if target.takes_quantised and (found := quantisers_around(resize)):
            hidden += [found.quantize, _own_copy(found.dequantize, resize)]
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
    """Once it is in aten's form, an ArgMax would be read with PyTorch's rule for NaN."""
    found = [(op, table.find(op, records.Extremum)) for op in ops_in(module)]
    return [op for op, best in found if best and best.gives == ("index",) and _takes_floats(best)]


def _transposed_in(module: ir.Operation) -> list[ir.Operation]:
    return [op for op in ops_in(module) if op_name(op) == "onnx.ConvTranspose"]


def _samplers_in(module: ir.Operation) -> list[ir.Operation]:
    return list(filter(roots.is_sampler, ops_in(module)))


def _shuffles_in(module: ir.Operation) -> list[ir.Operation]:
    """As views and a transpose, a shuffle would no longer be a convolution's ending."""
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
        (resizes_in, _refine_result),
        (_label_ops_in, _refine_labels),
        (_transposed_in, _refine_convolution),
        (_shuffles_in, _refine_shuffle),
        (_samplers_in, _refine_sampler),
    )
    while sum(refined(op) for found_in, refined in kinds for op in found_in(module)):
        run_passes(module, _PROPAGATE)


def _read(op: ir.Operation) -> Resize | None:
    try:
        return frontends.read(op)
    except MatchFailure:
        return None


def _refine_result(op: ir.Operation) -> bool:
    if (resize := _read(op)) is None:
        return False
    shape = tuple(length if is_int(length) else None for length in resize.out_shape)
    changed = _narrow_type(op, shape)
    if found := quantisers_around(op):
        changed |= _narrow_type(found.quantize, shape)
    return changed


def _refine_labels(op: ir.Operation) -> bool:
    best = table.find(op, records.Extremum)
    assert best is not None
    shape = list(TensorType.ranked(most_refined(best.input)).shape)
    shape[best.axis : best.axis + 1] = [1] * best.keeps_axis
    return _narrow_type(op, tuple(shape))


def _refine_convolution(op: ir.Operation) -> bool:
    try:
        return _narrow_type(op, convolutions.out_shape(roots.read_convolution(op), op.result))
    except MatchFailure:
        return False


def _refine_sampler(op: ir.Operation) -> bool:
    try:
        shape = roots.read_sampler(op).sampler.shape
    except MatchFailure:
        return False
    return _narrow_type(op, tuple(length if is_int(length) else None for length in shape))


def _refine_shuffle(op: ir.Operation) -> bool:
    record = table.find(op, records.Shuffle)
    assert record is not None
    batch, channels, *lengths = TensorType.ranked(most_refined(record.input)).shape
    block = record.shuffle.block
    shape = batch, channels and channels // block**2, *(n and n * block for n in lengths)
    return _narrow_type(op, shape)


def _narrow_type(op: ir.Operation, shape: tuple[int | None, ...]) -> bool:
    declared = TensorType.of(op.result)
    assert declared is not None
    refined = TensorType(shape, declared.element)
    if refined.known_lengths <= declared.known_lengths:
        return False
    with op.location, ir.InsertionPoint.after(op):
        cast = ir.Operation.create("torch.tensor_static_info_cast", [op.result.type], [op.result])
    op.result.replace_all_uses_except(cast.result, cast)
    op.result.set_type(refined.to_ir())
    return True
