"""Keeps a number, beside a tensor of a narrow type, what PyTorch takes it for.

torch-mlir rounds a factor to a 16-bit float, which makes `x / 65535` zero in f16. And where it
compares integers, it does not let the number wrap.
"""

import numpy as np
from torch_mlir import ir

from mlir_resize.graph import records
from mlir_resize.graph.records import operands_of
from mlir_resize.read.function import record_of
from mlir_resize.torch_ir import ops
from mlir_resize.torch_ir.operands import scalar
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import TensorType, op_name, uncast
from resize_core.elements import ELEMENTS, FLOATS, Element


def keep_values(op: ir.Operation) -> bool:
    record = record_of(op, records.Elementwise)
    if record is None or not isinstance(term := record.term, records.Call):
        return False
    names = {each.element for each in operands_of(term) if each.shape}
    if len(names) != 1 or (element := ELEMENTS.get(names.pop())) is None:
        return False
    with ops.before(op):
        if element.kind in ("signed", "unsigned"):
            _wrap(op, term, element)
        elif element.bits == 16 and any(_would_round(each, element) for each in term.operands):
            ops.compute_in(op, "f32")
    return not element.is_float or element.bits == 16


def round_bound(op: ir.Operation) -> bool:
    """PyTorch compares in the tensor's type. In f64, an f32 of 0.1 would be greater than 0.1."""
    bound, type_ = _float_bound(op), TensorType.of(op.operands[0])
    element = ELEMENTS.get(type_.element) if type_ else None
    if bound is None or not (element and element.is_float) or element.held(bound) == bound:
        return False
    with ops.before(op):
        op.operands[1] = ops.constant(element.held(bound))
    return True


def compare_as_tensor(op: ir.Operation) -> bool:
    """torch-mlir compares with a float in f64, which TOSA lacks."""
    if (bound := _float_bound(op)) is None:
        return False
    with ops.before(op):
        x = TorchTensor(op.operands[0])
        x = x if x.element in FLOATS else x.to("f32")
        other = TorchTensor.of(np.array(bound, ELEMENTS[x.element].precision)).to(x.element)
        name = op_name(op).removeprefix("aten.").replace("Scalar", "Tensor")
        ops.replace_op(op, ops.aten(name, [x.value, other.value], op.result.type))
    return True


def _float_bound(op: ir.Operation) -> float | None:
    number = scalar(op.operands[1]) if op_name(op).endswith(".Scalar") else None
    return number if isinstance(number, float) else None


def _wrap(op: ir.Operation, term: records.Call, element: Element) -> None:
    result = TensorType.of(op.result)
    if result is None or result.element not in (element.name, "i1"):
        return
    for edge in (each for each in operands_of(term) if each.is_weak):
        if type(number := edge.number) is int and (held := element.held(number)) != number:
            wrapped = ops.constant(held)
            if edge.is_tensor:
                wrapped = ops.converted(ops.literal(np.array(held, np.int64)), edge.element)
            op.operands[list(map(uncast, op.operands)).index(uncast(edge.value))] = wrapped


def _would_round(term: records.Term, element: Element) -> bool:
    if not (isinstance(term, records.Factor) and term.edge.is_weak):
        return False
    if (number := term.edge.number) is not None:
        return element.held(number) != number
    return term.edge.element != element.name
