"""What the TOSA pipeline does with the option `npu`: the whole model becomes int8, or none does."""

from torch_mlir import ir

from mlir_resize import standings
from mlir_resize.compiler.interface import public_in
from mlir_resize.graph import records
from mlir_resize.mends import table as mends
from mlir_resize.outcome import Diagnostic, LoweringError, Outcome, warn
from mlir_resize.passes import conversions, function_bodies, shapes
from mlir_resize.passes.base import Run
from mlir_resize.read import table
from mlir_resize.read.function import read_graph, record_of
from mlir_resize.targets.npu.chips import CHIPS
from mlir_resize.targets.npu.function import computing_nodes, integer_twin
from mlir_resize.targets.tosa.finish import validate
from mlir_resize.torch_ir.types import TensorType, op_name, producer
from mlir_resize.torch_ir.upstream import error_at, ops_in, run_passes

FLOAT_CONVOLUTIONS = (
    "the model is quantised, but its convolutions go to TOSA in floats, which no NPU takes; "
    "the option npu (--npu ethos-u55 or ethos-u85) makes them integer"
)
_INPUT_ELEMENTS = ("f16", "bf16", "f32", "f64", "si8", "ui8")
_KEPT_ATTRIBUTES = ("sym_name", "sym_visibility", "resize.names")


def warn_of_floats(run: Run) -> None:
    """Warns if a quantised model is about to get its convolutions in floats."""
    found = (record_of(op, records.Convolution) for op in ops_in(run.op))
    makers = (producer(each.weights.value) for each in found if each)
    if any(op and table.is_quantiser(op) for op in makers):
        warn(FLOAT_CONVOLUTIONS)


def fold_sizes(run: Run) -> None:
    """Checks the inputs, and has torch-mlir fold the sizes that exporters compute from shapes."""
    run.lowering.options(run.op.context)
    for function in public_in(run.op):
        _check_edges(function)
    run.is_onnx = any(op_name(op).startswith("onnx.") for op in ops_in(run.op))
    if run.is_onnx:
        function_bodies.respell(run.op)
        mends.apply_to(["onnx.*", "func.func"], run.op)
        _fold_sizes(run.op)


def emit_int8(run: Run) -> None:
    """Builds an integer twin of each function, which replaces it unless an op is refused."""
    chip, twins, outcomes = CHIPS[run.lowering.npu], {}, list[Outcome]()
    for function in list(public_in(run.op)):
        twins[function], own = integer_twin(function, run.graph, chip, run.lowering.channels_last)
        outcomes += own
    refused = [each for each in outcomes if each.refused]
    run.outcomes += refused or outcomes
    if refused and run.lowering.strict:
        raise LoweringError(
            [*map(Diagnostic.of, refused), standings.where_to_cut(refused, run.is_onnx)]
        )
    if not refused:
        for function, twin in twins.items():
            _replace(function, twin)
        run_passes(run.op, "cse")
        validate(run.op)


STAGES = fold_sizes, conversions.read, conversions.rewrite, emit_int8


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


def _fold_sizes(module: ir.Operation) -> None:
    """torch-mlir is shown no ops but those that compute sizes."""
    shapes.fold_static(module)
    graph, others = read_graph(module), []
    ours = {x for function in public_in(module) for x in computing_nodes(graph.body_of(function))}
    for node in (each for each in graph.nodes if each.name.startswith("onnx.")):
        reads_ours = node.name != "onnx.Shape" and any(x.maker in ours for x in node.inputs)
        if node in ours or reads_ours or table.is_quantiser(node.op):
            ours.add(node)
        elif node.name != "onnx.Constant":
            others.append(node)
    if others:
        with shapes.hiding(module, [node.op for node in ours]):
            run_passes(module, "func.func(convert-torch-onnx-to-torch, canonicalize)")


def _replace(function: ir.Operation, twin: ir.Operation) -> None:
    for key in _KEPT_ATTRIBUTES:
        if key in function.attributes:
            twin.attributes[key] = function.attributes[key]
    ir.InsertionPoint(function).insert(twin)
    function.erase()
