"""Lets a length be 0 behind an op that picks elements, as when a detector finds nothing.

torch-mlir folds the comparison of a length with 0, which every Reshape makes, to false. It then
stops the run if that was wrong. The larger of a length and 0 is the same number, and is not folded.
"""

from torch_mlir import ir

from mlir_resize.mends.formulas import formula
from mlir_resize.torch_ir.lengths import larger, product
from mlir_resize.torch_ir.origins import depends_on_data, readers_of
from mlir_resize.torch_ir.tensors import TorchTensor, concatenated
from mlir_resize.torch_ir.types import op_name

_DECIDING = {
    **dict.fromkeys(("NonZero", "Compress", "NonMaxSuppression", "Unique", "Range"), 0),
    **dict.fromkeys(("Slice", "TopK"), 1),
}
"""For each op, the first of the operands whose elements decide a length."""
OPS = tuple(f"onnx.{name}" for name in _DECIDING)


def allow_zero(op: ir.Operation) -> bool:
    first = _DECIDING[op_name(op).removeprefix("onnx.")]
    if not any(map(depends_on_data, list(op.operands)[first:])):
        return False
    rewrites = {"onnx.Shape": _shape, "onnx.Size": _size}
    found = [each for each in readers_of(op) if op_name(each) in rewrites]
    return sum(rewrites[op_name(each)](each) for each in found) > 0


@formula
def _shape(x: TorchTensor, *, start: int = 0, end: int | None = None) -> TorchTensor | None:
    if None not in x.shape[start:end]:
        return None
    parts = [TorchTensor.full([1], larger(each, 0), "si64") for each in x.lengths[start:end]]
    return concatenated(parts, 0)


@formula
def _size(x: TorchTensor) -> TorchTensor | None:
    return TorchTensor.full([], larger(product(x.lengths), 0), "si64") if None in x.shape else None
