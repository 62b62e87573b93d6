"""What the TOSA pipeline does with the option `npu`: the whole model becomes int8, or none does."""

from torch_mlir import ir

from mlir_resize import standings
from mlir_resize.compiler.interface import public_in
from mlir_resize.mends import table as mends
from mlir_resize.ops import records, table
from mlir_resize.outcome import Diagnostic, LoweringError, Outcome, Report
from mlir_resize.passes import shapes
from mlir_resize.targets.npu.chips import Chip
from mlir_resize.targets.npu.function import computing_ops, integer_twin
from mlir_resize.targets.tosa.finish import validate
from mlir_resize.torch_ir.types import TensorType, op_name, producer
from mlir_resize.torch_ir.upstream import error_at, ops_in, run_passes

FLOAT_CONVOLUTIONS = (
    "the model is quantised, but its convolutions go to TOSA in floats, which no NPU takes; "
    "the option npu (--npu ethos-u55 or ethos-u85) makes them integer"
)
_INPUT_ELEMENTS = ("f16", "bf16", "f32", "f64", "si8", "ui8")
_KEPT_ATTRIBUTES = ("sym_name", "sym_visibility", "resize.names")


def has_quantised_convolutions(module: ir.Operation) -> bool:
    found = (table.find(op, records.Convolution) for op in ops_in(module))
    makers = (producer(each.weights) for each in found if each)
    return any(op and table.is_quantiser(op) for op in makers)


def lower(
    module: ir.Operation, chip: Chip, channels_last: bool, strict: bool, report: Report
) -> None:
    functions = list(public_in(module))
    for function in functions:
        _check_edges(function)
    is_onnx = any(op_name(op).startswith("onnx.") for op in ops_in(module))
    if is_onnx:
        mends.apply_to(["onnx.*", "func.func"], module)
        _fold_sizes(module, functions)
    twins, outcomes = [], list[Outcome]()
    for function in functions:
        twin, own = integer_twin(function, chip, channels_last)
        twins.append(twin)
        outcomes += own
    refused = [each for each in outcomes if each.refused]
    for outcome in refused or outcomes:
        report(outcome)
    if refused and strict:
        raise LoweringError(
            [*map(Diagnostic.of, refused), standings.where_to_cut(refused, is_onnx)]
        )
    if not refused:
        for function, twin in zip(functions, twins, strict=True):
            _replace(function, twin)
        run_passes(module, "cse")
        validate(module)


def _check_edges(function: ir.Operation) -> None:
    inputs = [TensorType.of(each) for each in function.regions[0].blocks[0].arguments]
    if not all(each and each.shape is not None and all(each.shape) for each in inputs):
        raise error_at(function, "an NPU takes tensors of static shape; fix the input shapes")
    if strays := {each.element for each in inputs if each} - set(_INPUT_ELEMENTS):
        raise error_at(function, f"an NPU has no input of {min(strays)}; make it a constant")
    is_integer = all(each and each.element in ("si8", "ui8") for each in inputs)
    if not (is_integer or any(map(table.is_quantiser, ops_in(function)))):
        raise error_at(
            function,
            "the model is not quantised, and an NPU has no floats; quantise it statically, with "
            "onnxruntime.quantization.quantize_static or with PyTorch's PT2E",
        )


def _fold_sizes(module: ir.Operation, functions: list[ir.Operation]) -> None:
    """Exporters compute sizes from shapes. torch-mlir folds those ops, and is shown no others."""
    shapes.fold_static(module)
    ours = dict.fromkeys(op for function in functions for op in computing_ops(function))
    others = []
    for op in (op for op in ops_in(module) if op_name(op).startswith("onnx.")):
        reads_ours = op_name(op) != "onnx.Shape" and any(producer(x) in ours for x in op.operands)
        if op in ours or reads_ours or table.is_quantiser(op):
            ours[op] = None
        elif op_name(op) != "onnx.Constant":
            others.append(op)
    if others:
        with shapes.hiding(module, list(ours)):
            run_passes(module, "func.func(convert-torch-onnx-to-torch, canonicalize)")


def _replace(function: ir.Operation, twin: ir.Operation) -> None:
    for key in _KEPT_ATTRIBUTES:
        if key in function.attributes:
            twin.attributes[key] = function.attributes[key]
    ir.InsertionPoint(function).insert(twin)
    function.erase()
