"""Steers around what IREE 3.14 gets wrong on Vulkan."""

import re

from torch_mlir import ir

from mlir_resize.builder.value import Value, constant, constants_before, emit, index, index_type
from mlir_resize.outcome import Place, ResizeError
from mlir_resize.torch_ir.ops import before, replace_op
from mlir_resize.torch_ir.types import producer
from mlir_resize.torch_ir.upstream import ops_in, run_passes

NARROW_TYPES = (
    "cap:Int8,cap:Int16,cap:Float16,cap:StorageBuffer8BitAccess,cap:StorageBuffer16BitAccess,"
    "ext:SPV_KHR_8bit_storage,ext:SPV_KHR_16bit_storage"
)
"""The features without which IREE emulates 8 and 16 bits, and gets even x + x wrong."""

_NOT_COMPUTED = ("arith.constant", "tosa.const", "tensor.empty")


def prepare(module: ir.Operation) -> None:
    """Takes a lowered module."""
    _refuse_depthwise_convolutions(module)
    _isolate_loops(module)
    _round_constants(module)


def _refuse_depthwise_convolutions(module: ir.Operation) -> None:
    """IREE's loops for a channels-first depthwise convolution race with the fill of its result."""
    for op in ops_in(module):
        if re.match(r"linalg\.depthwise_conv_\dd_nc", op.name):
            place = Place.of(op.location)
            raise ResizeError(f"{place}: IREE gets depthwise convolutions wrong on Vulkan")


def _isolate_loops(module: ir.Operation) -> None:
    """Fuses what can be one loop nest, and keeps IREE from putting two of those in a dispatch.

    It would share each out to the threads in its own way, with no barrier in between.
    """
    module.context.allow_unregistered_dialects = True
    run_passes(module, "func.func(linalg-fuse-elementwise-ops)")
    for op in ops_in(module):
        for number, operand in enumerate(_inputs(op)):
            if _is_computed(operand):
                with before(op), constants_before(op):
                    op.operands[number] = _behind_a_barrier(operand)


def _inputs(op: ir.Operation) -> list[ir.Value]:
    """Not a linalg op's destinations: behind a barrier, IREE would write into a constant one."""
    if op.name.startswith("linalg."):
        return list(op.operands)[: -len(op.results)]
    return list(op.operands) if op.name.startswith("tosa.") else []


def _is_computed(x: ir.Value) -> bool:
    source = producer(x)
    is_tensor = isinstance(x.type, ir.RankedTensorType)
    return is_tensor and source is not None and source.name not in _NOT_COMPUTED


def _behind_a_barrier(x: ir.Value) -> ir.Value:
    """The barrier hides the dynamic lengths too, so they are stated again."""
    type_ = ir.RankedTensorType(x.type)
    lengths = [
        emit("tensor.dim", [Value(x), index(axis)], index_type())
        for axis in range(type_.rank)
        if type_.is_dynamic_dim(axis)
    ]
    hidden = emit("util.optimization_barrier", [Value(x)], type_)
    return emit("flow.tensor.tie_shape", [hidden, *lengths], type_).raw


def _round_constants(module: ir.Operation) -> None:
    """torch-mlir narrows Python's floats at run time, for which the chip would need f64."""
    for op in ops_in(module):
        source = producer(op.operands[0]) if op.name == "arith.truncf" else None
        if source is None or source.name != "arith.constant":
            continue
        if isinstance(value := source.attributes["value"], ir.FloatAttr):
            with op.location, constants_before(op):
                replace_op(op, constant(value.value, op.result.type).raw)
