"""Gives a kernel to each product with a constant matrix, as in the head of a text reader."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from torch_mlir import ir

from mlir_resize.builder.tensors import Tensor
from mlir_resize.builder.value import constants_before
from mlir_resize.chains.users import only_user
from mlir_resize.networks.constants import Constants, erase_with_constants
from mlir_resize.ops import records, table
from mlir_resize.targets.cpu import linear
from mlir_resize.targets.cpu.machine import Machine
from mlir_resize.torch_ir import bridge, ops
from mlir_resize.torch_ir.types import TensorType, most_refined, uncast
from mlir_resize.torch_ir.upstream import blaming, ops_in
from resize_core.elements import ELEMENTS
from resize_core.failure import MatchFailure
from resize_core.tables import Array


def lower(module: ir.Operation, machine: Machine) -> None:
    for function in [each for each in ops_in(module) if each.name == "func.func"]:
        replaced, constant = list[ir.Operation](), partial(_shared_constant, function, {})
        for op in [each for each in ops_in(function) if table.find(each, records.Linear)]:
            with blaming(op), suppress(MatchFailure):
                replaced += [] if _is_in_an_onnx_body(op) else _replace(op, machine, constant)
        if replaced:
            erase_with_constants(function, replaced)


def _is_in_an_onnx_body(op: ir.Operation) -> bool:
    """torch-mlir converts no ONNX Loop that holds an op of another dialect."""
    parent = op.parent
    return parent is not None and (parent.name == "torch.operator" or _is_in_an_onnx_body(parent))


def _shared_constant(function: ir.Operation, made: dict[bytes, Tensor], array: Array) -> Tensor:
    """An unrolled recurrence has the same weights in each of its steps."""
    if (digest := hashlib.sha256(array.data).digest()) not in made:
        with (
            constants_before(function.regions[0].blocks[0].operations[0].operation),
            function.location,
        ):
            made[digest] = Tensor.of(array)
    return made[digest]


def _replace(
    op: ir.Operation, machine: Machine, constant: Callable[[Array], Tensor]
) -> list[ir.Operation]:
    """Gives the ops that nothing uses any more."""
    record, fixed = table.read_as(records.Linear, op), Constants()
    x, weights = most_refined(record.input), fixed(record.weights)
    type_, result = TensorType.ranked(x), TensorType.ranked(op.result)
    if weights is None or weights.ndim != 2 or {type_.element, result.element} != {"f32"}:
        raise MatchFailure("it is no product with a constant matrix in f32")
    weights = weights.T if record.outputs_first else weights
    inputs, outputs = weights.shape
    if type_.shape[-1:] != (inputs,) or 0 in type_.shape or outputs < machine.lanes():
        raise MatchFailure("its rows are empty, of another length, or give too few outputs")
    end, bias = op, np.zeros(1, np.float32) if record.bias is None else fixed(record.bias)
    if record.bias is None and (user := only_user(op)) and user.block == op.block:
        added = _added_to(op.result, user, fixed)
        end, bias = (user, added) if _is_a_row(added, outputs, len(type_.shape)) else (end, bias)
    if bias is None or not _is_a_row(bias, outputs, len(type_.shape)):
        raise MatchFailure("its bias is no constant for each output")
    panels = constant(linear.packed(weights, np.broadcast_to(bias.ravel(), outputs), machine))
    with ops.before(op):
        kernel = partial(linear.along_rows, panels=panels, outputs=outputs, machine=machine)
        made = bridge.through_builtin(x, kernel, ELEMENTS["f32"], end.result.type)
    end.result.replace_all_uses_with(made)
    return [op, end]


def _added_to(value: ir.Value, user: ir.Operation, fixed: Constants) -> Array | None:
    """ONNX's MatMul has no bias, so exporters write an Add behind it."""
    match table.read_if_known(user):
        case records.Elementwise(records.Call("add", (ir.Value() as a, ir.Value() as b))):
            is_f32 = TensorType.ranked(user.result).element == "f32"
            return fixed(b if uncast(a) == value else a) if is_f32 else None
    return None


def _is_a_row(bias: Array | None, outputs: int, rank: int) -> bool:
    if bias is None or bias.ndim > rank:
        return False
    return bias.size == 1 or bias.shape[-1] == bias.size == outputs
