"""torch-mlir runs every sequence of a batch to the end, whatever its `sequence_lens` says."""

from mlir_resize.mends.formulas import array_of, formula
from mlir_resize.torch_ir.lengths import require_at_most
from mlir_resize.torch_ir.tensors import TorchTensor

OPS = ("onnx.LSTM", "onnx.GRU", "onnx.RNN")


@formula
def require_whole_sequences(
    x: TorchTensor, *others: TorchTensor | None, layout: int = 0, **_: object
) -> None:
    """The op itself stays as it is."""
    if len(others) < 4 or (lengths := others[3]) is None:
        return
    array = array_of(lengths)
    shortest = lengths.reduced("amin", [0]).item() if array is None else int(array.min())
    rule = "torch-mlir ignores `sequence_lens`; run the shorter sequences by themselves"
    require_at_most(x.length(layout), shortest, rule)
