"""Runs MLIR's and torch-mlir's own passes, and says which op stopped them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from mlir_resize.outcome import UNKNOWN_LOCATION, Diagnostic, LoweringError, Place, ResizeError
from mlir_resize.torch_ir.types import op_name

# MLIR may quote a whole op, weights and all.
MAX_MESSAGE = 400
WAY_OUT = "write this op in another way"
_FRAMEWORK_DIALECTS = ("torch.aten.", "torch.prims.", "torch.torchvision.", "torch.quantized_")


def run_passes(op: ir.Operation, pipeline: str) -> None:
    """`pipeline` lists passes as between the brackets of `builtin.module(...)`."""
    run_manager(op, PassManager.parse(f"{op.name}({pipeline})", op.context))


def run_all_but(op: ir.Operation, pipeline: str, skipped: str) -> None:
    passes = str(PassManager.parse(f"{op.name}({pipeline})", op.context))
    run_manager(op, PassManager.parse(passes.replace(f",{skipped}", ""), op.context))


def run_manager(op: ir.Operation, manager: PassManager) -> None:
    try:
        manager.run(op)
    except ir.MLIRError as error:
        found = lowering_error(error).diagnostics
        advised = (replace(d, message=f"{d.message}; {way_out(d.message)}") for d in found)
        raise LoweringError(advised) from None


def way_out(cause: str) -> str:
    """Static shapes are advised only where the cause speaks of a dynamic length."""
    is_dynamic = re.search(r"dynamic|static|[<\[x,]\?[\]x,]", cause)
    return f"{WAY_OUT}, or fix the input shapes" if is_dynamic else WAY_OUT


def error_at(op: ir.Operation, message: str) -> LoweringError:
    return LoweringError([Diagnostic(Place.of(op.location), f"{op_name(op)}: {message}")])


@contextmanager
def blaming(op: ir.Operation, passing: type[Exception] = ResizeError) -> Iterator[None]:
    """Turns an exception that nobody foresaw into an error at `op`, which may be gone by then."""
    place, name = Place.of(op.location), op_name(op)
    try:
        yield
    except (ResizeError, MemoryError, Warning, passing):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:MAX_MESSAGE]
        message = f"{name}: mlir-resize failed on it ({cause}); try fuse=False, or another target"
        raise LoweringError([Diagnostic(place, message)]) from error


def lowering_error(error: ir.MLIRError) -> LoweringError:
    diagnostics = list(dict.fromkeys(map(_naming_its_op, error.error_diagnostics)))
    return LoweringError(diagnostics or [Diagnostic(UNKNOWN_LOCATION, str(error.message))])


def _naming_its_op(info: ir.DiagnosticInfo) -> Diagnostic:
    """`torch.operator` stands for any op that torch-mlir does not register. Its name says which."""
    diagnostic = Diagnostic.from_mlir(info)
    text = " ".join([diagnostic.message, *(note.message for note in info.notes)])
    message = diagnostic.message.splitlines()[0][:MAX_MESSAGE] if diagnostic.message else ""
    if name := re.search(r'name = "([^"]+)"|torch\.operator "([^"]+)"', text):
        message = re.split(r': (?:%\S+ = )?"torch.operator"', message)[0]
        message = f"{(name[1] or name[2]).removeprefix('torch.')}: {message}"
    return Diagnostic(diagnostic.location, message)


def is_users(op: ir.Operation) -> bool:
    """Whether it is an op on tensors as a framework has it, and not one that only serves those."""
    is_operator = op.name == "torch.operator" and op_name(op) != "onnx.Constant"
    is_operator = is_operator and not op_name(op).startswith("resize.")
    is_frameworks = is_operator or op.name.startswith(_FRAMEWORK_DIALECTS)
    return is_frameworks and any("tensor" in str(result.type) for result in op.results)


def origins_in(module: ir.Operation) -> dict[Place, str]:
    """The ops at each place, before lowering gives them other names. A line may hold several."""
    names: dict[Place, dict[str, None]] = {}
    for op in filter(is_users, ops_in(module)):
        names.setdefault(Place.of(op.location), {})[op_name(op)] = None
    names.pop(UNKNOWN_LOCATION, None)
    return {place: " or ".join(list(each)[:3]) for place, each in names.items()}


def users_name(op: ir.Operation, origins: Mapping[Place, str]) -> str:
    """The name of the ONNX node from which `op` was made. A line of PyTorch holds several ops."""
    origin = origins.get(Place.of(op.location), "")
    return origin if origin.startswith("onnx.") and " " not in origin else op_name(op)


def ops_in(root: ir.Operation) -> list[ir.Operation]:
    """Inner ops come first. A kernel counts as one op, since no pass has business inside it."""
    found: list[ir.Operation] = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        found.append(op)
        return ir.WalkResult.ADVANCE

    if root.name != "builtin.module":
        root.walk(visit)
        return found
    for op in (each.operation for each in root.regions[0].blocks[0]):
        found += [op] if op.name == "stream.executable" else ops_in(op)
    return [*found, root]
