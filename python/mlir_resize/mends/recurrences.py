"""torch-mlir runs every sequence of a batch to the end, whatever its `sequence_lens` says."""

from torch_mlir import ir

from mlir_resize.mends.formulas import array_of, formula
from mlir_resize.torch_ir.lengths import require_at_most
from mlir_resize.torch_ir.tensors import TorchTensor
from mlir_resize.torch_ir.types import op_name

OPS = ("onnx.LSTM", "onnx.GRU", "onnx.RNN")


def require_whole_sequences(op: ir.Operation) -> bool:
    """The op itself stays as it is."""
    rule = f"torch-mlir's {op_name(op)} ignores `sequence_lens`; run the shorter sequences alone"

    def check(x: TorchTensor, *others: TorchTensor | None, layout: int = 0, **_: object) -> None:
        if len(others) > 3 and (lengths := others[3]) is not None:
            array = array_of(lengths)
            shortest = lengths.reduced("amin", [0]).item() if array is None else int(array.min())
            require_at_most(x.length(layout), shortest, rule)

    return formula(check)(op)
